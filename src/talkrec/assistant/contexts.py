"""What a model is shown of a live conversation: all of it, less what the user turned down."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from talkrec.assistant.state import Remembered, State
from talkrec.data.catalog import Catalog
from talkrec.data.context import MAX_HISTORY, Mention, Turn, Turns, joined_turn
from talkrec.data.conversation import Message
from talkrec.data.graph import Graph
from talkrec.text.words import blanked
from talkrec.understanding.meaning import AGAINST, Stance
from talkrec.understanding.reader import MESSAGES_KEPT


def turns_of(state: State, graph: Graph) -> Turns:
    """Disliked items and refused values are blanked, so that they pull in no neighbours.

    `graph` is the model's, which may lack the newest entities.
    """
    unwanted = state.unwanted_items
    pieces = []
    for message, meaning, referred in state.said[state.start :]:
        spans = meaning.misleading + [
            (m.start, m.end) for m in meaning.mentions if m.node in unwanted
        ]
        text = blanked(message.content, spans)
        mentions = [
            m
            for m in meaning.mentions
            if m.node not in unwanted
            and (m.node < graph.num_items or (m.node < graph.num_nodes and text[m.start] != " "))
        ]
        mentions += [
            Mention(item, *span) for item, span in referred.items() if item not in unwanted
        ]
        in_order = tuple(sorted(mentions, key=lambda mention: mention.start))
        pieces.append((message._replace(content=text), in_order))
    return _joined(pieces, graph)


def whole_turns_of(state: State, graph: Graph) -> Turns:
    """With nothing blanked, for a model that must answer what was said."""
    pieces = [
        (message, tuple(m for m in meaning.mentions if m.node < graph.num_nodes))
        for message, meaning, _ in state.said
        if message.content or message.facts
    ]
    return _joined(pieces, graph)


def _joined(pieces: Sequence[tuple[Message, tuple[Mention, ...]]], graph: Graph) -> Turns:
    return tuple(
        _turn(tuple(run), graph.num_items)
        for _, run in groupby(pieces, key=lambda own: own[0].role)
    )


def history_of(memory: Sequence[Remembered], catalog: Catalog) -> tuple[Turns, ...]:
    """Earlier conversations, as the items that each side named in them."""
    conversations: dict[str | None, dict[bool, list[int]]] = {}
    for key, stance, conversation in memory:
        row = catalog.row_of_key(key)
        if row is not None and stance not in AGAINST:
            sides = conversations.setdefault(conversation, {False: [], True: []})
            sides[stance != Stance.OFFERED].append(row)
    return tuple(tuple(_bare_turns(sides)) for sides in conversations.values())[-MAX_HISTORY:]


def _bare_turns(sides: dict[bool, list[int]]) -> Iterator[Turn]:
    for is_user, items in sides.items():
        if items:
            mentions = tuple(Mention(item, 0, 0) for item in items)
            yield Turn("user" if is_user else "assistant", "", mentions, tuple(items))


# Models keep what they work out from a turn by its identity, so equal turns are made only once.
_turn = lru_cache(MESSAGES_KEPT)(joined_turn)
