"""The DBpedia subgraphs that UniCRS publishes (CC BY-SA 3.0), and links from films to them."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote

from talkrec.corpora.sources import GITHUB, Files, Source
from talkrec.data.catalog import ITEM_PREFIX, without_brackets, year_in_title
from talkrec.data.graph import Triple
from talkrec.text.names import ARTICLES
from talkrec.text.words import words_of

UNICRS = f"{GITHUB}/ShupeiLi/UniCRS/26469402746aeb06e7865b824a65818846c31161/src/data"
FILM_QUALIFIER = re.compile(r"\((?:(\d{4}) )?[^()]*\bfilm\)$")


class Film(NamedTuple):
    title: str
    """With its year in brackets, where that is known."""
    people: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Subgraph:
    triples: list[Triple]
    """Entities go by their Wikipedia page names, such as "Up (2009 film)"."""
    films: list[str]
    entities: list[str]

    def joined_to(self, item_ids: Mapping[str, str]) -> list[Triple]:
        """The triples, with each page in `item_ids` replaced by its catalogue item."""
        items = {page: ITEM_PREFIX + item_id for page, item_id in item_ids.items()}
        return [(items.get(h, h), relation, items.get(t, t)) for h, relation, t in self.triples]


def sources(corpus: str, checksums: Mapping[str, str]) -> dict[str, Source]:
    return {
        name: Source(f"{corpus}/dbpedia/{name}.json", f"{UNICRS}/{corpus}/{name}.json", checksum)
        for name, checksum in checksums.items()
    }


def page_name(uri: str) -> str:
    return unquote(uri.strip("<>").removeprefix("http://dbpedia.org/resource/")).replace("_", " ")


def read_subgraph(files: Files, parts: Mapping[str, Source]) -> Subgraph:
    pages = {number: page_name(uri) for uri, number in files.json(parts["entity2id"]).items()}
    relations = {
        number: uri.strip("<>").rpartition("/")[2]
        for uri, number in files.json(parts["relation2id"]).items()
    }
    triples = [
        (pages[int(head)], relations[relation], pages[tail])
        for head, edges in files.json(parts["dbpedia_subkg"]).items()
        for relation, tail in edges
        if relations[relation] != "self_loop"
    ]
    films = [pages[number] for number in sorted(files.json(parts["item_ids"]))]
    return Subgraph(triples, films, list(pages.values()))


def title_key(title: str) -> str:
    words = words_of(without_brackets(title))
    return "".join(words[1:] if len(words) > 1 and words[0] in ARTICLES else words)


def link_films(films: Mapping[str, Film], subgraph: Subgraph) -> dict[str, str]:
    """The film id of each page that has a film's title and does not contradict its year.

    Where remakes compete for a page that has no year, shared cast and crew decide.
    """
    neighbours = defaultdict(set)
    for head, _, tail in subgraph.triples:
        neighbours[head].add(without_brackets(tail))
    known_films = set(subgraph.films)
    pages = defaultdict(list)
    for page in subgraph.entities:
        if page in known_films or page in neighbours or FILM_QUALIFIER.search(page):
            pages[title_key(page)].append(page)

    pairs = []
    for film_id, film in films.items():
        year = year_in_title(film.title)
        for page in pages.get(title_key(film.title), ()):
            qualifier = FILM_QUALIFIER.search(page)
            page_year = int(qualifier[1]) if qualifier and qualifier[1] else None
            shared = len(film.people & neighbours.get(page, set()))
            if year and page_year and abs(year - page_year) > 1:
                continue
            if not shared and not qualifier and page not in known_films:
                continue
            same_year = bool(year) and year == page_year
            same_title = without_brackets(page).lower() == without_brackets(film.title).lower()
            pairs.append(
                ((same_year, shared, bool(year), same_title, bool(qualifier)), page, film_id)
            )

    links: dict[str, str] = {}
    linked = set()
    for _, page, film_id in sorted(pairs, reverse=True):
        if page not in links and film_id not in linked:
            links[page] = film_id
            linked.add(film_id)
    return links
