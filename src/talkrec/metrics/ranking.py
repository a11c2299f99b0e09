"""Ranking metrics, for one relevant item at a time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

CUTOFFS = (1, 10, 50)

Values = NDArray[np.float64]


def rank_of(target: int, ranking: Sequence[int]) -> float:
    """The target's position, from 1; infinite if the ranking does not hold it."""
    return ranking.index(target) + 1 if target in ranking else np.inf


def per_target(ranks: Values) -> dict[str, Values]:
    """Each metric's value for each target. A reported figure is the mean over targets."""
    gains = {"recall": np.ones(len(ranks)), "mrr": 1 / ranks, "ndcg": 1 / np.log2(ranks + 1)}
    return {f"{name}@{k}": gain * (ranks <= k) for name, gain in gains.items() for k in CUTOFFS}


def top_positions(scores: NDArray[np.floating], count: int) -> NDArray[np.int64]:
    """The positions of the highest finite scores, best first. Ties go to the earlier position."""
    if count >= len(scores):
        return np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()]
    # Sorting an evenly spaced sample gives a floor that few scores reach: most are never sorted.
    sample = scores[:: max(int((len(scores) / count) ** 0.5), 1)]
    floor = np.sort(sample)[-count] if len(sample) >= count else -np.inf
    above = np.flatnonzero(scores > floor)
    best = above[np.argsort(-scores[above], kind="stable")[:count]]
    if len(best) < count and floor > -np.inf:
        best = np.concatenate([best, np.flatnonzero(scores == floor)[: count - len(best)]])
    return best
