"""Measures every signal for each of a context's candidates."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from talkrec.data.context import Context
from talkrec.models.base import Allowed
from talkrec.models.hybrid.answers import Answers
from talkrec.models.hybrid.behaviour import COUNTS, Behaviour
from talkrec.models.hybrid.candidates import Candidates
from talkrec.models.hybrid.evidence import FOCUSES, Evidence
from talkrec.models.hybrid.reading import Reader
from talkrec.models.hybrid.rows import Rows, Sums
from talkrec.models.hybrid.taste import Taste
from talkrec.nn.lists import Floats, Indices


def _focused(name: str) -> list[str]:
    return [f"{name}_{focus}" for focus in FOCUSES]


# Signals by group, in the order of a table's columns. A setting can leave a group out.
GROUPS = {
    "network": ["network", "network_gap", "network_place", "network_lift", "repeat_chance"],
    "popularity": [f"count_{name}" for name in COUNTS],
    "chats": [*_focused("together"), "answers_words", "answers_word", "answers_items"],
    "ratings": ["count_likes", *_focused("liked_together")],
    "graph": [
        *_focused("shares"),
        *("shares_category", "has_said", "has_asked", "linked_named", "linked_last"),
        *("has_said_rare", "centrality", "degree"),
    ],
    "words": [
        "words_user",
        "words_latest",
        "words_assistant",
        "words_named",
        "words_last",
        "topic",
    ],
    "meaning": [*_focused("meaning"), "meaning_words", "meaning_latest", "meaning_nearest"],
    "year": ["year", "year_gap", "year_gap_last"],
    "repeats": ["by_user", "by_assistant", "in_history", "freshness", "was_named"],
    "turn": [
        "turns",
        "items_named",
        "since_item",
        "faded",
        "fame_named",
        "last_length",
        "last_asks",
    ],
}
SIGNALS = [name for names in GROUPS.values() for name in names]
LOWEST_LOG_CHANCE = -14.0
MAX_COSINES_AT_ONCE = 2**25


class Table(NamedTuple):
    items: Indices
    signals: Floats
    """[items, SIGNALS]"""
    fit: Floats
    """How much of the standing request each item meets; 0 for none of it."""
    faded: int
    """As `Reader.request` gives it."""


class Signals:
    def __init__(
        self,
        reader: Reader,
        behaviour: Behaviour,
        answers: Answers,
        taste: Taste | None,
        without: Sequence[str],
    ) -> None:
        self.reader, self.behaviour, self.answers, self.taste = reader, behaviour, answers, taste
        self.content = content = reader.content
        graph = content.graph
        self._taught = taste.items if taste else np.zeros(0, dtype=np.int64)
        self._candidates = Candidates(content, behaviour, self._taught, without)
        self._unused = [SIGNALS.index(name) for group in without for name in GROUPS[group]]
        self._counts = np.log1p(behaviour.counts)
        self._likes = np.log1p(behaviour.likes)
        self._standing = np.array([content.centrality, np.log1p(graph.degrees[: graph.num_items])])
        years = graph.catalog.years
        self._years = np.nan_to_num(
            years, nan=0 if np.isnan(years).all() else float(np.nanmedian(years))
        )

    def tables(
        self, contexts: Sequence[Context], allowed: Sequence[Allowed], count: int
    ) -> list[Table]:
        evidence = [Evidence(context, self.reader) for context in contexts]
        chances = np.zeros((len(contexts), 0), dtype=np.float32)
        if self.taste:
            chances = self.taste.predict(contexts, self.reader)
            if not self.taste.covers_catalogue:
                # Its items were chosen from all chats, which must not give away the later ones.
                chances[:, self._counts[0, self._taught] == 0] = -np.inf
        return [
            self._table(own, chance, self._candidates.choose(own, chance, cosines, mask, count))
            for own, chance, cosines, mask in zip(
                evidence, chances, self._cosines(evidence), allowed, strict=True
            )
        ]

    def _cosines(self, evidence: Sequence[Evidence]) -> Iterator[Floats]:
        queries = np.array([own.vectors[[0, -2, -1]].sum(0) for own in evidence])
        step = MAX_COSINES_AT_ONCE // self.content.graph.num_items + 1
        for start in range(0, len(queries), step):
            yield from self.content.cosines(queries[start : start + step])

    def _table(self, evidence: Evidence, chances: Floats, items: Indices) -> Table:
        named, behaviour = evidence.named, self.behaviour
        traces = named.traces.at(items)
        was_named = traces[-1] > 0
        graph, entity_fit = self._graph(evidence, items)
        words = self._words(evidence, items)

        def related(table: Rows) -> Floats:
            return np.sqrt(named.weights @ table.block(named.items, items))

        groups = [
            self._network(chances, items, was_named),
            self._counts.take(items, axis=1),
            related(behaviour.together),
            self.answers.lifts_for(evidence.context, self.reader.terms, items),
            *(self._likes[items], related(behaviour.liked_together)),
            *(graph, self._standing.take(items, axis=1)),
            words,
            *self._meaning(evidence, items),
            *self._year(evidence, items),
            *(traces, was_named),
            self._turn(evidence)[:, None].repeat(len(items), axis=1),
        ]
        signals = np.vstack(groups, dtype=np.float32).T
        signals[:, self._unused] = 0
        fit = entity_fit + np.floor(2 * words[-1] + 1e-4) / 2  # half of a topic, or all of it
        fit[was_named] = fit[~was_named].max(initial=0)  # not on offer, so they keep their places
        return Table(items, signals, fit.astype(np.float32), evidence.faded)

    def _network(self, chances: Floats, items: Indices, was_named: Allowed) -> Floats:
        signals = np.zeros((len(GROUPS["network"]), len(items)), dtype=np.float32)
        if self.taste:
            rows = self.taste.rows[items]
            own = np.where(rows >= 0, chances[rows], -np.inf).clip(min=LOWEST_LOG_CHANCE)
            new = np.sort(own[~was_named])
            signals[0] = own
            signals[1] = own - new.max(initial=LOWEST_LOG_CHANCE)
            signals[2] = np.log1p(len(new) - new.searchsorted(own, side="right"))
            signals[3] = own - self._counts[0, items]
            signals[4] = np.exp(own) * was_named
        return signals

    def _graph(self, evidence: Evidence, items: Indices) -> tuple[Floats, Floats]:
        """The signals, and how well each item meets the entities that were asked for."""
        content = self.content
        (shared_keys, shared), (said_keys, said) = evidence.shared_nodes, evidence.said_nodes
        shared_categories = shared[0] * content.is_category[shared_keys]
        said_rare = said[0] * content.node_rarity[said_keys] ** 2
        asked_categories = said[1] * content.is_category[said_keys]
        queries = Sums(shared_keys, np.array([*shared, shared_categories])).stacked(
            Sums(said_keys, np.array([*said, said_rare, asked_categories]))
        )
        links = content.nodes.dot(items, queries)
        links[:5] = np.sqrt(links[:5] / np.maximum(content.node_norms[items], 1e-6))
        # Of several genres, or several people, any one will do; a person narrows it most.
        asked, categories = links[6], links[-1]
        return links[:-1], 2 * (asked > categories) + (categories > 0)

    def _words(self, evidence: Evidence, items: Indices) -> Floats:
        content, variants = self.content, len(evidence.terms.values)
        topics = [Sums(terms, np.ones((1, len(terms)), np.float32)) for terms in evidence.topics]
        matches = content.terms.dot(
            items, evidence.terms.stacked(*topics) if topics else evidence.terms
        )
        rarities = np.array([content.term_rarity[terms].min() for terms in evidence.topics])
        covered = rarities @ (matches[variants:] > 0) / max(rarities.sum(), 1e-6)
        return np.array([*np.sqrt(matches[:variants]), covered])

    def _meaning(self, evidence: Evidence, items: Indices) -> tuple[Floats, Floats]:
        vectors, named = self.content.vectors.take(items, axis=0).T, evidence.named
        to_named = self.content.vectors[named.items[named.weights[0] > 0]] @ vectors
        return evidence.vectors @ vectors, to_named.max(0, initial=0)

    def _year(self, evidence: Evidence, items: Indices) -> tuple[Floats, Floats]:
        years, named = self._years[items], evidence.named
        eras = named.weights[[0, 2]] @ self._years[named.items]
        return years, np.log1p(abs(years - eras[:, None])) * named.weights[0].any()

    def _turn(self, evidence: Evidence) -> Floats:
        turns, named = evidence.context.turns, evidence.named
        terms = self.reader.terms(turns[-1]) if turns else []
        return np.array(
            [
                len(turns),
                np.count_nonzero(named.weights[0]),
                named.traces.values[-1].max(initial=0),
                evidence.faded,
                named.weights[0] @ self._counts[0, named.items],
                len(terms),
                "?" in terms,
            ]
        )
