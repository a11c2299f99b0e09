"""Finds a true path in the graph from something that was said to a recommended item."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from talkrec.data.graph import Graph

MAX_SAID = 30
MAX_NEIGHBOURS = 500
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
        self._ages = {node: age for age, node in enumerate(reversed(said[-MAX_SAID:]))}
        # Each neighbour of a named item, with the latest such item and the edge between them.
        self._beside: dict[int, tuple[int, int]] = {}
        for node in reversed(self._ages):
            if node < graph.num_items:
                self._beside |= {other: (node, edge) for other, edge in self._edges(node)}

    def path_to(self, item: int) -> Path | None:
        best, lowest = None, math.inf
        degrees = self.graph.degrees
        for node, edge in self._edges(item):
            if node in self._ages:
                path = Path(node, None, (edge,))
                cost = 0.0 if node < self.graph.num_items else math.log(degrees[node])
            elif node in self._beside and self._beside[node][0] != item:
                said, first_edge = self._beside[node]
                path = Path(said, node, (first_edge, edge))
                # The same relation at both ends ("both directed by") is the plainer reason.
                differs = self.graph.kinds[first_edge] != self.graph.kinds[edge]
                cost = DETOUR_COST + math.log(degrees[node]) + differs
            else:
                continue
            cost += AGE_COST * self._ages[path.said]
            if cost < lowest:
                best, lowest = path, cost
        return best

    def _edges(self, node: int) -> Iterator[tuple[int, int]]:
        neighbours, edges = self.graph.edges_at(node)
        pairs = neighbours[:MAX_NEIGHBOURS].tolist(), edges[:MAX_NEIGHBOURS].tolist()
        return zip(*pairs, strict=True)
