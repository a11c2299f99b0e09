"""Runs talkrec's commands as a user does, and keeps the datasets and models that they make."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import talkrec

TALKREC = (sys.executable, "-m", "talkrec")
QUICK_SECONDS = 10


class Cost(NamedTuple):
    seconds: float
    gigabytes: float

    def __str__(self):
        digits = (self.seconds < 10) + (self.seconds < 1)
        return f"{self.seconds:,.{digits}f} s, {self.gigabytes:.1f} GB"


def run(*arguments, typed=""):
    """The whole command, start-up included, with its peak memory."""
    with tempfile.NamedTemporaryFile("w+") as report:
        # On Linux a child's peak memory starts from its parent's, so a small process is between.
        command = [sys.executable, "-m", __name__, report.name, *map(str, arguments)]
        root = Path(__file__).parents[1]
        subprocess.run(
            command, input=typed, text=True, stdout=subprocess.DEVNULL, check=True, cwd=root
        )
        return Cost(*json.load(report))


def usual_run(*arguments, typed=""):
    """A quick command's time moves with the machine's load, so it gets the median of three runs."""
    costs = [run(*arguments, typed=typed)]
    if costs[0].seconds < QUICK_SECONDS:
        costs += [run(*arguments, typed=typed) for _ in range(2)]
    return statistics.median_low(costs)


class Trained(NamedTuple):
    folder: Path
    cost: Cost


@dataclass(frozen=True)
class Workbench:
    """What `work` holds is not made again. Empty it after a change to a model."""

    work: Path
    source: Path | None = None

    def data(self, corpus, **settings):
        folder = self.work / "-".join([corpus, *settings])
        if not folder.exists():
            talkrec.convert(corpus, folder, source=self.source, settings=settings)
        return folder

    def dataset(self, corpus):
        return talkrec.load_dataset(self.data(corpus))

    def trained(self, data, model="hybrid", *options):
        """`options` are those of `talkrec train`."""
        out = self.work / "models" / "".join([data.name, "-", model, *options])
        record = out.with_name(f"{out.name}.cost.json")
        if not record.exists():
            cost = run("train", data, "--out", out, "--model", model, "--overwrite", *options)
            record.write_text(json.dumps(cost))
        return Trained(out, Cost(*json.loads(record.read_text())))

    def on_redial(self, model="hybrid", *options):
        return self.trained(self.data("redial"), model, *options)


def call_times(call, inputs):
    """The median and 95th percentile, in milliseconds, of one call for each input."""
    times = []
    for own in inputs:
        started = time.perf_counter()
        call(own)
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times), statistics.quantiles(times, n=20)[-1]


def share(value):
    return f"{value:.3f}".removeprefix("0")


def recalls(views):
    """Recall@1 / @10 / @50 of one view of the results, as the mean over runs."""
    means = (statistics.mean(view[f"recall@{k}"] for view in views) for k in (1, 10, 50))
    return " / ".join(map(share, means))


if __name__ == "__main__":
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen([*TALKREC, *sys.argv[2:]]).pid, 0)
    cost = Cost(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9)  # Linux counts KiB
    Path(sys.argv[1]).write_text(json.dumps(cost))
    sys.exit(os.waitstatus_to_exitcode(status))
