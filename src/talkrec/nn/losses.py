"""Losses for a turn that has one or more target items."""

from torch import Tensor

from talkrec.nn.bags import Bags


def cross_entropy(scores: Tensor, targets: Bags) -> Tensor:
    """[turns]: summed over a turn's targets, which all share one softmax."""
    return -targets.total(targets.pick(scores.log_softmax(1)))


def binary_cross_entropy(scores: Tensor, targets: Bags) -> Tensor:
    """[turns]: `-sum_i y_i log P_i + (1 - y_i) log(1 - P_i)`, with each target as its own `y`."""
    logs = scores.log_softmax(1)
    misses = (-logs.exp().clamp(max=1 - 1e-6)).log1p()
    others = misses.sum(1).index_select(0, targets.owners) - targets.pick(misses)
    return -targets.total(targets.pick(logs) + others)
