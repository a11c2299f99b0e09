"""Scores a model on a split, with intervals and with Popularity beside it."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from talkrec.assistant.recommender import Recommender, load
from talkrec.data.dataset import Dataset, as_dataset
from talkrec.data.writing import write_json_lines
from talkrec.evaluation.predictions import (
    Exam,
    Prediction,
    Ranks,
    predict,
    set_exam,
    sit_exam,
    warn_if_learnt,
)
from talkrec.evaluation.replies import (
    reply_records,
    reply_summary,
    reply_views,
    true_replies,
    write_replies,
)
from talkrec.metrics.ranking import per_target
from talkrec.metrics.uncertainty import bootstrap_intervals
from talkrec.models.popularity import Popularity


def evaluate(
    model: Recommender | str | Path,
    data: Dataset | str | Path,
    *,
    split: str = "test",
    history: bool = False,
    predictions: str | Path | None = None,
    replies: str | Path | None = None,
) -> dict[str, Any]:
    """The figures that `talkrec eval --json` prints.

    `predictions` and `replies` name files for each turn's ranking and reply.
    """
    recommender = model if isinstance(model, Recommender) else load(model)
    exam = set_exam(as_dataset(data), split, history=history)
    result = {"model": recommender.trained.recipe.model, "split": split, "history": history}
    if "recommend" in recommender.model.tasks:
        answers = sit_exam(recommender, exam)
        _save(predictions, exam.records(answers))
        result["recommend"] = figures(exam, answers)
        result["coverage@10"] = coverage(exam, answers)
        result["popularity"] = figures(exam, popularity_predictions(exam))
    else:
        exam.require_replies()
        warn_if_learnt(recommender, exam)
    if "reply" in recommender.model.tasks and exam.replies:
        written = write_replies(recommender.model, exam, exam.replies)
        _save(replies, reply_records(exam, written))
        result["reply"] = reply_summary(written)
        result["true_replies"] = reply_summary(
            true_replies(exam.replies, with_slots=written.ratios is None)
        )
        tagged = list(reply_views(exam).items())[1:]
        result["reply_by_tag"] = {view: reply_summary(written, own) for view, own in tagged}
    return result


def _save(path: str | Path | None, records: Iterable[Mapping[str, object]]) -> None:
    if path is not None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        write_json_lines(Path(path), records)


def figures(exam: Exam, predictions: Sequence[Prediction]) -> dict[str, dict[str, Any]]:
    return {view: _summary(ranks) for view, ranks in exam.views(predictions).items()}


def coverage(exam: Exam, predictions: Sequence[Prediction]) -> float:
    """The share of the catalogue that is among the first ten new items of some turn."""
    offered = {item for prediction in predictions for item in prediction.new_ranking[:10]}
    return len(offered) / len(exam.dataset.catalog)


def popularity_predictions(exam: Exam) -> list[Prediction]:
    popularity = Popularity(Popularity.Config(), exam.dataset.graph, "")
    popularity.counts = exam.training_counts
    return predict(popularity, [example.context for example in exam.examples])


def _summary(view: Ranks) -> dict[str, Any]:
    metrics = per_target(view.ranks)
    if not len(view.ranks):
        return {"targets": 0, **dict.fromkeys(metrics), "intervals": {}}
    intervals = bootstrap_intervals(np.array(list(metrics.values())), view.conversations)
    return {
        "targets": len(view.ranks),
        **{name: float(values.mean()) for name, values in metrics.items()},
        "intervals": dict(zip(metrics, intervals.tolist(), strict=True)),
    }
