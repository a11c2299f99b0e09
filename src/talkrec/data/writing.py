"""Writes the files of a dataset folder."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from talkrec.data.folders import atomic_file
from talkrec.data.graph import Triple
from talkrec.data.settings import DatasetSettings
from talkrec.data.table import write_table


def write_catalog(
    folder: Path, items: Sequence[Mapping[str, object]], settings: DatasetSettings | None = None
) -> None:
    """Writes `catalog.csv`, a list as one cell, and a `dataset.toml` with the format version."""
    header = list(dict.fromkeys(column for item in items for column in item))
    rows = (
        ["|".join(cell) if isinstance(cell, list) else cell for cell in map(item.get, header)]
        for item in items
    )
    write_table(folder / "catalog.csv", header, rows)
    write_settings(folder, settings)


def write_settings(folder: Path, settings: DatasetSettings | None = None) -> None:
    (folder / "dataset.toml").write_text((settings or DatasetSettings()).to_toml(), "utf-8")


def write_triples(path: Path, triples: Iterable[Triple]) -> None:
    write_table(path, ("head", "relation", "tail"), dict.fromkeys(triples))


def write_json_lines(path: Path, records: Iterable[Mapping[str, object]]) -> None:
    with atomic_file(path) as draft, draft.open("w", encoding="utf-8") as stream:
        stream.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
