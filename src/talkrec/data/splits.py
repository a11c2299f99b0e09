"""The one rule by which conversations are held out."""

import random
from collections.abc import Sequence

from talkrec.data.conversation import Conversation

SPLIT_SEED = 0


def in_time_order(conversations: Sequence[Conversation]) -> list[Conversation]:
    """Oldest first, those without a time before the rest, and otherwise as given."""
    return sorted(conversations, key=lambda c: (c.time is not None, c.time or 0))


def hold_out(
    conversations: Sequence[Conversation], count: int
) -> tuple[list[Conversation], list[Conversation]]:
    """The rest, and the `count` latest conversations or, without times, a seeded sample.

    Tastes and stock drift, so a random sample would flatter a model that is used later.
    """
    ordered = in_time_order(conversations)
    positions = range(len(ordered))
    times = [c.time for c in ordered if c.time is not None]
    if len(times) > len(ordered) / 2 and times[0] != times[-1]:
        held = set(positions[len(ordered) - count :])
    else:
        held = set(random.Random(SPLIT_SEED).sample(positions, count))
    return [ordered[n] for n in positions if n not in held], [ordered[n] for n in sorted(held)]
