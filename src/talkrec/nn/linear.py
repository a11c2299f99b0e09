"""A linear map that stays fast for the few rows of a decoding step."""

import torch
from torch import Tensor
from torch.nn import functional as F

FEW_ROWS, ROWS_A_TILE = 64, 32


def linear(rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """As `F.linear`, for a contiguous `weight`.

    MKL shares few rows badly between threads. As columns, four of them are mapped 3 times as fast.
    In bfloat16, a kernel is compiled and kept for each shape, so the rows are padded to few shapes.
    """
    if weight.dtype == torch.bfloat16:
        padded = F.pad(rows.to(weight.dtype), (0, 0, 0, -len(rows) % ROWS_A_TILE))
        return F.linear(padded, weight)[: len(rows)] + bias
    if 1 < len(rows) <= FEW_ROWS:
        return torch.addmm(bias[:, None], weight, rows.T).T.contiguous()
    return F.linear(rows, weight, bias)
