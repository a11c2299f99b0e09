"""What the catalogue alone says of its items: their words, their meaning and their graph."""

from collections import defaultdict
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy import sparse

from talkrec.data.catalog import without_brackets
from talkrec.data.graph import Graph
from talkrec.models.hybrid.rows import Rows, count_matrix, unit
from talkrec.models.hybrid.word_vectors import WordVectors
from talkrec.models.stages import State, nest, part
from talkrec.nn.lists import Floats, Indices, top_positions
from talkrec.text.names import category_nodes, surname_of
from talkrec.text.terms import Analyser

# A word or an entity that more items have than this leads to the best of them only. Every
# candidate's own signals are still exact.
MAX_POSTINGS = 400
MAX_TEXT_LENGTH = 2000
BM25_K1, BM25_B = 1.2, 0.75
MIN_SYNONYM_COSINE = 0.62
MAX_SYNONYMS = 6


class ItemTexts(NamedTuple):
    texts: list[str]
    """Title, description and attributes, without people: a name has no meaning to encode."""
    surnames: list[str]
    """For search alone, so that a surname that several people share still finds them."""


def item_texts(graph: Graph) -> ItemTexts:
    categories = category_nodes(graph)
    surname = {
        name.casefold(): "" if node in categories else " ".join(surname_of(name))
        for node, name in enumerate(graph.entities, graph.num_items)
    }
    catalog = graph.catalog
    texts, surnames = [], []
    for row, title in enumerate(catalog.titles):
        values = [value for column in catalog.attributes.values() for value in column[row]]
        people = [surname[value.casefold()] for value in values]
        others = ", ".join(v for v, person in zip(values, people, strict=True) if not person)
        text = f"{without_brackets(title)}. {others}. {catalog.descriptions[row]}"
        texts.append(text[:MAX_TEXT_LENGTH])
        surnames.append(" ".join(people))
    return ItemTexts(texts, surnames)


def index_texts(items: ItemTexts, analyser: Analyser, words: WordVectors) -> State:
    """Each item's BM25 weights and its vector."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    lists = [[list(map(numbers.__getitem__, analyser.terms(t))) for t in own] for own in items]
    counts, surnames = (count_matrix(own, len(numbers)) for own in lists)

    vectors = np.zeros((len(numbers), words.vectors.shape[1]), dtype=np.float32)
    known = [term for term in numbers if term in words.numbers]
    vectors[[numbers[term] for term in known]] = words.vectors[words.numbers_of(known)]
    meanings = unit(counts.sign() @ vectors)

    counts = counts + surnames
    lengths = counts.sum(1)
    damping = BM25_K1 * (1 - BM25_B + BM25_B * lengths / max(lengths.mean(), 1))
    counts.data *= (BM25_K1 + 1) / (counts.data + np.repeat(damping, np.diff(counts.indptr)))
    return {
        "terms": list(numbers),
        "vectors": meanings.astype(np.float16),
        **nest("weights", Rows.of(counts).state()),
    }


class Content:
    def __init__(self, graph: Graph, words: WordVectors, texts: State, fame: Floats) -> None:
        """`texts` comes from `index_texts`. Where postings are cut short, `fame` breaks ties."""
        self.graph, self.words = graph, words
        items = graph.num_items
        favour = 1 + 0.05 * np.log1p(fame)[:, None]
        self.term_numbers = {term: number for number, term in enumerate(texts["terms"])}
        self.vectors: Floats = texts["vectors"].astype(np.float32)
        # A single query against every item is far faster in this layout.
        self._by_dimension = np.ascontiguousarray(self.vectors.T)
        self.terms = Rows(**part("weights", texts))
        weights = self.terms.matrix(len(self.term_numbers))
        self.items_with_term = Rows.of(weights.multiply(favour).T, MAX_POSTINGS)
        self.term_rarity = _rarity(np.bincount(weights.indices, minlength=weights.shape[1]), items)

        # An item is its own neighbour, so that an edge between two items is a shared node too.
        rows = np.concatenate([graph.heads, graph.tails, np.arange(items)])
        nodes = np.concatenate([graph.tails, graph.heads, np.arange(items)])
        kept = rows < items
        ones = np.ones(kept.sum(), dtype=np.float32)
        links = sparse.csr_array((ones, (rows[kept], nodes[kept])), (items, graph.num_nodes)).sign()
        self.nodes = Rows.of(links)
        self.items_at_node = Rows.of(links.multiply(favour).T, MAX_POSTINGS)
        self.items_per_node = np.bincount(links.indices, minlength=graph.num_nodes)
        self.node_rarity = _rarity(self.items_per_node, items)
        self.node_norms = np.sqrt(links @ self.node_rarity**2)
        self.is_category = np.zeros(graph.num_nodes, dtype=bool)
        self.is_category[list(category_nodes(graph))] = True
        # Well-known items have well-known people, which says something before any chat does.
        renown = np.log(np.maximum(self.items_per_node, 1)) * ~self.is_category
        self.centrality = np.log1p(links @ renown)

        searchable = [term for term in self.term_numbers if term in words.numbers]
        self._searchable = np.array([self.term_numbers[term] for term in searchable], dtype=int)
        self._meanings = words.meanings[words.numbers_of(searchable)]
        self.synonyms = lru_cache(20_000)(self._synonyms)

    def cosines(self, queries: Floats) -> Floats:
        """[queries, items]"""
        return queries @ self._by_dimension

    def _synonyms(self, term: str) -> Indices:
        """The catalogue's terms that are this one, or mean much the same."""
        found = [self.term_numbers[term]] if term in self.term_numbers else []
        if term in self.words.numbers:
            cosines = self._meanings @ self.words.meanings[self.words.numbers[term]]
            best = top_positions(cosines, MAX_SYNONYMS)
            found += self._searchable[best[cosines[best] > MIN_SYNONYM_COSINE]].tolist()
        return np.unique(np.array(found, dtype=np.int64))


def _rarity(items_with: Indices, items: int) -> Floats:
    """BM25's inverse document frequency, scaled to at most 1 for a catalogue of any size."""
    return (
        np.log1p((items - items_with + 0.5) / (items_with + 0.5)) / np.log(2 * items + 2)
    ).astype(np.float32)
