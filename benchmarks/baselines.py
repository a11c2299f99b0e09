"""Three plain recommenders that learn nothing, for the hybrid model to beat."""

import numpy as np
from scipy import sparse

from talkrec.models.base import Scorer
from talkrec.models.hybrid.content import ItemTexts, index_texts, item_texts
from talkrec.models.hybrid.rows import Rows, count_matrix, unit
from talkrec.models.hybrid.word_vectors import WordVectors, without_encoder
from talkrec.models.stages import part
from talkrec.text.sentence_encoder import SentenceEncoder, encoder_for
from talkrec.text.terms import analyser_of

TURNS = 3


class Untrained(Scorer):
    fit = state = restore = None


class BM25(Untrained):
    """The latest turns' words, against each item's text and its neighbours' names."""

    def __init__(self, graph, language):
        super().__init__(None, graph, language)
        texts = [
            " ".join([text, *map(graph.name, graph.edges_at(row)[0])])
            for row, text in enumerate(item_texts(graph).texts)
        ]
        index = index_texts(
            ItemTexts(texts, [""] * len(texts)),
            analyser_of(language),
            WordVectors(**without_encoder()),
        )
        self.numbers = {term: number for number, term in enumerate(index["terms"])}
        weights = Rows(**part("weights", index)).matrix(len(self.numbers))
        holders = np.bincount(weights.indices)
        self.weights = weights.multiply(np.log1p((len(texts) - holders + 0.5) / (holders + 0.5))).T

    def score(self, contexts):
        texts = (" ".join(turn.text for turn in context.turns[-TURNS:]) for context in contexts)
        terms = map(analyser_of(self.language).terms, texts)
        numbers = ([self.numbers[t] for t in own if t in self.numbers] for own in terms)
        return (count_matrix(numbers, len(self.numbers)) @ self.weights).toarray()


class EmbeddingSearch(Untrained):
    """The full encoder's vector for the latest turns, plus those of the items named."""

    def __init__(self, graph, language):
        super().__init__(None, graph, language)
        self.encoder = SentenceEncoder(encoder_for(language))
        self.vectors = unit(self.encoder.encode(item_texts(graph).texts))

    def score(self, contexts):
        texts = [" ".join(turn.text for turn in c.turns[::-1][:TURNS]) for c in contexts]
        named = np.array([self.vectors[list(context.items)].sum(0) for context in contexts])
        return (unit(self.encoder.encode(texts)) + unit(named)) @ self.vectors.T


class GraphWalk(Untrained):
    """One or two random steps from what was named last, so that rare attributes count most."""

    def __init__(self, graph, language):
        super().__init__(None, graph, language)
        shape = graph.num_nodes, graph.num_nodes
        edges = sparse.csr_array((np.ones(len(graph.heads)), (graph.heads, graph.tails)), shape)
        self.step = (edges + edges.T).multiply(1 / np.maximum(graph.degrees, 1)[:, None]).tocsr()

    def score(self, contexts):
        last = (
            next(([m.node for m in t.mentions] for t in reversed(c.turns) if t.mentions), [])
            for c in contexts
        )
        near = count_matrix(last, self.graph.num_nodes) @ self.step
        return (near + near @ self.step)[:, : self.graph.num_items].toarray()
