"""Input at each stated limit is taken, and input past it refused, under caps on memory and time."""

import json
import multiprocessing
import os
import resource
from concurrent.futures import ProcessPoolExecutor

import pytest

import talkrec
from talkrec import TalkrecError

MEMORY, CPU_SECONDS = 2 * 1024**3, 60
CATALOG = "id,title,genre\n1,Moon,Drama\n2,Alien,Horror\n"
HELLO = {"role": "user", "content": "hello"}


def dataset(home, catalog=CATALOG, **record):
    (home / "catalog.csv").write_text(catalog)
    (home / "chats.jsonl").write_text(json.dumps({"messages": [HELLO], **record}))
    talkrec.load_dataset(home)


def long_cell(home, _, size):
    dataset(home, f"id,title,description\n1,Moon,{('a b ' * size)[: size - 1]}c\n")


def long_title(home, _, size):
    dataset(home, f"id,title\n1,{'a' * size}\n")


def long_message(home, films, size):
    said = ("no horror, I loved Alien or a comedy under 5 " * size)[:size]
    dataset(home, messages=[HELLO | {"content": said}])
    talkrec.load(films).recommend(said)


def long_conversation(home, films, size):
    said = ("a comedy, not Alien", "Try “Up”.")
    messages = [{"role": ("user", "assistant")[n % 2], "content": said[n % 2]} for n in range(size)]
    dataset(home, messages=messages)
    talkrec.load(films).reply(messages)


def many_facts(home, _, size):
    dataset(home, facts=[[f"shop {n}", "street", f"road {n}"] for n in range(size)])


def many_candidates(home, _, size):
    dataset(home, candidates=[f"Reply {n}." for n in range(size)])


def long_list(_, films, size):
    talkrec.load(films).recommend("a comedy", size)


def long_turn(_, films, size):
    talkrec.load(films).chat().say(("not " * size)[: size - 1] + "x")


def large_file(home, _, size):
    (home / "catalog.csv").touch()
    os.truncate(home / "catalog.csv", size)
    talkrec.load_dataset(home)


def deep_nesting(home, _, size):
    (home / "chats.jsonl").write_text('{"messages": ' + "[" * size + "]" * size + "}")
    talkrec.load_dataset(home)


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


@pytest.fixture(scope="module")
def capped():
    """A process that the system ends at either cap."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), cap) as process:
        yield lambda *job: process.submit(*job).result()


@pytest.mark.parametrize(
    ("job", "limit"),
    [
        (long_cell, 131_072),
        (long_title, 1000),
        (long_message, 100_000),
        (long_conversation, 10_000),
        (many_facts, 100_000),
        (many_candidates, 20_000),
        (long_list, 1000),
        (long_turn, 4000),
    ],
)
def test_a_limit(job, limit, capped, films_folder, tmp_path):
    capped(job, tmp_path, films_folder, limit)
    with pytest.raises(TalkrecError, match=f"{limit}|{limit:,}"):
        capped(job, tmp_path, films_folder, limit + 1)


@pytest.mark.parametrize(
    ("job", "size", "cause"),
    [(large_file, 2 * 1024**3 + 1, "2 GiB"), (deep_nesting, 1_000_000, "line 1")],
)
def test_a_refusal(job, size, cause, capped, tmp_path):
    with pytest.raises(TalkrecError, match=cause):
        capped(job, tmp_path, None, size)
