"""Blind rating sheets for people to fill in, and the scores of filled-in ones."""

import json
import random
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from talkrec.assistant.recommender import Recommender, load
from talkrec.data.context import Context, ReplyExample
from talkrec.data.dataset import Dataset, as_dataset
from talkrec.data.files import read_text
from talkrec.data.folders import write_whole
from talkrec.data.table import column_key, read_table, write_table
from talkrec.errors import Problems, TalkrecError
from talkrec.evaluation.predictions import DEPTH, Exam, set_exam, sit_exam
from talkrec.evaluation.replies import write_replies
from talkrec.metrics.agreement import krippendorff_alpha
from talkrec.metrics.uncertainty import bootstrap_intervals, paired_p_values
from talkrec.models.base import Responder
from talkrec.text.personal_details import readable
from talkrec.text.templates import SLOT

SHEET_FORMAT = 1
CRITERIA = ("fluency", "informativeness")
SCORES = {"0": 0.0, "1": 1.0, "2": 2.0}
CHOICES = {"a": 1.0, "b": 0.0, "tie": 0.5}
TURNS_SHOWN = 6


class SheetRow(BaseModel):
    turn: int
    """The same for all replies to one context."""
    models: list[str]
    """Who wrote the reply; or reply A and reply B."""


class SheetKey(BaseModel):
    """All that the raters must not see."""

    format: int = SHEET_FORMAT
    pairwise: bool
    models: list[str]
    criteria: tuple[str, ...] = CRITERIA
    rows: dict[str, SheetRow]


def write_sheet(
    data: Dataset | str | Path,
    models: Sequence[str | Path] | Mapping[str, Path | Recommender],
    out: str | Path,
    *,
    pairwise: bool = False,
    turns: int = 100,
    split: str = "test",
    seed: int = 0,
    criteria: Sequence[str] = CRITERIA,
) -> Path:
    """Writes the CSV file `out`, and gives the path of its key.

    A `pairwise` sheet sets the first model against each of the others. A mapping of `models`
    gives each one a name.
    """
    folders = models if isinstance(models, Mapping) else {str(own): Path(own) for own in models}
    out, names = Path(out), list(folders)
    criteria = checked_criteria(criteria)
    key_path = out.with_suffix(".key.json")
    if len(names) < 1 + pairwise or turns < 1:
        raise TalkrecError(
            "A sheet needs a turn and a model; a pairwise one, two different models."
        )
    if out.suffix.lower() != ".csv":
        raise TalkrecError(f"A sheet is a CSV file, so {out} must end in .csv.")
    if taken := [path for path in (out, key_path) if path.exists()]:
        raise TalkrecError(f"{taken[0]} exists, and ratings may depend on it. Name another file.")
    exam = set_exam(as_dataset(data), split)
    generator = random.Random(seed)
    examples = generator.sample(exam.require_replies(), min(turns, len(exam.replies)))
    replies = {name: _filled_replies(name, folders[name], exam, examples) for name in names}
    groups = [[names[0], other] for other in names[1:]] if pairwise else [[name] for name in names]
    rows = [
        SheetRow(turn=turn, models=generator.sample(group, len(group)))
        for turn in range(len(examples))
        for group in groups
    ]
    generator.shuffle(rows)
    # The prefix keeps a sheet from being scored with another's key. No spreadsheet reformats it.
    prefix = "".join(
        random.Random(repr((names, rows, replies))).choices("bcdfghjklmnpqrstvwxz", k=4)
    )
    key = SheetKey(
        pairwise=pairwise,
        models=names,
        criteria=criteria,
        rows={f"{prefix}-{number}": row for number, row in enumerate(rows, start=1)},
    )
    shown = [_transcript(example.context) for example in examples]
    header = [
        "row",
        "conversation",
        *(["reply_a", "reply_b"] if pairwise else ["reply"]),
        *criteria,
    ]
    cells = (
        [
            name,
            shown[row.turn],
            *(_as_text(replies[m][row.turn]) for m in row.models),
            *[""] * len(criteria),
        ]
        for name, row in key.rows.items()
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    write_whole(key_path, key.model_dump_json(indent=1))
    write_table(out, header, cells, encoding="utf-8-sig")  # Excel needs the mark to read UTF-8
    return key_path


def score_sheets(key: str | Path, sheets: Sequence[str | Path]) -> dict[str, Any]:
    """Each model's mean rating, with the agreement between raters. One sheet is one rater."""
    stated = _read_key(Path(key))
    if len({Path(sheet).resolve() for sheet in sheets}) < len(sheets):
        raise TalkrecError("A sheet is named twice. Give each rater's sheet once.")
    ratings: dict[str, dict[str, list[float]]] = {
        name: defaultdict(list) for name in stated.criteria
    }
    for sheet in sheets:
        for criterion, row, rating in _ratings_in(Path(sheet), stated):
            ratings[criterion][row].append(rating)
    return {
        "pairwise": stated.pairwise,
        "raters": len(sheets),
        "first": stated.models[0],
        "criteria": {name: _scores(stated, own) for name, own in ratings.items() if own},
    }


def checked_criteria(criteria: Sequence[str]) -> tuple[str, ...]:
    keys = tuple(dict.fromkeys(map(column_key, criteria)))
    if not keys or not all(k.isalpha() and k not in ("row", "conversation", "reply") for k in keys):
        raise TalkrecError("Each criterion of a sheet must be one word, such as fluency.")
    return keys


def _filled_replies(
    name: str, model: Path | Recommender, exam: Exam, examples: Sequence[ReplyExample]
) -> list[str]:
    recommender = model if isinstance(model, Recommender) else load(model)
    try:
        templates = write_replies(recommender.model, exam, examples).templates
    except TalkrecError as error:
        raise TalkrecError(f"{name}: {error}") from error
    if isinstance(recommender.model, Responder):
        return list(templates)
    titles, replies = exam.dataset.catalog.titles, []
    for template, prediction in zip(templates, sit_exam(recommender, exam, examples), strict=True):
        for item in [*prediction.new_ranking, *prediction.ranking][:DEPTH]:
            template = template.replace(SLOT, titles[item], 1)
        replies.append(template)
    return replies


def _transcript(context: Context) -> str:
    lines = (f"{turn.role.title()}: {turn.text}" for turn in context.turns[-TURNS_SHOWN:])
    return readable("\n".join(lines))


def _as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return "'" * cell.lstrip().startswith(("=", "+", "-", "@")) + cell


def _read_key(path: Path) -> SheetKey:
    try:
        key = SheetKey.model_validate(json.loads(read_text(path)))
    except (ValidationError, ValueError) as error:
        raise TalkrecError(
            f"{path} is not a sheet's key. Name its .key.json file first."
        ) from error
    if key.format != SHEET_FORMAT:
        raise TalkrecError(f"{path} has format {key.format}. Upgrade talkrec.")
    return key


def _ratings_in(path: Path, key: SheetKey) -> list[tuple[str, str, float]]:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise TalkrecError(f"Cannot read {path}: it is a workbook. Save it as CSV.")
    table, problems = read_table(path, {"row", *key.criteria}), Problems(path)
    if key.rows.keys().isdisjoint(map(str.lower, table.require(["row"]))):
        raise TalkrecError(f"{path} has none of the key's rows. Use the key that came with it.")
    scale, seen, ratings = CHOICES if key.pairwise else SCORES, set(), []
    columns = (table.require(["row"]), *(table.optional([name]) for name in key.criteria))
    for line, name, *cells in zip(table.lines, *columns, strict=True):
        row = name.lower()
        if row in seen or row not in key.rows:
            cause = "is here twice" if row in seen else "is not in the key"
            problems.add(line, f'row "{name}" {cause}. Delete or correct it.')
        seen.add(row)
        for criterion, cell in zip(key.criteria, cells, strict=True):
            answer = re.sub(r"[.,]0+$", "", unicodedata.normalize("NFKC", cell).lower())
            if answer in scale:
                ratings.append((criterion, row, scale[answer]))
            elif cell:
                problems.add(
                    line, f'{criterion} of row {name} is "{cell}". Write one of {", ".join(scale)}.'
                )
    problems.raise_if_any()
    if not ratings:
        raise TalkrecError(f"{path} holds no rating. Fill in {' and '.join(key.criteria)}.")
    return ratings


def _scores(key: SheetKey, ratings: dict[str, list[float]]) -> dict[str, Any]:
    """Pairwise, a model's figure is the share of its pairs that the first model won."""
    first = key.models[0]
    means: dict[str, dict[int, float]] = {name: {} for name in key.models}
    for name, given in ratings.items():
        row, mean = key.rows[name], float(np.mean(given))
        if key.pairwise:
            rival = next(model for model in row.models if model != first)
            means[rival][row.turn] = mean if row.models[0] == first else 1 - mean
        else:
            means[row.models[0]][row.turn] = mean
    reference = {row.turn: 0.5 for row in key.rows.values()} if key.pairwise else means[first]
    models = {
        name: _summary(own, None if name == first else reference)
        for name, own in means.items()
        if own
    }
    agreement = krippendorff_alpha(ratings.values(), is_interval=not key.pairwise)
    return {"models": models, "agreement": agreement}


def _summary(by_turn: dict[int, float], reference: dict[int, float] | None) -> dict[str, Any]:
    values, turns = np.array([list(by_turn.values())]), np.array(list(by_turn))
    interval = bootstrap_intervals(values, turns)[0].tolist() if len(turns) > 1 else None
    summary = {"rated": len(turns), "mean": float(values.mean()), "interval": interval, "p": None}
    if gaps := {
        turn: by_turn[turn] - own for turn, own in (reference or {}).items() if turn in by_turn
    }:
        summary["p"] = float(
            paired_p_values(np.array([list(gaps.values())]), np.array(list(gaps)))[0]
        )
    return summary
