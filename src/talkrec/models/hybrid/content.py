"""What the catalogue alone says of its items: their words, their meaning and their graph."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import count

import numpy as np
import torch
from scipy import sparse

from talkrec.data.catalog import without_brackets
from talkrec.data.graph import Graph
from talkrec.models.hybrid.rows import Floats, Rows, count_matrix, unit
from talkrec.models.hybrid.word_vectors import WordVectors
from talkrec.models.stages import State, nest, part
from talkrec.nn.sparse import Indices
from talkrec.text.names import category_nodes, surname_of
from talkrec.text.terms import Analyser

# A word or an entity that more items have than this leads to the best of them only. Every
# candidate's own signals are still exact.
MAX_POSTINGS = 400
MAX_TEXT_LENGTH = 2000
BM25_K1, BM25_B = 1.2, 0.75
MIN_SYNONYM_COSINE = 0.62
MAX_SYNONYMS = 6


def item_texts(graph: Graph) -> list[str]:
    """Title, attributes and description. People's names are left to the graph."""
    categories = category_nodes(graph)
    wordy = {
        name.casefold()
        for node, name in enumerate(graph.entities, graph.num_items)
        if node in categories or not surname_of(name)
    }
    catalog = graph.catalog
    columns = list(catalog.attributes.values())
    texts = []
    for row, (title, description) in enumerate(
        zip(catalog.titles, catalog.descriptions, strict=True)
    ):
        values = ", ".join(v for column in columns for v in column[row] if v.casefold() in wordy)
        texts.append(f"{without_brackets(title)}. {values}. {description}"[:MAX_TEXT_LENGTH])
    return texts


def index_texts(texts: Sequence[str], analyser: Analyser, words: WordVectors) -> State:
    """Each item's BM25 weights and its vector."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    lists = [[numbers[term] for term in analyser.terms(text)] for text in texts]
    counts = count_matrix(lists, len(numbers))

    vectors = np.zeros((len(numbers), words.vectors.shape[1]), dtype=np.float32)
    known = [term for term in numbers if term in words.numbers]
    vectors[[numbers[term] for term in known]] = words.vectors[words.numbers_of(known)]
    meanings = unit(counts.sign() @ vectors)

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
        self._meanings = torch.from_numpy(words.meanings[words.numbers_of(searchable)])
        self.synonyms = lru_cache(20_000)(self._synonyms)

    def cosines(self, queries: Floats) -> Floats:
        """[queries, items]. PyTorch does it, so that two thread pools do not share the cores."""
        return (torch.from_numpy(queries) @ torch.from_numpy(self.vectors).T).numpy()

    def _synonyms(self, term: str) -> Indices:
        """The catalogue's terms that are this one, or mean much the same."""
        found = [self.term_numbers[term]] if term in self.term_numbers else []
        if term in self.words.numbers:
            cosines = self._meanings @ torch.from_numpy(
                self.words.meanings[self.words.numbers[term]]
            )
            best, places = cosines.topk(min(MAX_SYNONYMS, len(cosines)))
            found += self._searchable[places[best > MIN_SYNONYM_COSINE].tolist()].tolist()
        return np.unique(np.array(found, dtype=np.int64))


def _rarity(items_with: Indices, items: int) -> Floats:
    """BM25's inverse document frequency, scaled to at most 1 for a catalogue of any size."""
    return (
        np.log1p((items - items_with + 0.5) / (items_with + 0.5)) / np.log(2 * items + 2)
    ).astype(np.float32)
