"""Turns a context into queries against the graph, the item texts and the behaviour tables."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from talkrec.data.context import Context
from talkrec.models.hybrid.reading import Reader
from talkrec.models.hybrid.requests import Request
from talkrec.models.hybrid.rows import Sums, unit
from talkrec.models.hybrid.taste_equation import WINDOW
from talkrec.nn.lists import Floats, Indices

CONVERSATIONS_READ = 40
# The four ways to weigh the items that were named. Each gives a variant of most signals.
FOCUSES = ("named", "users", "last", "history")
MAX_ITEMS = 40
DECAY = 0.85


class Named(NamedTuple):
    """The items named so far, and then those of earlier conversations."""

    items: Indices
    weights: Floats
    """[FOCUSES, items]; each row sums to 1 or is all 0."""
    traces: Sums
    """Times named by the user, by the assistant and in earlier conversations, and freshness."""


class Evidence:
    """Everything here is worked out from the context alone, before any candidate is chosen."""

    def __init__(self, context: Context, reader: Reader) -> None:
        content = reader.content
        self.context = context
        self.request, self.faded = reader.request(context)
        self.named = items, weights, _ = _named_items(context)
        shared = content.nodes.mix(items, weights / np.maximum(content.node_norms[items], 1e-6))
        self.shared_nodes = Sums(shared.keys, shared.values * content.node_rarity[shared.keys] ** 2)
        """[FOCUSES]: nodes that the named items have, the rare ones weighing most."""
        self.said_nodes = _said_nodes(context, self.request, content.graph.num_items, self.named)
        """Entities said, entities asked for, items named, items named last."""

        turns = context.turns[-WINDOW:][::-1]
        readings = [reader.read(turn) for turn in turns]
        by_user = np.array([turn.role == "user" for turn in turns], dtype=bool)
        ages = np.arange(len(turns))
        latest = np.zeros(len(turns))
        latest[np.flatnonzero(by_user)[:1]] = 1
        shares = np.array([0.7**ages * by_user, latest, 0.5**ages * ~by_user], dtype=np.float32)
        lists = [reading.search_terms for reading in readings]
        owners = ages.repeat([len(numbers) for numbers in lists])
        numbers = np.fromiter(chain.from_iterable(lists), dtype=np.int64)
        said = Sums.of(owners, numbers, np.ones(len(numbers), dtype=np.float32), shares)
        terms = said.stacked(content.terms.mix(items, weights[[0, 2]]))
        self.terms = Sums(terms.keys, terms.values * content.term_rarity[terms.keys] ** 2)
        """The user's words, their latest, the assistant's, all named items' and the last's."""
        self.topics = [content.synonyms(term) for term in self.request.topics]

        vectors = np.array([r.vector for r in readings], dtype=np.float32).reshape(
            len(turns), content.vectors.shape[1]
        )
        self.vectors = unit(
            np.concatenate([weights @ content.vectors[items], shares[:2] @ vectors])
        )
        """[FOCUSES, the user's words, their latest words]"""


def _named_items(context: Context) -> Named:
    rows: dict[int, list[float]] = {}  # the FOCUSES, then the traces
    latest_age = None
    for age, turn in enumerate(reversed(context.turns)):
        for item in turn.items[-MAX_ITEMS:]:
            if item not in rows and len(rows) >= MAX_ITEMS:
                continue
            latest_age = age if latest_age is None else latest_age
            row = rows.setdefault(item, [0, 0, 0, 0, 0, 0, 0, 1 / (1 + age)])
            by_user = turn.role == "user"
            row[0] = max(row[0], DECAY**age)
            row[1] = max(row[1], DECAY**age * by_user)
            row[2] = max(row[2], age == latest_age)
            row[5 - by_user] += 1
    for age, turns in enumerate(reversed(context.history[-CONVERSATIONS_READ:])):
        for turn in turns:
            for item in turn.items:
                if item in rows or len(rows) < 3 * MAX_ITEMS:
                    row = rows.setdefault(item, [0] * 8)
                    row[3] += DECAY**age * (1 if turn.role == "user" else 0.5)
                    row[6] += 1
    items = np.array(sorted(rows), dtype=np.int64)
    table = np.array([rows[item] for item in items.tolist()], dtype=np.float32).reshape(-1, 8).T
    weights = table[:4] / np.maximum(table[:4].sum(1, keepdims=True), 1e-30)
    return Named(items, weights, Sums(items, table[4:]))


def _said_nodes(context: Context, request: Request, num_items: int, named: Named) -> Sums:
    rows: dict[int, list[float]] = {}
    for age, turn in enumerate(reversed(context.turns[-WINDOW:])):
        for node, _, _ in turn.mentions[-MAX_ITEMS:]:
            if node >= num_items:
                row = rows.setdefault(node, [0, node in request.entities])
                row[0] = max(row[0], 0.8**age * (1 if turn.role == "user" else 0.5))
    nodes = np.array(sorted(rows), dtype=np.int64)
    table = np.array([rows[node] for node in nodes.tolist()], dtype=np.float32).reshape(-1, 2).T
    return Sums(nodes, table).stacked(Sums(named.items, named.weights[[0, 2]]))
