"""What a message means, apart from the conversation that it is in."""

import math
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

from talkrec.data.context import Mention


class Value(NamedTuple):
    """The items with one of these edges. Without relations, those whose description has `name`."""

    name: str
    relations: tuple[str, ...] = ()
    nodes: frozenset[int] = frozenset()

    @property
    def column(self) -> str:
        return self.relations[0] if self.relations else ""


class Span(NamedTuple):
    """The items whose number in a column lies between two ends."""

    column: str
    low: float = -math.inf
    high: float = math.inf
    is_strict: bool = False
    """Whether the ends themselves are outside."""

    @property
    def is_one_sided(self) -> bool:
        return math.isinf(self.low) != math.isinf(self.high)

    def opposite(self) -> Span:
        """Of a one-sided span."""
        ends = (self.high, math.inf) if math.isinf(self.low) else (-math.inf, self.low)
        return Span(self.column, *ends, not self.is_strict)


Condition = Value | Span


class Limit(NamedTuple):
    """If wanted, an item must meet one of the conditions; if not, it must not meet them all."""

    conditions: tuple[Condition, ...]
    is_wanted: bool = True

    @property
    def column(self) -> str:
        return self.conditions[0].column

    @property
    def key(self) -> str:
        """Names the limit in requests to withdraw it."""
        parts = (
            c.name.casefold() if isinstance(c, Value) else f"{c.column}:{c.low:g}..{c.high:g}"
            for c in self.conditions
        )
        return ("only:" if self.is_wanted else "not:") + "|".join(parts)


class Stance(StrEnum):
    """How the user stands to an item or a value."""

    LIKED = auto()
    DISLIKED = auto()
    SEEN = auto()
    ASKED = auto()
    ACCEPTED = auto()
    WANTED = auto()
    REFUSED = auto()
    ALLOWED = auto()
    DROPPED = auto()
    NAMED = auto()
    OFFERED = auto()


AGAINST = frozenset({Stance.DISLIKED, Stance.REFUSED})


class Reference(NamedTuple):
    """An item that was named before: by its place in the last offer, or else the one in focus."""

    place: int | None = None
    """From 0; -1 is the last."""
    is_plural: bool = False


class Opinion(NamedTuple):
    item: int | Reference
    stance: Stance
    start: int = 0
    end: int = 0


class Relative(NamedTuple):
    """A limit that takes its value from an item: "newer", "by the same director"."""

    column: str
    direction: int
    """1 for more, -1 for less, 0 for the same."""


class Amount(NamedTuple):
    """A number whose column or direction only the conversation can tell: "make it 15"."""

    number: float
    guess: Span | None
    """What it means if no limit stands that it could change."""
    has_column: bool
    has_direction: bool

    @property
    def column(self) -> str:
        return self.guess.column if self.guess else ""


class Column(NamedTuple):
    """A column as a whole, as in "any author". No names mean whatever was limited last."""

    names: tuple[str, ...] = ()
    is_person: bool = False
    """ "Him" or "her": the last person who was asked for."""

    @property
    def column(self) -> str:
        return self.names[0] if self.names else ""


Subject = Condition | Relative | Amount | Column


class Wish(NamedTuple):
    """A stance to values or numbers: to any one of several, or, if against, to all together."""

    subjects: tuple[Subject, ...]
    stance: Stance
    widens: bool = False
    """It adds a choice to a limit that stands: "or James Cameron"."""
    narrows: bool = False
    """It holds beside the limits on its column, if some item meets them all."""
    is_tight: bool = False
    """It holds beside them in any case: the second half of "horror western"."""
    is_indifferent: bool = False
    """It allows without asking: "I don't mind horror"."""
    is_guess: bool = False
    """It was said in passing, and is dropped if nothing would fit."""
    is_partial: bool = False
    """It is only part of some values, as "shoes" is of "Dress Shoes"."""
    is_removal: bool = False
    """It withdraws the wish for its subject if there is one: "drop the comedy"."""
    is_correction: bool = False
    goes_on: bool = False
    """It carries on the last limit, which may be a refusal: "no peanuts", then "or shellfish"."""

    @property
    def column(self) -> str:
        return self.subjects[0].column


class Act(StrEnum):
    GREETING = auto()
    THANKS = auto()
    GOODBYE = auto()
    YES = auto()
    NO = auto()
    REQUEST = auto()
    OPEN = auto()
    RESET = auto()
    MEMORY = auto()
    """It asks what is kept of the user, or to be forgotten."""
    QUERY = auto()
    """A general question."""
    CHATTER = auto()
    """A story or a general question, and so no bare search words."""


class Question(NamedTuple):
    """About an item: why it was offered, some columns, a value, or else what it is about."""

    item: int | Reference
    is_why: bool = False
    columns: tuple[str, ...] | None = None
    """Empty if it asks for something that the catalogue does not hold."""
    value: Value | None = None
    is_stock: bool = False
    best: Relative | None = None
    """It asks which of the items last offered has the most, or the least."""


@dataclass(slots=True)
class Meaning:
    mentions: list[Mention] = field(default_factory=list)
    opinions: list[Opinion] = field(default_factory=list)
    wishes: list[Wish] = field(default_factory=list)
    acts: set[Act] = field(default_factory=set)
    question: Question | None = None
    topics: list[str] = field(default_factory=list)
    """Other words that the catalogue's texts have."""
    misleading: list[tuple[int, int]] = field(default_factory=list)
    """Spans that a model must not take as a lead, such as values that are turned down."""
    extreme: Relative | None = None
    """It asks for the items with the most, or the least: "your cheapest"."""
    is_of_another: bool = False
    """It gives somebody else's taste, which is not to be remembered as the user's."""
    language: str | None = None
    """None where it is all names and numbers."""
    unknown_columns: list[str] = field(default_factory=list)
    """Kinds of number, such as price, that it limits and the catalogue lacks."""
