"""Lists of different lengths, stored flat, so that nothing is padded or needs a mask."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F


class Bags(NamedTuple):
    values: Tensor
    """[entries]"""
    owners: Tensor
    """[entries]: the bag that each entry is in, rising."""
    offsets: Tensor
    """[bags]: where each bag starts."""

    @classmethod
    def of(cls, lists: Iterable[Sequence[int]]) -> Self:
        lists = list(lists)
        values = np.fromiter(chain.from_iterable(lists), dtype=np.int64)
        return cls._of_sizes(values, np.fromiter(map(len, lists), dtype=np.int64))

    @classmethod
    def of_ranges(cls, starts: NDArray[np.int64], ends: NDArray[np.int64]) -> Self:
        return cls._of_sizes(spans(starts, ends - starts), ends - starts)

    def sizes(self) -> Tensor:
        return self.offsets.diff(append=self.offsets.new_tensor([len(self.values)]))

    def entries(self, bags: NDArray[np.int64]) -> NDArray[np.int64]:
        """The positions of these bags' entries."""
        return spans(self.offsets.numpy()[bags], self.sizes().numpy()[bags])

    def select(self, bags: NDArray[np.int64]) -> Self:
        return self._of_sizes(self.values.numpy()[self.entries(bags)], self.sizes().numpy()[bags])

    def weighted_sum(self, table: Tensor, weights: Tensor) -> Tensor:
        """[bags, dim]: the weighted sum of the rows of `table` that each bag names."""
        return F.embedding_bag(
            self.values, table, self.offsets, mode="sum", per_sample_weights=weights
        )

    def total(self, entries: Tensor) -> Tensor:
        """Sums one number for each entry into one for each bag."""
        return entries.new_zeros(len(self.offsets)).index_add(0, self.owners, entries)

    def pick(self, scores: Tensor) -> Tensor:
        """From [bags, choices], the score that each bag gives to each of its own values."""
        return scores.flatten().index_select(0, self.owners * scores.shape[1] + self.values)

    @classmethod
    def _of_sizes(cls, values: NDArray[np.int64], sizes: NDArray[np.int64]) -> Self:
        owners = np.repeat(np.arange(len(sizes)), sizes)
        return cls(*map(torch.from_numpy, (values, owners, np.cumsum(sizes) - sizes)))


def spans(starts: NDArray[np.int64], sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """The ranges from each start, of each size, one after another."""
    return np.arange(sizes.sum()) + (starts - sizes.cumsum() + sizes).repeat(sizes)
