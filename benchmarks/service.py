"""Stored chat turns over HTTP, from the seekers' messages of the test conversations."""

import itertools
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

from benchmarks.workbench import TALKREC

CLIENTS, SECONDS = 50, 60


@contextmanager
def serving(*arguments, environment=None, program=TALKREC):
    """Runs `talkrec serve` on a free port, and gives the process and the port."""
    command = [*program, "serve", "--port", "0", *map(str, arguments)]
    with tempfile.NamedTemporaryFile("w+") as log:
        process = subprocess.Popen(command, stderr=log, env=environment)
        try:
            while not (port := re.search(r"Serving on \S+:(\d+)", Path(log.name).read_text())):
                if process.poll() is not None:
                    raise RuntimeError(Path(log.name).read_text())
                time.sleep(0.05)
            yield process, int(port[1])
        finally:
            process.terminate()
            process.wait()


def request(connection, method, path, body=None):
    sent = None if body is None else json.dumps(body).encode()
    connection.request(method, path, sent, {"Content-Type": "application/json"})
    response = connection.getresponse()
    return response.status, response.read()


def post(connection, path, body):
    status, answer = request(connection, "POST", path, body)
    return status, json.loads(answer)


def client(port, scripts, deadline):
    """Each turn's seconds, status and move."""
    connection, turns = HTTPConnection("127.0.0.1", port), []
    while time.monotonic() < deadline:
        user, texts = next(scripts)
        _, conversation = post(connection, "/v1/conversations", {"user": user})
        for text in texts:
            started = time.monotonic()
            if started < deadline:
                path = f"/v1/conversations/{conversation['id']}/messages"
                status, turn = post(connection, path, {"content": text})
                turns.append((time.monotonic() - started, status, turn.get("move")))
    return turns


def megabytes(process, measure="VmRSS"):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(rf"{measure}:\s*(\d+)", status)[1]) // 1024


def load(bench):
    """On PostgreSQL too, if `TALKREC_POSTGRES` has its URL."""
    scripts = itertools.cycle(
        (chat.user, [m.content for m in chat.messages if m.role == "user" and m.content.strip()])
        for chat in bench.dataset("redial").split("test")
    )
    model = bench.on_redial().folder
    titles = ("One client: median turn, median offer", f"{CLIENTS} clients for a minute")
    yield "Database", *titles, "Errors", "Memory after 15 and 60 s"
    with tempfile.TemporaryDirectory() as scratch:
        postgres = os.environ.get("TALKREC_POSTGRES")
        for name, address in (("SQLite", f"{scratch}/chats.db"), ("PostgreSQL", postgres)):
            if address:
                with serving(model, "--db", address) as server:
                    yield name, *_loaded(*server, scripts)


def _loaded(process, port, scripts):
    alone = client(port, scripts, time.monotonic() + 15)
    medians = [
        statistics.median(1000 * seconds for seconds, _, _ in turns)
        for turns in (alone, [turn for turn in alone if turn[2] == "offer"])
    ]
    with ThreadPoolExecutor(CLIENTS) as pool:
        deadline = time.monotonic() + SECONDS
        jobs = [pool.submit(client, port, scripts, deadline) for _ in range(CLIENTS)]
        memory = [time.sleep(15) or megabytes(process) for _ in range(SECONDS // 15)]
    crowd = [turn for job in jobs for turn in job.result()]
    return (
        "{:.1f} ms, {:.1f} ms".format(*medians),
        f"{len(crowd) / SECONDS:.0f} turns a second",
        sum(status != 200 for _, status, _ in alone + crowd),
        f"{memory[0]} MB, {memory[-1]} MB",
    )
