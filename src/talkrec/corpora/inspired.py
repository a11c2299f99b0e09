"""INSPIRED (Hayati et al., EMNLP 2020), as UniCRS links it to DBpedia."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from talkrec import options
from talkrec.corpora import conceptnet, dbpedia
from talkrec.corpora.sources import GITHUB, Files, Source
from talkrec.data.catalog import without_brackets, year_in_title
from talkrec.data.writing import write_catalog, write_json_lines, write_triples

CFCRS = f"{GITHUB}/RUCAIBox/CFCRS/5fb9739db71527341b27c53184a7b6e3a23f7c05/data/inspired"
DIALOGUES = {
    split: Source(
        f"inspired/{split}_data_dbpedia.jsonl",
        f"{dbpedia.UNICRS}/inspired/{split}_data_dbpedia.jsonl",
        checksum,
    )
    for split, checksum in {
        "train": "f185878d61f4cf95036711612befbec2e587b42fcb7bf855fba3af08016e7743",
        "valid": "8cde8cf7f55d4f2a71f1c7c8e4b921ca9caaee615999fd3728c7bea214b01839",
        "test": "d1ab79e33858224983de938f6401a18fab7bd99bb4580512fbe804459539f593",
    }.items()
}
DBPEDIA = dbpedia.sources(
    "inspired",
    {
        "dbpedia_subkg": "c6d1cef8d9af16f5c59e5b27241f79963d3989bf390ff73948820a4957517f70",
        "entity2id": "718818232a4be74f65f69d0b4bdf17cb06ca7672125981532bba969a4768109d",
        "item_ids": "4c7e5480990ac6923c88bfa582ea658a607301cb5bb40ee4f7589500b200c48a",
        "relation2id": "6a36fdf987d0597e8346c6d9a0e6333b6d3aea67cfe03bebce0114a0deaabda1",
    },
)
READABLE_GRAPH = {
    name: Source(f"inspired/readable_graph/{name}.json", f"{CFCRS}/{name}.json", checksum)
    for name, checksum in {
        "kg": "97263448b08d2b2fe8d1ec763945f6a45ba3971deea18b4ca83ba5893df9ea2a",
        "entity2id": "eb33d6ae862d2d00fcfa60d2c568eaf6aca772f5a5776b9336992a78261e7102",
        "relation2id": "c83641aa66cb2ef002bcf0b7adbca7d2da14bbd3a0286d6855ff3206de2fb4ee",
    }.items()
}


class Options(options.Options):
    metadata: bool = True
    """Years, genres and people, as columns of the catalogue."""
    dbpedia: bool = True
    """The DBpedia subgraph, as triples.csv."""
    concepts: conceptnet.Extent = "subset"
    """ConceptNet's edges: a small subset, those of the official dump (500 MB), or none."""


def convert(files: Files, out: Path, settings: Options) -> None:
    """The catalogue is the DBpedia pages that UniCRS ranks; a page's name is its id."""
    subgraph = dbpedia.read_subgraph(files, DBPEDIA)
    metadata = _metadata(files, subgraph) if settings.metadata else {}
    items = [
        {"id": page, "title": _title(page), **metadata.get(page, {})} for page in subgraph.films
    ]
    write_catalog(out, items)
    if settings.dbpedia:
        write_triples(out / "triples.csv", subgraph.joined_to({p: p for p in subgraph.films}))
    films = set(subgraph.films)
    for split, source in DIALOGUES.items():
        chats: list[dict[str, Any]] = [
            {"id": f"{split}-{number}", "messages": [_message(turn, films) for turn in turns]}
            for number, turns in enumerate(files.json_lines(source))
        ]
        write_json_lines(out / f"{split}.jsonl", chats)
        if split == "train":
            texts = (message["content"] for chat in chats for message in chat["messages"])
            conceptnet.write_concepts(files, out, settings.concepts, texts)


def _title(page: str) -> str:
    qualifier = dbpedia.FILM_QUALIFIER.search(page)
    if qualifier is None:
        return page
    return without_brackets(page) + (f" ({qualifier[1]})" if qualifier[1] else "")


def _metadata(files: Files, subgraph: dbpedia.Subgraph) -> dict[str, Mapping[str, object]]:
    names, relations = (
        {number: name for name, number in files.json(READABLE_GRAPH[part]).items()}
        for part in ("entity2id", "relation2id")
    )
    columns: dict[str, dict[str, list[str]]] = {}
    for film, edges in files.json(READABLE_GRAPH["kg"]).items():
        values = columns.setdefault(names[int(film)], defaultdict(list))
        for relation, tail in edges:
            values[relations[relation]].append(names[tail])
    films = {
        title: dbpedia.Film(title, frozenset(values["star"] + values["director"]))
        for title, values in columns.items()
    }
    return {
        page: {"year": year_in_title(title), **columns[title]}
        for page, title in dbpedia.link_films(films, subgraph).items()
    }


def _message(turn: Mapping[str, Any], films: set[str]) -> dict[str, object]:
    text = turn["text"].replace("QUOTATION_MARK", '"')
    mentions = []
    for uri, name in zip(turn["movie_link"], turn["movie_name"], strict=True):
        if (page := dbpedia.page_name(uri)) in films:
            start = text.lower().find(name.lower())
            span = {"start": start, "end": start + len(name)} if start >= 0 else {}
            mentions.append({"id": page, **span})
    role = "user" if turn["role"] == "SEEKER" else "assistant"
    return {"role": role, "content": text, "mentions": mentions}
