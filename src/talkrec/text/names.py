"""The ways in which people write the name of an item or an entity."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from enum import IntEnum

import numpy as np

from talkrec.data.catalog import without_brackets
from talkrec.data.graph import Graph
from talkrec.text.words import UNSPACED_RUN, Lexicon, words_of

ARTICLES = frozenset({"the", "a", "an"})
PARTICLES = frozenset({"le", "la", "de", "del", "da", "di", "van", "von", "der", "al", "el", "o"})
NUMERALS = {"ii": "2", "iii": "3", "iv": "4", "vi": "6", "vii": "7", "viii": "8"}
TRAILING_ARTICLE = re.compile(r"^(.+), (the|an?)(:.*)?$", re.IGNORECASE)
SUBTITLE_MARK = re.compile(r"[:：]| [-–—] | and the (?=\w)", re.IGNORECASE)
NOT_PEOPLE = re.compile(
    "compan|studio|publisher|brand|distributor|network|country|city|location|genre|series|tag"
)
MAX_CATEGORIES = 150


class Form(IntEnum):
    """How a phrase names its node. Where two nodes share a phrase, the lower form has it."""

    CATEGORY = 0
    TITLE = 1
    ENTITY = 2
    NO_ARTICLE = 3
    PART_OF_TITLE = 4
    SURNAME = 5


ITEM_FORMS = frozenset({Form.TITLE, Form.NO_ARTICLE, Form.PART_OF_TITLE})

Name = tuple[list[str], Form, int]


def names_in(graph: Graph, lexicon: Lexicon) -> Iterator[Name]:
    """Each name's words, form and node."""
    for row, title in enumerate(graph.catalog.titles):
        for text in (title, *graph.catalog.aliases[row]):
            for words, form in title_forms(text, lexicon):
                yield words, form, row
    yield from _entity_names(graph)


def spoken_title(title: str) -> str:
    """ "The Matrix" for "Matrix, The (1999)"."""
    return TRAILING_ARTICLE.sub(r"\2 \1\3", without_brackets(title))


def title_forms(title: str, lexicon: Lexicon) -> Iterator[tuple[list[str], Form]]:
    bare = spoken_title(title)
    words = words_of(bare)
    yield words, Form.TITLE
    if not NUMERALS.keys().isdisjoint(words):
        yield [NUMERALS.get(word, word) for word in words], Form.TITLE
        if "part" in words:
            yield [NUMERALS.get(w, w) for w in words if w != "part"], Form.TITLE
    if len(words) > 1 and words[0] in ARTICLES:
        words = words[1:]
        yield words, Form.NO_ARTICLE
    if len(words) > 1 and len(words[0]) > 6 and words[0] not in lexicon.frequencies:
        yield words[:1], Form.PART_OF_TITLE  # "Shawshank"
    if len(parts := SUBTITLE_MARK.split(bare)) > 1:
        head, tail = words_of(parts[0]), words_of(parts[-1])
        yield head, Form.PART_OF_TITLE
        if len(head) > 1 and head[0] in ARTICLES:
            yield head[1:], Form.PART_OF_TITLE
        if len(tail) > 1:
            yield tail, Form.PART_OF_TITLE


def category_nodes(graph: Graph) -> set[int]:
    """The values of columns such as genre: few, shared between items, and not people's names."""
    nodes: set[int] = set()
    for relation in range(len(graph.catalog.attributes)):
        tails = graph.tails[(graph.kinds == relation) & (graph.heads < graph.num_items)]
        values = [node for node in np.unique(tails).tolist() if node >= graph.num_items]
        few = len(values) <= max(MAX_CATEGORIES, graph.num_items / 50)
        if few and sum(bool(surname_of(graph.name(node))) for node in values) <= 0.7 * len(values):
            nodes.update(values)
    return nodes


def _entity_names(graph: Graph) -> Iterator[Name]:
    categories = category_nodes(graph)
    relations = [n for n, name in enumerate(graph.relations) if NOT_PEOPLE.search(name)]
    not_people = set(graph.tails[np.isin(graph.kinds, relations)].tolist())
    given_names: Counter[tuple[str, ...]] = Counter()
    bearers: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for node, name in [*enumerate(graph.entities, graph.num_items), *graph.aliases]:
        bare = without_brackets(name)
        words = words_of(bare)
        if node < graph.num_items:
            yield words, Form.TITLE, node
        elif node in categories and words:
            yield words, Form.CATEGORY, node
            yield [*words[:-1], other_number(words[-1])], Form.CATEGORY, node
        else:
            yield words, Form.ENTITY, node
            if bare.count(",") == 1:
                yield words_of(_given_name_first(bare)), Form.ENTITY, node
            if node not in not_people and (surname := surname_of(bare)):
                bearers[surname].append(node)
                given_names[tuple(words[:1])] += "," not in bare
    for surname, nodes in bearers.items():
        if given_names[surname] > 2 * len(nodes):
            continue
        first, *others = sorted(set(nodes), key=lambda node: -graph.degrees[node])
        # A namesake with a few credits does not make a well-known surname ambiguous.
        if not others or graph.degrees[first] >= max(6, 2.5 * graph.degrees[others[0]]):
            yield list(surname), Form.SURNAME, first


def _given_name_first(name: str) -> str:
    family, _, given = name.partition(",")
    return name if given.strip(" .") in ("", "Jr", "Sr", "Inc") else f"{given} {family}"


def surname_of(name: str) -> tuple[str, ...]:
    """The family name, with its particles; empty where the name is not shaped like a person's."""
    if UNSPACED_RUN.match(name):
        return tuple(words_of(name.rpartition("·")[2])) if "·" in name else ()
    parts = [part for part in _given_name_first(name).split() if part not in ("Jr.", "Sr.")]
    if not 2 <= len(parts) <= 4 or not (parts[0][0].isupper() and parts[-1][0].isupper()):
        return ()
    start = len(parts) - 1
    while start > 1 and parts[start - 1].lower() in PARTICLES:
        start -= 1
    return tuple(words_of(" ".join(parts[start:])))


def other_number(noun: str) -> str:
    """The plural of an English singular, and the singular of a plural."""
    if noun.endswith("ies"):
        return noun[:-3] + "y"
    if noun.endswith("s"):
        return noun + "es" if noun.endswith("ss") else noun[:-1]
    return noun[:-1] + "ies" if re.search(r"[^aeiou]y$", noun) else noun + "s"
