"""Which items meet a limit."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from talkrec.data.graph import Graph
from talkrec.models.base import Allowed
from talkrec.text.terms import Analyser
from talkrec.text.words import DROPPED, folded
from talkrec.understanding.columns import Columns
from talkrec.understanding.meaning import Condition, Limit, Span, Value

Rows = NDArray[np.int64]
WHOLE_WORD = re.compile(r"(?<!\w)\w+")


class Sieve:
    """An item whose value is unknown meets no condition: it fails a must, and passes a must-not."""

    def __init__(self, graph: Graph, columns: Columns, analyser: Analyser) -> None:
        self.graph, self._numbers, self._analyser = graph, columns.numbers, analyser
        self._kind_of = {name: kind for kind, name in enumerate(graph.relations)}
        self._rows_with = lru_cache(256)(self._find_value)
        self._rows_about = lru_cache(2048)(self._find_word)
        self.has_word = lru_cache(10_000)(lambda word: next(self._places(word), None) is not None)

    def passing(self, limits: Iterable[Limit], among: Allowed | None = None) -> Allowed:
        passing = (self.graph.catalog.on_offer if among is None else among).copy()
        for conditions, is_wanted in limits:
            masks = [self.meeting(condition, is_wanted=is_wanted) for condition in conditions]
            passing &= np.logical_or.reduce(masks) if is_wanted else ~np.logical_and.reduce(masks)
        return passing

    def fitting(self, limits: Iterable[Limit]) -> Allowed:
        """Whether or not they are on offer."""
        return self.passing(limits, np.ones(self.graph.num_items, dtype=bool))

    def meeting(self, condition: Condition, *, is_wanted: bool = True) -> Allowed:
        if isinstance(condition, Span):
            cells, (_, low, high, is_strict) = self._numbers[condition.column], condition
            return (low < cells) & (cells < high) if is_strict else (low <= cells) & (cells <= high)
        mask = np.zeros(self.graph.num_items, dtype=bool)
        is_word = not condition.relations
        mask[
            self._rows_about(condition.name) if is_word else self._rows_with(condition, is_wanted)
        ] = True
        return mask

    def _find_value(self, value: Value, is_wanted: bool) -> Rows:
        """A must goes by the catalogue's columns where it can; a must-not by every edge."""
        graph = self.graph
        stated = [name for name in value.relations if name in graph.catalog.attributes]
        relations = (stated or value.relations) if is_wanted else value.relations
        edges = np.concatenate(
            [np.zeros(0, np.int64), *(graph.edges_at(n)[1] for n in value.nodes)]
        )
        kinds = [self._kind_of[name] for name in relations]
        is_own = np.isin(graph.kinds[edges], kinds)
        if not is_wanted:
            is_own |= graph.kinds[edges] >= len(graph.catalog.attributes)
        heads = graph.heads[edges[is_own]]
        return heads[heads < graph.num_items]

    def _find_word(self, word: str) -> Rows:
        places = list(self._places(word))
        return np.unique(np.searchsorted(self._texts[1], places, side="right") - 1)

    def _places(self, word: str) -> Iterator[int]:
        """Where the titles and descriptions have the word, in any of its forms."""
        text, word, stem_of = self._texts[0], folded(word), self._analyser.stem
        if not word.isascii():
            return _occurrences(text, word)
        stem = stem_of(word)
        found = (WHOLE_WORD.match(text, own) for own in _occurrences(text, stem.removesuffix("i")))
        return (match.start() for match in found if match and stem_of(match[0]) == stem)

    @cached_property
    def _texts(self) -> tuple[str, Rows]:
        catalog = self.graph.catalog
        texts = [
            folded(f"{title} {description}\n").replace(DROPPED, "")
            for title, description in zip(catalog.titles, catalog.descriptions, strict=True)
        ]
        return "".join(texts), np.cumsum([0, *map(len, texts)])


def _occurrences(text: str, part: str) -> Iterator[int]:
    """`find` goes through a long text about twice as fast as a pattern does."""
    place = -1
    while (place := text.find(part, place + 1)) >= 0:
        yield place
