"""A control for what a user's history adds."""

import random
from collections.abc import Sequence

from talkrec.data.context import LinkedConversation


def with_swapped_histories(
    conversations: Sequence[LinkedConversation], seed: int
) -> list[LinkedConversation]:
    """The histories are dealt out again, each to another user where that can be."""
    generator = random.Random(seed)
    places = [n for n, conversation in enumerate(conversations) if conversation.history]
    donors = dict(zip(places, generator.sample(places, len(places)), strict=True))
    users = [conversation.source.user for conversation in conversations]
    for place in places:
        if users[donors[place]] == users[place]:
            others = [n for n in places if users[place] not in (users[n], users[donors[n]])]
            other = generator.choice(others or [place])
            donors[place], donors[other] = donors[other], donors[place]
    # A user's own later history would hold the very conversation that is to be predicted.
    histories = {n: conversations[d].history for n, d in donors.items() if users[d] != users[n]}
    return [own._replace(history=histories.get(n, ())) for n, own in enumerate(conversations)]
