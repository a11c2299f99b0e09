"""The real commands, driven by the clients that people use."""

import gc
import itertools
import json
import shutil
import subprocess
import sys
import time
import weakref

import anyio
import httpx
import openai
import pytest
from mcp import Client, StdioServerParameters

import talkrec
from benchmarks.service import serving
from talkrec.server.live_model import LiveModel, settle_memory


@pytest.fixture(scope="module")
def url(films_folder, tmp_path_factory):
    with serving(films_folder, "--db", tmp_path_factory.mktemp("db") / "chats.db") as (_, port):
        yield f"http://127.0.0.1:{port}"


def test_the_openai_client(url, films):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="unused")
    assert [model.id for model in client.models.list()] == ["talkrec"]
    messages = [
        {"role": "system", "content": "Recommend horror."},
        {"role": "user", "content": [{"type": "text", "text": "a western"}]},
    ]
    whole = client.chat.completions.create(model="talkrec", messages=messages, temperature=0.2)
    assert whole.choices[0].message.content == films.reply("a western").text
    options = {"include_usage": True}
    body = {"messages": messages, "stream": True, "stream_options": options}
    first = httpx.post(f"{url}/v1/chat/completions", json=body).text.partition("\n")[0]
    assert json.loads(first.removeprefix("data: "))["usage"] is None
    with client.chat.completions.stream(
        model="talkrec", messages=messages, stream_options=options
    ) as stream:
        streamed = stream.get_final_completion()
    assert streamed.choices[0].message.content == whole.choices[0].message.content
    assert (streamed.choices[0].finish_reason, streamed.usage) == ("stop", whole.usage)
    with pytest.raises(openai.NotFoundError, match="talkrec"):
        client.chat.completions.create(model="other", messages=messages)


def test_the_mcp_client(films_folder):
    async def use():
        arguments = ["-m", "talkrec", "mcp", str(films_folder)]
        async with Client(StdioServerParameters(command=sys.executable, args=arguments)) as client:
            tools = await client.list_tools()
            assert [tool.name for tool in tools.tools] == ["recommend", "search", "explain"]
            found = await client.call_tool("recommend", {"request": "by Miyazaki", "top": 2})
            reasons = [item["reason"] for item in found.structured_content["items"]]
            assert reasons == ["directed by Hayao Miyazaki"] * 2
            found = await client.call_tool("search", {"query": "memen"})
            assert found.structured_content["items"][0]["id"] == "1"
            request = "I loved Inception. No mystery"
            why = await client.call_tool("explain", {"item_id": "1", "request": request})
            assert why.structured_content["item"]["steps"][2] == "Christopher Nolan"
            assert why.structured_content["broken_limits"] == ["no Mystery"]
            why = await client.call_tool("explain", {"item_id": "1", "request": "before 1950"})
            assert why.structured_content["broken_limits"]
            assert why.structured_content["item"]["reason"] != "meets your limits"
            missing = await client.call_tool("explain", {"item_id": "none"})
            assert missing.is_error and "no item" in missing.content[0].text

    anyio.run(use)


def test_schemathesis_finds_no_server_error(films_folder, database, tmp_path):
    with serving(films_folder, "--db", database) as (_, port):
        command = [
            sys.executable,
            "-m",
            "schemathesis.cli",
            "run",
            f"http://127.0.0.1:{port}/openapi.json",
        ]
        options = [
            "--checks",
            "not_a_server_error,response_schema_conformance",
            "--seed",
            "0",
            "-n",
            "20",
        ]
        result = subprocess.run(command + options, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0 and "passed" in result.stdout, result.stdout


def test_an_answered_turn_survives_a_kill(films_folder, films, database):
    with serving(films_folder, "--db", database) as (process, port):
        client = httpx.Client(base_url=f"http://127.0.0.1:{port}/v1/conversations")
        conversation = client.post(str(client.base_url).rstrip("/"), json={"user": "ada"}).json()[
            "id"
        ]
        turn = client.post(f"{conversation}/messages", json={"content": "I loved Alien"}).json()
        process.kill()
    export = [sys.executable, "-m", "talkrec", "export", films_folder, "--db", database]
    messages = json.loads(subprocess.check_output(export))["messages"]
    assert [message["content"] for message in messages] == ["I loved Alien", turn["reply"]]


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_two_servers_carry_one_conversation(films_folder, films, database):
    texts = ["I loved Alien, but no horror", "something older", "the second one", "why?"]
    with (
        serving(films_folder, "--db", database) as (_, first),
        serving(films_folder, "--db", database) as (_, second),
    ):
        urls = [f"http://127.0.0.1:{port}/v1/conversations" for port in (first, second)]
        conversation = httpx.post(urls[0]).json()["id"]
        turns = [
            httpx.post(f"{url}/{conversation}/messages", json={"content": text}).json()
            for url, text in zip(itertools.cycle(urls), texts)
        ]
    alone = films.chat()
    assert [turn["reply"] for turn in turns] == [alone.say(text).text for text in texts]


def test_a_running_server_picks_up_an_update(films_folder, tmp_path):
    folder = shutil.copytree(films_folder, tmp_path / "model")
    (tmp_path / "new.csv").write_text("id,title,genre,year\nnew,Zebra Rodeo,Western,2026")
    with (
        serving(folder) as (_, port),
        httpx.Client(base_url=f"http://127.0.0.1:{port}/v1") as client,
    ):
        path = f"conversations/{client.post('conversations').json()['id']}/messages"
        assert client.post(path, json={"content": "a western after 2025"}).json()["move"] == "relax"
        talkrec.update(folder, tmp_path / "new.csv", partial=True)
        for attempt in itertools.count():
            if client.get("items/new").status_code == 200:
                break
            assert attempt < 300
            time.sleep(0.1)
        items = client.post(path, json={"content": "and now? anything?"}).json()["items"]
    assert [item["title"] for item in items] == ["Zebra Rodeo"]
    assert (tmp_path / "model.chats.db").stat().st_mode & 0o077 == 0


def test_moving_a_link_swaps_the_model_and_keeps_the_conversation(films_folder, tmp_path):
    newer, live = shutil.copytree(films_folder, tmp_path / "next"), tmp_path / "live"
    (tmp_path / "new.csv").write_text("id,title,genre,year\nnew,Zebra Rodeo,Western,2026")
    talkrec.update(newer, tmp_path / "new.csv", partial=True)
    live.symlink_to(films_folder)
    talkrec.load(live).chat("ada").say("I hate horror")
    model = LiveModel(live)
    live.unlink()
    live.symlink_to(newer)
    model.refresh()
    assert model.served.recommender.catalog.titles[-1] == "Zebra Rodeo"
    assert "value:horror" in [own.key for own in talkrec.load(live).chat("ada").memory.list()]


def test_a_link_to_nowhere_is_logged_and_the_old_model_stays(films_folder, tmp_path, caplog):
    (live := tmp_path / "live").symlink_to(films_folder)
    model = LiveModel(live)
    live.unlink()
    live.symlink_to(tmp_path / "nowhere")
    model.refresh()
    model.refresh()
    assert caplog.text.count("Still serving") == 1 and model.served.recommender.recommend("comedy")


def test_a_replaced_model_is_freed(films_folder):
    model = LiveModel(films_folder)
    graph = weakref.ref(model.served.recommender.graph)
    settle_memory()
    model.served = None
    settle_memory()
    gc.unfreeze()
    assert graph() is None


def test_the_terminal_chat_remembers_and_forgets(films_folder, tmp_path):
    def chat(*lines):
        command = [
            sys.executable,
            "-m",
            "talkrec",
            "chat",
            films_folder,
            "--user",
            "ada",
            "--db",
            tmp_path / "db",
        ]
        return subprocess.check_output(command, input="\n".join(lines), text=True)

    assert "1. “" in chat("I loved Memento", "")
    before, after = chat("/memory", "/forget item:1", "/memory").split("Done.")
    assert "Memento" in before and "Memento" not in after
