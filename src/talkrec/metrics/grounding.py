"""What each reply adds to the ratios by which replies from facts are judged."""

from collections.abc import Sequence, Set

import numpy as np
from numpy.typing import NDArray

from talkrec.metrics.ranking import Values

Ratios = dict[str, tuple[Values, Values]]
"""By metric: each turn's share of its numerator, and of its denominator."""

SELECTION_CUTOFFS = (1, 2, 5)
SHARES = (
    *("response_accuracy", "dialogue_accuracy"),
    *("entity_precision", "entity_recall", "entity_f1", "entity_f1/reply"),
    *(f"recall@{k}" for k in SELECTION_CUTOFFS),
)
METRICS = (*SHARES, "entity_count", "entity_score", "gate_free_perplexity")


def mean_of(values: Sequence[float] | Values) -> tuple[Values, Values]:
    return np.array(values, float), np.ones(len(values))


def accuracies(is_exact: NDArray[np.bool_], conversations: NDArray[np.int64]) -> Ratios:
    """A conversation counts at its first turn, and is right if all its turns are."""
    is_first = np.diff(conversations, prepend=-1) != 0
    is_flawless = ~np.isin(conversations, conversations[~is_exact])
    return {
        "response_accuracy": mean_of(is_exact.tolist()),
        "dialogue_accuracy": (1.0 * (is_first & is_flawless), 1.0 * is_first),
    }


def entity_ratios(said: Sequence[Set[str]], true: Sequence[Set[str]]) -> Ratios:
    """Micro averages; and the mean F1 of the replies whose true one has an entity."""
    right = np.array([len(own & wanted) for own, wanted in zip(said, true, strict=True)], float)
    produced, expected = (np.array(list(map(len, own)), float) for own in (said, true))
    return {
        "entity_precision": (right, produced),
        "entity_recall": (right, expected),
        "entity_f1": (2 * right, produced + expected),
        "entity_f1/reply": (2 * right / np.maximum(produced + expected, 1), 1.0 * (expected > 0)),
        "entity_count": mean_of(produced),
    }


def selection_ratios(ranks: Values) -> Ratios:
    return {f"recall@{k}": mean_of((ranks <= k).tolist()) for k in SELECTION_CUTOFFS}
