"""Test-split accuracy of the default model, of its parts, and of plain recommenders."""

import statistics
import tempfile
import time
from dataclasses import replace

import talkrec
from benchmarks.baselines import BM25, EmbeddingSearch, GraphWalk
from benchmarks.workbench import Cost, recalls
from talkrec.evaluation.evaluator import coverage, figures, popularity_predictions
from talkrec.evaluation.predictions import predict, set_exam, sit_exam

SEEDS = ((), ("--seed=1",), ("--seed=2",))
SIGNALS = ("network", "chats", "graph", "year", "popularity", "meaning", "words")
PLAIN = {"Graph walk": GraphWalk, "BM25": BM25, "Embedding search": EmbeddingSearch}


class Scorer:
    """Gives the cells of a row, as the mean over the predictions of some runs."""

    def __init__(self, data, *views, history=False):
        self.dataset, self.views = talkrec.load_dataset(data), views or ("all", "new")
        self.exam = set_exam(self.dataset, "test", history=history)

    def cells(self, *runs):
        results = [figures(self.exam, own) for own in runs]
        return [
            f"{statistics.mean(coverage(self.exam, own) for own in runs):.0%}"
            if view == "coverage"
            else recalls([result[view] for result in results])
            for view in self.views
        ]

    def of_folders(self, *runs):
        return self.cells(*(sit_exam(talkrec.load(own.folder), self.exam) for own in runs))

    def of_popularity(self):
        return self.cells(popularity_predictions(self.exam))

    def of_model(self, model):
        return self.cells(predict(model, [example.context for example in self.exam.examples]))

    def of_plain(self, kind):
        return self.of_model(kind(self.dataset.graph, self.dataset.language))

    def with_latest(self, count):
        """`hybrid`'s cells after that many chats, and the seconds of its training."""
        chats = [*self.dataset.splits["train"], *self.dataset.splits["valid"]]
        splits = {"train": chats[max(len(chats) - count, 0) :], "valid": []}
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            model = talkrec.train(replace(self.dataset, splits=splits), f"{folder}/model").model
        seconds = time.perf_counter() - started
        return self.of_model(model), seconds


def redial(bench):
    data, rated = bench.data("redial"), bench.data("redial", ratings=True)
    runs = [bench.on_redial("hybrid", *seed) for seed in SEEDS]
    cost = Cost(*map(statistics.mean, zip(*(own.cost for own in runs), strict=True)))
    views = ("all", "new", "cold_start", "unmentioned", "coverage")
    scorer = Scorer(data, *views)
    titles = ("All targets", "New targets", "Cold start", "Unmentioned", "Coverage")
    yield "Model", *titles, "`train` command"
    yield "`hybrid`", *scorer.of_folders(*runs), cost
    yield "`popularity`", *scorer.of_popularity(), ""
    cells = Scorer(data, *views, history=True).of_folders(*runs)
    yield "`hybrid` with history (`--history`)", *cells, ""
    cells = Scorer(rated, *views).of_folders(bench.trained(rated))
    yield "`hybrid` with MovieLens ratings (one seed)", *cells, ""


def signals(bench):
    scorer = Scorer(bench.data("redial"))
    yield "Setting", "All targets", "New targets"
    for setting in (*(f"without={name}" for name in SIGNALS), "encoder=none"):
        yield f"`{setting}`", *scorer.of_folders(bench.on_redial("hybrid", f"--set={setting}"))


def few_chats(bench):
    scorer = Scorer(bench.data("redial"), "all", "new", "unmentioned", "coverage")
    yield "Model", "All targets", "New targets", "Unmentioned", "Coverage", "Training"
    for name, kind in PLAIN.items():
        yield name, *scorer.of_plain(kind), ""
    for count in (0, 100, 1000):
        cells, seconds = scorer.with_latest(count)
        chats = f"latest {count:,}" if count else "no chats"
        yield f"`hybrid`, {chats}", *cells, f"{seconds:.0f} s"


def other_corpora(bench):
    yield "Corpus", "Model", "All targets", "New targets"
    for domain in ("music", "travel"):
        scorer = Scorer(data := bench.data(f"kdconv-{domain}"))
        yield f"KdConv {domain}", "`hybrid`", *scorer.of_folders(bench.trained(data))
        yield "", "`hybrid`, no chats", *scorer.with_latest(0)[0]
        for name, kind in PLAIN.items():
            yield "", name, *scorer.of_plain(kind)
