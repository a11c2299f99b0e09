"""Sparse tables, read a few rows at a time, at a cost that does not grow with the catalogue."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from talkrec.metrics.ranking import top_positions
from talkrec.models.stages import State
from talkrec.nn.bags import spans
from talkrec.nn.sparse import Indices

Floats = NDArray[np.float32]


class Entries(NamedTuple):
    """The entries of some rows of a table."""

    owners: Indices
    """The position of each entry's row among the rows that were asked for."""
    columns: Indices
    values: Floats

    def summed(self, weights: Floats) -> tuple[Indices, Floats]:
        """The distinct columns, and their sums [variants, columns] under [variants, rows]."""
        columns, places = np.unique(self.columns, return_inverse=True)
        return columns, sum_by(places, weights[:, self.owners] * self.values, len(columns))


class Sums(NamedTuple):
    """A few sparse vectors over the same sorted keys."""

    keys: Indices
    values: Floats
    """[variants, keys]"""

    def at(self, keys: Indices) -> Floats:
        """[variants, keys], with 0 for an absent key."""
        found, places = find(self.keys, keys)
        values = np.zeros((len(self.values), len(keys)), dtype=np.float32)
        values[:, found] = self.values[:, places]
        return values

    def stacked(self, *others: "Sums") -> "Sums":
        """The variants of all, over the keys of any."""
        parts = (self, *others)
        keys = np.unique(np.concatenate([part.keys for part in parts]))
        values = np.zeros((sum(len(part.values) for part in parts), len(keys)), dtype=np.float32)
        row = 0
        for part in parts:
            values[row : row + len(part.values), keys.searchsorted(part.keys)] = part.values
            row += len(part.values)
        return Sums(keys, values)

    def best(self, scores: Floats, allowed: NDArray[np.bool_], count: int) -> Indices:
        """The allowed keys with the highest positive `scores`."""
        usable = allowed[self.keys] & (scores > 0)
        return self.keys[top_positions(np.where(usable, scores, -np.inf), count)]


class Rows:
    """A compressed sparse row matrix. SciPy's own products set up arrays as long as a row."""

    def __init__(self, starts: Indices, columns: Indices, values: Floats) -> None:
        self.starts, self.columns, self.values = starts, columns, values
        self.sizes = np.diff(starts)

    @classmethod
    def of(cls, matrix: sparse.sparray, keep: int | None = None) -> Self:
        """With `keep`, only that many of the largest entries of each row."""
        matrix = sparse.csr_array(matrix)
        starts, columns = matrix.indptr.astype(np.int64), matrix.indices
        values = matrix.data.astype(np.float32)
        if keep is not None:
            kept = np.ones(len(values), dtype=bool)
            for row in np.flatnonzero(np.diff(starts) > keep):
                start, end = starts[row : row + 2]
                kept[start:end] = False
                kept[start + top_positions(values[start:end], keep)] = True
            starts = np.concatenate([[0], np.cumsum(np.minimum(np.diff(starts), keep))])
            columns, values = columns[kept], values[kept]
        return cls(starts, columns, values)

    def state(self) -> State:
        return {"starts": self.starts, "columns": self.columns, "values": self.values}

    def padded(self, rows: int) -> "Rows":
        """With empty rows added, to make up that many."""
        starts = np.pad(self.starts, (0, rows - len(self.sizes)), mode="edge")
        return Rows(starts, self.columns, self.values)

    def matrix(self, width: int) -> sparse.csr_array:
        return sparse.csr_array((self.values, self.columns, self.starts), (len(self.sizes), width))

    def entries(self, rows: Indices) -> Entries:
        sizes = self.sizes[rows]
        places = spans(self.starts[rows], sizes)
        owners = np.repeat(np.arange(len(rows)), sizes)
        return Entries(owners, self.columns[places], self.values[places])

    def mix(self, rows: Indices, weights: Floats) -> Sums:
        """`weights @ table[rows]`, for weights [variants, rows]."""
        return Sums(*self.entries(rows).summed(weights))

    def dot(self, rows: Indices, queries: Sums) -> Floats:
        """`queries @ table[rows].T`, as [variants, rows]."""
        owners, columns, values = self.entries(rows)
        found, places = find(queries.keys, columns)
        return sum_by(owners[found], queries.values[:, places] * values[found], len(rows))


def find(sorted_keys: Indices, keys: Indices) -> tuple[Indices, Indices]:
    """Which of `keys` are among `sorted_keys`, and where."""
    if not len(sorted_keys):
        return np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64)
    places = np.minimum(sorted_keys.searchsorted(keys), len(sorted_keys) - 1)
    found = np.flatnonzero(sorted_keys[places] == keys)
    return found, places[found]


def sum_by(groups: Indices, values: Floats, count: int) -> Floats:
    """Sums [variants, entries] into [variants, count]."""
    return np.array([np.bincount(groups, row, count) for row in values], dtype=np.float32)


def count_matrix(lists: Iterable[Sequence[int]], width: int) -> sparse.csr_array:
    """[lists, width]: how often each list holds each number."""
    lists = list(lists)
    columns = np.fromiter(chain.from_iterable(lists), dtype=np.int32)
    starts = np.cumsum([0, *map(len, lists)])
    matrix = sparse.csr_array(
        (np.ones(len(columns), np.float32), columns, starts), (len(lists), width)
    )
    matrix.sum_duplicates()
    return matrix


def unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
