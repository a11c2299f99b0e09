"""KdConv (Zhou et al., ACL 2020; Apache-2.0), in Chinese.

Items are the subjects of the knowledge triples, and a turn's targets are the items that it names.
The two speakers alternate, and the one who opens is taken as the user. For one domain, the
corpus's development file is for training and validation, and its test file is the test.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from talkrec.corpora.sources import GITHUB, Files, Source
from talkrec.data.catalog import ITEM_PREFIX
from talkrec.data.graph import Triple
from talkrec.data.settings import DatasetSettings
from talkrec.data.writing import write_catalog, write_json_lines, write_triples
from talkrec.options import Options

PINNED = f"{GITHUB}/thu-coai/KdConv/653db76432de09a004ba708a68f8bbd5500e6bec/data"
FILES = {
    name: Source(f"kdconv/{name}.json", f"{PINNED}/{name}.json", checksum)
    for name, checksum in {
        "film/dev": "2f156d8d34bdd3eac31c196772156d36e017f8cb2255a2c312bd98e367ed363e",
        "film/test": "5ba2b79f9791bedbe5fe8a1bf5d7cbf277697743ee426ecd05459d9e28bcf21b",
        "music/dev": "ee34a4af167195db43fdcc910f8d125956222517f0572d248a069057493d557f",
        "music/test": "46f048c5db9dde45127cf6630b2fa06b685be369b71c5bc2dc3022d3f4bbad65",
        "travel/dev": "8d1f31295888cf61eff398bab8aa042f7fccd04a088bd63c939f0b79625a9093",
        "travel/test": "730426b0997b8375c8477c7e658c0ec645fced6ab8d546adda114b21cf30faac",
        "travel/kb_travel": "53f04f6e00be659fe9185cbef35020a1d672889f79430d36673803fedd21312b",
    }.items()
}
DESCRIPTION_RELATION = "Information"
DOMAINS = ("film", "music", "travel")
HELD_OUT_EVERY = 10


def convert_music(files: Files, out: Path, settings: Options) -> None:
    """The graph is the triples that the messages cite, so it has few distractors."""
    _write_knowledge(out, _cited(_write_chats(files, out, "music")))


def convert_travel(files: Files, out: Path, settings: Options) -> None:
    _write_chats(files, out, "travel")
    _write_knowledge(out, _knowledge_in(files, _source("travel/kb_travel")))


def convert_all(files: Files, out: Path, settings: Options) -> None:
    """The three domains, for replies. Each conversation is there twice, with the roles swapped.

    A domain whose training file is not under `--from` has its other two files split by
    conversation, 8 to 1 to 1. One without its knowledge file has the triples that are cited.
    """
    chats: dict[str, list[dict[str, Any]]] = {"train": [], "valid": [], "test": []}
    facts: list[Triple] = []
    for domain in DOMAINS:
        splits = {"valid": files.json(FILES[f"{domain}/dev"])}
        splits["test"] = files.json(FILES[f"{domain}/test"])
        if files.has(training := _source(f"{domain}/train")):
            splits["train"] = files.json(training)
        else:
            pool = splits["valid"] + splits["test"]
            splits = {"valid": pool[::HELD_OUT_EVERY], "test": pool[1::HELD_OUT_EVERY]}
            splits["train"] = [own for n, own in enumerate(pool) if n % HELD_OUT_EVERY > 1]
        knowledge = _source(f"{domain}/kb_{domain}")
        if knowledge.sha256 or files.has(knowledge):
            facts += _knowledge_in(files, knowledge)
        for split, dialogues in splits.items():
            facts += _cited(dialogues)
            for number, dialogue in enumerate(dialogues):
                name = f"{domain}-{split}-{number}"
                chats[split] += (
                    {"id": f"{name}-{side}", "user": name, "tags": [domain]}
                    | {"messages": _messages(dialogue, side, with_facts=True)}
                    for side in (0, 1)
                )
    for split, own in chats.items():
        write_json_lines(out / f"{split}.jsonl", own)
    _write_knowledge(out, facts)


def _source(name: str) -> Source:
    """One that has no pinned checksum is only ever read from `--from`."""
    return FILES.get(name) or Source(f"kdconv/{name}.json", f"{PINNED}/{name}.json", "")


def _knowledge_in(files: Files, source: Source) -> Iterator[Triple]:
    return (tuple(fact) for facts in files.json(source).values() for fact in facts)


def _cited(dialogues: Iterable[Any]) -> Iterator[Triple]:
    return (fact for own in dialogues for message in own["messages"] for fact in _used(message))


def _used(message: Any) -> list[Triple]:
    return [
        (fact["name"], fact["attrname"], fact["attrvalue"]) for fact in message.get("attrs", ())
    ]


def _messages(dialogue: Any, side: int = 0, *, with_facts: bool = False) -> list[dict[str, Any]]:
    return [
        {"role": "assistant" if turn % 2 else "user", "content": message["message"]}
        | ({"used_facts": _used(message)} if with_facts and "attrs" in message else {})
        for turn, message in enumerate(dialogue["messages"], start=side)
    ]


def _write_chats(files: Files, out: Path, domain: str) -> list[Any]:
    everything = []
    for split, name in (("train", "dev"), ("test", "test")):
        dialogues = files.json(FILES[f"{domain}/{name}"])
        everything += dialogues
        chats = (
            {"id": f"{name}-{number}", "messages": _messages(dialogue)}
            for number, dialogue in enumerate(dialogues)
        )
        write_json_lines(out / f"{split}.jsonl", chats)
    return everything


def _write_knowledge(out: Path, facts: Iterable[Triple]) -> None:
    triples = sorted(set(facts))  # sorted, so that row order says nothing of the conversations
    descriptions: dict[str, str] = defaultdict(str)
    for head, relation, tail in triples:
        descriptions[head] += tail if relation == DESCRIPTION_RELATION else ""
    items = [
        {"id": name, "title": name, "description": text} for name, text in descriptions.items()
    ]
    write_catalog(out, items, DatasetSettings(language="zh"))
    write_triples(
        out / "triples.csv",
        (
            (ITEM_PREFIX + head, relation, ITEM_PREFIX + tail if tail in descriptions else tail)
            for head, relation, tail in triples
            if relation != DESCRIPTION_RELATION and tail.strip()
        ),
    )
