"""Studies that are declared as data: their runs, their figures and their reports."""

import json
from pathlib import Path
from typing import Any

from talkrec.data.folders import write_whole
from talkrec.errors import TalkrecError, unknown_name
from talkrec.evaluation.sheets import write_sheet
from talkrec.experiments.report import as_markdown, as_page
from talkrec.experiments.results import results_of
from talkrec.experiments.runs import Laboratory
from talkrec.experiments.study import read_study


def experiment(
    study: str | Path,
    out: str | Path,
    *,
    budget: str = "quick",
    source: str | Path | None = None,
    device: str | None = None,
) -> dict[str, Any]:
    """Runs a shipped study or a TOML file, and writes `NAME-BUDGET` .json, .md and .html in `out`.

    Runs that `out` already holds are not repeated. Corpora are read from `source`, or downloaded.
    """
    declared, path = read_study(study)
    if budget not in declared.budgets:
        raise TalkrecError(f"{path}: {unknown_name('budget', budget, declared.budgets)}")
    laboratory = Laboratory(declared, budget, path.parent, Path(out), source, device)
    laboratory.run_all()
    results = results_of(laboratory)
    texts = {
        "json": json.dumps(results, indent=1, ensure_ascii=False) + "\n",
        "md": as_markdown(results),
        "html": as_page(results),
    }
    for suffix, text in texts.items():
        write_whole(Path(out) / f"{path.stem}-{budget}.{suffix}", text)
    _write_sheet(laboratory, Path(out) / f"{path.stem}-{budget}-sheet.csv")
    return results


def _write_sheet(laboratory: Laboratory, path: Path) -> None:
    """One that is there stays, as ratings may depend on it."""
    study, sheet = laboratory.study, laboratory.study.sheet
    if sheet and not path.exists() and all(name in laboratory.runs for name in sheet.rows):
        first = study.rows[sheet.rows[0]]
        write_sheet(
            laboratory.dataset(study.data_of(first)),
            {name: laboratory.recommender(laboratory.runs[name][0]) for name in sheet.rows},
            path,
            pairwise=True,
            turns=sheet.turns,
            split=study.split_of(first),
            criteria=sheet.criteria,
        )
