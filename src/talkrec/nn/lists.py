"""Lists of different lengths, stored flat in NumPy. `Bags` is the same layout in PyTorch."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

type Indices = NDArray[np.int64]
type Floats = NDArray[np.float32]


class Lists(NamedTuple):
    values: Indices
    """[entries]"""
    owners: Indices
    """[entries]: the list that each entry is in, rising."""
    offsets: Indices
    """[lists]: where each list starts."""

    @classmethod
    def of(cls, lists: Iterable[Sequence[int]]) -> Self:
        lists = list(lists)
        values = np.fromiter(chain.from_iterable(lists), dtype=np.int64)
        return cls._of_sizes(values, np.fromiter(map(len, lists), dtype=np.int64))

    @classmethod
    def of_ranges(cls, starts: Indices, ends: Indices) -> Self:
        return cls._of_sizes(spans(starts, ends - starts), ends - starts)

    def bounds(self) -> Indices:
        """Where each list starts, and where the last one ends."""
        return np.append(self.offsets, len(self.values))

    def sizes(self) -> Indices:
        return np.diff(self.bounds())

    def entries(self, lists: Indices) -> Indices:
        """The positions of these lists' entries."""
        return spans(self.offsets[lists], self._sizes_of(lists))

    def select(self, lists: Indices) -> Self:
        return self._of_sizes(self.values[self.entries(lists)], self._sizes_of(lists))

    def _sizes_of(self, lists: Indices) -> Indices:
        """With no pass over the other lists."""
        ends = self.offsets.take(lists + 1, mode="clip")
        return np.where(lists + 1 < len(self.offsets), ends, len(self.values)) - self.offsets[lists]

    def weighted_sum(self, table: Floats, weights: Floats) -> Floats:
        """[lists, dim]: the weighted sum of the rows of `table` that each list names."""
        shape = (len(self.offsets), len(table))
        return sparse.csr_array((weights, self.values, self.bounds()), shape) @ table

    def total(self, entries: Floats) -> Floats:
        """Sums one number for each entry into one for each list."""
        return np.bincount(self.owners, entries, len(self.offsets)).astype(np.float32)

    def peaks(self, entries: Floats) -> Floats:
        """The largest of each list's numbers."""
        peaks = np.full(len(self.offsets), -np.inf, dtype=np.float32)
        np.maximum.at(peaks, self.owners, entries)
        return peaks

    @classmethod
    def _of_sizes(cls, values: Indices, sizes: Indices) -> Self:
        return cls(values, np.arange(len(sizes)).repeat(sizes), sizes.cumsum() - sizes)


def spans(starts: Indices, sizes: Indices) -> Indices:
    """The ranges from each start, of each size, one after another."""
    return np.arange(sizes.sum()) + (starts - sizes.cumsum() + sizes).repeat(sizes)


def top_positions(scores: NDArray[np.floating], count: int) -> Indices:
    """The positions of the highest finite scores, best first. Ties go to the earlier position."""
    floor = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    above = (scores > floor).nonzero()[0]
    best = above[(-scores[above]).argsort(kind="stable")]
    if floor == -np.inf:
        return best
    return np.concatenate([best, (scores == floor).nonzero()[0][: count - len(best)]])
