"""The model folder: all that a trained model needs, with a checksum for each file."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from talkrec.data.catalog import Catalog
from talkrec.data.files import sha256_of
from talkrec.data.folders import atomic_folder, beside
from talkrec.data.graph import Graph
from talkrec.data.settings import DatasetSettings
from talkrec.errors import TalkrecError
from talkrec.models import model_class
from talkrec.models.base import Model
from talkrec.options import parse_options
from talkrec.text.name_odds import Usage
from talkrec.training.state_files import ARRAYS, VALUES, read_state, write_json, write_state
lazy from talkrec.nn.decoding import DecodingOptions

MODEL_FORMAT = 1
MANIFEST, KNOWLEDGE, TRAINING = "model.json", "knowledge.json", "training.json"
FILES = (KNOWLEDGE, TRAINING, ARRAYS, VALUES)


class Recipe(BaseModel, frozen=True):
    """What decides a run's result."""

    model: str
    task: str | None = None
    config: dict[str, Any]
    seed: int
    dataset: DatasetSettings
    data_hashes: dict[str, str]
    talkrec: str

    @property
    def language(self) -> str:
        return self.dataset.language or "en"


class Manifest(BaseModel):
    format: int
    recipe: Recipe
    checksums: dict[str, str]


class TrainingRecord(BaseModel, frozen=True):
    epochs: list[dict[str, Any]]
    """The loss and validation score of each epoch of each stage."""
    curve: list[dict[str, Any]] = []
    """Validation figures within the epochs, where the settings ask for them."""
    fingerprints: list[str]
    """Of the conversations that were learnt from, so that scoring on them can be flagged."""


@dataclass(frozen=True)
class TrainedModel:
    recipe: Recipe
    model: Model
    usage: Usage
    record: TrainingRecord


def write_model(folder: Path, trained: TrainedModel, *, keep_other_files: bool = False) -> None:
    graph = trained.model.graph
    knowledge = {
        "catalog": {field.name: getattr(graph.catalog, field.name) for field in fields(Catalog)},
        "triples": graph.triples,
        "entities": graph.entities,
        "usage": vars(trained.usage),
    }
    with atomic_folder(folder) as draft:
        if keep_other_files:
            own = {MANIFEST, *FILES}
            shutil.copytree(
                folder,
                draft,
                symlinks=True,
                ignore=lambda parent, _: own if Path(parent) == folder else (),
                dirs_exist_ok=True,
            )
        write_json(draft / KNOWLEDGE, knowledge)
        write_json(draft / TRAINING, trained.record.model_dump())
        write_state(draft, trained.model.state())
        checksums = {name: sha256_of(draft / name) for name in FILES}
        manifest = Manifest(format=MODEL_FORMAT, recipe=trained.recipe, checksums=checksums)
        (draft / MANIFEST).write_text(manifest.model_dump_json(indent=2), "utf-8")


def read_model(folder: Path, decoding: Mapping[str, object] | None = None) -> TrainedModel:
    if folder.is_symlink():
        folder = folder.resolve()  # once, in case the link moves while the files are read
    if not folder.exists() and beside(folder, "old").exists():
        folder = beside(folder, "old")  # a writer stopped halfway through swapping folders
    manifest = read_manifest(folder)
    for name in FILES:
        if not (folder / name).is_file():
            raise _damaged(folder, f"{name} is missing")
        if sha256_of(folder / name) != manifest.checksums.get(name):
            raise _damaged(folder, f"{name} does not match its checksum")
    recipe = manifest.recipe
    knowledge = json.loads((folder / KNOWLEDGE).read_bytes())
    triples = list(map(tuple, knowledge.pop("triples")))
    graph = Graph(_catalog_of(knowledge.pop("catalog")), triples, knowledge["entities"])
    try:
        kind = model_class(recipe.model)
    except TalkrecError as error:
        raise TalkrecError(
            f'{folder} holds a model of the kind "{recipe.model}", which is not installed here. '
            "Install the package that adds it, or a newer talkrec."
        ) from error
    config = parse_options(kind.Config, recipe.config | checked_decoding(decoding, recipe.model))
    model = kind(config, graph, recipe.language)
    try:
        model.restore(read_state(folder))
    except (KeyError, RuntimeError) as error:
        raise _damaged(folder, f"its weights do not fit the settings in {MANIFEST}") from error
    record = TrainingRecord.model_validate_json((folder / TRAINING).read_bytes())
    return TrainedModel(recipe, model, Usage(**knowledge["usage"]), record)


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        if beside(folder, "partial").exists():
            raise TalkrecError(f"Training {folder} has not finished. Run the same command again.")
        raise TalkrecError(
            f"{folder} is not a model folder: it has no {MANIFEST}. Make one with talkrec train."
        )
    try:
        stated = json.loads((folder / MANIFEST).read_bytes())
        if stated["format"] != MODEL_FORMAT:
            raise TalkrecError(
                f"{folder} has model format {stated['format']}, and this talkrec reads format "
                f"{MODEL_FORMAT}. Upgrade talkrec."
            )
        return Manifest.model_validate(stated)
    except (ValidationError, ValueError, KeyError, TypeError) as error:
        raise _damaged(folder, f"{MANIFEST} cannot be read") from error


def checked_decoding(decoding: Mapping[str, object] | None, model: str) -> dict[str, object]:
    if not decoding:
        return {}
    if not isinstance(decoding, Mapping):
        raise TalkrecError('decoding takes settings by name, such as {"decoding": "greedy"}.')

    if not issubclass(model_class(model).Config, DecodingOptions):
        raise TalkrecError(f"{model} writes no replies, so it has no decoding settings.")
    return parse_options(DecodingOptions, decoding).model_dump(exclude_unset=True)


def _catalog_of(stored: dict[str, Any]) -> Catalog:
    """Turns JSON's lists back into tuples, which the garbage collector need not keep visiting."""
    stored["aliases"] = list(map(tuple, stored["aliases"]))
    stored["attributes"] = {k: list(map(tuple, cells)) for k, cells in stored["attributes"].items()}
    return Catalog(**stored)


def _damaged(folder: Path, cause: str) -> TalkrecError:
    return TalkrecError(f"The model in {folder} is damaged: {cause}. Copy it again, or retrain it.")
