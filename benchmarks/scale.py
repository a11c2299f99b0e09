"""Time and memory of the default model on made-up catalogues of growing size."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle

import numpy as np
import wordfreq

import talkrec
from benchmarks.workbench import Cost, call_times, run
from talkrec.data.folders import atomic_folder
from talkrec.data.table import write_table
from talkrec.data.writing import write_json_lines

CHATS, CALLS, DESCRIPTION_WORDS = 1000, 300, 25


def made_up(bench, items, chats=CHATS, messages=2):
    folder = bench.work / f"books-{items}-{chats}"
    if not folder.exists():
        with atomic_folder(folder) as draft:
            in_own_process(write_dataset, draft, items, chats, messages)
    return folder


def write_dataset(folder, items, count, messages):
    """Words follow Zipf's law, an author has eight books, and the assistant follows the author."""
    generator = np.random.default_rng(0)
    words = np.array([w for w in wordfreq.top_n_list("en", 30_000) if w.isalpha()], dtype=object)
    chances = 1 / (np.arange(len(words)) + 20)
    texts = generator.choice(words, (items, DESCRIPTION_WORDS), p=chances / chances.sum())
    titles = [" ".join(own).title() for own in generator.choice(words[2000:], (items, 3))]
    authors = [" ".join(own).title() for own in generator.choice(words[9000:], (items // 8 + 1, 2))]
    genres = generator.choice(words[3000:3040], items)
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

    def asking(n):
        return (
            f"I loved {titles[n].lower()}, is there anything like it?",
            f"something by {authors[n // 8]}",
            f"a {genres[n]} book about {' '.join(texts[n, :2])}",
        )[generator.integers(3)]

    def chat():
        """A request and its answer, then four messages of idle words, and so on."""
        said = []
        for n in generator.integers(items // 8 * 8, size=messages // 6 + 1):
            idle = texts[generator.integers(items, size=4), :7]
            said += [asking(n), f"Try {titles[n ^ 1]}.", *map(" ".join, idle)]
        turns = zip(cycle(("user", "assistant")), said[:messages], strict=False)
        return {"messages": [{"role": role, "content": text} for role, text in turns]}

    write_json_lines(folder / "chats.jsonl", (chat() for _ in range(count)))
    requests = map(asking, generator.integers(items // 8 * 8, size=CALLS))
    (folder / "requests.txt").write_text("\n".join(requests))
    (folder / "changes.txt").write_text("id,title,price\n0,A New Title,3\nnew,A New Book,4\n")


def serve(model, requests):
    started = time.perf_counter()
    recommender = talkrec.load(model)
    loading = time.perf_counter() - started
    median, slow = call_times(recommender.recommend, requests)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return Cost(loading, gigabytes), f"{median:.1f} ms, {slow:.1f} ms"


def in_own_process(function, *arguments):
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def catalogues(bench):
    titles = ("`train` command", "Loading", "One call: median, 95th percentile")
    yield "Items", *titles, "`update` command"
    for items in (10_000, 100_000, 1_000_000):
        model, cost = bench.trained(data := made_up(bench, items))
        served = in_own_process(serve, model, (data / "requests.txt").read_text().splitlines())
        update = run("update", model, "--catalog", data / "changes.txt", "--partial")
        yield f"{items:,}", cost, *served, f"{update.seconds:.0f} s"
