"""A sparse matrix times a dense one, for a pattern of entries that never changes."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from talkrec.nn.lists import Indices


class SparsePattern(nn.Module):
    """Where a matrix's entries are, by row and by column.

    `embedding_bag` is PyTorch's fastest sparse product on a CPU, but its backward pass sorts the
    entries at every step. With both orders kept, that pass is one more `embedding_bag`.
    """

    columns: Tensor
    row_starts: Tensor
    by_column: Tensor
    rows_by_column: Tensor
    column_starts: Tensor

    def __init__(self, rows: Indices, columns: Indices, shape: tuple[int, int]) -> None:
        """`rows` must be rising."""
        super().__init__()
        by_column = np.argsort(columns, kind="stable")
        for name, indices in {
            "columns": columns,
            "row_starts": np.searchsorted(rows, np.arange(shape[0])),
            "by_column": by_column,
            "rows_by_column": rows[by_column],
            "column_starts": np.searchsorted(columns[by_column], np.arange(shape[1])),
        }.items():
            self.register_buffer(name, torch.from_numpy(indices).int(), persistent=False)

    def forward(self, values: Tensor, dense: Tensor) -> Tensor:
        product = F.embedding_bag(
            self.columns, dense.detach(), self.row_starts, mode="sum", per_sample_weights=values
        )
        return _GradientOfDense.apply(product, dense, values.detach(), self)

    def transposed_product(self, values: Tensor, dense: Tensor) -> Tensor:
        weights = values.index_select(0, self.by_column)
        return F.embedding_bag(
            self.rows_by_column, dense, self.column_starts, mode="sum", per_sample_weights=weights
        )


class _GradientOfDense(torch.autograd.Function):
    """Passes the product through, and adds the gradient of its dense factor."""

    @staticmethod
    def forward(
        ctx: Any, product: Tensor, dense: Tensor, values: Tensor, pattern: SparsePattern
    ) -> Tensor:
        ctx.save_for_backward(values)
        ctx.pattern = pattern
        return product.view_as(product)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        gradient = gradient.contiguous()
        return gradient, ctx.pattern.transposed_product(*ctx.saved_tensors, gradient), None, None
