"""ReDial (Li et al., NeurIPS 2018; CC BY 4.0), with film metadata, DBpedia and ConceptNet."""

import html
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from talkrec import options
from talkrec.corpora import conceptnet, dbpedia, movielens
from talkrec.corpora.sources import GITHUB, Files, Source
from talkrec.data.table import read_table
from talkrec.data.writing import write_catalog, write_json_lines, write_triples

TRAIN, TEST, FILMS = (
    Source(
        f"redial/{name}",
        "https://github.com/ReDialData/website/raw/data/redial_dataset.zip",
        "b48756681ec6f84e0af36979c5e9baa21ea8d9e7036b8764ea9b787bb0baf69b",
        zipped=True,
    )
    for name in ("train_data.jsonl", "test_data.jsonl", "movies_with_mentions.csv")
)
METADATA = Source(
    "redial/id2info.json",
    f"{GITHUB}/RUCAIBox/iEvaLM-CRS/918ae381953d5ee7fd2d0a795337b00ad6cd7901/data/redial/id2info.json",
    "7bdfe9a9c7f1b4d59aa9a5aeba0029071fd5a7232b61c8257212a335ffe424f7",
)
DBPEDIA = dbpedia.sources(
    "redial",
    {
        "dbpedia_subkg": "62f6956a90979d09db4a13d15014d2e228fae6d5ab2d25cd35b718182c4599f3",
        "entity2id": "61a01aebac9d65fad4edfa699f2ba181a11e5fbaecc62974561aeb66fdf44c96",
        "item_ids": "50ad0eae5238784c23f0e43bf98a567f637052816c6e3c09d891c9ca9d26a0ad",
        "relation2id": "43d6e261ec5a70bfac9db28aa8bd53f1140597816eb60d2c9be555a3381e2578",
    },
)
PEOPLE = ("director", "writer", "star")
ANSWERS = {0: False, 1: True}  # 2 is "did not say"


class Options(options.Options):
    metadata: bool = True
    """Genres, plots and people, as columns of the catalogue."""
    dbpedia: bool = True
    """The DBpedia subgraph, as triples.csv."""
    concepts: conceptnet.Extent = "subset"
    """ConceptNet's edges: a small subset, those of the official dump (500 MB), or none."""
    ratings: bool = False
    """MovieLens ratings, joined by IMDb id. They are for research use only."""


def convert(files: Files, out: Path, settings: Options) -> None:
    titles = read_titles(files)
    needs_records = settings.metadata or settings.dbpedia or settings.ratings
    records = files.json(METADATA) if needs_records else {}
    items: list[dict[str, object]] = []
    for film_id, title in titles.items():
        items.append({"id": film_id, "title": title})
        if settings.metadata and (record := records.get(film_id)):
            items[-1] |= {column: record[column] for column in ("genre", *PEOPLE)}
            items[-1] |= {"description": record["plot"], "imdb_id": record["imdb_id"]}
    write_catalog(out, items)

    train = list(_conversations(files, TRAIN, titles, first_time=0))
    write_json_lines(out / "train.jsonl", train)
    write_json_lines(out / "test.jsonl", _conversations(files, TEST, titles, len(train)))
    texts = (message["content"] for chat in train for message in chat["messages"])
    conceptnet.write_concepts(files, out, settings.concepts, texts)
    if settings.dbpedia:
        subgraph = dbpedia.read_subgraph(files, DBPEDIA)
        links = dbpedia.link_films(films_of(titles, records), subgraph)
        write_triples(out / "triples.csv", subgraph.joined_to(links))
    if settings.ratings:
        by_imdb_id = {record["imdb_id"]: film_id for film_id, record in records.items()}
        movielens.write_ratings(files, out, by_imdb_id)


def read_titles(files: Files) -> dict[str, str]:
    """Titles by id. The file's mention counts are left behind: they include the test set."""
    table = read_table(files.path(FILMS), {"movie_id"})
    names = (" ".join(name.split()) for name in table.require(["movie_name"]))
    return dict(zip(table.require(["movie_id"]), names, strict=True))


def films_of(titles: Mapping[str, str], records: Mapping[str, Any]) -> dict[str, dbpedia.Film]:
    return {
        film_id: dbpedia.Film(
            title, frozenset(p for role in PEOPLE for p in records.get(film_id, {}).get(role, ()))
        )
        for film_id, title in titles.items()
    }


def _conversations(
    files: Files, source: Source, titles: Mapping[str, str], first_time: int
) -> Iterator[dict[str, Any]]:
    """The files have no dates but are in time order, so a dialogue's position is its time."""
    for time, dialogue in enumerate(files.json_lines(source), start=first_time):
        seeker = dialogue["initiatorWorkerId"]
        answers = dialogue["initiatorQuestions"] or dialogue["respondentQuestions"] or {}
        yield {
            "id": dialogue["conversationId"] or f"row-{time}",
            "user": str(seeker) if seeker >= 0 else None,  # a negative id stands for nobody
            "time": time,
            "messages": [
                {
                    "role": "user" if message["senderWorkerId"] == seeker else "assistant",
                    **_with_titles(message["text"], titles, answers),
                }
                for message in dialogue["messages"]
            ],
        }


def _with_titles(
    text: str, titles: Mapping[str, str], answers: Mapping[str, Any]
) -> dict[str, object]:
    content = ""
    mentions = []
    for piece in re.split(r"(@\d+)", html.unescape(text)):
        film_id = piece[1:]
        if piece.startswith("@") and film_id in titles:
            piece = titles[film_id]
            form = answers.get(film_id, {})
            labels = {k: ANSWERS[form[k]] for k in ("liked", "seen") if form.get(k) in ANSWERS}
            span = {"start": len(content), "end": len(content) + len(piece)}
            mentions.append({"id": film_id, **span, **labels})
        content += piece
    return {"content": content, "mentions": mentions}
