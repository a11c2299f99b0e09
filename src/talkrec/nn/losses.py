"""Losses for a turn that has one or more target items."""

from torch import Tensor

from talkrec.nn.bags import Bags


def cross_entropy(scores: Tensor, targets: Bags) -> Tensor:
    """[turns]: summed over a turn's targets, which all share one softmax."""
    return -targets.total(targets.pick(scores.log_softmax(1)))


def binary_cross_entropy(scores: Tensor, targets: Bags) -> Tensor:
    """[turns]: `-log p` of each target and `-log(1 - p)` of each other item, under one softmax."""
    logs = scores.log_softmax(1)
    misses = (-logs.exp().clamp(max=1 - 1e-6)).log1p()
    return -misses.sum(1) - targets.total(targets.pick(logs - misses))
