"""Narrows the catalogue to the few hundred items that are worth reranking."""

from collections.abc import Sequence

import numpy as np

from talkrec.models.base import Allowed
from talkrec.models.hybrid.behaviour import Behaviour
from talkrec.models.hybrid.content import Content
from talkrec.models.hybrid.evidence import Evidence
from talkrec.nn.lists import Floats, Indices, top_positions

SHARES = {
    "network": 5,
    "graph": 1,
    "chats": 1,
    "popularity": 0.7,
    **dict.fromkeys(("words", "meaning", "ratings", "asked", "topic"), 0.5),
}
GROUP_OF_SOURCE = {"asked": "graph", "topic": "words"}
FAMOUS_ITEMS = 3000


class Candidates:
    """Each source offers its best items, and has a share of the places."""

    def __init__(
        self, content: Content, behaviour: Behaviour, taught: Indices, without: Sequence[str]
    ) -> None:
        """`taught` are the items that the taste network scores."""
        self.content, self.behaviour, self.taught = content, behaviour, taught
        self.without = without
        self.famous = top_positions(behaviour.fame + 1e-3 * content.centrality, FAMOUS_ITEMS)

    def choose(
        self, evidence: Evidence, chances: Floats, cosines: Floats, allowed: Allowed, count: int
    ) -> Indices:
        """Up to `count` new items, and those of the named ones that are allowed."""
        content = self.content
        named = np.array(sorted(evidence.context.items), dtype=np.int64)
        fresh = allowed.copy()
        fresh[named] = False

        said, shared, terms = evidence.said_nodes, evidence.shared_nodes, evidence.terms
        nodes = np.concatenate([shared.keys, said.keys])
        rare_said = said.values.sum(0) * content.node_rarity[said.keys]
        asked = np.array(evidence.request.entities, dtype=np.int64)
        topics = np.concatenate([asked[:0], *evidence.topics])
        liked = evidence.named.items, evidence.named.weights.sum(0)
        searches = {
            "graph": (content.items_at_node, nodes, np.append(shared.values.sum(0), rare_said)),
            "words": (content.items_with_term, terms.keys, terms.values.sum(0)),
            "chats": (self.behaviour.together, *liked),
            "ratings": (self.behaviour.liked_together, *liked),
            "asked": (content.items_at_node, asked, content.node_rarity[asked]),
            "topic": (content.items_with_term, topics, content.term_rarity[topics]),
        }
        sources = {
            name: table.search(rows, weights, fresh, count // 2)
            for name, (table, rows, weights) in searches.items()
            if len(rows) and len(table.values)
        }
        sources["popularity"] = self.famous[fresh[self.famous]][:count]
        chances = np.where(fresh[self.taught], chances, -np.inf)
        sources["network"] = self.taught[top_positions(chances, count)]
        # This source covers every allowed item, so the places are always filled.
        sources["meaning"] = top_positions(np.where(fresh, cosines, -np.inf), count)

        # An item waits for its best place in any source, divided by that source's share.
        is_left_out = {name: GROUP_OF_SOURCE.get(name, name) in self.without for name in sources}
        waits = [
            np.arange(1, len(found) + 1) / SHARES[name] + 1e6 * is_left_out[name]
            for name, found in sources.items()
        ]
        queue = np.concatenate(list(sources.values()))[np.concatenate(waits).argsort(kind="stable")]
        chosen = list(dict.fromkeys(queue[: 4 * count].tolist()))
        if len(chosen) < count:
            chosen = list(dict.fromkeys(queue.tolist()))
        return np.sort(np.array([*chosen[:count], *named[allowed[named]]], dtype=np.int64))
