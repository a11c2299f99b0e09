"""Joins a clause's numbers with their units and comparing words: "no more than 20 bucks"."""

import math
import re
from collections.abc import Iterable

import numpy as np

from talkrec.text.cues import YEAR
from talkrec.understanding.columns import Columns, Named
from talkrec.understanding.meaning import Amount, Relative, Span
from talkrec.understanding.tagger import Number
from talkrec.understanding.tokens import Tag, Token

BOUNDS = {Tag.AT_MOST, Tag.AT_LEAST}
COMPARISONS = {Tag.BELOW, Tag.ABOVE, Tag.AROUND, Tag.EXACTLY, *BOUNDS}
BARRIERS = {Tag.AMOUNT, Tag.RANGE, Tag.ITEM, Tag.VALUE}
NEAR, FAR = 2, 5
AROUND_SHARE, AROUND_YEARS = 0.2, 3
SHORT_YEAR = re.compile(r"[012]\d(?!\d)|零")
MAX_PARTY = 30
DEGREE_SHARE = 1 / 3


class RangeReader:
    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        prices = columns.of_kind("price")[:1]
        self._free = [Span(column, 0, 0) for column in prices if columns.extents[column][0] == 0]
        self._degrees: dict[tuple[str, int], Span] = {}

    def join(self, tokens: list[Token]) -> list[Token]:
        """The clause with RANGE tokens in place of its numbers."""
        tokens = _with_pairs_joined(tokens)
        for place, token in enumerate(tokens):
            if token.tag == Tag.AMOUNT:
                unit = token.meaning.unit
                subjects = self._read(tokens, place)
                token.tag, token.meaning = Tag.RANGE if subjects else Tag.SMALL_WORD, subjects
                is_bound = _comparing_token(tokens, place) or (
                    unit and unit.kind in ("price", "year")
                )
                if unit and unit.kind and not unit.columns and is_bound:
                    token.tag, token.meaning = Tag.UNKNOWN_RANGE, unit.kind
            elif token.tag == Tag.GRATIS and self._free:
                token.tag, token.meaning = Tag.RANGE, self._free
        tags = [token.tag for token in tokens]
        has_negation = Tag.NOT in tags
        is_softened = Tag.TOO in tags and Tag.NOT in tags[: tags.index(Tag.TOO)]  # "not too long"
        has_value = Tag.VALUE in tags and not is_softened
        # "Those are pricey."
        is_complaint = tags[0] in (Tag.IT, Tag.THEM) and not has_negation and Tag.WANT not in tags
        for before, token in zip([None, *tokens], tokens, strict=False):
            if token.tag == Tag.DEGREE and token.meaning.is_extreme:
                token.tag = Tag.EXTREME
                token.meaning = Relative(token.meaning.columns[0], token.meaning.direction)
            elif token.tag == Tag.DEGREE and before and before.tag == Tag.TOO and has_value:
                token.tag = Tag.WORD  # "Rolex is too expensive" refuses Rolex
            elif token.tag == Tag.DEGREE:
                is_excess = before is not None and before.tag == Tag.TOO and not has_negation
                if is_excess and before:
                    before.tag = Tag.SMALL_WORD
                is_excess |= is_complaint and token.meaning.direction > 0
                self._read_degree(token, is_excess)
        return tokens

    def _read(self, tokens: list[Token], place: int) -> list[Span | Amount]:
        low, high, unit = tokens[place].meaning
        if (unit and not unit.columns) or _is_aside(tokens, place):
            return []
        is_year = unit is not None and unit.kind == "year"
        if is_year and high < 100:
            if not (high >= 50 or SHORT_YEAR.match(tokens[place].text)):
                return []  # a number of years
            low, high = (year + (2000 if year < 30 else 1900) for year in (low, high))
        comparing = None if low < high and not is_year else _comparing_token(tokens, place)
        if comparing and low < high and comparing.text == "keep it to":
            comparing = None
        comparison = _comparison_of(comparing) if comparing else None
        named = [unit, comparing.meaning if comparing else None, *_column_words_near(tokens, place)]
        columns = self._narrowest(own.columns for own in named if own)
        if comparing:
            comparing.tag = Tag.SMALL_WORD
        if not (columns or comparison) and place and tokens[place - 1].text in ("for", "play"):
            columns = self.columns.of_kind("people") * (high < MAX_PARTY)  # "a table for 6"
        has_column = bool(columns)
        sizes = {c: self.columns.size_of(unit, c, high) if unit else 1 for c in columns}
        likely = [c for c in columns if self.columns.is_plausible(c, high * sizes[c])]
        if not (unit and (comparison or low < high)):
            columns = [c for c in columns if self._may_hold(c, is_sure=bool(comparison))]
        columns = likely or columns
        if not columns and not unit:
            has_column, columns = False, self._guess(tokens, place, comparison)
        if comparison or low < high or not all(c.startswith(("min", "max")) for c in columns):
            columns = columns[:1]  # only a lone number can be meant for a pair such as min and max
        spans = [
            self._span(
                c, round(low * sizes.get(c, 1), 6), round(high * sizes.get(c, 1), 6), comparison
            )
            for c in columns
        ]
        if (has_column and comparison) or (spans and low < high) or len(spans) > 1:
            return [*spans]
        if not spans and (unit or not _could_adjust(tokens)):
            return []
        number = high * sizes.get(columns[0], 1) if columns else high
        return [Amount(number, spans[0] if spans else None, has_column, bool(comparison))]

    def _may_hold(self, column: str, *, is_sure: bool) -> bool:
        """Whether even a number far from the column's own can be meant for it."""
        kind = self.columns.kinds.get(column)
        return kind in ("price", "people") or (is_sure and kind != "year")

    def _narrowest(self, choices: Iterable[tuple[str, ...]]) -> list[str]:
        """The first word that names number columns decides, and later ones choose among them."""
        columns: list[str] = []
        for own in choices:
            numbers = [column for column in own if column in self.columns.numbers]
            columns = [column for column in columns if column in numbers] or columns or numbers
        return columns

    def _guess(self, tokens: list[Token], place: int, comparison: Tag | None) -> list[str]:
        """The column of a number that has no unit, or one that is not known."""
        columns, (low, number, _) = self.columns, tokens[place].meaning
        is_pair = low < number
        if any(token.tag == Tag.WORD for token in tokens[place + 1 : place + 2]):
            comparison, is_pair = None, False  # "under 5 decibels" is no price
        kinds = ["year"] if number.is_integer() else []
        if comparison or is_pair:
            is_tenths = not number.is_integer() and round(number, 1) == number
            is_floor = number <= 10 and (comparison in (Tag.ABOVE, Tag.AT_LEAST) or is_tenths)
            kinds += ["rating", "price"] if is_floor else ["price"]
        ordered = [column for kind in kinds for column in columns.of_kind(kind)]
        likely = [column for column in ordered if columns.is_plausible(column, number)]
        if not likely and comparison:
            inside = [c for c, (low, high) in columns.extents.items() if low <= number <= high]
            likely = inside or columns.of_kind("price")
        return likely[:1]

    def _span(self, column: str, low: float, high: float, comparison: Tag | None) -> Span:
        if low < high and comparison in (None, Tag.AROUND):
            return Span(column, low, high)
        bare = self.columns.bare_meaning(column)
        match comparison or bare:
            case Tag.BELOW:
                return Span(column, high=low, is_strict=True)
            case Tag.ABOVE:
                return Span(column, low=high, is_strict=True)
            case Tag.AT_MOST:
                return Span(column, high=high)
            case Tag.AT_LEAST:
                return Span(column, low=low)
            case Tag.AROUND:
                margin = AROUND_YEARS if bare == Tag.EXACTLY else AROUND_SHARE * high
                return Span(column, round(low - margin, 6), round(high + margin, 6))
        return Span(column, low, high)

    def _read_degree(self, token: Token, is_excess: bool) -> None:
        """ "Cheaper" and "too dear" compare with an item; "cheap" is the lowest third."""
        named: Named = token.meaning
        column, direction = key = named.columns[0], named.direction
        if named.compares or is_excess:
            token.tag = Tag.RANGE
            token.meaning = [Relative(column, -direction if is_excess else direction)]
            return
        if key not in self._degrees:
            share = DEGREE_SHARE if direction < 0 else 1 - DEGREE_SHARE
            cut = float(np.nanquantile(self.columns.numbers[column], share, method="nearest"))
            self._degrees[key] = Span(column, *((-math.inf, cut) if direction < 0 else (cut,)))
        token.meaning = [self._degrees[key]]


def _with_pairs_joined(tokens: list[Token]) -> list[Token]:
    """Makes one amount of "10 to 20 dollars" and of "between 1970 and 1995"."""
    joined: list[Token] = []
    for token in tokens:
        if token.tag == Tag.AMOUNT and len(joined) > 1 and joined[-2].tag == Tag.AMOUNT:
            link, first = joined[-1], joined[-2]
            is_between = link.tag == Tag.AND and any(t.tag == Tag.BETWEEN for t in joined[-5:])
            is_pair = link.tag == Tag.TO or is_between or link.text in ("until", "till", "up to")
            if is_pair and first.meaning.low < token.meaning.high:
                unit = token.meaning.unit or first.meaning.unit
                column = unit.columns[0] if unit and unit.columns else ""
                own = first.meaning.unit
                scale = own.size_in(column) / unit.size_in(column) if own else 1
                first.meaning = Number(first.meaning.low * scale, token.meaning.high, unit)
                first.end = token.end
                joined.pop()
                continue
        joined.append(token)
    return joined


def _is_aside(tokens: list[Token], place: int) -> bool:
    """Ages, counts of other things, and when somebody was born."""
    token, before = tokens[place], tokens[max(place - NEAR, 0) : place]
    unit = token.meaning.unit
    is_year = unit.kind == "year" if unit else bool(YEAR.fullmatch(token.text))
    if before and before[-1].tag in (Tag.OWN, Tag.SUBJECT) and is_year:
        return True
    if unit and unit.kind != "year":
        return False
    after = tokens[place + 1 : place + 2]
    if any(own.tag == Tag.ASIDE for own in before + after):
        return True
    is_counting = any(
        own.tag == Tag.COUNTED or (own.tag == Tag.WORD and own.text.endswith("s")) for own in after
    )
    return is_counting and not unit


def _comparing_token(tokens: list[Token], place: int) -> Token | None:
    before = _up_to_barrier(tokens[max(place - FAR, 0) : place][::-1])
    after = _up_to_barrier(tokens[place + 1 : place + FAR])
    if after and after[0].text == "on" and before and before[0].text == "from":
        after[0].tag = Tag.AT_LEAST
    if len(after) > 1 and after[0].tag == Tag.OR and after[1].tag == Tag.DEGREE:  # "or heavier"
        after[1].tag = Tag.AT_LEAST if after[1].meaning.direction > 0 else Tag.AT_MOST
    if (upcoming := place + 1 + len(after)) < len(tokens) and tokens[upcoming].tag == Tag.AMOUNT:
        # A word right before the next number is that number's, unless it can only follow one.
        after = [own for own in after if not own.text.isascii() or own.text[:2] in ("or", "+")]
    follows = [
        own
        for distance, own in enumerate(after)
        if own.tag in BOUNDS or (not distance and own.tag in COMPARISONS and own.text != "about")
    ]
    choices = [own for own in (*before[:NEAR], *follows, *before[NEAR:]) if _comparison_of(own)]
    return min(
        choices, key=lambda own: own.tag == Tag.AROUND or own.text == "keep it to", default=None
    )


def _comparison_of(token: Token) -> Tag | None:
    if token.tag == Tag.DEGREE and token.meaning.compares:
        return Tag.ABOVE if token.meaning.direction > 0 else Tag.BELOW
    return token.tag if token.tag in COMPARISONS else None


def _column_words_near(tokens: list[Token], place: int) -> list[Named]:
    nearest_first = sorted(
        range(max(place - 2 * FAR, 0), min(place + FAR, len(tokens))), key=lambda n: abs(n - place)
    )
    return [tokens[n].meaning for n in nearest_first if tokens[n].tag == Tag.COLUMN]


def _up_to_barrier(tokens: list[Token]) -> list[Token]:
    return tokens[: next((n for n, own in enumerate(tokens) if own.tag in BARRIERS), len(tokens))]


def _could_adjust(tokens: list[Token]) -> bool:
    """A bare number changes a limit only in a clause such as "make it 15" or "ok, 15"."""
    return len(tokens) <= NEAR or any(own.tag in (Tag.INSTEAD, Tag.FINE, Tag.TO) for own in tokens)
