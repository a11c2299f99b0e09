"""Chooses the question whose answer says most about which of the likely items is wanted."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from talkrec.data.graph import Graph
from talkrec.understanding.columns import Columns
from talkrec.understanding.meaning import Condition, Span, Value

MAX_OPTIONS = 4
RANK_OFFSET = 10
MIN_SHARE, MAX_SHARE = 0.05, 0.9
MIN_GAIN = 0.15

Answer = str | Span


class Choice(NamedTuple):
    column: str
    options: tuple[Condition, ...]


def best_question(
    graph: Graph, columns: Columns, items: Sequence[int], settled: Collection[str]
) -> Choice | None:
    """`items` are the likely ones, best first. A question counts only for its common answers:
    an author splits any list finely, but few people can name the one that they want."""
    weights = 1 / (np.arange(len(items)) + RANK_OFFSET)
    weights /= weights.sum()
    best, highest = None, MIN_GAIN
    for column, cells in _askable(graph, columns, items, settled):
        shares: dict[Answer, float] = defaultdict(float)
        for weight, cell in zip(weights.tolist(), cells, strict=True):
            for answer in cell:
                shares[answer] += weight
        surprises = {a: -math.log(s) for a, s in shares.items() if MIN_SHARE <= s <= MAX_SHARE}
        if len(surprises) < 2:
            continue
        # The expected information, in nats, of hearing one of the wanted item's own answers.
        gain = sum(
            weight * sum(own) / len(own)
            for weight, cell in zip(weights.tolist(), cells, strict=True)
            if (own := [surprises[answer] for answer in cell if answer in surprises])
        )
        if gain > highest:
            likeliest = sorted(surprises, key=lambda answer: -shares[answer])[:MAX_OPTIONS]
            spans = sorted(own for own in likeliest if isinstance(own, Span))
            values = [Value(own, (column,)) for own in likeliest if isinstance(own, str)]
            best, highest = Choice(column, (*spans, *values)), gain
    return best


def _askable(
    graph: Graph, columns: Columns, items: Sequence[int], settled: Collection[str]
) -> Iterator[tuple[str, list[Sequence[Answer]]]]:
    """Each open column, with the answers that would fit each item."""
    for column, cells in graph.catalog.attributes.items():
        if column not in settled and not columns.is_warning([column]):
            yield column, [cells[item] for item in items]
    for column in columns.of_kind("year")[:1] + columns.of_kind("price")[:1]:
        numbers = columns.numbers[column][list(items)]
        if column in settled or np.isnan(numbers).all():
            continue
        if columns.kinds[column] == "year":
            decades = (numbers // 10 * 10).tolist()
            yield column, [[Span(column, d, d + 9)] * (not math.isnan(d)) for d in decades]
        else:
            cuts = sorted({float(f"{cut:.2g}") for cut in np.nanquantile(numbers, [0.3, 0.6])})
            yield column, [[Span(column, high=c) for c in cuts if n <= c] for n in numbers.tolist()]
