"""All that a model sees of a conversation, in training and live alike."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from talkrec.data.conversation import Conversation, Message, Role
from talkrec.data.graph import Triple

MAX_HISTORY = 100


class Mention(NamedTuple):
    node: int
    """A node of the graph; an item's node is its row in the catalogue."""
    start: int
    end: int


@dataclass(frozen=True, slots=True, eq=False)
class Turn:
    """One speaker's consecutive messages, linked.

    A log's `liked` and `seen` labels are not here: they are often given after the conversation,
    so they would tell a model how it went on.
    """

    role: Role
    text: str
    mentions: tuple[Mention, ...] = ()
    items: tuple[int, ...] = ()
    """The distinct items among the mentions, in order."""
    facts: tuple[Triple, ...] = ()

    @property
    def text_without_items(self) -> str:
        """The text with the titles cut out: their words say little of what the speaker wants."""
        return " ".join(self.text_around_items)

    @property
    def text_around_items(self) -> list[str]:
        """What comes before, between and after the `titles`."""
        edges = [0, *(edge for _, *span in self.titles for edge in span), len(self.text)]
        return [self.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]

    @property
    def titles(self) -> list[Mention]:
        """The mentions of items that take up some text of their own."""
        titles, position = [], 0
        for mention in self.mentions:
            if mention.node in self.items and mention.end > max(mention.start, position):
                titles.append(mention)
                position = mention.end
        return titles

    def renumbered(self, nodes: NDArray[np.int64]) -> Turn:
        """The turn under another graph's node numbers, without the nodes that are -1 there."""
        mentions = (
            m._replace(node=int(nodes[m.node])) for m in self.mentions if nodes[m.node] >= 0
        )
        items = (int(nodes[item]) for item in self.items if nodes[item] >= 0)
        return replace(self, mentions=tuple(mentions), items=tuple(items))


Turns = tuple[Turn, ...]


def joined_turn(messages: Sequence[tuple[Message, Sequence[Mention]]], num_items: int) -> Turn:
    """Of one speaker's consecutive messages, each with its mentions."""
    (first, given), *later = messages
    text, facts, mentions = first.content, first.facts, [*given]
    for message, own in later:
        offset = len(text) + 1
        mentions += [Mention(node, start + offset, end + offset) for node, start, end in own]
        text += "\n" + message.content
        facts += message.facts
    items = {mention.node: None for mention in mentions if mention.node < num_items}
    return Turn(first.role, text, tuple(mentions), tuple(items), facts)


@dataclass(frozen=True, eq=False)
class SharedFacts:
    """A table for every conversation. It is cached by identity, as it can be too long to hash."""

    triples: tuple[Triple, ...]


@dataclass(frozen=True, slots=True)
class Context:
    turns: Turns = ()
    history: tuple[Turns, ...] = ()
    """The user's earlier conversations, oldest first."""
    facts: tuple[Triple, ...] = ()
    """Given with the conversation; each turn may add more."""
    candidates: tuple[str, ...] = ()
    """Replies to choose from."""
    shared: SharedFacts | None = None

    @property
    def own_facts(self) -> tuple[Triple, ...]:
        return self.facts + tuple(fact for turn in self.turns for fact in turn.facts)

    @property
    def nodes(self) -> list[int]:
        """The distinct items and entities named so far, the most recently named last."""
        named = [mention.node for turn in self.turns for mention in turn.mentions]
        return list(dict.fromkeys(reversed(named)))[::-1]

    @property
    def items(self) -> set[int]:
        return {item for turn in self.turns for item in turn.items}

    def renumbered(self, nodes: NDArray[np.int64]) -> Context:
        *history, turns = (
            tuple(turn.renumbered(nodes) for turn in turns) for turns in (*self.history, self.turns)
        )
        return replace(self, turns=turns, history=tuple(history))


class LinkedConversation(NamedTuple):
    source: Conversation
    turns: Turns
    history: tuple[Turns, ...] = ()

    def context(self, turn: int | None = None) -> Context:
        """What is known before that turn; by default, after the last."""
        return Context(self.turns[:turn], self.history, self.source.facts)


class Example(NamedTuple):
    """A turn that names items, and what came before it."""

    conversation: int
    """Its position among the conversations that the examples were drawn from."""
    context: Context
    targets: tuple[int, ...]
    role: Role


def examples_of(
    conversations: Iterable[LinkedConversation], roles: Sequence[Role] = ("assistant",)
) -> list[Example]:
    return [
        Example(position, conversation.context(number), turn.items, turn.role)
        for position, conversation in enumerate(conversations)
        for number, turn in enumerate(conversation.turns)
        if number and turn.items and turn.role in roles
    ]


class ReplyExample(NamedTuple):
    conversation: int
    context: Context
    reply: Turn


def replies_of(conversations: Iterable[LinkedConversation]) -> list[ReplyExample]:
    """Each assistant turn that has text and follows another turn."""
    return [
        ReplyExample(position, conversation.context(number), turn)
        for position, conversation in enumerate(conversations)
        for number, turn in enumerate(conversation.turns)
        if number and turn.role == "assistant" and turn.text.strip()
    ]


def shared_words(
    conversations: Iterable[LinkedConversation], words_of: Callable[[Turn], Iterable[str]]
) -> list[str]:
    """The words that more than one person uses, commonest first.

    Only these may be stored in a model: the rest include phone numbers, names and addresses.
    """
    return shared_among(
        (conversation.source.user or position, words_of(turn))
        for position, conversation in enumerate(conversations)
        for turn in conversation.turns
    )


def shared_among(sayings: Iterable[tuple[object, Iterable[str]]]) -> list[str]:
    """As `shared_words`, from pairs of a person and some words."""
    speakers: dict[object, dict[str, None]] = {}
    for speaker, words in sayings:
        speakers.setdefault(speaker, {}).update(dict.fromkeys(words))
    counts = Counter(word for own in speakers.values() for word in own)
    return [word for word, count in counts.most_common() if count > 1]


def with_history(conversations: Iterable[LinkedConversation]) -> Iterator[LinkedConversation]:
    """Gives each conversation those of its user that come before it."""
    earlier: dict[str | None, tuple[Turns, ...]] = {}
    for conversation in conversations:
        user = conversation.source.user
        history = earlier.get(user, ())
        yield conversation._replace(history=history)
        if user is not None:
            earlier[user] = (*history, conversation.turns)[-MAX_HISTORY:]
