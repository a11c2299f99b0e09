"""Stored conversations in the shape of `chats.jsonl`, for the next training."""

from collections.abc import Iterator
from datetime import UTC, datetime

from talkrec.assistant.recommender import Recommender
from talkrec.assistant.records import entry_of, record_of
from talkrec.assistant.state import State
from talkrec.assistant.store import Record, Store
from talkrec.data.catalog import Catalog
from talkrec.data.context import Mention
from talkrec.data.conversation import ItemLabel, Message
from talkrec.understanding.meaning import AGAINST, Stance


def exported(recommender: Recommender, store: Store) -> Iterator[Record]:
    catalog = recommender.catalog
    for stored in store.all_conversations():
        state = recommender.tracker.track(entry_of(record, catalog) for record in stored.records)
        if messages := [record_of(message, catalog) for message in _messages(state, catalog)]:
            started = datetime.fromtimestamp(stored.started, UTC).isoformat(timespec="milliseconds")
            user = {} if stored.user is None else {"user": stored.user}
            yield {"id": stored.id, **user, "time": started, "messages": messages}


def _messages(state: State, catalog: Catalog) -> Iterator[Message]:
    """What was turned down is no longer a mention, so training does not learn to offer it.

    It is listed in a last message with no text, which is how a log holds feedback.
    Withdrawn items are not named at all, as the next catalogue may not have them.
    """
    unwanted = [item for item in state.items_with(*AGAINST) if catalog.available[item]]
    for message, meaning, referred in state.said:
        spans = [m for m in meaning.mentions if m.node < len(catalog)]
        spans += [Mention(item, 0, 0) for item in referred]
        labels = tuple(
            _judged(state, span)
            for span in spans
            if span.node not in unwanted and catalog.available[span.node]
        )
        if message.content or labels:
            yield Message(message.role, message.content, labels, message.facts)
    if unwanted:
        yield Message("user", "", tuple(_judged(state, Mention(item, 0, 0)) for item in unwanted))


def _judged(state: State, mention: Mention) -> ItemLabel:
    stance = state.stances.get(mention.node)
    liked = False if stance in AGAINST else stance in (Stance.LIKED, Stance.ACCEPTED) or None
    return ItemLabel(*mention, liked, mention.node in state.seen or None)
