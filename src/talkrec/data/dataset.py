"""Reads a dataset folder."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from talkrec.data.catalog import Catalog
from talkrec.data.catalog_reader import catalog_from, read_catalog_table
from talkrec.data.chat_logs import read_chats
from talkrec.data.chat_records import RecordReader
from talkrec.data.conversation import Conversation
from talkrec.data.files import find_file, sha256_of
from talkrec.data.graph import Graph, Triple, read_triples
from talkrec.data.ratings import Ratings, read_ratings
from talkrec.data.settings import ChatSettings, DatasetSettings, read_settings
from talkrec.data.splits import hold_out, in_time_order
from talkrec.errors import TalkrecError, unknown_name

SPLIT_FILE = re.compile(r"(train|valid|test|test-.+)\.jsonl", re.IGNORECASE)
DATA_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".xlsx", ".toml")


@dataclass(frozen=True)
class Dataset:
    path: Path
    settings: DatasetSettings
    """What `dataset.toml` states, with all that was inferred filled in."""
    graph: Graph
    concepts: list[Triple]
    ratings: Ratings | None
    splits: dict[str, list[Conversation]]
    """Each in time order. "train" and "valid" are always there, though they may be empty."""
    hashes: dict[str, str]
    """The SHA-256 of each file that was read."""
    unread_files: list[str]

    @property
    def catalog(self) -> Catalog:
        return self.graph.catalog

    @property
    def language(self) -> str:
        return self.settings.language or "en"

    def split(self, name: str) -> list[Conversation]:
        filled = [split for split, conversations in self.splits.items() if conversations]
        if not filled:
            raise TalkrecError(f"{self.path} has no conversations. Add a chats.jsonl.")
        if name not in filled:
            raise TalkrecError(f"{self.path}: {unknown_name('split', name, filled)}")
        return self.splits[name]


def fingerprint(conversation: Conversation) -> str:
    """A short hash of its id and text, to tell whether a model was trained on it."""
    said = "\n".join([conversation.id, *(message.content for message in conversation.messages)])
    return hashlib.sha256(said.encode(errors="replace")).hexdigest()[:12]


def as_dataset(data: str | Path | Dataset) -> Dataset:
    return data if isinstance(data, Dataset) else load_dataset(data)


def load_dataset(folder: str | Path) -> Dataset:
    """Reads and checks every file of a dataset folder."""
    folder = Path(folder)
    if not folder.is_dir():
        raise TalkrecError(f"{folder} is not a folder. Name the folder that holds catalog.csv.")
    files: list[Path] = []

    def find(name: str) -> Path | None:
        path = find_file(folder, name)
        files.extend([path] if path else [])
        return path

    stated = read_settings(find("dataset.toml"))
    catalog, roles = Catalog(), stated.catalog
    if catalog_file := find("catalog.csv") or find("catalogue.csv"):
        catalog, roles = catalog_from(read_catalog_table(catalog_file, roles), roles)

    logs = [path for name in ("chats.jsonl", "chats.csv") if (path := find(name))]
    split_files = sorted(path for path in folder.iterdir() if SPLIT_FILE.fullmatch(path.name))
    files += split_files
    reader = RecordReader(catalog, stated.chats)
    splits = _read_splits(logs, split_files, reader, stated.chats)
    conversations = [conversation for split in splits.values() for conversation in split]
    triples = read_triples(path, catalog) if (path := find("triples.csv")) else []
    concepts = read_triples(path) if (path := find("concepts.csv")) else []
    if not (catalog_file or conversations):
        raise TalkrecError(f"{folder} has no catalog.csv. Add one, with a title column.")
    ratings = read_ratings(path, catalog) if (path := find("ratings.csv")) else None
    settings = DatasetSettings(
        language=stated.language or _language_of(catalog, conversations),
        catalog=roles,
        chats=reader.inferred_settings(),
    )
    others = sorted(set(folder.iterdir()) - set(files))
    return Dataset(
        path=folder,
        settings=settings,
        graph=Graph(catalog, triples),
        concepts=concepts,
        ratings=ratings,
        splits=splits,
        hashes={path.name: sha256_of(path) for path in files},
        unread_files=[path.name for path in others if path.suffix.lower() in DATA_SUFFIXES],
    )


def _read_splits(
    logs: list[Path], split_files: list[Path], reader: RecordReader, settings: ChatSettings
) -> dict[str, list[Conversation]]:
    sources = logs + [path for path in split_files if path.stem.lower() == "train"]
    if len(sources) > 1:
        raise TalkrecError(
            f"{sources[0]} and {sources[1].name} both hold training chats. Keep one."
        )
    splits = {}
    for path in logs + split_files:
        conversations = read_chats(path, reader)
        if not any(conversation.messages for conversation in conversations):
            raise TalkrecError(f"{path} holds no conversation. Fill it, or delete the file.")
        splits["train" if path in logs else path.stem.lower()] = in_time_order(conversations)
    train = splits.pop("train", [])
    total = len(train)
    if logs and "test" not in splits:
        train, splits["test"] = hold_out(train, int(total * settings.test_share))
    if "valid" not in splits:
        train, splits["valid"] = hold_out(train, int(total * settings.valid_share))
    return {"train": train, "valid": splits.pop("valid"), **splits}


def _language_of(catalog: Catalog, conversations: list[Conversation]) -> str:
    texts = [message.content for c in conversations[:200] for message in c.messages]
    step = len(catalog) // 1000 + 1
    text = "".join([*texts, *catalog.titles[::step], *catalog.descriptions[::step]])
    return "zh" if len(re.findall(r"[\u4e00-\u9fff]", text)) > 0.15 * len(text) else "en"
