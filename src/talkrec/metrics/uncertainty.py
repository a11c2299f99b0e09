"""Intervals and paired tests. The unit is the conversation, as its targets are not independent."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from talkrec.metrics.ranking import Values

RESAMPLES = 2000
JACKKNIFE_GROUPS = 20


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


def paired_t_p_value(differences: Values) -> float:
    """Two-sided p of a t-test that takes the targets as independent, as most papers do."""
    error = differences.std(ddof=1) / len(differences) ** 0.5 if len(differences) > 1 else np.inf
    return _t_p_value(differences.mean(), error, len(differences) - 1)


def jackknife_groups(conversations: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    """The turns of each group of conversations.

    The bootstrap would not do for Distinct-n: a conversation drawn twice adds no new n-grams.
    """
    groups = np.unique(conversations, return_inverse=True)[1] % JACKKNIFE_GROUPS
    return [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]


def jackknife_interval(figures: Values) -> list[float] | None:
    """95%, from a figure, followed by its values without each group."""
    if len(figures) < 3:
        return None
    margin = stdtrit(len(figures) - 2, 0.975) * _jackknife_error(figures)
    return [float(figures[0] - margin), float(figures[0] + margin)]


def jackknife_p_value(differences: Values) -> float:
    """Two-sided p for the differences between two models' jackknife figures."""
    return _t_p_value(differences[0], _jackknife_error(differences), len(differences) - 2)


def _jackknife_error(figures: Values) -> float:
    return float(np.sqrt((len(figures) - 2) * figures[1:].var())) if len(figures) > 2 else np.inf


def _t_p_value(mean: float, error: float, freedom: int) -> float:
    if not mean or freedom < 1:
        return 1.0
    return float(2 * stdtr(freedom, -abs(mean) / error)) if error else 0.0


def _by_conversation(values: Values, conversations: NDArray[np.int64]) -> tuple[Values, Values]:
    _, groups, sizes = np.unique(conversations, return_inverse=True, return_counts=True)
    return np.array([np.bincount(groups, weights=row) for row in values]), sizes.astype(float)
