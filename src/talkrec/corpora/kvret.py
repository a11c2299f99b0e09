"""The In-Car Assistant corpus (Eric et al., SIGDIAL 2017), in the form that Mem2Seq scores.

Text is in lower case with no marks, and each entity is one token, joined by underscores. Each
conversation has its own table as facts, and its domain as a tag.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from talkrec.corpora.sources import GITHUB, Files, Source
from talkrec.data.graph import Triple
from talkrec.data.writing import write_json_lines, write_settings
from talkrec.options import Options

ARCHIVE = Source(
    "kvret/kvret_dataset_public.zip",
    f"{GITHUB}/thu-spmi/LABES/f33a6e6540d7fea951ccdf4d33d4e784f5d79d97/data/kvret/"
    "kvret_dataset_public.zip",
    "cdf93273731076fae5daea3adc2a08e59eb96953ff214bdbc84bbf2c83880ed3",
)
SPLITS = {"train": "train", "dev": "valid", "test": "test"}
HEADS = ("poi", "event", "location")
NO_VALUE = "-"
FORECAST = re.compile(r"(.+), low of (\w+), high of (\w+)")


def convert(files: Files, out: Path, settings: Options) -> None:
    write_settings(out)
    splits = {
        split: files.json_in(ARCHIVE, f"kvret_{part}_public.json") for part, split in SPLITS.items()
    }
    tables = {split: list(map(_facts, dialogues)) for split, dialogues in splits.items()}
    names = {end for own in tables.values() for facts in own for f in facts for end in f[::2]}
    listed = files.json_in(ARCHIVE, "kvret_entities.json").values()
    names |= {_joined(name) for own in listed for name in own if isinstance(name, str)}
    longest_first = sorted((n for n in names if "_" in n), key=lambda name: (-len(name), name))
    pattern = re.compile(rf"\b(?:{'|'.join(name.replace('_', ' ') for name in longest_first)})\b")
    for split, dialogues in splits.items():
        chats = (
            {
                "id": f"{split}-{number}",
                "tags": [dialogue["scenario"]["task"]["intent"]],
                "facts": facts,
                "messages": list(_messages(dialogue["dialogue"], pattern)),
            }
            for number, (dialogue, facts) in enumerate(zip(dialogues, tables[split], strict=True))
            if dialogue["dialogue"]
        )
        write_json_lines(out / f"{split}.jsonl", chats)


def _messages(turns: Iterable[Any], names: re.Pattern[str]) -> Iterator[dict[str, str]]:
    for turn in turns:
        text = names.sub(lambda name: _joined(name[0]), _plain(turn["data"]["utterance"]))
        yield {"role": "user" if turn["turn"] == "driver" else "assistant", "content": text}


def _facts(dialogue: Any) -> list[Triple]:
    facts = []
    for row in dialogue["scenario"]["kb"]["items"] or ():
        head = next(column for column in HEADS if column in row)
        for column in dialogue["scenario"]["kb"]["column_names"]:
            if column == "today":
                facts.append(("today", "day", row[column]))
            elif forecast := FORECAST.fullmatch(row[column]):
                relations = (column, f"{column} low", f"{column} high")
                facts += zip([row[head]] * 3, relations, forecast.groups(), strict=True)
            elif column != head and row[column] != NO_VALUE:
                facts.append((row[head], column, row[column]))
    return list(dict.fromkeys((_joined(head), kind, _joined(tail)) for head, kind, tail in facts))


def _plain(text: str) -> str:
    """With one spelling for a time, a temperature and a distance."""
    text = re.sub(r"\b(\d+)(?::00)? ?([ap])\.?m\b", r"\1\2m", text.lower())
    text = re.sub(r"\b(\d+) ?(?:degrees? )?(?:f|fahrenheit)\b|\b(\d+) degrees?\b", r"\1\2f", text)
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"\b(\d+) mile\b", r"\1 miles", text)))


def _joined(name: str) -> str:
    return _plain(name).replace(" ", "_")
