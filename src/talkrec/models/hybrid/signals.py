"""Picks a context's candidates, and measures every signal for each of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from talkrec.data.context import Context
from talkrec.metrics.ranking import top_positions
from talkrec.models.base import Allowed
from talkrec.models.hybrid.behaviour import COUNTS, Behaviour
from talkrec.models.hybrid.evidence import FOCUSES, Evidence
from talkrec.models.hybrid.reading import Reader
from talkrec.models.hybrid.rows import Floats, Rows, Sums
from talkrec.models.hybrid.taste import Taste
from talkrec.nn.sparse import Indices


def _focused(name: str) -> list[str]:
    return [f"{name}_{focus}" for focus in FOCUSES]


# Signals by group, in the order of a table's columns. A setting can leave a group out.
GROUPS = {
    "network": ["network", "network_gap", "network_place", "network_lift"],
    "popularity": [f"count_{name}" for name in COUNTS],
    "chats": [*_focused("together"), *_focused("regression"), *_focused("following")],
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
    "repeats": ["was_named", "by_user", "by_assistant", "in_history", "freshness"],
    "turn": ["turns", "items_named", "since_item", "since_request", "last_length", "last_asks"],
}
SIGNALS = [name for names in GROUPS.values() for name in names]
LOWEST_LOG_CHANCE = -14.0
MAX_QUERY_KEYS = 16


class Table(NamedTuple):
    items: Indices
    signals: Floats
    """[items, SIGNALS]"""
    fit: Floats
    """How much of the standing request each item meets; 0 for none of it."""


class Signals:
    def __init__(
        self, reader: Reader, behaviour: Behaviour, taste: Taste | None, without: Sequence[str]
    ) -> None:
        self.reader, self.behaviour, self.taste = reader, behaviour, taste
        self.content = content = reader.content
        self._without = without
        self._unused = [SIGNALS.index(name) for group in without for name in GROUPS[group]]
        graph = content.graph
        # Well-known items have well-known people, which says something before any chat does.
        renown = np.log(np.maximum(content.items_per_node, 1)) * ~content.is_category
        centrality = np.log1p(content.nodes.matrix(graph.num_nodes) @ renown)
        degree = np.log1p(graph.degrees[: graph.num_items])
        years = graph.catalog.years
        self._years = np.nan_to_num(years, nan=0 if np.isnan(years).all() else np.nanmedian(years))
        counts = np.log1p(np.concatenate([behaviour.counts, behaviour.likes[None]]))
        self._fixed = np.array([*counts, centrality, degree], dtype=np.float32).T.copy()
        self._famous = np.argsort(-(behaviour.fame + 1e-3 * centrality), kind="stable")[:5000]
        # In a large catalogue, the network's choice of items must not give away later chats.
        self._is_scored = (behaviour.counts[0] > 0) | (
            not taste or len(taste.items) == graph.num_items
        )

    def tables(
        self, contexts: Sequence[Context], allowed: Sequence[Allowed], count: int
    ) -> list[Table]:
        evidence = [Evidence(context, self.reader, self.behaviour) for context in contexts]
        chances = (
            self.taste.predict(contexts, self.reader) if self.taste else [None] * len(contexts)
        )
        queries = np.array([e.vectors[0] + e.vectors[-2] + e.vectors[-1] for e in evidence])
        # A few queries at a time: each has a cosine for every item.
        step = 2**23 // self.content.graph.num_items + 1
        cosines = (
            row
            for n in range(0, len(queries), step)
            for row in self.content.cosines(queries[n : n + step])
        )
        return [
            self._table(each, chance, self._candidates(each, chance, cosine, mask, count))
            for each, chance, cosine, mask in zip(evidence, chances, cosines, allowed, strict=True)
        ]

    def _candidates(
        self,
        evidence: Evidence,
        chances: Floats | None,
        cosines: Floats,
        allowed: Allowed,
        count: int,
    ) -> Indices:
        """Each source offers its best, and has a share of the places. Named items come on top."""
        content = self.content
        named = np.array(sorted(evidence.context.items), dtype=np.int64)
        fresh = allowed.copy()
        fresh[named] = False

        def best(sums: Sums, share: float) -> tuple[Indices, float]:
            return sums.best(sums.values.sum(0), fresh, count), share

        def search(table: Rows, query: Sums, share: float) -> tuple[Indices, float]:
            weights = query.values.sum(0)
            keys = top_positions(weights, MAX_QUERY_KEYS)
            return best(table.mix(query.keys[keys], weights[None, keys]), share)

        said = evidence.said_nodes
        nodes = evidence.shared_nodes.stacked(
            Sums(said.keys, said.values * content.node_rarity[said.keys])
        )
        sources = {
            "graph": search(content.items_at_node, nodes, 1),
            "words": search(content.items_with_term, evidence.terms, 0.5),
            "meaning": (top_positions(np.where(fresh, cosines, -np.inf), count), 0.5),
            "chats": best(evidence.together, 1),
            "ratings": best(evidence.liked_together, 0.5),
            "popularity": (self._famous[fresh[self._famous]][:count], 0.7),
        }
        if self.taste and chances is not None:
            items = self.taste.items
            usable = fresh[items] & self._is_scored[items]
            sources["network"] = items[top_positions(np.where(usable, chances, -np.inf), count)], 5
        if evidence.request.entities:
            asked = np.array(evidence.request.entities)
            sources["asked"] = search(
                content.items_at_node, Sums(asked, content.node_rarity[None, asked]), 0.5
            )
        if evidence.topics:
            terms = np.concatenate(evidence.topics)
            sources["topic"] = search(
                content.items_with_term, Sums(terms, content.term_rarity[None, terms]), 0.5
            )

        items = np.concatenate([found for found, _ in sources.values()])
        waits = np.concatenate(
            [
                np.arange(1, len(found) + 1) / share + 1e6 * (name in self._without)
                for name, (found, share) in sources.items()
            ]
        )
        queue = items[np.argsort(waits, kind="stable")]
        chosen = queue[np.sort(np.unique(queue, return_index=True)[1])[:count]]
        return np.sort(np.concatenate([chosen, named[allowed[named]]]))

    def _table(self, evidence: Evidence, chances: Floats | None, items: Indices) -> Table:
        content, named, context = self.content, evidence.named, evidence.context
        fixed = self._fixed[items].T
        traces = named.traces.at(items)
        was_named = traces[3] > 0

        network = np.zeros((4, len(items)), dtype=np.float32)
        if self.taste and chances is not None and len(items):
            rows = self.taste.rows[items]
            own = np.where((rows >= 0) & self._is_scored[items], chances[rows], -np.inf)
            own = np.maximum(own, LOWEST_LOG_CHANCE)
            others = np.sort(own[~was_named])
            place = len(others) - others.searchsorted(own, side="right")
            network[:] = (
                own,
                own - others.max(initial=LOWEST_LOG_CHANCE),
                np.log1p(place),
                own - fixed[0],
            )

        shared, said = evidence.shared_nodes, evidence.said_nodes
        is_category, rarity = content.is_category[said.keys], content.node_rarity[said.keys]
        extra = [said.values[0] * rarity**2, said.values[1] * is_category]
        links = content.nodes.dot(
            items,
            Sums(
                shared.keys,
                np.array([*shared.values, shared.values[0] * content.is_category[shared.keys]]),
            ).stacked(Sums(said.keys, np.array([*said.values, *extra]))),
        )
        shares = np.sqrt(links[:5] / np.maximum(content.node_norms[items], 1e-6))
        topics = [Sums(terms, np.ones((1, len(terms)), np.float32)) for terms in evidence.topics]
        words = content.terms.dot(items, evidence.terms.stacked(*topics))
        rarities = np.array([content.term_rarity[terms].min() for terms in evidence.topics])
        topic = rarities @ (words[5:] > 0) / max(rarities.sum(), 1e-6)

        vectors = content.vectors[items]
        is_current = named.weights[0] > 0
        nearest = (content.vectors[named.items[is_current]] @ vectors.T).max(0, initial=0)
        years = self._years[items]
        eras = named.weights[[0, 2]] @ self._years[named.items]
        year_gaps = np.log1p(abs(years - eras[:, None])) * is_current.any()

        last = evidence.last_reading
        turn = [
            len(context.turns),
            is_current.sum(),
            named.traces.values[3].max(initial=0),
            evidence.turns_since_request,
            len(last.terms) if last else 0,
            bool(last and "?" in last.terms),
        ]
        signals = np.vstack(
            [
                network,
                fixed[: len(COUNTS)],
                *(
                    np.sqrt(s.at(items))
                    for s in (evidence.together, evidence.regression, evidence.following)
                ),
                fixed[len(COUNTS)],
                np.sqrt(evidence.liked_together.at(items)),
                *(shares, links[5:10], fixed[-2:]),
                *(np.sqrt(words[:5]), topic),
                *(evidence.vectors @ vectors.T, nearest),
                *(years, year_gaps),
                *(was_named, traces),
                np.repeat(np.array(turn, dtype=np.float32)[:, None], len(items), axis=1),
            ],
            dtype=np.float32,
        ).T
        signals[:, self._unused] = 0
        # Of several genres, or several people, any one will do; a person narrows it most.
        fit = 2 * (links[6] > links[10]) + (links[10] > 0) + np.floor(2 * topic + 1e-6) / 2
        return Table(items, signals, fit.astype(np.float32))
