"""How far raters agree."""

from collections.abc import Iterable, Sequence

import numpy as np

from talkrec.metrics.ranking import Values


def krippendorff_alpha(units: Iterable[Sequence[float]], *, is_interval: bool) -> float | None:
    """1 for full agreement and 0 for chance. Each unit holds the ratings that it was given.

    None if no unit has two ratings, or if all ratings are the same.
    """

    def disagreement(ratings: Values) -> float:
        values, counts = np.unique(ratings, return_counts=True)
        gaps = values[:, None] - values
        return float(counts @ (gaps**2 if is_interval else gaps != 0) @ counts) / (len(ratings) - 1)

    shared = [np.array(unit, float) for unit in units if len(unit) > 1]
    expected = disagreement(np.concatenate(shared)) if shared else 0
    return float(1 - sum(map(disagreement, shared)) / expected) if expected else None
