"""The hybrid model with no, few and all training chats, beside three plain recommenders.

python -m benchmarks.few_chats data/redial 0 100 1000
"""

import sys
import tempfile
import time
from dataclasses import replace

import talkrec
from benchmarks.baselines import BM25, EmbeddingSearch, GraphWalk
from benchmarks.commands import recalls, row
from talkrec.evaluation.evaluator import coverage, figures
from talkrec.evaluation.predictions import predict, set_exam


def with_latest(dataset, count):
    chats = [*dataset.splits["train"], *dataset.splits["valid"]]
    return replace(dataset, splits={"train": chats[max(len(chats) - count, 0) :], "valid": []})


def main():
    dataset = talkrec.load_dataset(sys.argv[1])
    exam = set_exam(dataset, "test")

    def report(name, model, *more):
        predictions = predict(model, [example.context for example in exam.examples])
        views = figures(exam, predictions)
        cells = (recalls([views[view]]) for view in ("all", "new", "unmentioned"))
        row(name, *cells, f"{coverage(exam, predictions):.0%}", *more)

    row("Model", "All", "New", "Unmentioned", "Coverage", "Training")
    for kind in (BM25, EmbeddingSearch, GraphWalk):
        report(kind.__name__, kind(dataset.graph, dataset.settings.language))
    for count in map(int, sys.argv[2:]):
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            model = talkrec.train(with_latest(dataset, count), f"{folder}/model").model
        report(f"hybrid, {count} chats", model, f"{time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    main()
