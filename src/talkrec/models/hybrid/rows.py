"""Sparse tables, read a few rows at a time, with little overhead for each call."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from talkrec.models.stages import State
from talkrec.nn.lists import Floats, Indices, spans, top_positions

MAX_SEARCHED_ROWS = 12


class Sums(NamedTuple):
    """A few sparse vectors over the same distinct keys."""

    keys: Indices
    values: Floats
    """[variants, keys]"""

    @classmethod
    def of(cls, owners: Indices, keys: Indices, values: Floats, weights: Floats) -> Self:
        """Adds up entries by key. `weights` [variants, owners] weigh each owner's entries."""
        distinct, places = _distinct(keys)
        table = np.zeros((weights.shape[1], len(distinct)), dtype=np.float32)
        table[owners, places] = values
        return cls(distinct, weights @ table)

    def at(self, keys: Indices) -> Floats:
        """[variants, keys], with 0 for an absent key."""
        found, places = _find(self.keys, keys)
        values = np.zeros((len(self.values), len(keys)), dtype=np.float32)
        values[:, found] = self.values[:, places]
        return values

    def stacked(self, *others: Sums) -> Sums:
        """The variants of all, over the keys of any."""
        parts = (self, *others)
        keys, places = _distinct(np.concatenate([part.keys for part in parts]))
        values = np.zeros((sum(len(part.values) for part in parts), len(keys)), dtype=np.float32)
        row = start = 0
        for own_keys, own in parts:
            values[row : row + len(own), places[start : start + len(own_keys)]] = own
            row, start = row + len(own), start + len(own_keys)
        return Sums(keys, values)


class Rows:
    """A compressed sparse row matrix. For a few rows, SciPy spends most of its time on checks."""

    def __init__(self, starts: Indices, columns: Indices, values: Floats) -> None:
        self.starts, self.columns, self.values = starts, columns.astype(np.int64), values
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
        columns = self.columns.astype(np.int32)
        return {"starts": self.starts, "columns": columns, "values": self.values}

    def padded(self, rows: int) -> Rows:
        """With empty rows added, to make up that many."""
        starts = np.pad(self.starts, (0, rows - len(self.sizes)), mode="edge")
        return Rows(starts, self.columns, self.values)

    def matrix(self, width: int) -> sparse.csr_array:
        return sparse.csr_array((self.values, self.columns, self.starts), (len(self.sizes), width))

    def block(self, rows: Indices, columns: Indices) -> Floats:
        """`table[rows][:, columns]`, dense."""
        block = np.zeros((len(rows), len(columns)), dtype=np.float32)
        if block.size and len(self.values):
            owners, entries = self._entries(rows)
            found, places = _find(columns, self.columns.take(entries))
            block.put(owners.take(found) * len(columns) + places, self.values.take(entries[found]))
        return block

    def mix(self, rows: Indices, weights: Floats) -> Sums:
        """`weights @ table[rows]`, for weights [variants, rows]."""
        owners, entries = self._entries(rows)
        return Sums.of(owners, self.columns[entries], self.values[entries], weights)

    def dot(self, rows: Indices, queries: Sums) -> Floats:
        """`queries @ table[rows].T`, as [variants, rows]."""
        return queries.values @ self.block(rows, queries.keys).T

    def search(
        self, rows: Indices, weights: Floats, allowed: NDArray[np.bool_], count: int
    ) -> Indices:
        """The allowed columns with the highest positive sums in `weights @ table[rows]`."""
        heaviest = (-weights).argsort(kind="stable")[:MAX_SEARCHED_ROWS]
        owners, entries = self._entries(rows[heaviest])
        columns, places = _distinct(self.columns[entries])
        sums = np.bincount(places, weights[heaviest][owners] * self.values[entries])
        return columns[top_positions(np.where(allowed[columns] & (sums > 0), sums, -np.inf), count)]

    def _entries(self, rows: Indices) -> tuple[Indices, Indices]:
        """For each entry of these rows: which of them it is in, and its position in the table."""
        sizes = self.sizes[rows]
        return np.arange(len(rows)).repeat(sizes), spans(self.starts[rows], sizes)


def _distinct(keys: Indices) -> tuple[Indices, Indices]:
    """The distinct keys, and each key's place among them. It sorts nothing, unlike `np.unique`."""
    slots = np.empty(keys.max(initial=0) + 1, dtype=np.int64)
    positions = np.arange(len(keys))
    slots[keys] = positions
    distinct = keys[slots[keys] == positions]
    slots[distinct] = positions[: len(distinct)]
    return distinct, slots[keys]


def _find(distinct: Indices, keys: Indices) -> tuple[Indices, NDArray[np.int32]]:
    """Which of `keys` are among `distinct`, and where."""
    slots = np.zeros(distinct.max(initial=0) + 2, dtype=np.int32)
    slots[distinct] = np.arange(1, len(distinct) + 1)
    places = slots.take(keys, mode="clip")
    found = (places > 0).nonzero()[0]
    return found, places[found] - 1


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
