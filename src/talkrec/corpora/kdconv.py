"""KdConv (Zhou et al., ACL 2020; Apache-2.0) as a recommendation task, in Chinese.

Items are the subjects of the knowledge triples, and a turn's targets are the items that it names.
The two speakers alternate, and the one who opens is taken as the user. The conversations of the
corpus's development file are for training and validation; those of its test file are the test.
"""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from talkrec.corpora.sources import GITHUB, Files, Source
from talkrec.data.graph import ITEM_PREFIX, Triple
from talkrec.data.settings import DatasetSettings
from talkrec.data.writing import write_catalog, write_json_lines, write_triples
from talkrec.options import Options

PINNED = f"{GITHUB}/thu-coai/KdConv/653db76432de09a004ba708a68f8bbd5500e6bec/data"
FILES = {
    name: Source(f"kdconv/{name}.json", f"{PINNED}/{name}.json", checksum)
    for name, checksum in {
        "music/dev": "ee34a4af167195db43fdcc910f8d125956222517f0572d248a069057493d557f",
        "music/test": "46f048c5db9dde45127cf6630b2fa06b685be369b71c5bc2dc3022d3f4bbad65",
        "travel/dev": "8d1f31295888cf61eff398bab8aa042f7fccd04a088bd63c939f0b79625a9093",
        "travel/test": "730426b0997b8375c8477c7e658c0ec645fced6ab8d546adda114b21cf30faac",
        "travel/kb_travel": "53f04f6e00be659fe9185cbef35020a1d672889f79430d36673803fedd21312b",
    }.items()
}
DESCRIPTION_RELATION = "Information"


def convert_music(files: Files, out: Path, settings: Options) -> None:
    """The graph is the triples that the messages cite, so it has few distractors."""
    cited = [
        (fact["name"], fact["attrname"], fact["attrvalue"])
        for dialogue in _write_chats(files, out, "music")
        for message in dialogue["messages"]
        for fact in message.get("attrs", ())
    ]
    _write_knowledge(out, cited)


def convert_travel(files: Files, out: Path, settings: Options) -> None:
    _write_chats(files, out, "travel")
    knowledge = files.json(FILES["travel/kb_travel"])
    _write_knowledge(out, (tuple(fact) for facts in knowledge.values() for fact in facts))


def _write_chats(files: Files, out: Path, domain: str) -> list[Any]:
    everything = []
    for split, name in (("train", "dev"), ("test", "test")):
        dialogues = files.json(FILES[f"{domain}/{name}"])
        everything += dialogues
        chats = (
            {
                "id": f"{name}-{number}",
                "messages": [
                    {"role": "assistant" if turn % 2 else "user", "content": message["message"]}
                    for turn, message in enumerate(dialogue["messages"])
                ],
            }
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
