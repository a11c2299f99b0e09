"""Ranking metrics, for one relevant item at a time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

CUTOFFS = (1, 10, 50)
METRICS = tuple(f"{name}@{k}" for name in ("recall", "mrr", "ndcg") for k in CUTOFFS)

Values = NDArray[np.float64]


def rank_of(target: int, ranking: Sequence[int]) -> float:
    """The target's position, from 1; infinite if the ranking does not hold it."""
    return ranking.index(target) + 1 if target in ranking else np.inf


def per_target(ranks: Values) -> dict[str, Values]:
    """Each metric's value for each target. A reported figure is the mean over targets."""
    gains = {"recall": np.ones(len(ranks)), "mrr": 1 / ranks, "ndcg": 1 / np.log2(ranks + 1)}
    return {f"{name}@{k}": gain * (ranks <= k) for name, gain in gains.items() for k in CUTOFFS}
