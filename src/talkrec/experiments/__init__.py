"""Studies that are declared as data: their runs, their figures and their reports."""

import json
from pathlib import Path
from typing import Any

from talkrec.errors import TalkrecError, unknown_name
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
        (Path(out) / f"{path.stem}-{budget}.{suffix}").write_text(text, "utf-8")
    return results
