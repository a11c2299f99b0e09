"""Fuzzes the corpus readers: a damaged file is converted or refused, and nothing else happens."""

import json
import shutil
import tempfile
from functools import cache
from pathlib import Path
from zipfile import ZipFile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import talkrec
from talkrec import TalkrecError

KEPT = 12
# A corpus's folder, its settings, and the files that it reads.
CORPORA = {
    "babi-3": ("babi", {}, "dialog-babi-task3*"),
    "kdconv": ("kdconv", {}, "*/*.json"),
    "kvret": ("kvret", {}, "kvret_dataset_public.zip"),
    "dailydialog": ("dailydialog", {"concepts": "none"}, "data.zip"),
    "movielens": ("movielens", {}, "*.csv"),
    "redial": ("redial", {"concepts": "none", "dbpedia": False}, "[imt]*"),
    "inspired": ("inspired", {"concepts": "none"}, "**/*.json*"),
}
ODD_VALUES = st.sampled_from(
    [None, "", " ", -1, 1e400, True, [], {}, [[]], "\ud800", "\0", "a|b\n"]
)


@cache
def sample_of(path):
    """A few of a file's records: as JSON values, as lines, or by the names in a zip file."""
    if path.suffix == ".zip":
        with ZipFile(path) as archive:
            names = [n for n in archive.namelist() if n.endswith(".json") and "MACOSX" not in n]
            return {name: shortened(json.loads(archive.read(name))) for name in names}
    if path.suffix == ".json":
        value = json.loads(path.read_bytes())
        return value if path.parent.name in ("dbpedia", "readable_graph") else shortened(value)
    lines = path.read_text("utf-8").split("\n")
    if path.suffix == ".jsonl":
        return list(map(json.loads, lines[:KEPT]))
    return lines[:8] if path.stem == "ratings" else lines[: 9 * KEPT]  # only of the films kept


def shortened(value):
    if isinstance(value, list):
        return value[:: len(value) // (2 * KEPT) + 1]  # one file may hold all the splits, in order
    return dict(list(value.items())[:KEPT])


def damaged(value, draw, depth=0):
    """With one part, at any depth, left out, cut short or replaced."""
    if isinstance(value, list | dict) and value and (depth < 2 or draw(st.integers(0, 9))):
        keys = list(value) if isinstance(value, dict) else range(len(value))
        key, value = keys[draw(st.integers(0, len(keys) - 1))], value.copy()
        if draw(st.integers(0, 9)):
            value[key] = damaged(value[key], draw, depth + 1)
        else:
            del value[key]
        return value
    if isinstance(value, str) and draw(st.booleans()):
        return value[: draw(st.integers(0, len(value)))]
    return draw(ODD_VALUES)


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        with ZipFile(path, "w") as archive:
            for name, own in value.items():
                archive.writestr(name, json.dumps(own))
    elif path.suffix == ".json":
        path.write_text(json.dumps(value))
    else:
        lines = map(json.dumps if path.suffix == ".jsonl" else str, value)
        path.write_text("\n".join(lines), "utf-8", errors="replace")


@pytest.mark.parametrize("corpus", CORPORA)
def test_one_damaged_part(corpus, corpora, tmp_path):
    folder, options, pattern = CORPORA[corpus]
    paths, source = sorted((corpora / folder).glob(pattern)), tmp_path / "source"
    for path in paths:
        write(source / path.relative_to(corpora), sample_of(path))
    talkrec.convert(corpus, tmp_path / "whole", source=source, settings=options)

    @settings(max_examples=settings().max_examples // (20 if corpus == "inspired" else 4))
    @given(st.sampled_from(paths), st.data())
    def converts_or_refuses(path, data):
        with tempfile.TemporaryDirectory() as scratch:
            copy, out = shutil.copytree(source, f"{scratch}/source"), Path(scratch) / "out"
            write(copy / path.relative_to(corpora), damaged(sample_of(path), data.draw))
            try:
                talkrec.convert(corpus, out, source=copy, settings=options)
            except TalkrecError as error:
                assert copy in str(error) and not out.exists()
            else:
                talkrec.load_dataset(out)

    converts_or_refuses()
