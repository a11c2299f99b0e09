"""Losses for a turn that has one or more target items."""

from torch import Tensor

from talkrec.nn.bags import Bags


def cross_entropy(scores: Tensor, targets: Bags) -> Tensor:
    """[turns]: summed over a turn's targets, which all share one softmax."""
    return -targets.total(targets.pick(scores.log_softmax(1)))
