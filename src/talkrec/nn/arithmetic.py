"""What NumPy and PyTorch spell differently, so that one equation can run in both.

A network that is written against `Arithmetic` trains in PyTorch and serves without it. Importing
PyTorch takes longer than all the rest of a command's start-up.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
lazy import torch

from talkrec.nn.lists import Floats, Indices

type Array = Any
"""A NumPy array or a tensor."""


class Arithmetic(NamedTuple):
    library: ModuleType
    """For the functions that both have, such as `exp` and `where`."""
    rows: Callable[[Array, Array], Array]
    affine: Callable[[Array, Array, Array], Array]
    """Of inputs, weights [outputs, inputs] and biases."""
    softmax: Callable[[Array], Array]
    """Of each row."""
    added_at: Callable[[Array, Array, Array], Array]
    """A vector, with amounts added at some places. It is changed in place."""
    dropout: Callable[[Array, float], Array]


def in_torch(training: bool) -> Arithmetic:
    return Arithmetic(
        torch,
        rows=lambda table, numbers: table.index_select(0, numbers),
        affine=torch.nn.functional.linear,
        softmax=lambda scores: scores.softmax(1),
        added_at=lambda vector, places, amounts: vector.index_add_(0, places, amounts),
        dropout=lambda values, share: torch.nn.functional.dropout(values, share, training),
    )


def _softmax(scores: Floats) -> Floats:
    weights = np.exp(scores - scores.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


def _added_at(vector: Floats, places: Indices, amounts: Floats) -> Floats:
    np.add.at(vector, places, amounts)
    return vector


IN_NUMPY = Arithmetic(
    np,
    rows=lambda table, numbers: table[numbers],
    affine=lambda inputs, weights, biases: inputs @ weights.T + biases,
    softmax=_softmax,
    added_at=_added_at,
    dropout=lambda values, _: values,
)
