"""Intervals and paired tests. The unit is the conversation, as its targets are not independent."""

import numpy as np
from numpy.typing import NDArray

from talkrec.metrics.ranking import Values

RESAMPLES = 2000


def bootstrap_intervals(values: Values, conversations: NDArray[np.int64]) -> Values:
    """95% percentile intervals [metrics, 2] for the means of `values` [metrics, targets]."""
    sums, sizes = _by_conversation(values, conversations)
    generator = np.random.default_rng(0)
    means = []
    for _ in range(RESAMPLES):
        draws = np.bincount(generator.integers(len(sizes), size=len(sizes)), minlength=len(sizes))
        means.append(sums @ draws / (sizes @ draws))
    return np.percentile(means, [2.5, 97.5], axis=0).T


def paired_p_values(differences: Values, conversations: NDArray[np.int64]) -> Values:
    """Two-sided p [metrics] of a permutation test that swaps two models within conversations."""
    sums, _ = _by_conversation(differences, conversations)
    generator = np.random.default_rng(0)
    observed = abs(sums.sum(axis=1)) - 1e-9
    as_large = sum(
        abs(sums @ generator.choice([-1.0, 1.0], sums.shape[1])) >= observed
        for _ in range(RESAMPLES)
    )
    return (np.asarray(as_large) + 1) / (RESAMPLES + 1)


def _by_conversation(values: Values, conversations: NDArray[np.int64]) -> tuple[Values, Values]:
    _, groups, sizes = np.unique(conversations, return_inverse=True, return_counts=True)
    return np.array([np.bincount(groups, weights=row) for row in values]), sizes.astype(float)
