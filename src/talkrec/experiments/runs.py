"""Trains and scores a study's runs, each once. Processes that share a folder share the work."""

import hashlib
import json
import logging
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import torch
from filelock import FileLock, Timeout

from talkrec.assistant.recommender import Recommender, load
from talkrec.corpora import convert
from talkrec.data.dataset import Dataset, load_dataset
from talkrec.data.folders import atomic_folder, beside
from talkrec.evaluation.predictions import Exam, set_exam, sit_exam
from talkrec.evaluation.replies import reply_views, write_replies
from talkrec.experiments.controls import with_swapped_histories
from talkrec.experiments.study import Row, Study
from talkrec.metrics.replies import reply_figures
from talkrec.models.stages import State, nest
from talkrec.training.state_files import read_state, write_json, write_state
from talkrec.workflows import prepare, train

log = logging.getLogger(__name__)


class Run(NamedTuple):
    name: str
    row: Row
    seed: int
    model: Path
    scores: Path


class Laboratory:
    def __init__(
        self,
        study: Study,
        budget: str,
        home: Path,
        out: Path,
        source: str | Path | None,
        device: str | None,
    ) -> None:
        self.study, self.budget_name, self.budget = study, budget, study.budgets[budget]
        self._home, self._out, self._source, self._device = home, out, source, device
        self.dataset = cache(self._dataset)
        self._prepared = cache(lambda name: prepare(self.dataset(name)))
        self._exam = cache(
            lambda name, split, history: set_exam(self.dataset(name), split, history=history)
        )
        self.runs = {
            name: self._runs_of(name, row)
            for name, row in study.rows.items()
            if study.allowance(name, self.budget).run
        }
        """Of the rows that this budget runs."""

    def run_all(self) -> None:
        """First the runs that no other process holds, and then it waits for the rest."""
        runs = [run for own in self.runs.values() for run in own]
        for run in runs:
            self.dataset(self.study.data_of(run.row)).split(self.study.split_of(run.row))
        for timeout in (0, -1):
            for number, run in enumerate(runs, start=1):
                try:
                    with FileLock(run.model.with_name("lock"), timeout=timeout):
                        if not run.scores.exists():
                            log.info(
                                "Run %d of %d: %s, seed %d.", number, len(runs), run.name, run.seed
                            )
                            self._complete(run)
                except Timeout:
                    continue

    def exam(self, run: Run) -> Exam:
        study, row = self.study, run.row
        exam = self._exam(study.data_of(row), study.split_of(row), row.history != "none")
        if run.row.history == "shuffled":
            exam = replace(exam, chats=with_swapped_histories(exam.chats, run.seed))
        count = len(exam.chats)
        if (most := self.study.allowance(run.name, self.budget).scored_chats or count) < count:
            exam = replace(exam, chats=[exam.chats[n * count // most] for n in range(most)])
        return exam

    def recommender(self, run: Run) -> Recommender:
        return load(run.model, decoding=run.row.decoding)

    def scores(self, run: Run) -> State:
        return read_state(run.scores)

    def cost(self, run: Run) -> dict[str, float] | None:
        """The seconds and threads of the call that finished its training."""
        path = run.model.with_name("cost.json")
        return json.loads(path.read_bytes()) if path.exists() else None

    def _runs_of(self, name: str, row: Row) -> list[Run]:
        training = self.study.training_of(name, self.budget)
        recipe = {
            **training,
            "data": self.dataset(self.study.data_of(row)).hashes,
            "shuffled": row.history == "shuffled",
            "talkrec": version("talkrec"),
        }
        scoring = {
            "split": self.study.split_of(row),
            **row.model_dump(include={"task", "history", "decoding"}),
            **self.study.allowance(name, self.budget).model_dump(
                include={"scored_chats"}, exclude_none=True
            ),
        }
        seeds = self.budget.reply_seeds if row.task == "reply" else self.budget.seeds
        stem = f"{training['model']}-{_digest(recipe)}"
        folders = {s: self._out / "runs" / f"{stem}-{s}" for s in seeds}
        return [
            Run(name, row, seed, folder / "model", folder / f"scores-{_digest(scoring)}")
            for seed, folder in folders.items()
        ]

    def _dataset(self, name: str) -> Dataset:
        data = self.study.data[name]
        if data.corpus is None:
            return load_dataset(self._home / str(data.folder))
        folder = self._out / "data" / f"{data.corpus}-{_digest(data.settings)}"
        with FileLock(beside(folder, "turn")):
            if not folder.exists():
                convert(data.corpus, folder, source=self._source, settings=data.settings)
        return load_dataset(folder)

    def _complete(self, run: Run) -> None:
        if not run.model.exists():
            self._train(run)
        recommender, exam = self.recommender(run), self.exam(run)
        scores: State = {"curve": recommender.trained.record.curve}
        if run.row.task == "reply":
            replies = write_replies(recommender.model, exam, exam.require_replies())
            scores["templates"] = replies.templates
            for view, turns in reply_views(exam).items():
                own = nest("figures", reply_figures(replies, turns))
                own["conversations"] = replies.conversations[turns]
                scores |= own if view == "all" else nest(view, own)
        else:
            for view, ranks in exam.views(sit_exam(recommender, exam)).items():
                scores |= nest(view, ranks._asdict())
        with atomic_folder(run.scores) as draft:
            write_state(draft, scores)

    def _train(self, run: Run) -> None:
        name = self.study.data_of(run.row)
        linker, data = self._prepared(name)
        if run.row.history == "shuffled":
            train_chats, valid = (
                with_swapped_histories(own, run.seed) for own in (data.train, data.valid)
            )
            data = replace(data, train=train_chats, valid=valid)
        started = time.monotonic()
        train(
            self.dataset(name),
            run.model,
            **self.study.training_of(run.name, self.budget),
            seed=run.seed,
            device=self._device,
            prepared=(linker, data),
        )
        cost = {"seconds": round(time.monotonic() - started), "threads": torch.get_num_threads()}
        write_json(run.model.with_name("cost.json"), cost)


def _digest(values: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:12]
