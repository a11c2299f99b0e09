"""The knowledge graph: a catalogue's attribute columns and any further triples."""

from array import array
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from talkrec.data.catalog import ITEM_PREFIX, Catalog
from talkrec.data.table import Table, column_key, read_table
from talkrec.errors import Problems

Triple = tuple[str, str, str]

ALIAS_RELATION = "alias"
TRIPLE_COLUMNS = (
    ("head", "subject", "source"),
    ("relation", "predicate"),
    ("tail", "object", "target"),
)


class Graph:
    """Nodes are the catalogue's rows, then the entities. Equal names, in any case, are one entity.

    Given `entities`, the graph has exactly those, in that order, and no edge to any other: a
    trained model's node numbers then hold for an edited catalogue.
    """

    def __init__(
        self,
        catalog: Catalog,
        triples: Sequence[Triple] = (),
        entities: Sequence[str] | None = None,
    ) -> None:
        self.catalog = catalog
        self.triples = triples
        self.num_items = len(catalog)
        self.entities = list(entities or ())
        self.aliases: list[tuple[int, str]] = []
        self._is_closed = entities is not None
        self._left_out: dict[str, str] = {}
        self._nodes = {
            name.casefold(): node for node, name in enumerate(self.entities, self.num_items)
        }

        relations = {name: number for number, name in enumerate(catalog.attributes)}
        edges = array("q")
        for relation, cells in enumerate(catalog.attributes.values()):
            for row, values in enumerate(cells):
                for value in values:
                    edges.extend((row, relation, self._entity(value)))
        keys = {name: column_key(name) for name in {relation for _, relation, _ in triples}}
        node_of = cache(self._node)
        for head, name, tail in triples:
            if keys[name] == ALIAS_RELATION:
                self.aliases.append((node_of(head), tail))
            else:
                relation = relations.setdefault(keys[name], len(relations))
                edges.extend((node_of(head), relation, node_of(tail)))
        self.aliases = [(node, alias) for node, alias in self.aliases if node >= 0]
        self.relations = list(relations)
        self.num_nodes = self.num_items + len(self.entities)

        heads, kinds, tails = np.array(edges, dtype=np.int64).reshape(-1, 3).T
        usable = np.flatnonzero((heads >= 0) & (tails >= 0) & (heads != tails))
        codes = (heads * len(relations) + kinds) * self.num_nodes + tails
        kept = usable[np.unique(codes[usable], return_index=True)[1]]
        self.heads, self.kinds, self.tails = heads[kept], kinds[kept], tails[kept]

    def completed(self) -> Graph:
        """With the entities that were left out, numbered after all the others."""
        if not self._left_out:
            return self
        return Graph(self.catalog, self.triples, [*self.entities, *self._left_out.values()])

    def name(self, node: int) -> str:
        if node < self.num_items:
            return self.catalog.titles[node]
        return self.entities[node - self.num_items]

    def reference(self, node: int) -> str:
        """A node as `triples.csv` names it."""
        return ITEM_PREFIX + self.catalog.ids[node] if node < self.num_items else self.name(node)

    def triple(self, edge: int) -> Triple:
        head, tail = self.reference(self.heads.item(edge)), self.reference(self.tails.item(edge))
        return head, self.relations[self.kinds.item(edge)], tail

    def nodes_in(self, other: Graph) -> NDArray[np.int64]:
        """The node of the other graph for each node of this one; -1 where it has none."""
        items = [other.catalog.row_of.get(item_id, -1) for item_id in self.catalog.ids]
        entities = [other._nodes.get(name.casefold(), -1) for name in self.entities]
        return np.array(items + entities, dtype=np.int64)

    def edges_at(self, node: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """A node's neighbours in either direction, and the edge that leads to each."""
        starts, neighbours, edges = self._adjacency
        span = slice(starts[node], starts[node + 1])
        return neighbours[span], edges[span]

    def edges_from(self, node: int) -> list[int]:
        edges = self.edges_at(node)[1]
        return edges[self.heads[edges] == node].tolist()

    @cached_property
    def degrees(self) -> NDArray[np.int64]:
        return np.bincount(np.concatenate([self.heads, self.tails]), minlength=self.num_nodes)

    @cached_property
    def _adjacency(self) -> tuple[list[int], NDArray[np.int64], NDArray[np.int64]]:
        order = np.argsort(np.concatenate([self.heads, self.tails]), kind="stable")
        neighbours = np.concatenate([self.tails, self.heads])[order]
        return [0, *np.cumsum(self.degrees).tolist()], neighbours, order % max(len(self.heads), 1)

    def _node(self, name: str) -> int:
        if not is_item_reference(name):
            return self._entity(name)
        row = find_item(self.catalog, name)
        return -1 if row is None else row

    def _entity(self, name: str) -> int:
        node = self._nodes.get(key := name.casefold())
        if node is None:
            if self._is_closed:
                self._left_out.setdefault(key, name)
                return -1
            node = self._nodes[key] = self.num_items + len(self.entities)
            self.entities.append(name)
        return node


def is_item_reference(name: str) -> bool:
    return name[: len(ITEM_PREFIX)].lower() == ITEM_PREFIX


def find_item(catalog: Catalog, reference: str) -> int | None:
    return catalog.find(reference[len(ITEM_PREFIX) :].strip())


def read_triples(path: Path, catalog: Catalog | None = None) -> list[Triple]:
    """Reads `head,relation,tail` rows. With a catalogue, every `item:` must be in it."""
    table = read_table(path, {name for names in TRIPLE_COLUMNS for name in names})
    return triples_in(table, catalog)


def triples_in(table: Table, catalog: Catalog | None = None) -> list[Triple]:
    heads, relations, tails = map(table.require, TRIPLE_COLUMNS)
    triples = list(zip(heads, relations, tails, strict=True))
    problems = Problems(table.path)
    for line, triple in zip(table.lines, triples, strict=True):
        if not all(triple):
            problems.add(line, "a head, relation or tail is empty. Fill it in or delete the row.")
        for name in triple[::2]:
            if catalog is not None and is_item_reference(name) and find_item(catalog, name) is None:
                problems.add(line, f'"{name}" is not in the catalogue. Correct or delete the row.')
    problems.raise_if_any()
    return triples
