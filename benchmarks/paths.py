"""Every command, call and endpoint of the default model: on the sample, ReDial and ten times it."""

import json
import shutil
import tempfile
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote

import talkrec
from benchmarks.scale import made_up
from benchmarks.service import megabytes, request, serving
from benchmarks.workbench import call_times, usual_run
from talkrec.data.table import write_table
from talkrec.data.writing import write_json_lines

SIZES = ("The sample", "ReDial", "Ten times ReDial")
REDIAL = {"items": 6924, "chats": 11_348, "messages": 18}
CHATS, CALLS, USERS = 100, 20, 100


def subjects(bench):
    """Each size's data, model and conversations to answer. The last size's are ten joined."""
    large = made_up(bench, 10 * REDIAL["items"], 10 * REDIAL["chats"], REDIAL["messages"])
    for data, joined in ((talkrec.SAMPLE, 1), (bench.data("redial"), 1), (large, 10)):
        test = talkrec.load_dataset(data).split("test")
        chats = [
            [
                {"role": message.role, "content": message.content}
                for place in range(number * joined, (number + 1) * joined)
                for message in test[place % len(test)].messages
                if message.content.strip()
            ]
            for number in range(CHATS)
        ]
        yield data, bench.trained(data), chats


def side_by_side(title, columns):
    yield title, *SIZES
    for name in columns[0]:
        yield name, *(column[name] for column in columns)


def commands(bench):
    yield from side_by_side("Command", [_commands(*own) for own in subjects(bench)])
    yield f"`--help` takes {usual_run('--help').seconds:.2f} s, and `models` {usual_run('models')}."
    yield f"`demo` takes {usual_run('demo')}."
    out = bench.work / "converted"
    source = ("--from", bench.source.resolve()) if bench.source else ()
    converting = usual_run("data", "redial", "--out", out, "--overwrite", *source)
    yield f"`data redial` takes {converting}."


def _commands(data, trained, chats):
    said = [own["content"] for own in chats[0] if own["role"] == "user"]
    with tempfile.TemporaryDirectory() as scratch:
        log, change = Path(scratch) / "log.jsonl", Path(scratch) / "new.csv"
        model = shutil.copytree(trained.folder, Path(scratch) / "model")
        write_json_lines(log, ({"messages": own} for own in chats))
        write_table(change, ("id", "title"), [("new", "A New Title")])
        return {
            "`check`": usual_run("check", data),
            "`train`": trained.cost,
            "`recommend`": usual_run("recommend", model, said[0]),
            f"`recommend --chats`, {CHATS} of them": usual_run("recommend", model, "--chats", log),
            "`reply`": usual_run("reply", model, said[0]),
            f"`reply --chats`, {CHATS} of them": usual_run("reply", model, "--chats", log),
            "`chat`, one conversation": usual_run(
                "chat", model, "--user=ada", typed="\n".join(said)
            ),
            "`export`": usual_run("export", model),
            "`mcp`, to start": usual_run("mcp", model),
            "`eval`": usual_run("eval", model, data),
            "`compare`, two models": usual_run("compare", data, model, trained.folder),
            f"`simulate`, {USERS} users": usual_run("simulate", model, data, "--users", USERS),
            "`update`": usual_run("update", model, "--catalog", change, "--partial"),
        }


def calls(bench):
    columns = [_calls(trained.folder, chats[:CALLS]) for _, trained, chats in subjects(bench)]
    yield from side_by_side("Call", columns)


def _calls(model, chats):
    def timed(call, inputs=chats):
        return f"{call_times(call, inputs)[0]:.1f} ms"

    recommender = talkrec.load(model)
    title, item = recommender.catalog.titles[0], quote(recommender.catalog.ids[0], safe="")
    cells = {"`recommend` in Python": timed(recommender.recommend)}
    cells["`reply` in Python"] = timed(talkrec.load(model).reply)
    with (
        tempfile.TemporaryDirectory() as scratch,
        serving(model, "--db", Path(scratch) / "chats.db") as (process, port),
    ):
        connection = HTTPConnection("127.0.0.1", port)

        def ask(method, path, body=None):
            status, answer = request(connection, method, path, body)
            if status >= 400:
                raise RuntimeError(f"{method} {path}: {answer}")
            return answer

        def add(method, shown, paths, body=None):
            cells[f"`{method} {shown}`"] = timed(lambda path: ask(method, path, body), paths)

        # Each route gets its own conversations, so that none finds them in a cache.
        for number, path in enumerate(("/v1/recommend", "/v1/reply", "/v1/chat/completions"), 1):
            bodies = [
                {"messages": [m | {"content": m["content"] + " " * number} for m in chat]}
                for chat in chats
            ]
            cells[f"`POST {path}`"] = timed(partial(ask, "POST", path), bodies)
        add("POST", "/v1/conversations", ["/v1/conversations"] * CALLS, {})
        users, stored, last_turns = [f"?user=u{n}" for n in range(CALLS)], [], []
        for number, chat in enumerate(chats):
            id = json.loads(ask("POST", "/v1/conversations", {"user": f"u{number}"}))["id"]
            stored.append(path := f"/v1/conversations/{id}")
            *earlier, last = (own for own in chat if own["role"] == "user")
            for message in earlier:
                ask("POST", f"{path}/messages", {"content": message["content"]})
            last_turns.append((f"{path}/messages", {"content": last["content"]}))
        cells["`POST …/ID/messages`, the last"] = timed(lambda own: ask("POST", *own), last_turns)
        like = {"item": recommender.catalog.ids[0], "feedback": "like"}
        add("POST", "…/ID/feedback", [f"{own}/feedback" for own in stored], like)
        add("GET", "…/ID", stored)
        add("DELETE", "…/ID/understood/KEY", [f"{own}/understood/item:{item}" for own in stored])
        for path in ("/v1/conversations", "/v1/memory"):
            add("GET", path, [path + own for own in users])
        entries = [f"/v1/memory/item:{item}{own}" for own in users]
        add("PUT", "/v1/memory/KEY", entries, {"stance": "seen"})
        add("DELETE", "/v1/memory/KEY", entries)
        add("DELETE", "…/ID", stored)
        add("DELETE", "/v1/memory", [f"/v1/memory{own}" for own in users])
        add("GET", "/v1/items", [f"/v1/items?q={quote(title[:n])}" for n in range(2, CALLS)])
        add("GET", "/v1/items/ID", [f"/v1/items/{item}"] * CALLS)
        for path in ("/v1/models", "/healthz", "/metrics", "/"):
            add("GET", path, [path] * CALLS)
        cells["The server's peak memory"] = f"{megabytes(process, 'VmHWM'):,} MB"
    return cells
