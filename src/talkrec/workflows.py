"""The jobs that write a model folder."""

import logging
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from talkrec.assistant.recommender import Recommender
from talkrec.data.catalog_update import Changes, merged, read_newer
from talkrec.data.context import examples_of, replies_of, with_history
from talkrec.data.dataset import Dataset, as_dataset, fingerprint
from talkrec.data.folders import beside, check_free, sole_writer
from talkrec.data.graph import Graph
from talkrec.errors import TalkrecError, counted, unknown_name
from talkrec.models import DEFAULT_MODEL, model_class
from talkrec.models.base import Model, Responder, TrainingData
from talkrec.options import Options, parse_options
from talkrec.text.linker import Linker
from talkrec.text.personal_details import Masker
from talkrec.training.model_folder import (
    Recipe,
    TrainedModel,
    TrainingRecord,
    read_model,
    write_model,
)
lazy from talkrec.training.trainer import Trainer

log = logging.getLogger(__name__)


def train(
    data: Dataset | str | Path,
    out: str | Path,
    *,
    model: str = DEFAULT_MODEL,
    task: str | None = None,
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    device: str | None = None,
    overwrite: bool = False,
    prepared: tuple[Linker, TrainingData] | None = None,
) -> Recommender:
    """Trains a model into the folder `out`. After a stop, the same call resumes.

    Runs on one dataset can share what `prepare` gives for it.
    """
    kind, out = model_class(model), Path(out)
    config = configured(model, task, preset, settings or {})
    if seed < 0:
        raise TalkrecError("The seed must not be negative.")
    trainer = Trainer(beside(out, "partial"), seed, device)
    is_main = trainer.accelerator.is_main_process
    with ExitStack() as stack:
        if is_main:
            stack.enter_context(sole_writer(out))
            source = data.path if isinstance(data, Dataset) else Path(data)
            check_free(out, overwrite=overwrite, inputs=(source,))
        dataset = as_dataset(data)
        recipe = Recipe(
            model=model,
            task=task,
            config=config.model_dump(mode="json"),
            seed=seed,
            dataset=dataset.settings,
            data_hashes=dataset.hashes,
            talkrec=version("talkrec"),
        )
        learner = kind(config, dataset.graph, recipe.language)
        if task:
            learner.limit_to(task)
        linker, training_data = prepared or prepare(dataset)
        _check_trainable(model, learner, dataset, training_data)
        if is_main:
            _claim_work_folder(trainer.work, recipe)
        trainer.accelerator.wait_for_everyone()

        learner.fit(training_data, trainer)
        learnt = training_data.train + (training_data.valid if learner.learns_from_valid else [])
        fingerprints = sorted({fingerprint(chat.source) for chat in learnt})
        record = TrainingRecord(
            epochs=trainer.epochs, curve=trainer.curve, fingerprints=fingerprints
        )
        trained = TrainedModel(recipe, learner, linker.usage, record)
        trainer.accelerator.wait_for_everyone()
        if is_main:
            check_free(out, overwrite=overwrite)
            write_model(out, trained)
            shutil.rmtree(trainer.work)
        trainer.accelerator.wait_for_everyone()
    return Recommender(trained, linker, out.resolve())


def update(
    model: str | Path, catalog: str | Path, *, partial: bool = False, force: bool = False
) -> Changes:
    """Brings a model folder in line with a catalogue file, without retraining.

    Items that the file lacks are withdrawn, unless it is `partial`.
    """
    folder = Path(model)
    with sole_writer(folder):
        trained = read_model(folder)
        old, recipe = trained.model, trained.recipe
        newer, roles = read_newer(
            Path(catalog), old.graph.catalog, recipe.dataset.catalog, force=force
        )
        items, changes = merged(
            old.graph.catalog, newer, roles, partial=partial, add_items=old.takes_new_items
        )
        on_offer = sum(old.graph.catalog.available)
        left_out = sum(item_id not in newer.row_of for item_id in changes.withdrawn)
        if left_out > on_offer / 2 and not force:
            known = old.graph.catalog.ids
            remedy = (
                f'It has none of the model\'s ids ("{newer.ids[0]}" against "{known[0]}"). '
                "Restore them or, if all the items are new, pass --force."
                if set(known).isdisjoint(newer.ids)
                else "Pass --partial if it holds only changes, or else --force."
            )
            raise TalkrecError(
                f"{catalog} leaves out {left_out:,} of the {on_offer:,} items on offer, which "
                f"would withdraw them. {remedy}"
            )
        graph = Graph(items, old.graph.triples, None if old.takes_new_items else old.graph.entities)
        updated = type(old)(old.config, graph, old.language)
        updated.restore(old.state_for(graph))
        write_model(folder, replace(trained, model=updated), keep_other_files=True)
    return changes


def configured(
    model: str, task: str | None, preset: str | None, settings: Mapping[str, object]
) -> Options:
    """The model's checked settings: the preset's, and over them the given ones."""
    kind = model_class(model)
    if task is not None and task not in kind.tasks:
        raise TalkrecError(f'{model} cannot do the task "{task}". It can: {", ".join(kind.tasks)}.')
    if preset is not None and preset not in kind.presets:
        raise TalkrecError(unknown_name("preset", preset, kind.presets))
    return parse_options(kind.Config, {**kind.presets.get(preset or "", {}), **settings})


def prepare(dataset: Dataset) -> tuple[Linker, TrainingData]:
    """A linker that has studied the training chats, and what a model may learn from."""
    linker = Linker(dataset.graph, dataset.language)
    train, valid = dataset.splits["train"], dataset.splits["valid"]
    linker.study(train)
    linked = linker.link_conversations([*train, *valid])
    chats = list(with_history(map(Masker(dataset.graph).masked, linked)))
    data = TrainingData(chats[: len(train)], chats[len(train) :], dataset.concepts, dataset.ratings)
    return linker, data


def _check_trainable(name: str, model: Model, dataset: Dataset, data: TrainingData) -> None:
    if isinstance(model, Responder):
        if not (replies := len(replies_of(data.train))):
            raise TalkrecError(
                f"{name} learns from assistant turns that follow another turn, and {dataset.path} "
                "has no training chat with one. Add a chats.jsonl."
            )
        chats = counted(len(data.train), "conversation")
        log.info("Training %s on %s and %s.", name, chats, counted(replies, "assistant turn"))
        return
    if not len(dataset.catalog):
        raise TalkrecError(
            f"{name} ranks items, and {dataset.path} has no catalog.csv. Add one or, to reply from "
            "the conversations' facts, pass --model mem2seq."
        )
    targets = sum(len(example.targets) for example in examples_of(data.train))
    if model.needs_chats and not targets:
        raise TalkrecError(
            f"{name} learns from assistant turns that name catalogue items, and the training "
            f"chats of {dataset.path} have none. Run talkrec check to see what was linked."
        )
    log.info(
        "Training %s on %s, %s and %s.",
        name,
        counted(len(dataset.catalog), "item"),
        counted(len(data.train), "conversation"),
        counted(targets, "target"),
    )


def _claim_work_folder(work: Path, recipe: Recipe) -> None:
    """Keeps the checkpoints of a stopped run only if this run is the same one."""
    marker = work / "recipe.json"
    if marker.is_file() and marker.read_text("utf-8") == recipe.model_dump_json():
        log.info("Resuming the run that was stopped.")
        return
    if work.exists():
        if any(work.glob("stage-*")):
            log.info("An unfinished run had other data or settings, so this one starts afresh.")
        shutil.rmtree(work)
    work.mkdir(parents=True)
    marker.write_text(recipe.model_dump_json(), "utf-8")
