"""Time and memory of the default model on made-up catalogues of growing size.

python -m benchmarks.scale runs/scale 10000 100000 1000000
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import wordfreq

import talkrec
from benchmarks.commands import call_times, row, run, trained
from talkrec.data.table import write_table
from talkrec.data.writing import write_json_lines

CHATS, CALLS, DESCRIPTION_WORDS = 1000, 300, 25


def write_dataset(folder, items):
    """Words follow Zipf's law, an author has eight books, and the assistant follows the author."""
    generator = np.random.default_rng(0)
    words = np.array([w for w in wordfreq.top_n_list("en", 30_000) if w.isalpha()], dtype=object)
    chances = 1 / (np.arange(len(words)) + 20)
    texts = generator.choice(words, (items, DESCRIPTION_WORDS), p=chances / chances.sum())
    titles = [" ".join(own).title() for own in generator.choice(words[2000:], (items, 3))]
    authors = [" ".join(own).title() for own in generator.choice(words[9000:], (items // 8 + 1, 2))]
    genres = generator.choice(words[3000:3040], items)
    folder.mkdir(parents=True)
    write_table(
        folder / "catalog.csv",
        ("id", "title", "author", "genre", "year", "price", "description"),
        (
            (
                n,
                titles[n],
                authors[n // 8],
                genres[n],
                1950 + n % 70,
                5 + n % 30,
                " ".join(texts[n]),
            )
            for n in range(items)
        ),
    )
    picks = generator.integers(items // 8 * 8, size=CHATS + CALLS)
    requests = [
        (
            f"I loved {titles[n].lower()}, is there anything like it?",
            f"something by {authors[n // 8]}",
            f"a {genres[n]} book about {' '.join(texts[n, :2])}",
        )[place % 3]
        for place, n in enumerate(picks)
    ]
    chats = (
        {
            "messages": [
                {"role": "user", "content": request},
                {"role": "assistant", "content": f"Try {titles[n ^ 1]}."},
            ]
        }
        for request, n in zip(requests[:CHATS], picks, strict=False)
    )
    write_json_lines(folder / "chats.jsonl", chats)
    (folder / "requests.txt").write_text("\n".join(requests[CHATS:]))
    (folder / "changes.txt").write_text("id,title,price\n0,A New Title,3\nnew,A New Book,4\n")


def serve(model, requests):
    started = time.perf_counter()
    recommender = talkrec.load(model)
    loading = time.perf_counter() - started
    median, slow = call_times(recommender, requests)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return f"{loading:.0f} s, {gigabytes:.1f} GB", f"{median:.1f} ms (p95 {slow:.1f})"


def in_own_process(function, *arguments):
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def main():
    row("Items", "Training", "Loading", "One call", "Update")
    for items in map(int, sys.argv[2:]):
        data, model = (Path(sys.argv[1]) / f"{name}-{items}" for name in ("data", "model"))
        if not data.exists():
            in_own_process(write_dataset, data, items)
        seconds, gigabytes = trained(data, model)
        served = in_own_process(serve, model, (data / "requests.txt").read_text().splitlines())
        update = run("update", model, "--catalog", data / "changes.txt", "--partial")
        row(
            f"{items:,}", f"{seconds:.0f} s, {gigabytes:.1f} GB", *served, f"{update.seconds:.0f} s"
        )


if __name__ == "__main__":
    main()
