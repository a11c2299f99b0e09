"""Runs talkrec's commands as a user does, and measures them."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple


class Run(NamedTuple):
    output: str
    seconds: float
    gigabytes: float


def run(*arguments):
    """The whole command, start-up included, with its peak memory."""
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", "talkrec", *map(str, arguments)], stdout=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            sys.exit(f"talkrec {arguments[0]} failed.")
        output.seek(0)
        return Run(output.read(), seconds, usage.ru_maxrss * 1024 / 1e9)  # Linux counts KiB


def trained(data, out, *options):
    """Trains unless an earlier run has; gives the seconds and gigabytes that it took."""
    record = out.with_name(f"{out.name}.cost.json")
    if not record.exists():
        record.write_text(json.dumps(run("train", data, "--out", out, "--overwrite", *options)[1:]))
    return json.loads(record.read_text())


def call_times(recommender, chats):
    """The median and 95th percentile, in milliseconds, of one `recommend` call for each chat."""
    times = []
    for chat in chats:
        started = time.perf_counter()
        recommender.recommend(chat)
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times), statistics.quantiles(times, n=20)[-1]


def recalls(views):
    """Recall@1 / @10 / @50 of one view of the results, as the mean over runs."""
    means = (statistics.mean(view[f"recall@{k}"] for view in views) for k in (1, 10, 50))
    return " / ".join(f"{mean:.3f}".removeprefix("0") for mean in means)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
