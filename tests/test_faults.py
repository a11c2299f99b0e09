"""Kills, full disks and lost databases: what was acknowledged stays, and the next run goes on."""

import multiprocessing
import os
import random
import resource
import shutil
import sys
import threading
import time
from contextlib import redirect_stderr, suppress
from itertools import count
from pathlib import Path

import httpx
import numpy as np
import psycopg
import pytest
from sqlalchemy import make_url

import talkrec
from benchmarks.service import serving
from talkrec import TalkrecError
from talkrec.assistant.store import Store
from talkrec.cli.main import main

KILLS = 4
# Forked from a process that has the libraries loaded, so a kill falls in the work, not the imports.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["talkrec.workflows", "talkrec.training.trainer", "torch._dynamo"])
KBRD = ("--model", "kbrd", "--task", "recommend", "--set", "dim=16", "--device", "cpu")


def command(arguments, most_bytes, messages):
    os.environ["TALKREC_CHECKPOINT_SECONDS"] = "0"
    if most_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    sys.argv = ["talkrec", *map(str, arguments)]
    with Path(os.devnull).open("w") as quiet, redirect_stderr(quiet):
        try:
            main()
        except SystemExit as stop:
            messages.put(stop.code or 0)
        except Exception as error:
            messages.put(f"Traceback: {error!r}")


def run(*arguments, kill_after=None, most_bytes=None):
    """The command's message, which is 0 if it ended well, and its seconds."""
    messages = processes.SimpleQueue()
    process = processes.Process(target=command, args=(arguments, most_bytes, messages))
    process.start()
    started = time.monotonic()
    process.join(kill_after)
    process.kill()
    process.join()
    return None if messages.empty() else messages.get(), time.monotonic() - started


def kill_at_random(seconds, *arguments):
    """Yields after each kill."""
    draws = random.Random(0)
    for _ in range(KILLS):
        yield run(*arguments, kill_after=draws.uniform(0.3, 1) * seconds)


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_training_that_is_killed_at_random(bookshop, tmp_path):
    _, seconds = run("train", bookshop, "--out", tmp_path / "whole", *KBRD)
    expected, out = talkrec.load(tmp_path / "whole").model.state(), tmp_path / "model"
    arguments = ("train", bookshop, "--out", out, "--overwrite", *KBRD)
    for _ in kill_at_random(seconds / 2, *arguments):
        with suppress(TalkrecError):
            np.testing.assert_equal(talkrec.load(out).model.state(), expected)
    assert run(*arguments)[0] == 0
    np.testing.assert_equal(talkrec.load(out).model.state(), expected)


def test_a_conversion_that_is_killed_at_random(corpora, tmp_path):
    out = tmp_path / "data"
    arguments = ("data", "babi-1", "--from", corpora, "--out", out, "--overwrite")
    _, seconds = run(*arguments)
    expected = files_in(out)
    for _ in kill_at_random(seconds, *arguments):
        assert not out.exists() or files_in(out) == expected
    assert run(*arguments)[0] == 0
    assert files_in(out) == expected


def test_an_update_that_is_killed_at_random(films_folder, tmp_path):
    folder, change = shutil.copytree(films_folder, tmp_path / "model"), tmp_path / "change.csv"
    arguments = ("update", folder, "--catalog", change, "--partial")
    change.write_text("id,title\nnew,Rodeo 0")
    _, seconds = run(*arguments)
    title = "Rodeo 0"
    change.write_text("id,title\nnew,Rodeo 1")
    for number, (message, _) in enumerate(kill_at_random(seconds, *arguments), 1):
        catalog = talkrec.load(folder).catalog
        possible = {f"Rodeo {number}"} | (set() if message == 0 else {title})
        title = catalog.titles[catalog.row("new")]
        assert title in possible
        change.write_text(f"id,title\nnew,Rodeo {number + 1}")
    assert run(*arguments)[0] == 0
    assert talkrec.load(folder).catalog.titles[-1] == f"Rodeo {KILLS + 1}"


@pytest.mark.parametrize("most_bytes", [100, 3000, 30_000])
@pytest.mark.parametrize("job", ["train", "update", "data"])
def test_a_full_disk_gets_a_message_and_loses_nothing(
    job, most_bytes, bookshop, films_folder, tmp_path, request
):
    out, change = shutil.copytree(films_folder, tmp_path / "out"), tmp_path / "change.csv"
    change.write_text("id,title\nnew,Rodeo")
    if job == "train":
        arguments = ("train", bookshop, "--out", out, "--overwrite", *KBRD)
    elif job == "update":
        arguments = ("update", out, "--catalog", change, "--partial")
    else:
        corpora = request.getfixturevalue("corpora")
        arguments = ("data", "babi-1", "--from", corpora, "--out", out, "--overwrite")
    message, _ = run(*arguments, most_bytes=most_bytes)
    assert "File too large" in message and "Traceback" not in message
    assert files_in(out) == files_in(films_folder)
    assert run(*arguments)[0] == 0


class Customer:
    """Keeps each turn that the server acknowledged."""

    def __init__(self, port):
        self.client = httpx.Client(base_url=f"http://127.0.0.1:{port}/v1")
        self.id = self.client.post("conversations", json={"user": "ada"}).json()["id"]
        self.numbers, self.acknowledged = count(), []

    def say(self):
        text = f"Another drama, please ({'x' * next(self.numbers)})"
        answer = self.client.post(f"conversations/{self.id}/messages", json={"content": text})
        if answer.status_code == 200:
            self.acknowledged.append((text, answer.json()["reply"]))
        return answer.status_code

    def assert_all_is_in(self, database):
        texts = [own["content"] for own in Store(database).conversation(self.id).records]
        turns = list(zip(texts[::2], texts[1::2], strict=True))
        assert self.acknowledged
        assert [turn for turn in turns if turn in self.acknowledged] == self.acknowledged


def test_a_server_whose_disk_fills_and_that_is_then_killed(films_folder, tmp_path):
    with serving(films_folder, "--db", tmp_path / "chats.db") as (process, port):
        customer = Customer(port)
        assert customer.say() == 200
        limits = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1000, limits[1]))
        assert customer.say() == 503
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, limits)
        assert customer.say() == 200
        threading.Timer(0.3, process.kill).start()
        with pytest.raises(httpx.TransportError):
            while customer.say() == 200:
                pass
    customer.assert_all_is_in(tmp_path / "chats.db")


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_database_that_stops_in_the_middle_of_a_request(films_folder, database):
    name, statuses = make_url(database).database, []
    waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = %s AND wait_event_type = 'Lock'"
    stop = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
    with (
        serving(films_folder, "--db", database) as (_, port),
        psycopg.connect(os.environ["TALKREC_POSTGRES"], autocommit=True) as operator,
    ):
        customer = Customer(port)
        assert customer.say() == 200
        blocker = psycopg.connect(database)
        blocker.execute("LOCK talkrec_memories IN EXCLUSIVE MODE")  # stalls a turn's last write
        turn = threading.Thread(target=lambda: statuses.append(customer.say()))
        turn.start()
        while not operator.execute(waiting, [name]).fetchall():
            assert turn.is_alive()
        operator.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        operator.execute(f"{stop} AND wait_event_type = 'Lock'", [name])
        turn.join()
        operator.execute(stop, [name])
        blocker.close()
        statuses += [
            customer.say(),
            customer.client.get(f"http://127.0.0.1:{port}/healthz").status_code,
        ]
        operator.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        assert [*statuses, customer.say()] == [503, 503, 503, 200]
    customer.assert_all_is_in(database)
    assert len(Store(database).conversation(customer.id).records) == 4
