"""The commands that put a trained model in front of people and programs."""

import json
import logging
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated
lazy from tempfile import TemporaryDirectory

import typer
from typer import Option

import talkrec
from talkrec.cli.arguments import AsJson, Chats, Database, FactsFile, ModelFolder, RepliesFile, Text
from talkrec.errors import missing_extra
from talkrec.server.settings import TURNS_A_MINUTE, Settings
lazy from talkrec import Recommendation, Reply
lazy from talkrec.assistant.export import exported
lazy from talkrec.assistant.store import Store, default_database
lazy from talkrec.cli.terminal import converse, scripted, shown, typed_lines
lazy from talkrec.server import app as server
lazy from talkrec.text.backbones import BackboneUnavailableError

app = typer.Typer()
log = logging.getLogger("talkrec")

DEMO_SCRIPT = (
    "Hi!",
    "I loved Inception, but no horror please",
    "who directed the second one?",
    "something funny from the 90s instead",
    "I'll take the first one, thanks",
)


@app.command()
def demo() -> None:
    """Train on the built-in sample, then talk to it."""
    with TemporaryDirectory() as folder:
        out = Path(folder) / "model"
        try:
            recommender = talkrec.train(talkrec.SAMPLE, out)
        except BackboneUnavailableError:
            log.warning("The text encoder cannot be downloaded, so the demo goes on without it.")
            recommender = talkrec.train(talkrec.SAMPLE, out, settings={"encoder": "none"})
    converse(recommender.chat(), typed_lines() if sys.stdin.isatty() else scripted(DEMO_SCRIPT))


@app.command()
def recommend(
    model: ModelFolder,
    text: Text = None,
    chats: Chats = None,
    top: Annotated[int, Option(help="How many items.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Recommend items for a message, or for the next turn of each conversation in a file."""
    _check_one_of(text, chats)
    recommender = talkrec.load(model)
    if chats:
        conversations = recommender.read_chats(chats)
        answers = recommender.recommend_many(conversations, top)
        for conversation, items in zip(conversations, answers, strict=True):
            print(json.dumps({"id": conversation.id, "items": list(map(asdict, items))}))
    elif as_json:
        print(json.dumps({"items": list(map(asdict, recommender.recommend(text or "", top)))}))
    elif items := recommender.recommend(text or "", top):
        _print_items(items)
    else:
        log.info("%s", recommender.reply(text or "").text)


@app.command()
def reply(
    model: ModelFolder,
    text: Text = None,
    chats: Chats = None,
    facts: FactsFile = None,
    replies: RepliesFile = None,
    as_json: AsJson = False,
) -> None:
    """Say what the assistant would, to a message or to each conversation in a file."""
    _check_one_of(text, chats)
    recommender = talkrec.load(model, facts=facts, replies=replies)
    if chats:
        conversations = recommender.read_chats(chats)
        for conversation, own in zip(
            conversations, recommender.reply_many(conversations), strict=True
        ):
            print(json.dumps({"id": conversation.id} | _record_of(own)))
    else:
        own = recommender.reply(text or "")
        print(json.dumps(_record_of(own)) if as_json else shown(own))


@app.command()
def chat(
    model: ModelFolder,
    user: Annotated[
        str | None, Option(help="Keep the conversation, and remember this user.")
    ] = None,
    db: Database = None,
    facts: FactsFile = None,
    replies: RepliesFile = None,
) -> None:
    """Talk to the assistant in the terminal."""
    converse(talkrec.load(model, facts=facts, replies=replies).chat(user, db=db), typed_lines())


@app.command()
def serve(
    model: ModelFolder,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(help="0 takes any free port.")] = 8000,
    db: Database = None,
    allow_host: Annotated[
        list[str] | None, Option(help="A name that people reach it by. Needs TALKREC_API_KEY.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, Option(help="A site whose pages may call it or frame it.")
    ] = None,
    rate: Annotated[
        int, Option(help="Turns a minute for each visitor or customer.")
    ] = TURNS_A_MINUTE,
    facts: FactsFile = None,
    replies: RepliesFile = None,
) -> None:
    """Serve the page, the HTTP API and the OpenAI chat format."""
    api_key, token_secret = (
        os.environ.get("TALKREC_API_KEY"),
        os.environ.get("TALKREC_TOKEN_SECRET"),
    )
    settings = Settings(
        host, tuple(allow_host or ()), tuple(allow_origin or ()), api_key, token_secret, rate
    )
    # Requests run side by side, so threads within one only spin. Read when NumPy and torch load.
    os.environ.setdefault("OMP_NUM_THREADS", "1")

    server.serve(model, db, port, settings, facts=facts, replies=replies)


@app.command()
def mcp(model: ModelFolder) -> None:
    """Offer recommend, search and explain to an LLM agent, over standard input and output."""
    try:
        from talkrec.server.mcp import create_server
    except ModuleNotFoundError as error:
        raise missing_extra("talkrec mcp", "mcp") from error
    create_server(model).run()


@app.command()
def export(model: ModelFolder, db: Database = None) -> None:
    """Print the stored conversations, with their feedback, as the lines of a chats.jsonl."""
    recommender = talkrec.load(model)
    address = db or default_database(model)
    for record in exported(recommender, Store(address, create=False)):
        print(json.dumps(record))


def _check_one_of(text: str | None, chats: Path | None) -> None:
    if (text is None) == (chats is None):
        raise talkrec.TalkrecError('Give either "TEXT" or --chats FILE.')


def _record_of(reply: Reply) -> dict[str, object]:
    fields = asdict(reply)
    del fields["labels"]
    return {"reply": fields.pop("text"), **fields}


def _print_items(items: Sequence[Recommendation]) -> None:
    for place, item in enumerate(items, start=1):
        print(f"{place:>2}. {item.title}: {item.reason}")
