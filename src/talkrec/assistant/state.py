"""All that is known at one point of a conversation. `tracker` works it out from the transcript."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from talkrec.assistant.limits import Limits
from talkrec.data.conversation import Message
from talkrec.understanding.meaning import AGAINST, Condition, Limit, Meaning, Stance

VALUE_PREFIX = "value:"
TASTES = (Stance.LIKED, Stance.DISLIKED)
# A stance gives way only to one that says at least as much.
WEIGHTS = {Stance.OFFERED: 0, Stance.DROPPED: 0.5, Stance.NAMED: 1, Stance.ASKED: 2, Stance.SEEN: 3}
FULL_WEIGHT = 4


class Withdrawal(NamedTuple):
    """The user took back something that was understood, by its key."""

    key: str


Entry = Message | Withdrawal


class Remembered(NamedTuple):
    """One thing that is kept about a user."""

    key: str
    """`item:` and an id, or `value:` and a name."""
    stance: Stance
    conversation: str | None = None


class Prompt(NamedTuple):
    """What the assistant's last message asked."""

    columns: tuple[str, ...] = ()
    options: tuple[Condition, ...] = ()
    asks_if_seen: bool = False
    offers_to_relax: bool = False


@dataclass
class State:
    limits: Limits
    stances: dict[int, Stance] = field(default_factory=dict)
    """Every item that came up in this conversation."""
    remembered: dict[int, Stance] = field(default_factory=dict)
    recalled: tuple[list[Limit], list[Limit]] = field(default_factory=lambda: ([], []))
    """The firm limits and the leanings that came from the user's memory."""
    seen: set[int] = field(default_factory=set)
    offered: dict[int, str] = field(default_factory=dict)
    """Each with the reason that was given, if one was."""
    lineup: tuple[int | None, ...] = ()
    """The last offer by place, with None for an item that has since left the catalogue."""
    has_fresh_offer: bool = False
    """Whether the assistant's last message made that offer."""
    focus: int | None = None
    """What "it" stands for."""
    anchors: tuple[int, ...] = ()
    """What "newer" compares with: the items just offered and just liked, or the one in focus."""
    prompt: Prompt | None = None
    asked: list[str] = field(default_factory=list)
    """The columns that were asked about, or that the user does not care about."""
    questions: int = 0
    is_open: bool = False
    """The user wants no questions."""
    said: list[tuple[Message, Meaning, dict[int, tuple[int, int]]]] = field(default_factory=list)
    """Each message, its meaning, and the items that it refers to without naming them."""
    start: int = 0
    """How many of them came before the user started over."""
    latest: Meaning = field(default_factory=Meaning)
    """Of the user's last message, if nothing has answered it."""
    judged: dict[int, Stance] = field(default_factory=dict)
    """The items that it speaks of."""
    answered: Prompt | None = None
    """The question that it answers."""
    has_changed: bool = False
    """Whether it changed the limits."""
    lessons: dict[str, Stance | None] = field(default_factory=dict)
    """What it adds to the user's memory or, with None, takes out."""

    def note(self, item: int, stance: Stance) -> None:
        if stance == Stance.SEEN:
            self.seen.add(item)
        if outweighs(stance, self.stances.get(item)):
            self.stances[item] = stance

    def items_with(self, *stances: Stance) -> list[int]:
        return [item for item, stance in self.stances.items() if stance in stances]

    @property
    def shown(self) -> tuple[int, ...]:
        """The items of the last offer, in order."""
        return tuple(dict.fromkeys(item for item in self.lineup if item is not None))

    @property
    def liked_before(self) -> list[int]:
        unwanted = self.unwanted_items
        likes = (Stance.LIKED, Stance.ACCEPTED)
        return [i for i, stance in self.remembered.items() if stance in likes and i not in unwanted]

    @property
    def unwanted_items(self) -> frozenset[int]:
        """Those that the model is not shown."""
        firm = {i: s for i, s in self.stances.items() if s not in WEIGHTS or s == Stance.DROPPED}
        stances = self.remembered | firm
        return frozenset(
            item for item, stance in stances.items() if stance in (*AGAINST, Stance.DROPPED)
        )

    @property
    def spent_items(self) -> Iterable[int]:
        """Those that came up here, and those that the user judged or saw before."""
        known = (i for i, s in self.remembered.items() if outweighs(s, Stance.SEEN))
        return [*self.stances, *known]


def outweighs(new: Stance, old: Stance | None) -> bool:
    return old is None or WEIGHTS.get(new, FULL_WEIGHT) >= WEIGHTS.get(old, FULL_WEIGHT)
