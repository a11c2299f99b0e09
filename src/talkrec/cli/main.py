"""The commands that make and score models.

Their heavier imports are lazy, so that `--help` is instant.
"""

import gc
import io
import json
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import talkrec
from talkrec.cli import studying, talking
from talkrec.cli.arguments import (
    AsJson,
    Data,
    Device,
    History,
    ModelFolder,
    ModelFolders,
    Out,
    Overwrite,
    Settings,
    Source,
    Split,
)
from talkrec.evaluation.tables import (
    METHOD,
    as_html,
    as_text,
    reply_table,
    result_tables,
    simulation_table,
)
lazy from talkrec.data.files import read_toml
lazy from talkrec.data.folders import write_whole
lazy from talkrec.evaluation.dataset_report import describe
lazy from talkrec.models import DEFAULT_MODEL, model_class, model_names

app = typer.Typer(
    help="Recommenders that people talk to, grounded in knowledge graphs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
log = logging.getLogger("talkrec")
app.add_typer(talking.app)
app.add_typer(studying.app)


@app.command()
def data(
    corpus: Annotated[
        str, Argument(help="Such as redial, inspired, babi-5, kvret, dailydialog or kdconv.")
    ],
    out: Out,
    source: Source = None,
    settings: Settings = None,
    overwrite: Overwrite = False,
) -> None:
    """Convert a public corpus into a dataset folder."""
    talkrec.convert(corpus, out, source=source, settings=_pairs(settings), overwrite=overwrite)
    log.info("Wrote %s.", out)


@app.command()
def check(data: Data) -> None:
    """Show what was read, what was linked and what was missed."""
    gc.disable()  # all that it builds lives to the end
    try:
        for line in describe(talkrec.load_dataset(data)):
            print(line)
    finally:
        gc.enable()


@app.command()
def models() -> None:
    """List every model, with its tasks, presets and settings."""
    for name in model_names():
        kind = model_class(name)
        print(f"{name}: {(kind.__doc__ or '').splitlines()[0]}\n  tasks: {', '.join(kind.tasks)}")
        for preset, settings in kind.presets.items():
            print(f"  preset {preset}:", *(f"{key}={value}" for key, value in settings.items()))
        for key, field in kind.Config.model_fields.items():
            print(f"  {f'{key}={field.default}':<28} {field.description}")
        print()


@app.command()
def train(
    data: Data,
    out: Out,
    model: Annotated[str | None, Option(help="See talkrec models. [default: hybrid]")] = None,
    task: Annotated[str | None, Option(help="Train for this task alone.")] = None,
    preset: Annotated[str | None, Option(help="Named settings, such as paper.")] = None,
    settings: Settings = None,
    config: Annotated[Path | None, Option(help="A TOML file of settings.")] = None,
    seed: Annotated[int, Option(help="Seeds the weights and the data order.")] = 0,
    device: Device = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a model. After a stop, the same command resumes."""
    talkrec.train(
        data,
        out,
        model=model or DEFAULT_MODEL,
        task=task,
        preset=preset,
        settings=(read_toml(config) if config else {}) | _pairs(settings),
        seed=seed,
        device=device,
        overwrite=overwrite,
    )
    log.info("Wrote %s.", out)


@app.command()
def update(
    model: ModelFolder,
    catalog: Annotated[Path, Option(help="The catalogue as it is now.")],
    partial: Annotated[
        bool, Option("--partial", help="The file holds only changes: keep the items that it lacks.")
    ] = False,
    force: Annotated[
        bool, Option("--force", help="Allow renamed columns, or withdrawing most items.")
    ] = False,
) -> None:
    """Add, edit and withdraw items, without retraining."""
    changes = talkrec.update(model, catalog, partial=partial, force=force)
    print(
        f"{len(changes.added):,} added, {len(changes.edited):,} edited, "
        f"{len(changes.withdrawn):,} withdrawn."
    )
    if changes.not_added:
        log.warning(
            "New items left out: %d. This model ranks only those that it was trained with: "
            "retrain it, or use hybrid.",
            len(changes.not_added),
        )


@app.command("eval")
def evaluate(
    model: ModelFolder,
    data: Data,
    split: Split = "test",
    history: History = False,
    predictions: Annotated[
        Path | None,
        Option(help="Where to save each turn's ranking. [default: MODEL.SPLIT.predictions.jsonl]"),
    ] = None,
    decoding: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A decoding setting.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a model, beside Popularity and the true replies."""
    stem = f"{model.resolve()}.{split}{'.history' * history}"
    if predictions is None and os.access(model.resolve().parent, os.W_OK):
        predictions = Path(f"{stem}.predictions.jsonl")
    replies = predictions and predictions.with_name(
        predictions.stem.removesuffix(".predictions") + ".replies.jsonl"
    )
    recommender = talkrec.load(model, decoding=_pairs(decoding))
    result = talkrec.evaluate(
        recommender, data, split=split, history=history, predictions=predictions, replies=replies
    )
    label, blocks = result["model"] + " with history" * history, []
    if "recommend" in result:
        rows = {label: result["recommend"], "(popularity)": result["popularity"]}
        blocks.append(as_text(result_tables(rows, {})))
        blocks.append(f"Share of the catalogue in some top 10: {result['coverage@10']:.1%}")
    if "reply" in result:
        rows = {label: result["reply"], "(true replies)": result["true_replies"]}
        blocks.append(as_text([reply_table(rows)]))
        for view, own in result["reply_by_tag"].items():
            blocks.append(as_text([reply_table({view: own})]))
    for task, what, path in (("recommend", "ranking", predictions), ("reply", "reply", replies)):
        if path and task in result:
            log.info("Saved each turn's %s in %s.", what, path)
    print(json.dumps(result) if as_json else "\n\n".join(blocks))


@app.command()
def compare(
    data: Data,
    models: ModelFolders,
    split: Split = "test",
    history: History = False,
    report: Annotated[Path | None, Option(help="Also write the tables to this HTML file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score models on the same turns, with paired tests against the first."""
    result = talkrec.compare(data, models, split=split, history=history)
    tables = result_tables(result["models"], result["differences"])
    print(json.dumps(result) if as_json else as_text(tables))
    if report:
        title = f"{data.resolve().name}, {split} split{', with history' * history}"
        report.parent.mkdir(parents=True, exist_ok=True)
        write_whole(report, as_html(title, tables, [METHOD]))


@app.command()
def simulate(
    model: ModelFolder,
    data: Data,
    split: Split = "test",
    users: Annotated[int, Option(help="At most this many, one for each conversation.")] = 1000,
    seed: Annotated[int, Option(help="Draws the users and what they reveal.")] = 0,
    expert: Annotated[
        bool, Option("--expert", help="Users volunteer any attribute, not the broadest first.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Play users with a hidden target, with and without the assistant's questions."""
    result = talkrec.simulate(model, data, split=split, users=users, seed=seed, expert=expert)
    print(json.dumps(result) if as_json else as_text([simulation_table(result)]))


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    log.addHandler(_CurrentStderr())
    log.setLevel(logging.INFO)
    # Commands build millions of small objects that live to the end; frequent sweeps find nothing.
    gc.set_threshold(200_000, 50, 50)
    try:
        app()
    except talkrec.TalkrecError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error.filename or 'talkrec'}: {error.strerror or error}.")


class _CurrentStderr(logging.Handler):
    """Looks up standard error for each line, because a progress bar redirects it while it runs."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


def _pairs(settings: Sequence[str] | None) -> dict[str, object]:
    pairs: dict[str, object] = {}
    for setting in settings or ():
        key, equals, value = setting.partition("=")
        if not equals:
            raise talkrec.TalkrecError(f'--set needs KEY=VALUE, and "{setting}" has no "=".')
        pairs[key.strip()] = None if value.strip() == "None" else value.strip()
    return pairs
