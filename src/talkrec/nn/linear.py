"""A linear map that stays fast for the few rows of a decoding step."""

import torch
from torch import Tensor
from torch.nn import functional as F

FEW_ROWS = 64


def linear(rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """As `F.linear`, for a contiguous `weight`.

    MKL shares few rows badly between threads. As columns, four of them are mapped 3 times as fast.
    """
    if 1 < len(rows) <= FEW_ROWS:
        return torch.addmm(bias[:, None], weight, rows.T).T.contiguous()
    return F.linear(rows, weight, bias)
