"""The bAbI dialogue tasks (Bordes, Boureau and Weston, ICLR 2017; CC BY 3.0). Task 6 is DSTC2.

A fact becomes visible with the user's message that follows it.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from talkrec.corpora.sources import GITHUB, Files, Source
from talkrec.data.files import read_text
from talkrec.data.graph import Triple
from talkrec.data.writing import write_json_lines, write_settings
from talkrec.options import Options

PINNED = f"{GITHUB}/HLTCHKUST/Mem2Seq/4224ccf9e14956115cfdc98814d340d9bd7b953e/data"
TASKS = {
    1: "API-calls",
    2: "API-refine",
    3: "options",
    4: "phone-address",
    5: "full-dialogs",
    6: "dstc2",
}
SPLITS = {"trn": "train", "dev": "valid", "tst": "test", "tst-OOV": "test-oov"}
CHECKSUMS = {
    "1dev": "ab73b5f54248dfc8aa6fdee8cc3909e09afab9591686f7a6e306d274c6bbf10a",
    "1trn": "8eef6011ab86e886eb218e5859ee1015fdcdd8088aba53bd83b2c055671b9575",
    "1tst-OOV": "71a294d91bef207b26f9c29981a501d20b4392262f6873bb4f9c18ffee522c60",
    "1tst": "21a3ed26c483ec205d268fa3919f9c48cde48c34e26f79b2f96bd6f4edb60583",
    "2dev": "7825f7c3f48bab3f48f398ef0e40a9689fa40c3979a199df615bc7aad5db11c4",
    "2trn": "2bd2d0ee376077878754ad4bf0892ca192658f4f0359ef92b18163ba20eeb568",
    "2tst-OOV": "9fd9ab3b3522ebba0ce0e76416ba9ba57634edd67f88005af8198063c854fc15",
    "2tst": "2d79edb4bcfa120e9e293ddba52b790f109c1648be8c491442a26e6a9a286b40",
    "3dev": "f2b28ff18f3aa0664924862d185bee0ba29b76981f1cc36c5fb80598cc642985",
    "3trn": "3e53cf51a2346b7090f9cd5c3a83397b4b63d0c9e1780a6789b6a24781abdead",
    "3tst-OOV": "8b9c68288f4240874e63da8720b136fee2a7e2dc4d38c97174acecfdb36e0adb",
    "3tst": "bf3cf65eb059a422fd3839fe2706f62171a0b196ed5216d555843ed0c78a2c40",
    "4dev": "956969c043b7476944f5dee93e4fb0f6899917c62522bc336948a3d40ad127e4",
    "4trn": "5c9471e4e0992412de71e2427d03152f1198238ada99d1a463550486bd14f551",
    "4tst-OOV": "504db67af3dad160b9c4af3d8c4e25ac8136408a161a0f4005f648402d194e59",
    "4tst": "19fa3c011d4bc90e6e6d299644f7203a5a613f448a7d127eb866fe58512adbb3",
    "5dev": "1b5c95aee4b3120872af02840537508f9c585daea95e893c1ee7bc85c320d0e3",
    "5trn": "4200d60e301a94ba5a3f0675179d0f5f51ea1ac52d8cc855cd62a2e7e2a6b2d9",
    "5tst-OOV": "e009111ff20308c0abdb3356d2449f140939ded022623578b2e1e4263b1a8350",
    "5tst": "584d16f1931de4793a983fbf0bfbfc3adb5f2feff974005eaddf7459debce8af",
    "6dev": "24e8827b8889ef9bc9f1a0c625cef2ca6e3b7097f765ce71d186e2bdef27074b",
    "6trn": "bd7c5728825edba23e308cba5b9b24412ea363cd54c3d2fd6a99854447585852",
    "6tst": "794890f7190c77af0ed0d5855f6c9ed015671a9790ec44ec3f29ff5455da24ff",
}
NO_RESULT = "api_call no result"


def convert(task: int, files: Files, out: Path, settings: Options) -> None:
    write_settings(out)
    for part, split in SPLITS.items():
        if checksum := CHECKSUMS.get(f"{task}{part}"):
            name = f"dialog-babi-task{task}{part}.txt"
            source = Source(f"babi/{name}", f"{PINNED}/dialog-bAbI-tasks/{name}", checksum)
            official = replace(source, path=f"babi/dialog-babi-task{task}-{TASKS[task]}-{part}.txt")
            text = read_text(files.path(official if files.has(official) else source))
            dialogues = (own for own in text.split("\n\n") if own.strip())
            write_json_lines(
                out / f"{split}.jsonl",
                (
                    {"id": f"{split}-{number}", "messages": list(_messages(dialogue))}
                    for number, dialogue in enumerate(dialogues)
                ),
            )


def _messages(dialogue: str) -> Iterator[dict[str, Any]]:
    facts: list[Triple] = []
    for line in dialogue.strip("\n").split("\n"):
        said, is_turn, reply = line.partition(" ")[2].partition("\t")
        if is_turn:
            yield {"role": "user", "content": said.strip()} | ({"facts": facts} if facts else {})
            yield {"role": "assistant", "content": reply.strip()}
            facts = []
        elif said.strip() != NO_RESULT:
            head, relation, tail = said.split()
            facts.append((head, relation, tail))
