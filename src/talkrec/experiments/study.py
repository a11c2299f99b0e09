"""What a study's TOML file holds. All of it is checked before anything is trained."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError

from talkrec.data.files import read_toml
from talkrec.data.graph import Triple
from talkrec.errors import TalkrecError, describe_invalid, unknown_name
from talkrec.evaluation.sheets import CRITERIA, checked_criteria
from talkrec.metrics.ranking import METRICS as RANKING_METRICS
from talkrec.metrics.replies import METRICS as REPLY_METRICS
from talkrec.models import model_class, model_names
from talkrec.options import Options
from talkrec.training.model_folder import checked_decoding
from talkrec.workflows import configured

SHIPPED = Path(__file__).parent / "studies"
USUAL_METRICS = {
    "recommend": ("recall@1", "recall@10", "recall@50"),
    "reply": ("perplexity", "bleu", "distinct-2/reply", "distinct-3/reply", "distinct-4/reply"),
}
Names = Annotated[list[str], Field(min_length=1)]
Seeds = Annotated[list[NonNegativeInt], Field(min_length=1, max_length=100)]
View = Annotated[str, Field(pattern=r"^(all|new|cold_start|unmentioned|linked|tag:.+)$")]


class Data(Options):
    corpus: str | None = None
    settings: dict[str, Any] = {}
    folder: str | None = None
    """A dataset folder, relative to the study's file."""


class Allowance(Options):
    """What one budget gives one row."""

    settings: dict[str, Any] = {}
    run: bool = True
    scored_chats: PositiveInt | None = None
    """Scores only this many conversations, spread evenly over the split."""
    note: str = ""
    """Shown beside its figures, or in their place."""


class Budget(Options):
    note: str = ""
    seeds: Seeds = [0]
    reply_seeds: Seeds = [0]
    preset: str | None = None
    """For each model that has it."""
    reply_settings: dict[str, Any] = {}
    model_settings: dict[str, dict[str, Any]] = {}
    rows: dict[str, Allowance] = {}


class Row(Options):
    model: str = ""
    model_of: str | None = None
    """In place of a model: the row whose trained model is scored, on this row's task."""
    task: Literal["recommend", "reply"] = "recommend"
    data: str | None = None
    """By default, the study's first."""
    split: str | None = None
    """In place of the study's. Rows that differ only in this share their models."""
    settings: dict[str, Any] = {}
    history: Literal["none", "own", "shuffled"] = "none"
    decoding: dict[str, Any] = {}
    """Applied after training, so rows that differ only in this share their runs."""


class StudyTable(Options):
    title: str
    rows: Names
    note: str = ""
    view: View = "all"
    metrics: Names | None = None
    reference: str | None = None
    """The row that the others are tested against."""
    t_test: bool = False
    published: dict[str, dict[str, float]] = {}
    plot: Literal["points", "line", "curves", "none"] = "points"


class Claim(Options):
    text: str
    better: str | None = None
    than: list[str] = []
    view: View = "all"
    metrics: Names | None = None
    untested: str = ""
    """Why no run can test it."""


class Case(Options):
    title: str
    rows: Names
    user: Names
    """What the user says, turn by turn."""
    facts: list[Triple] = []
    candidates: list[str] = []
    pointer: bool = False
    """Adds a heat map of the pointer in the last reply, for a model that has one."""


class Sheet(Options):
    """A blind pairwise rating sheet, which sets the first row against each of the others."""

    rows: Annotated[list[str], Field(min_length=2)]
    criteria: Names = list(CRITERIA)
    turns: PositiveInt = 100


class Study(Options):
    title: str
    notes: list[str] = []
    split: str = "test"
    data: Annotated[dict[str, Data], Field(min_length=1)]
    budgets: dict[str, Budget] = {"quick": Budget()}
    rows: Annotated[dict[str, Row], Field(min_length=1, max_length=1000)]
    tables: Annotated[list[StudyTable], Field(min_length=1)]
    claims: list[Claim] = []
    cases: list[Case] = []
    sheet: Sheet | None = None
    samples: list[str] = []
    """Reply rows, shown on turns drawn at random."""
    conversations_per_user: bool = False

    def data_of(self, row: Row) -> str:
        return self.rows.get(row.model_of or "", row).data or next(iter(self.data))

    def split_of(self, row: Row) -> str:
        return row.split or self.split

    def trained_as(self, name: str) -> str:
        return self.rows[name].model_of or name

    def allowance(self, name: str, budget: Budget) -> Allowance:
        trained = budget.rows.get(self.trained_as(name), Allowance())
        own = budget.rows.get(name, trained)
        return Allowance(
            settings=trained.settings,
            run=own.run and trained.run,
            scored_chats=budget.rows.get(name, Allowance()).scored_chats,
            note=own.note or trained.note,
        )

    def training_of(self, name: str, budget: Budget) -> dict[str, Any]:
        """The arguments of `train` for a row."""
        row = self.rows[self.trained_as(name)]
        settings = budget.model_settings.get(row.model, {}) | (
            budget.reply_settings if row.task == "reply" else {}
        )
        return {
            "model": row.model,
            "task": row.task,
            "preset": budget.preset if budget.preset in model_class(row.model).presets else None,
            "settings": settings | row.settings | self.allowance(name, budget).settings,
        }

    def metrics_of(self, row: str, stated: list[str] | None) -> list[str]:
        return stated or list(USUAL_METRICS[self.rows[row].task])


def read_study(name: str | Path) -> tuple[Study, Path]:
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}
    path = shipped.get(str(name), Path(name))
    if not path.is_file():
        raise TalkrecError(f"{unknown_name('study', str(name), shipped)} Or name a TOML file.")
    try:
        study = Study.model_validate(read_toml(path))
        problems = list(dict.fromkeys(_problems(study)))
    except ValidationError as error:
        kinds = (Study, Data, Allowance, Budget, Row, StudyTable, Claim, Case, Sheet)
        keys = dict.fromkeys(key for kind in kinds for key in kind.model_fields)
        problems = describe_invalid(error, keys)
    if problems:
        raise TalkrecError("\n  ".join([f"Cannot run {path}:", *problems]))
    return study, path


def _problems(study: Study) -> Iterator[str]:
    for name, data in study.data.items():
        if (data.corpus is None) == (data.folder is None):
            yield f"data.{name}: give either a corpus or a folder."
    for name, row in study.rows.items():
        if study.data_of(row) not in study.data:
            yield f"rows.{name}: {unknown_name('data', str(row.data), study.data)}"
        try:
            _check_model_of(study, row)
            training = study.training_of(name, Budget())
            configured(**training)
            checked_decoding(row.decoding, training["model"])
        except TalkrecError as error:
            yield f"rows.{name}: {error}"
            continue
        for budget_name, budget in study.budgets.items():
            try:
                configured(**study.training_of(name, budget))
            except TalkrecError as error:
                yield f"budgets.{budget_name}, for the row {study.trained_as(name)}: {error}"
    for name, budget in study.budgets.items():
        presets = {preset for row in study.rows.values() for preset in _presets_of(row)}
        models = sorted({row.model for row in study.rows.values()} - {""})
        for model in budget.model_settings.keys() - set(models):
            yield f"budgets.{name}.model_settings: {unknown_name('model', model, models)}"
        for row_name, own in budget.rows.items():
            if row_name not in study.rows:
                yield f"budgets.{name}.rows: {unknown_name('row', row_name, study.rows)}"
            elif own.settings and (trained := study.rows[row_name].model_of):
                yield f"budgets.{name}.rows.{row_name}: give these settings to {trained}."
        for rows in _paired_rows(study):
            allowances = [study.allowance(row, budget) for row in rows if row in study.rows]
            if len({own.scored_chats for own in allowances if own.run}) > 1:
                yield f"budgets.{name}.rows: give {', '.join(rows)} the same scored_chats."
        if any(len(set(own)) < len(own) for own in (budget.seeds, budget.reply_seeds)):
            yield f"budgets.{name}: a seed is there twice."
        if budget.preset and budget.preset not in presets:
            yield f"budgets.{name}: {unknown_name('preset', budget.preset, sorted(presets))}"
    for table in study.tables:
        place = f'table "{table.title}"'
        faults = list(_mismatches(study, place, table.rows, table.metrics, table.view))
        yield from faults or (f"{place}: {fault}" for fault in _strays(study, table))
    for claim in study.claims:
        if claim.better and claim.than:
            rows = [claim.better, *claim.than]
            yield from _mismatches(study, f'claim "{claim.text}"', rows, claim.metrics, claim.view)
            if claim.better in claim.than:
                yield f'claim "{claim.text}": it compares {claim.better} with itself.'
        elif not claim.untested:
            yield f'claim "{claim.text}": give better and than, or say why it is untested.'
    for case in study.cases:
        for name in case.rows:
            yield from _mismatches(study, f'case "{case.title}"', [name], None)
    if study.sheet:
        yield from _mismatches(study, "sheet", study.sheet.rows, None)
        try:
            checked_criteria(study.sheet.criteria)
        except TalkrecError as error:
            yield f"sheet: {error}"
    writers = [name for name, row in study.rows.items() if row.task == "reply"]
    rated = [name for name in study.sheet.rows if name in study.rows] if study.sheet else []
    for place, names in (("samples", study.samples), ("sheet", rated)):
        for name in set(names) - set(writers):
            yield f"{place}: {unknown_name('reply row', name, writers)}"


def _paired_rows(study: Study) -> Iterator[list[str]]:
    yield from (table.rows for table in study.tables if table.reference)
    yield from ([claim.better, *claim.than] for claim in study.claims if claim.better)


def _check_model_of(study: Study, row: Row) -> None:
    if bool(row.model) == bool(row.model_of):
        raise TalkrecError("give either a model or model_of.")
    if row.model_of:
        if row.model_of not in study.rows:
            raise TalkrecError(unknown_name("row", row.model_of, study.rows))
        other = study.rows[row.model_of]
        if not other.model:
            raise TalkrecError(
                f"model_of must name a row with a model, and {row.model_of} has none."
            )
        if row.settings or row.data or (row.history == "shuffled") != (other.history == "shuffled"):
            raise TalkrecError(
                f'its settings, data and history = "shuffled" are those of {row.model_of}.'
            )
        configured(other.model, row.task, None, {})
        if row.task == "reply" != other.task:
            raise TalkrecError("give this row the model, and the recommendation row model_of.")


def _strays(study: Study, table: StudyTable) -> Iterator[str]:
    for name in {*table.published, table.reference or table.rows[0]} - set(table.rows):
        yield unknown_name("row", name, table.rows)
    metrics = study.metrics_of(table.rows[0], table.metrics)
    for metric in set().union(*table.published.values()) - set(metrics):
        yield unknown_name("published metric", metric, metrics)
    for name in table.rows if table.plot == "curves" else ():
        if not study.rows[study.trained_as(name)].settings.get("curve_points"):
            yield f"its curves need the setting curve_points in the row {name}."


def _presets_of(row: Row) -> list[str]:
    return list(model_class(row.model).presets) if row.model in model_names() else []


def _mismatches(
    study: Study, place: str, rows: list[str], metrics: list[str] | None, view: str = "all"
) -> Iterator[str]:
    for name in set(rows) - set(study.rows):
        yield f"{place}: {unknown_name('row', name, study.rows)}"
    tasks = {study.rows[name].task for name in rows if name in study.rows}
    if len(tasks) > 1:
        yield f"{place}: its rows must all have the same task."
    if tasks == {"reply"} and view != "all" and not view.startswith("tag:"):
        yield f'{place}: replies have no view "{view}". Use all, or tag: and a tag.'
    known = REPLY_METRICS if tasks == {"reply"} else RANKING_METRICS
    for metric in set(metrics or ()) - set(known):
        yield f"{place}: {unknown_name('metric', metric, known)}"
