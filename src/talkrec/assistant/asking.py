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
MAX_OPTION_LENGTH = 40
RANK_OFFSET = 10
MIN_SHARE, MAX_SHARE = 0.05, 0.9
MIN_GAIN = 0.15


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
        shares: dict[Condition, float] = defaultdict(float)
        for weight, cell in zip(weights.tolist(), cells, strict=True):
            for condition in cell:
                shares[condition] += weight
        telling = {c for c, share in shares.items() if MIN_SHARE <= share <= MAX_SHARE}
        options = sorted(telling, key=lambda c: (-shares[c], c))[:MAX_OPTIONS]
        # The expected information, in nats, of hearing one of the wanted item's own answers.
        gain = sum(
            weight * sum(-math.log(shares[c]) for c in own) / len(own)
            for weight, cell in zip(weights.tolist(), cells, strict=True)
            if (own := [c for c in cell if c in telling])
        )
        if gain > highest and len(options) > 1:
            in_order = sorted(options) if isinstance(options[0], Span) else options
            best, highest = Choice(column, tuple(in_order)), gain
    return best


def _askable(
    graph: Graph, columns: Columns, items: Sequence[int], settled: Collection[str]
) -> Iterator[tuple[str, list[list[Condition]]]]:
    """Each open column, with the answers that would fit each item."""
    for column, cells in graph.catalog.attributes.items():
        if column not in settled and not columns.is_warning([column]):
            names = ([n for n in cells[item] if len(n) <= MAX_OPTION_LENGTH] for item in items)
            yield column, [[Value(name, (column,)) for name in own] for own in names]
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
