"""Scores several models on the same turns, and tests each against the first."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from talkrec.assistant.recommender import load
from talkrec.data.dataset import Dataset, as_dataset
from talkrec.errors import TalkrecError
from talkrec.evaluation.evaluator import figures, popularity_predictions
from talkrec.evaluation.predictions import Ranks, set_exam, sit_exam
from talkrec.metrics.ranking import per_target
from talkrec.metrics.uncertainty import bootstrap_intervals, paired_p_values
from talkrec.training.model_folder import read_manifest

BASELINE = "(popularity)"


def compare(
    data: Dataset | str | Path,
    models: Sequence[str | Path],
    *,
    split: str = "test",
    history: bool = False,
) -> dict[str, Any]:
    """The figures that `talkrec compare --json` prints. Popularity is always the last model."""
    if not models:
        raise TalkrecError("Name at least one model folder to compare.")
    for folder in models:
        read_manifest(Path(folder))
    exam = set_exam(as_dataset(data), split, history=history)
    predictions = {str(folder): sit_exam(load(folder), exam) for folder in models}
    predictions[BASELINE] = popularity_predictions(exam)
    first, *others = predictions
    reference = exam.views(predictions[first])
    return {
        "split": split,
        "history": history,
        "models": {name: figures(exam, answers) for name, answers in predictions.items()},
        "reference": first,
        "differences": {
            name: {
                view: _differences(ranks, reference[view])
                for view, ranks in exam.views(predictions[name]).items()
                if len(ranks.ranks)
            }
            for name in others
        },
    }


def _differences(model: Ranks, reference: Ranks) -> dict[str, dict[str, Any]]:
    ours, theirs = per_target(model.ranks), per_target(reference.ranks)
    gaps = np.array([ours[name] - theirs[name] for name in ours])
    intervals = bootstrap_intervals(gaps, model.conversations)
    p_values = paired_p_values(gaps, model.conversations)
    return {
        name: {"difference": float(gap.mean()), "interval": interval.tolist(), "p": float(p)}
        for name, gap, interval, p in zip(ours, gaps, intervals, p_values, strict=True)
    }
