"""Finds a true path in the graph from something that was said to a recommended item."""

import math
from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from talkrec.data.graph import Graph

MAX_SAID = 30
MAX_NEIGHBOURS = 500
MAX_SHARE = 0.5
"""What more of a large catalogue has in common is no reason."""
# A path costs the log of how many edges its linking node has, and more for passing through a
# third node and for each later mention.
DETOUR_COST = 1.0
AGE_COST = 0.5


class Path(NamedTuple):
    said: int
    via: int | None
    edges: tuple[int, ...]
    """From `said` to the item."""


class PathFinder:
    """Prefers rare links, direct ones, and those from what was said last."""

    def __init__(self, graph: Graph, said: Sequence[int]) -> None:
        self.graph = graph
        ages = {node: age for age, node in enumerate(reversed(said[-MAX_SAID:]))}
        # For each node that was said, or that is beside a named item: its cost as the link, where
        # the path starts, and the edge from there.
        self._links: dict[int, tuple[float, int, int | None]] = {}
        for node, age in reversed(ages.items()):
            if node < graph.num_items:
                neighbours, edges = (own[:MAX_NEIGHBOURS] for own in graph.edges_at(node))
                costs = np.log(graph.degrees[neighbours]) + (DETOUR_COST + AGE_COST * age)
                costs[graph.degrees[neighbours] > max(MAX_SHARE * graph.num_items, 50)] = np.inf
                links = zip(costs.tolist(), repeat(node), edges.tolist())
                self._links.update(zip(neighbours.tolist(), links, strict=True))
        for node, age in ages.items():
            commonness = 0 if node < graph.num_items else math.log(graph.degrees[node] or 1)
            self._links[node] = (commonness + AGE_COST * age, node, None)

    def path_to(self, item: int) -> Path | None:
        neighbours, edges = self.graph.edges_at(item)
        kinds, links = self.graph.kinds, self._links
        best, lowest = None, math.inf
        for place, node in enumerate(neighbours[:MAX_NEIGHBOURS].tolist()):
            if node in links and links[node][0] < lowest:
                (cost, said, first), last = links[node], int(edges[place])
                # The same relation at both ends ("both directed by") is the plainer reason.
                cost += first is not None and kinds[first] != kinds[last]
                if cost < lowest:
                    path = (None, (last,)) if first is None else (node, (first, last))
                    best, lowest = Path(said, *path), cost
        return best
