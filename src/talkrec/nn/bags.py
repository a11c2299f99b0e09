"""Lists of different lengths, stored flat, so that nothing is padded or needs a mask."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from talkrec.nn.lists import Indices, Lists


class Bags(NamedTuple):
    values: Tensor
    """[entries]"""
    owners: Tensor
    """[entries]: the bag that each entry is in, rising."""
    offsets: Tensor
    """[bags]: where each bag starts."""

    @classmethod
    def of(cls, lists: Iterable[Sequence[int]]) -> Self:
        return cls.from_lists(Lists.of(lists))

    @classmethod
    def from_lists(cls, lists: Lists) -> Self:
        return cls._make(map(torch.from_numpy, lists))

    @classmethod
    def one_each(cls, count: int, device: torch.device) -> Self:
        """Bag `n` holds `n`."""
        numbers = torch.arange(count, device=device)
        return cls(numbers, numbers, numbers)

    def sizes(self) -> Tensor:
        return self.offsets.diff(append=self.offsets.new_tensor([len(self.values)]))

    def select(self, bags: Indices) -> Self:
        return self.from_lists(Lists._make(own.numpy() for own in self).select(bags))

    def only(self, is_kept: Tensor) -> Self:
        """With the other bags emptied."""
        kept, sizes = is_kept[self.owners], self.sizes() * is_kept
        return type(self)(self.values[kept], self.owners[kept], sizes.cumsum(0) - sizes)

    def shifted(self, amount: int) -> Self:
        return self._replace(values=self.values + amount)

    def joined(self, other: Bags) -> Self:
        """Each bag with the entries of its counterpart added."""
        owners, order = torch.cat([self.owners, other.owners]).sort(stable=True)
        values = torch.cat([self.values, other.values])[order]
        return type(self)(values, owners, self.offsets + other.offsets)

    def split_before(self, is_first: Tensor) -> tuple[Bags, Bags]:
        """The pieces that start at each bag's start and at these entries, and each bag's pieces."""
        is_first = is_first.index_fill(0, self.offsets, True)
        owners, offsets = is_first.cumsum(0) - 1, is_first.nonzero()[:, 0]
        by_bag = Bags(owners[offsets], self.owners[offsets], owners[self.offsets])
        return Bags(self.values, owners, offsets), by_bag

    def flipped(self) -> Self:
        """Each bag in reverse order."""
        mirrors = (2 * self.offsets + self.sizes() - 1)[self.owners]
        places = torch.arange(len(self.values), device=self.values.device)
        return self._replace(values=self.values[mirrors - places])

    def padded(self, *, keep_empty: bool = False) -> tuple[Tensor, Tensor]:
        """[filled bags, longest]: the values, with zeros after them, and which are real."""
        sizes = self.sizes()
        longest = max(int(sizes.max()) if len(sizes) else 0, keep_empty)
        rows = sizes if keep_empty else sizes[sizes > 0]
        is_real = torch.arange(longest, device=sizes.device) < rows[:, None]
        return self.values.new_zeros(is_real.shape).masked_scatter(is_real, self.values), is_real

    def weighted_sum(self, table: Tensor, weights: Tensor) -> Tensor:
        """[bags, dim]: the weighted sum of the rows of `table` that each bag names."""
        return F.embedding_bag(
            self.values, table, self.offsets, mode="sum", per_sample_weights=weights
        )

    def total(self, entries: Tensor) -> Tensor:
        """Sums one number for each entry into one for each bag."""
        return entries.new_zeros(len(self.offsets)).index_add(0, self.owners, entries)

    def peaks(self, entries: Tensor) -> Tensor:
        """The largest of each bag's numbers, without a gradient."""
        peaks = entries.new_full((len(self.offsets),), -torch.inf)
        return peaks.scatter_reduce(0, self.owners, entries.detach(), "amax")

    def pick(self, scores: Tensor) -> Tensor:
        """From [bags, choices], the score that each bag gives to each of its own values."""
        return scores.flatten().index_select(0, self.owners * scores.shape[1] + self.values)
