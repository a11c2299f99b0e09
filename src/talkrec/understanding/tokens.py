"""The pieces that a message is cut into."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any


class Tag(StrEnum):
    # What a message speaks of.
    ITEM = auto()
    VALUE = auto()
    RANGE = auto()
    COLUMN = auto()
    ORDINAL = auto()  # "the second", of the items last offered
    LAST = auto()
    IT = auto()
    THEM = auto()
    # How the speaker stands to it.
    LIKE = auto()
    DISLIKE = auto()
    PRAISE = auto()  # adjectives, which judge what came before them
    SCORN = auto()
    WANT = auto()
    USE = auto()  # "watch", which says something only when negated
    ONLY = auto()
    REFUSE = auto()  # not wanted this time, which says nothing of taste
    PUT = auto()  # "keep X out"
    AWAY = auto()
    ME = auto()  # "X gives me ...", which is a complaint unless a PLEASING word is near
    PLEASING = auto()
    HARM = auto()  # "sick to death of X": refuses where nothing else is said of X
    LIKEWISE = auto()
    NOT = auto()
    WITHOUT = auto()
    FREE = auto()  # "nut-free"
    UNLESS = auto()
    TOO = auto()
    FINE = auto()
    TOLERATE = auto()  # as FINE, with its own negation: "don't mind"
    DROP = auto()  # the limit no longer matters
    REMOVE = auto()  # drops a limit that stands, and otherwise refuses
    SEEN = auto()
    PAST = auto()
    HABIT = auto()
    ACCEPT = auto()
    SIMILAR = auto()
    LIKE_OR_AS = auto()  # the verb after a subject, and otherwise SIMILAR
    # Whole moves.
    OPEN = auto()  # "surprise me"
    RESET = auto()
    MORE = auto()
    GREETING = auto()
    THANKS = auto()
    GOODBYE = auto()
    YES = auto()
    NO = auto()
    WHAT = auto()
    WHY = auto()
    ABOUT = auto()
    STOCK = auto()
    MEMORY = auto()
    # Numbers, before `ranges` joins them.
    AMOUNT = auto()
    UNKNOWN_RANGE = auto()  # a limit on a kind of number that the catalogue lacks
    DEGREE = auto()  # "cheap", "newer"
    EXTREME = auto()  # "cheapest"
    GRATIS = auto()
    BELOW = auto()
    ABOVE = auto()
    WEAKER = auto()  # any other word before "than 5" means more
    AT_MOST = auto()
    AT_LEAST = auto()
    AROUND = auto()
    EXACTLY = auto()
    TO = auto()
    BETWEEN = auto()
    COUNTED = auto()
    ASIDE = auto()
    # Grammar.
    STOP = auto()
    COMMA = auto()
    BUT = auto()
    PROVIDED = auto()
    AND = auto()
    OR = auto()
    ALSO = auto()
    INSTEAD = auto()
    EVERY = auto()
    ANY = auto()
    SAME = auto()
    FOR = auto()  # opens a new phrase, where a list would have gone on
    BY = auto()
    SUBJECT = auto()
    OWN = auto()
    BE = auto()
    FILLER = auto()  # a set phrase whose words would mislead
    SMALL_WORD = auto()
    WORD = auto()  # any other that is rare enough to carry a subject


@dataclass(slots=True, eq=False)
class Token:
    tag: Tag
    start: int
    end: int
    text: str
    """In lower case and without accents."""
    meaning: Any = None
    """An item's row, a `Value`, a `Span`, an ordinal's number, or the columns that a word names."""
