"""Runs benchmarks, and writes their figures into docs/results.md. Keep the machine quiet."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.page import BENCHMARKS, PAGE, measured, with_figures
from benchmarks.workbench import Workbench
from talkrec.data.folders import write_whole
from talkrec.errors import unknown_name


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all: {', '.join(BENCHMARKS)}")
    parser.add_argument("--from", dest="source", type=Path, help="the folder of the corpora")
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--page", type=Path, default=PAGE)
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(BENCHMARKS):
        parser.error(unknown_name("benchmark", name, BENCHMARKS))
    bench = Workbench(arguments.work.resolve(), arguments.source)
    for name in arguments.names or BENCHMARKS:
        with ProcessPoolExecutor(1) as fresh:
            figures = fresh.submit(measured, name, bench).result()
        print(f"{name}\n\n{figures}\n", flush=True)
        write_whole(arguments.page, with_figures(arguments.page.read_text("utf-8"), name, figures))


if __name__ == "__main__":
    main()
