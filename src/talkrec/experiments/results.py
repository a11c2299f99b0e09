"""Turns a study's finished runs into plain data: its tables, and the verdict on each claim."""

from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from talkrec.errors import TalkrecError
from talkrec.experiments.conversations import case_study, samples
from talkrec.experiments.runs import Laboratory
from talkrec.experiments.study import Claim, StudyTable
from talkrec.metrics.ranking import Values, per_target
from talkrec.metrics.replies import LOWER_IS_BETTER, reply_interval
from talkrec.metrics.uncertainty import (
    bootstrap_intervals,
    jackknife_p_value,
    paired_p_values,
    paired_t_p_value,
)
from talkrec.models.stages import part

SIGNIFICANCE = 0.05


class Measures(NamedTuple):
    values: Values
    """[seeds, metrics, targets]; for replies, the jackknife's figures in place of targets."""
    conversations: NDArray[np.int64]
    are_replies: bool


def results_of(laboratory: Laboratory) -> dict[str, Any]:
    study = laboratory.study
    rows = {
        name: {
            **study.training_of(name, laboratory.budget),
            **row.model_dump(include={"history", "decoding"}),
            "data": study.data_of(row),
            "split": study.split_of(row),
            "seeds": [run.seed for run in laboratory.runs[name]],
            "training": [laboratory.cost(run) for run in laboratory.runs[name]],
        }
        for name, row in study.rows.items()
        if name in laboratory.runs
    }
    return {
        "title": study.title,
        "notes": [*study.notes, *filter(None, [laboratory.budget.note])],
        "budget": laboratory.budget_name,
        "split": study.split,
        "talkrec": version("talkrec"),
        "data": {name: laboratory.dataset(name).hashes for name in study.data},
        "rows": rows,
        "claims": [_verdict(laboratory, claim) for claim in study.claims],
        "tables": [_table(laboratory, table) for table in study.tables],
        "conversations_per_user": _users(laboratory) if study.conversations_per_user else {},
        "cases": [case_study(laboratory, case) for case in study.cases],
        "samples": samples(laboratory),
    }


def _table(laboratory: Laboratory, table: StudyTable) -> dict[str, Any]:
    study = laboratory.study
    metrics = study.metrics_of(table.rows[0], table.metrics)
    names = [name for name in table.rows if name in laboratory.runs]
    measures = {name: _measures(laboratory, name, table.view, metrics) for name in names}
    rows = {}
    for name, own in measures.items():
        figures = _figures(own, metrics)
        if table.reference in measures and table.reference != name:
            gaps = _gaps(own, measures[str(table.reference)], f'the table "{table.title}"')
            figures = [figure | gap for figure, gap in zip(figures, gaps, strict=True)]
        rows[name] = dict(zip(metrics, figures, strict=True))
    result = table.model_dump() | {"metrics": metrics, "rows": rows}
    result["count"] = len(measures[names[0]].conversations) if names else 0
    result["unit"] = "replies" if study.rows[table.rows[0]].task == "reply" else "targets"
    result["row_notes"] = {
        name: study.allowance(name, laboratory.budget).note for name in table.rows
    }
    if table.plot == "curves":
        result["curves"] = {name: _curve(laboratory, name) for name in names}
    return result


def _measures(laboratory: Laboratory, row: str, view: str, metrics: Sequence[str]) -> Measures:
    scores = list(map(laboratory.scores, laboratory.runs[row]))
    are_replies = laboratory.study.rows[row].task == "reply"
    if are_replies and view.startswith("tag:"):
        scores = [part(view, own) for own in scores]
    if not len(scores[0].get("conversations" if are_replies else f"{view}.ranks", ())):
        raise TalkrecError(
            f'The row "{row}" has no target in the view "{view}". Name another view.'
        )
    seeds = [
        part("figures", own) if are_replies else per_target(own[f"{view}.ranks"]) for own in scores
    ]
    if lacking := [metric for metric in metrics if metric not in seeds[0]]:
        raise TalkrecError(f'The model of the row "{row}" has no {lacking[0]}. Name other metrics.')
    values = np.array([[own[metric] for metric in metrics] for own in seeds])
    key = "conversations" if are_replies else f"{view}.conversations"
    return Measures(values, scores[0][key], are_replies)


def _figures(measures: Measures, metrics: Sequence[str]) -> list[dict[str, Any]]:
    values = measures.values
    if measures.are_replies:
        seeds = values[:, :, 0]
        intervals = list(map(reply_interval, metrics, values.mean(0), strict=True))
    else:
        seeds = values.mean(2)
        intervals = bootstrap_intervals(values.mean(0), measures.conversations).tolist()
    return [
        {"mean": float(own.mean()), "interval": interval, "seeds": own.tolist()}
        for own, interval in zip(seeds.T, intervals, strict=True)
    ]


def _gaps(ours: Measures, theirs: Measures, place: str) -> list[dict[str, Any]]:
    """Paired tests on scores that are first averaged over the seeds."""
    if not np.array_equal(ours.conversations, theirs.conversations):
        raise TalkrecError(f"The rows of {place} were scored on different turns, so no test fits.")
    gaps = ours.values.mean(0) - theirs.values.mean(0)
    if ours.are_replies:
        return [{"difference": float(gap[0]), "p": jackknife_p_value(gap)} for gap in gaps]
    return [
        {"difference": float(gap.mean()), "p": float(p), "t_test_p": paired_t_p_value(gap)}
        for gap, p in zip(gaps, paired_p_values(gaps, ours.conversations), strict=True)
    ]


def _verdict(laboratory: Laboratory, claim: Claim) -> dict[str, Any]:
    if not (claim.better and claim.than):
        return {"text": claim.text, "verdict": "not tested", "reason": claim.untested}
    if lacking := [name for name in (claim.better, *claim.than) if name not in laboratory.runs]:
        reason = f"This budget does not run {', '.join(lacking)}."
        return {"text": claim.text, "verdict": "not tested", "reason": reason}
    metrics = laboratory.study.metrics_of(claim.better, claim.metrics)
    better = _measures(laboratory, claim.better, claim.view, metrics)
    tests = []
    for rival in claim.than:
        other = _measures(laboratory, rival, claim.view, metrics)
        for metric, gap in zip(metrics, _gaps(better, other, f'"{claim.text}"'), strict=True):
            lead = gap["difference"] * (-1 if metric in LOWER_IS_BETTER else 1)
            tests.append({"than": rival, "metric": metric, "is_ahead": lead > 0, **gap})
    return {"text": claim.text, "verdict": verdict_on(tests), "tests": tests}


def is_clearly_ahead(test: dict[str, Any]) -> bool:
    return test["is_ahead"] and test["p"] < SIGNIFICANCE


def verdict_on(tests: Sequence[dict[str, Any]]) -> str:
    clear = list(map(is_clearly_ahead, tests))
    if all(clear):
        return "held"
    if any(clear):
        return "held in part"
    return "ahead, within noise" if all(test["is_ahead"] for test in tests) else "did not hold"


def _curve(laboratory: Laboratory, row: str) -> list[list[float]]:
    """[step, Recall@10], as the mean of the seeds for as long as all of them trained."""
    curves = [laboratory.scores(run)["curve"] for run in laboratory.runs[row]]
    return [
        [points[0]["step"], float(np.mean([point["recall@10"] for point in points]))]
        for points in zip(*curves, strict=False)
    ]


def _users(laboratory: Laboratory) -> dict[str, Any]:
    splits = laboratory.dataset(next(iter(laboratory.study.data))).splits
    counts = Counter(chat.user for split in splits.values() for chat in split)
    anonymous = counts.pop(None, 0)
    return {"without_user": anonymous, "users_by_count": sorted(Counter(counts.values()).items())}
