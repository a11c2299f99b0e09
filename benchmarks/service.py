"""Stored chat turns over HTTP, from the seekers' messages of the test conversations.

python -m benchmarks.service data/redial runs/redial/hybrid-0 [DATABASE_URL]
"""

import itertools
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import talkrec
from benchmarks.commands import row

CLIENTS, SECONDS = 50, 60


@contextmanager
def serving(*arguments, environment=None):
    """Runs `talkrec serve` on a free port, and gives the process and the port."""
    command = [sys.executable, "-m", "talkrec", "serve", "--port", "0", *map(str, arguments)]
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


def post(connection, path, body):
    connection.request(
        "POST", path, json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    response = connection.getresponse()
    return response.status, json.loads(response.read())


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


def megabytes(process):
    return (
        int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
        // 1024
    )


def report(name, turns, seconds, memory):
    times = [1000 * turn[0] for turn in turns]
    offers = [1000 * turn[0] for turn in turns if turn[2] == "offer"]
    row(
        name,
        f"{len(turns) / seconds:.0f}",
        f"{statistics.median(times):.1f} ms (p95 {statistics.quantiles(times, n=20)[-1]:.0f})",
        f"{len(offers) / len(turns):.0%}, at {statistics.median(offers):.1f} ms",
        sum(turn[1] != 200 for turn in turns),
        ", ".join(map(str, memory)),
    )


def main():
    data, model, *database = sys.argv[1:]
    said = [
        (chat.user, [m.content for m in chat.messages if m.role == "user" and m.content.strip()])
        for chat in talkrec.load_dataset(data).split("test")
    ]
    scripts = itertools.cycle(said)
    with tempfile.TemporaryDirectory() as scratch:
        address = database[0] if database else Path(scratch) / "chats.db"
        with serving(model, "--db", address) as (process, port):
            row("Clients", "Turns a second", "Median", "Offers", "Errors", "MB, every 15 s")
            report(1, client(port, scripts, time.monotonic() + 15), 15, [megabytes(process)])
            with ThreadPoolExecutor(CLIENTS) as pool:
                deadline = time.monotonic() + SECONDS
                jobs = [pool.submit(client, port, scripts, deadline) for _ in range(CLIENTS)]
                memory = [time.sleep(15) or megabytes(process) for _ in range(SECONDS // 15)]
            report(CLIENTS, [turn for job in jobs for turn in job.result()], SECONDS, memory)


if __name__ == "__main__":
    main()
