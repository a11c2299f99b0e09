"""Test-split accuracy and training cost of models, as NAME or NAME:KEY=VALUE, over seeds.

python -m benchmarks.accuracy data/redial runs/redial hybrid kgsf kbrd hybrid:without=graph
"""

import argparse
import statistics
from pathlib import Path

import talkrec
from benchmarks.commands import recalls, row, trained
from talkrec.evaluation.evaluator import coverage, figures, popularity_predictions
from talkrec.evaluation.predictions import set_exam, sit_exam

VIEWS = ("all", "new", "cold_start", "unmentioned")


def options_of(model):
    name, *settings = model.split(":")
    return ["--model", name, "--task", "recommend", *(f"--set={setting}" for setting in settings)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--history", action="store_true")
    arguments = parser.parse_args()

    arguments.runs.mkdir(parents=True, exist_ok=True)
    # All training comes first: on Linux a child's peak memory starts from its parent's.
    costs = {
        model: {
            out: trained(arguments.data, out, *options_of(model), "--seed", seed)
            for seed in range(arguments.seeds)
            for out in [arguments.runs / f"{model}-{seed}"]
        }
        for model in arguments.models
    }
    exam = set_exam(talkrec.load_dataset(arguments.data), "test", history=arguments.history)

    def report(name, runs, *cost):
        results = [figures(exam, predictions) for predictions in runs]
        shown = statistics.mean(coverage(exam, predictions) for predictions in runs)
        by_seed = " ".join(f"{result['all']['recall@10']:.3f}" for result in results)
        row(
            name, *(recalls([r[v] for r in results]) for v in VIEWS), f"{shown:.0%}", by_seed, *cost
        )

    row("Model", *VIEWS, "Coverage", "Recall@10 by seed", "Training")
    report("popularity", [popularity_predictions(exam)])
    for model, runs in costs.items():
        seconds, gigabytes = map(statistics.mean, zip(*runs.values(), strict=True))
        predictions = [sit_exam(talkrec.load(out), exam) for out in runs]
        report(model, predictions, f"{seconds:.0f} s, {gigabytes:.1f} GB")


if __name__ == "__main__":
    main()
