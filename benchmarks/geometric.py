"""PyTorch Geometric's layers, which are the reference for talkrec's own and its speed baseline."""

import typing
from unittest.mock import patch

import torch

__all__ = ["FastRGCNConv", "GCNConv", "RGCNConv"]

# As it is imported, it compiles two classes for pooling with a function that PyTorch has removed.
with patch.object(torch.jit, "script", lambda plain: plain, create=True):
    from torch_geometric import inspector
    from torch_geometric.nn import FastRGCNConv, GCNConv, RGCNConv


def _hint(value, names):
    if isinstance(value, str):
        return typing.evaluate_forward_ref(typing.ForwardRef(value), globals=names)
    return value


# Its own version reads a layer's type hints with a private function that Python has changed.
inspector.eval_type = _hint
