"""A linear map that stays fast for the few rows of a decoding step."""

import torch
from torch import Tensor
from torch.nn import functional as F

FEW_ROWS, ROWS_A_TILE, MANY_WEIGHTS = 64, 32, 250_000


def linear(rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """As `F.linear`, for a contiguous `weight`.

    MKL shares few rows badly between threads. As columns, four of them are mapped 3 times as fast.
    One row gets one thread, unless the weight's two halves make a batch.
    In bfloat16, a kernel is compiled and kept for each shape, so the rows are padded to few shapes.
    """
    if weight.dtype == torch.bfloat16:
        padded = F.pad(rows.to(weight.dtype), (0, 0, 0, -len(rows) % ROWS_A_TILE))
        return F.linear(padded, weight)[: len(rows)] + bias
    if 1 < len(rows) <= FEW_ROWS:
        return torch.addmm(bias[:, None], weight, rows.T).T.contiguous()
    if len(rows) == 1 and len(weight) > 1 and weight.numel() >= MANY_WEIGHTS:
        half, shared = divmod(len(weight), 2)
        first, second = rows.expand(2, -1, -1).bmm(weight.unfold(0, half + shared, half))
        return torch.cat([first, second[:, shared:]], 1) + bias
    return F.linear(rows, weight, bias)
