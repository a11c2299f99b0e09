"""The limits that stand in a conversation, and how each new wish changes them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from talkrec.assistant.sieve import Sieve
from talkrec.errors import TooLargeError
from talkrec.understanding.columns import Columns
from talkrec.understanding.meaning import (
    AGAINST,
    Amount,
    Column,
    Condition,
    Limit,
    Relative,
    Span,
    Stance,
    Subject,
    Value,
    Wish,
)

MAX_LIMITS = 200


class Limits:
    def __init__(self, sieve: Sieve, columns: Columns) -> None:
        self._sieve, self._columns = sieve, columns
        self.firm: list[Limit] = []
        """The latest last."""
        self.leanings: list[Limit] = []
        """What is liked and not demanded: items that meet it come first."""

    def apply(self, wish: Wish, anchors: Sequence[int]) -> None:
        """The `anchors` are what "newer" and "the same author" compare with."""
        if isinstance(first := wish.subjects[0], Column):
            self._drop_columns(first.names)
            return
        conditions = tuple(
            c for subject in wish.subjects for c in self._resolve(subject, wish, anchors)
        )
        if not conditions:
            return
        if wish.is_removal and wish.stance != Stance.ALLOWED:
            if not self._lift(conditions, wanted=True) and not self._lift(conditions, wanted=False):
                if isinstance(conditions[0], Span):
                    self._drop_columns([conditions[0].column])
                else:
                    self._refuse(conditions)
        elif wish.stance in AGAINST or (wish.goes_on and self.firm and not self.firm[-1].is_wanted):
            self._refuse(conditions)
        elif wish.stance == Stance.DROPPED:
            self._lift(conditions, wanted=True)
            self._lift(conditions, wanted=False)
            self._drop_columns([c.column for c in conditions if isinstance(c, Span)])
        elif wish.stance == Stance.LIKED:
            self._lift(conditions, wanted=False)
            self._lean(Limit(conditions))
        elif wish.stance == Stance.ALLOWED:
            is_settled = self._lift(conditions, wanted=False) or self._widen(conditions)
            if not is_settled and not wish.is_indifferent:
                self._want(conditions, wish)
        elif not wish.is_guess or self._has_room_for(Limit(conditions)):
            self._lift(conditions, wanted=False)
            self._want(conditions, wish)
        if len(self.firm) > MAX_LIMITS:
            raise TooLargeError(f"A conversation can state at most {MAX_LIMITS} limits.")

    def recall(self, value: Value, *, is_liked: bool) -> None:
        """Starts from a taste that was stated in an earlier conversation."""
        if not value.nodes:
            return
        if is_liked:
            others = [c for limit in self.leanings for c in limit.conditions]
            self.leanings = [Limit((*others, value))]
        else:
            self._refuse((value,))

    def withdraw(self, key: str) -> list[Limit]:
        gone = [limit for limit in self.firm + self.leanings if limit.key == key]
        self.firm = [limit for limit in self.firm if limit.key != key]
        self.leanings = [limit for limit in self.leanings if limit.key != key]
        return gone

    def _resolve(self, subject: Subject, wish: Wish, anchors: Sequence[int]) -> Iterator[Condition]:
        if isinstance(subject, Amount):
            yield from filter(None, [self._adjusted(subject, wish.is_correction)])
        elif isinstance(subject, Relative):
            yield from self._compared(subject, anchors) if anchors else ()
        elif isinstance(subject, Value) and not subject.relations:
            yield from [subject] * self._sieve.has_word(subject.name)
        elif not isinstance(subject, Column):
            yield subject

    def _adjusted(self, amount: Amount, is_correction: bool) -> Span | None:
        """ "Make it 15" moves the bound that stands, and "actually, up to 15" is in its column."""
        number, guess = amount.number, amount.guess
        for (span, *_), is_wanted in reversed(self.firm):
            if not (is_wanted and isinstance(span, Span) and span.is_one_sided):
                continue
            is_same = guess is not None and guess.column == span.column
            is_free = not amount.has_column and self._columns.is_plausible(span.column, number)
            if not amount.has_direction and (is_same or is_free):
                ends = (-math.inf, number) if math.isinf(span.low) else (number, math.inf)
                return Span(span.column, *ends)
            is_unlikely = guess and not self._columns.is_plausible(guess.column, number)
            is_change = is_free and (is_correction or is_unlikely)
            if guess and is_change:
                return guess if guess.column == "year" else guess._replace(column=span.column)
        return guess

    def _compared(self, relative: Relative, anchors: Sequence[int]) -> Iterator[Condition]:
        column, direction = relative
        graph, anchor = self._sieve.graph, anchors[0]
        if column in self._columns.numbers:
            numbers = [
                n
                for n in self._columns.numbers[column][list(anchors)].tolist()
                if not math.isnan(n)
            ]
            others = [old for old in self.firm if old.column != column]
            # Beyond all of them if that leaves anything, and otherwise beyond the first.
            for number in (
                [max(numbers, key=lambda n: n * direction), numbers[0]] if numbers else ()
            ):
                span = Span(
                    column,
                    -math.inf if direction < 0 else number,
                    math.inf if direction > 0 else number,
                    direction != 0,
                )
                if number == numbers[0] or self._is_possible([*others, Limit((span,))]):
                    yield span
                    break
            return
        for edge in graph.edges_from(anchor):
            if graph.relations[graph.kinds[edge]] == column:
                node = int(graph.tails[edge])
                yield Value(graph.name(node), (column,), frozenset({node}))

    def _want(self, conditions: tuple[Condition, ...], wish: Wish) -> None:
        limit = Limit(conditions)
        rivals = [old for old in self.firm if old.is_wanted and _share_column(old, limit)]
        self._drop_leanings([limit.column])
        if isinstance(span := conditions[0], Span):
            kept = [
                _remainder(old, span)
                for old in rivals
                if len(conditions) == 1 and not isinstance(wish.subjects[0], Relative)
            ]
            self._replace(rivals, *filter(None, kept), limit)
        elif wish.is_tight or (wish.narrows and rivals and self._is_possible([*rivals, limit])):
            self._replace([limit], limit)
        elif not (wish.widens and self._widen(conditions)):
            self._replace(rivals, limit)

    def _widen(self, conditions: tuple[Condition, ...]) -> bool:
        for old in reversed(self.firm):
            if old.is_wanted and _share_column(old, Limit(conditions)):
                self._replace([old], Limit(tuple(dict.fromkeys(old.conditions + conditions))))
                return True
        return False

    def _refuse(self, conditions: tuple[Condition, ...]) -> None:
        if len(conditions) == 1:
            self._lift(conditions, wanted=True)
        limit = Limit(conditions, is_wanted=False)
        self._replace([limit], limit)

    def _lean(self, limit: Limit) -> None:
        self._drop_leanings([limit.column])
        self.leanings.append(limit)

    def _drop_leanings(self, columns: Sequence[str]) -> None:
        """The remembered likes are one leaning, of which those in other columns stay."""
        kept = ([c for c in old.conditions if c.column not in columns] for old in self.leanings)
        self.leanings = [Limit(tuple(conditions)) for conditions in kept if conditions]

    def _lift(self, conditions: Sequence[Condition], *, wanted: bool) -> bool:
        """Takes these conditions out of the wanted or the refused limits. True if one was there.

        Wanting "cozy mystery" lifts "no mystery", which would leave nothing. Refusing it leaves
        "mystery" standing, and wanting "mystery" leaves "no cozy mystery".
        """

        def is_lifted(old: Condition) -> bool:
            return any(_covers(new, old) if wanted else _covers(old, new) for new in conditions)

        def without(limits: list[Limit]) -> list[Limit]:
            kept = []
            for limit in limits:
                rest = tuple(old for old in limit.conditions if not is_lifted(old))
                is_phrase = not wanted and len(limit.conditions) > 1 and rest
                if limit.is_wanted != wanted or is_phrase:
                    kept.append(limit)
                elif rest:
                    kept.append(limit._replace(conditions=rest))
            return kept

        before = self.firm, self.leanings
        self.firm, self.leanings = map(without, before)
        return before != (self.firm, self.leanings)

    def _drop_columns(self, names: Sequence[str]) -> None:
        """Refusals stay: "no horror" is still meant after "any genre"."""
        self._replace([limit for limit in self.firm if limit.is_wanted and limit.column in names])
        self._drop_leanings(names)

    def _has_room_for(self, limit: Limit) -> bool:
        others = [old for old in self.firm if not (old.is_wanted and _share_column(old, limit))]
        is_bound = isinstance(span := limit.conditions[0], Span) and span.is_one_sided
        return is_bound or self._is_possible([*others, limit])

    def _is_possible(self, limits: Sequence[Limit]) -> bool:
        return bool(np.any(self._sieve.passing(limits)))

    def _replace(self, old: Sequence[Limit], *new: Limit) -> None:
        self.firm = [limit for limit in self.firm if limit not in old] + list(new)


def _share_column(one: Limit, other: Limit) -> bool:
    return one.column == other.column


def _covers(wide: Condition, narrow: Condition) -> bool:
    if isinstance(wide, Value) and isinstance(narrow, Value):
        if set(wide.relations).isdisjoint(narrow.relations):
            return wide == narrow
        return narrow.nodes <= wide.nodes if narrow.nodes else narrow.name == wide.name
    return wide == narrow


def _remainder(old: Limit, new: Span) -> Limit | None:
    """What a new bound leaves of an older limit on its column: the other end, if both can hold."""
    span = old.conditions[0]
    if not (isinstance(span, Span) and new.is_one_sided and len(old.conditions) == 1):
        return None
    rest = span._replace(high=math.inf) if math.isinf(new.low) else span._replace(low=-math.inf)
    has_room = max(rest.low, new.low) < min(rest.high, new.high)
    return Limit((rest,)) if rest.is_one_sided and has_room and span.low < span.high else None
