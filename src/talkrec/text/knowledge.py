"""Finds the facts that bear on a conversation: its own, the graph's and the concepts'."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from talkrec.data.context import Context, Turn
from talkrec.data.graph import Graph, Triple, find_item, is_item_reference
from talkrec.text.phrases import NAMES_KEPT, Phrases, key_of, said_in, spoken_name
from talkrec.text.words import lexicon_of

NAME = "<name>"
"""The relation of a head to itself, by which its name can be copied."""
BACKWARDS = "~"
MAX_CONCEPT_TOKENS = 5
NODES_READ, TURNS_READ, TABLES_KEPT = 16, 16, 8
MAX_HEADS = 1000
INCOMING_SHARE = 0.25
FADING = 0.7


class Fact(NamedTuple):
    """A triple, as it leads from what is known to what could be said. All but `name` are keys."""

    source: str
    relation: str
    target: str
    name: str
    """The target, as it is said."""
    triple: Triple
    item: int = -1
    """The target's row, if it is in the catalogue."""


class FactTable:
    """Facts that were given, in a row for each head."""

    def __init__(self, triples: Iterable[Triple], graph: Graph) -> None:
        self.rows: dict[str, list[Fact]] = {}
        self._rows_with: dict[str, set[str]] = {}
        for given_head, relation, given_tail in dict.fromkeys(triples):
            (head, head_item), (tail, tail_item) = (
                _end(n, graph) for n in (given_head, given_tail)
            )
            source, target, triple = key_of(head), key_of(tail), (head, relation, tail)
            if source and target:
                if source not in self.rows:
                    self.rows[source] = [Fact(source, NAME, source, head, triple, head_item)]
                    self._rows_with.setdefault(source, set()).add(source)
                self.rows[source].append(
                    Fact(source, relation_key(relation), target, tail, triple, tail_item)
                )
                self._rows_with.setdefault(target, set()).add(source)
        self.facts = list(chain(*self.rows.values()))
        self.phrases = Phrases(fact.name for fact in self.facts)
        self._stated = {(fact.source, fact.relation) for fact in self.facts}

    def unstated(self, facts: Iterable[Fact]) -> Iterator[Fact]:
        """Those whose head and relation are not in the table."""
        return (fact for fact in facts if (fact.source, fact.relation) not in self._stated)

    def nearest(self, turns: Sequence[Sequence[str]]) -> Iterator[Fact]:
        """The rows that these keys name. The later and the rarer a key, the more it counts."""
        scores: dict[str, float] = {}
        weights = {key: FADING ** (len(turns) - n) for n, keys in enumerate(turns) for key in keys}
        for key, weight in weights.items():
            for source in (sources := self._rows_with.get(key, ())):
                share = 1 if source == key else 0.5 / len(sources)
                scores[source] = scores.get(source, 0) + weight * share
        best = sorted(scores, key=lambda source: (-scores[source], source)) or self.rows
        return chain.from_iterable(map(self.rows.__getitem__, best))


class Knowledge:
    def __init__(self, graph: Graph, concepts: Sequence[Triple], language: str) -> None:
        self.graph, self.concepts, self._lexicon = graph, concepts, lexicon_of(language)
        self._own_table = lru_cache(TABLES_KEPT)(lambda triples: FactTable(triples, graph))
        self._shared_table = lru_cache(TABLES_KEPT)(
            lambda shared: FactTable(shared.triples if shared else (), graph)
        )
        self._outgoing = lru_cache(NAMES_KEPT)(self._outgoing_of)
        self._neighbours = lru_cache(NAMES_KEPT)(self._neighbours_of)
        self._concepts_at: dict[str, list[tuple[Triple, bool]]] = {}
        for triple in concepts:
            for end, is_head in ((triple[0], True), (triple[2], False)):
                self._concepts_at.setdefault(concept_key(end), []).append((triple, is_head))

    def facts_for(
        self, context: Context, most: int, allowed: NDArray[np.bool_] | None = None
    ) -> list[Fact]:
        """The conversation's own, the shared and the stored ones, in that order.

        A fact hides those of a later kind with its head and relation.
        """

        def usable(facts: Iterable[Fact]) -> Iterator[Fact]:
            return (f for f in facts if allowed is None or f.item < 0 or allowed[f.item])

        own, shared = self._own_table(context.own_facts), self._shared_table(context.shared)
        given = chain(
            self._nearest(own, context, most),
            own.unstated(self._nearest(shared, context, most - len(own.facts))),
        )
        rows: dict[str, list[Fact]] = {}  # a head that both tables have still gets one row
        for fact in islice(usable(given), most):
            rows.setdefault(fact.source, []).append(fact)
        stored = chain(self.graph_facts_for(context, most, allowed), self.concepts_for(context))
        return list(
            islice(chain(*rows.values(), usable(own.unstated(shared.unstated(stored)))), most)
        )

    def _nearest(self, table: FactTable, context: Context, room: int) -> Iterable[Fact]:
        if len(table.facts) <= max(room, 0):
            return table.facts
        turns = context.turns[-TURNS_READ:]
        return table.nearest([said_in(own, self.graph, table.phrases).keys for own in turns])

    def concepts_for(self, context: Context) -> Iterator[Fact]:
        """Of the last turn's words and phrases in rotation, so that a cap leaves each some."""
        if not (self._concepts_at and context.turns):
            return iter(())
        tokens = key_of(context.turns[-1].text).split(" ")
        phrases = dict.fromkeys(
            " ".join(tokens[start : start + size])
            for start in range(len(tokens))
            for size in range(1, MAX_CONCEPT_TOKENS + 1)
        )
        lists = [self._neighbours(own) for own in phrases if own in self._concepts_at]
        return filter(None, chain.from_iterable(zip_longest(*lists)))

    def concepts_said(self, context: Context, reply: Turn) -> set[str]:
        """The neighbours of the last turn's words that a reply has."""
        facts = list(self.concepts_for(context))
        said = said_in(Turn(reply.role, reply.text), self.graph, Phrases(f.name for f in facts))
        return {fact.target for fact in facts}.intersection(said.keys)

    @cached_property
    def items_named(self) -> dict[str, list[int]]:
        """The catalogue's rows, by key."""
        rows: dict[str, list[int]] = {}
        for row in range(self.graph.num_items):
            rows.setdefault(key_of(spoken_name(self.graph, row)), []).append(row)
        return rows

    def is_stop_word(self, key: str) -> bool:
        return self._lexicon.is_function_word(key.replace("'", ""))

    def _neighbours_of(self, source: str) -> list[Fact]:
        """The commonest words first. Stop words are no concepts."""
        facts = []
        for triple, is_head in self._concepts_at[source]:
            name, relation = (
                triple[2 * is_head],
                BACKWARDS * (not is_head) + relation_key(triple[1]),
            )
            facts.append(Fact(source, relation, concept_key(name), name.replace("_", " "), triple))
        facts = [
            f for f in facts if f.target not in ("", source) and not self.is_stop_word(f.target)
        ]
        facts.sort(key=lambda fact: self._lexicon.rarity(fact.target.split(" ")))
        return [] if self.is_stop_word(source) else facts

    def graph_facts_for(
        self, context: Context, most: int, allowed: NDArray[np.bool_] | None = None
    ) -> Iterator[Fact]:
        """What is stated of the latest names, and then what is stated with them, such as items."""
        nodes = context.nodes[::-1][:NODES_READ]
        stated = list(islice(chain.from_iterable(map(self._outgoing, nodes)), most))
        room = max(most - len(stated), int(most * INCOMING_SHARE))
        incoming = list(islice(self._incoming(nodes, allowed), room))
        return chain(stated[: most - len(incoming)], incoming)

    def _outgoing_of(self, node: int) -> list[Fact]:
        graph, name = self.graph, spoken_name(self.graph, node)
        facts = list(map(self._edge, graph.edges_from(node)))
        for column, values in graph.catalog.numbers.items() if node < graph.num_items else ():
            if (value := values[node]) is not None:
                text = f"{value:.15g}"
                triple = (graph.name(node), column, text)
                facts.append(Fact(key_of(name), relation_key(column), key_of(text), text, triple))
        return facts

    def _incoming(self, nodes: Sequence[int], allowed: NDArray[np.bool_] | None) -> Iterator[Fact]:
        """One edge for each head that shares these nodes, or an attribute of one that is an item.

        Those that touch the most, the latest and the rarest lead.
        """
        graph, scores = self.graph, Counter[int]()
        first_edges: dict[int, int] = {}
        is_open = None if allowed is None else np.append(allowed, True)  # the last for any entity
        shared = [graph.edges_at(n)[0][:NODES_READ].tolist() for n in nodes if n < graph.num_items]
        for place, node in enumerate(islice(dict.fromkeys(chain(nodes, *shared)), NODES_READ)):
            edges = graph.edges_at(node)[1]
            edges = edges[graph.tails[edges] == node]
            if is_open is not None:
                edges = edges[is_open[graph.heads[edges].clip(max=graph.num_items)]]
            edges = edges[:MAX_HEADS]
            heads = graph.heads[edges].tolist()
            first_edges = dict(zip(heads, edges.tolist(), strict=True)) | first_edges
            scores.update(dict.fromkeys(heads, int(1e6 * FADING**place / (len(heads) + 1) ** 0.5)))
        for head, _ in scores.most_common():
            if head not in nodes:
                yield self._edge(first_edges[head], backwards=True)

    def _edge(self, edge: int, *, backwards: bool = False) -> Fact:
        graph = self.graph
        head, tail = graph.heads.item(edge), graph.tails.item(edge)
        relation = graph.relations[graph.kinds.item(edge)]
        source, target = (tail, head) if backwards else (head, tail)
        return Fact(
            key_of(spoken_name(graph, source)),
            BACKWARDS * backwards + relation_key(relation),
            key_of(name := spoken_name(graph, target)),
            name,
            (graph.name(head), relation, graph.name(tail)),
            target if target < graph.num_items else -1,
        )

    def stored_triples(self) -> Iterator[Triple]:
        """The keys of all the graph's and the concepts' facts, in both directions."""
        for edge in range(len(self.graph.heads)):
            yield from (self._edge(edge, backwards=own)[:3] for own in (False, True))
        for source in self._concepts_at:
            yield from (fact[:3] for fact in self._neighbours_of(source))


def concept_key(name: str) -> str:
    return key_of(name.replace("_", " "))


@lru_cache(NAMES_KEPT)
def relation_key(relation: str) -> str:
    """In brackets, so that it is no word's key. "Post code" and "post_code" are one."""
    return f"[{concept_key(relation)}]"


def _end(name: str, graph: Graph) -> tuple[str, int]:
    """A name, and its row in the catalogue or -1."""
    if is_item_reference(name) and (row := find_item(graph.catalog, name)) is not None:
        return spoken_name(graph, row), row
    row = graph.catalog.row_of_title(name)
    return name.strip(), -1 if row is None else row
