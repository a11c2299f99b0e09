"""The commands for studies: experiments, and ratings by people."""

import json
import logging
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import talkrec
from talkrec.cli.arguments import AsJson, Data, Device, ModelFolders, Source, Split
from talkrec.evaluation.tables import as_text, rating_tables
lazy from talkrec.experiments.report import as_markdown

app = typer.Typer()
log = logging.getLogger("talkrec")


@app.command()
def experiment(
    name: Annotated[str, Argument(help="A study, such as kgsf or mem2seq, or a TOML file.")],
    out: Annotated[Path, Option(help="The folder for its data, runs and reports.")],
    source: Source = None,
    budget: Annotated[str, Option(help="quick, full, or another of the study's.")] = "quick",
    device: Device = None,
) -> None:
    """Run a study. Finished runs are skipped, so the same command resumes."""
    results = talkrec.experiment(name, out, budget=budget, source=source, device=device)
    print(as_markdown(results), end="")
    log.info("Wrote %s.json, .md and .html.", out / f"{Path(name).stem}-{budget}")


@app.command()
def sheet(
    data: Data,
    models: ModelFolders,
    out: Annotated[Path, Option(help="The CSV file to write.")],
    pairwise: Annotated[
        bool, Option("--pairwise", help="Set the first model against each other one.")
    ] = False,
    turns: Annotated[int, Option(help="How many turns to draw.")] = 100,
    split: Split = "test",
    seed: Annotated[int, Option(help="Draws the turns and their order.")] = 0,
) -> None:
    """Write a blind, shuffled sheet of replies for people to rate."""
    key = talkrec.write_sheet(
        data, models, out, pairwise=pairwise, turns=turns, split=split, seed=seed
    )
    scale = "a, b or tie" if pairwise else "0 (bad), 1 or 2 (good)"
    log.info(
        "Give each rater a copy of %s, to fill in with %s. Keep %s from them.", out, scale, key
    )


@app.command()
def score_sheets(
    key: Annotated[Path, Argument(help="The sheet's .key.json file.")],
    sheets: Annotated[list[Path], Argument(metavar="SHEET...", help="One for each rater.")],
    as_json: AsJson = False,
) -> None:
    """Score filled-in sheets, with the agreement between raters."""
    result = talkrec.score_sheets(key, sheets)
    print(json.dumps(result) if as_json else as_text(rating_tables(result)))
