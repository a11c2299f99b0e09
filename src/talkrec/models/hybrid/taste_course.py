"""Trains the taste network: chooses the nodes and words that it knows, and makes its lessons."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from talkrec.data.context import LinkedConversation
from talkrec.models.hybrid.content import Content
from talkrec.models.hybrid.reading import Reader
from talkrec.models.hybrid.rows import unit
from talkrec.models.hybrid.taste import Taste
from talkrec.models.hybrid.taste_equation import Prompts
from talkrec.models.hybrid.taste_network import Composed, Lesson, TasteNetwork
from talkrec.models.stages import GradientStage, State, batch_size_for, nest
from talkrec.nn.bags import Bags
from talkrec.nn.lists import Indices, Lists, spans

MAX_ITEMS = 10_000
MAX_ENTITIES = 20_000
MAX_WORDS = 20_000
BATCH_CHATS = 128
OWN_WORDS_WEIGHT = 0.5
MIN_STEPS = 12
LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.4


class Course:
    """The lessons in some chats: every turn that names items, whoever speaks.

    Each turn is also predicted from its own words, titles left out. People describe what they
    name, so this teaches which words go with which items.
    """

    def __init__(
        self, chats: Sequence[LinkedConversation], terms: Sequence[str], reader: Reader, dim: int
    ) -> None:
        self.network, self._rows = _untrained(chats, terms, reader, dim)
        taste = Taste(self.state(), reader.content.graph.num_nodes)
        self.script = taste.script([turn for chat in chats for turn in chat.turns], reader)
        self.sizes = np.array([len(chat.turns) for chat in chats])
        self.starts = self.sizes.cumsum() - self.sizes
        prompts, targets = [], []
        for chat in chats:
            items = [
                [taste.rows[i] for i in turn.items if taste.rows[i] >= 0] for turn in chat.turns
            ]
            naming = [turn for turn, own in enumerate(items) if own]
            # A prompt's number is twice its turn, and one more if it sees that turn's words.
            prompts.append(
                [2 * turn for turn in naming if turn] + [2 * turn + 1 for turn in naming]
            )
            targets += [items[prompt // 2] for prompt in prompts[-1]]
        self.prompts, self.targets = Lists.of(prompts), Lists.of(targets)

    @torch.no_grad()
    def state(self) -> State:
        weights = self.network.weights().items()
        return self._rows | nest("network", {name: own.numpy().copy() for name, own in weights})

    def stage(self, name: str, chats: Indices, epochs: int, decay: bool) -> GradientStage:
        chats = chats[self.prompts.sizes()[chats] > 0]
        return GradientStage(
            name=name,
            network=self.network,
            examples=chats,
            batch=self.lesson,
            optimizer=partial(
                torch.optim.AdamW, lr=LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True
            ),
            epochs=epochs,
            batch_size=batch_size_for(len(chats), BATCH_CHATS, MIN_STEPS),
            decay=decay,
            is_divided=False,  # each process would compose all the tables, whatever its share
        )

    def lesson(self, chats: Indices) -> Lesson:
        sizes = self.sizes[chats]
        script = self.script.select(spans(self.starts[chats], sizes))
        chosen = self.prompts.select(chats)
        turns, sees_words = np.divmod(chosen.values, 2)
        starts = (sizes.cumsum() - sizes)[chosen.owners]
        prompts = Prompts.of(script, starts, starts + turns, sees_words)
        return Lesson(
            Prompts._make(
                Bags.from_lists(own) if isinstance(own, Lists) else torch.from_numpy(own)
                for own in prompts
            ),
            Bags.from_lists(self.targets.select(self.prompts.entries(chats))),
            torch.from_numpy(np.where(sees_words, OWN_WORDS_WEIGHT, 1)).float(),
            Bags.from_lists(chosen),
        )


def _untrained(
    chats: Sequence[LinkedConversation], terms: Sequence[str], reader: Reader, dim: int
) -> tuple[TasteNetwork, State]:
    """A network, and what its rows stand for."""
    content, graph = reader.content, reader.content.graph
    turns = [turn for chat in chats for turn in chat.turns]
    named = np.bincount(
        [m.node for turn in turns for m in turn.mentions], minlength=graph.num_nodes
    )
    items = np.argsort(-named[: graph.num_items], kind="stable")[:MAX_ITEMS]
    items = np.sort(items if graph.num_items <= MAX_ITEMS else items[named[items] > 0])
    entities = graph.num_items + np.argsort(-named[graph.num_items :], kind="stable")[:MAX_ENTITIES]
    nodes = np.concatenate([items, entities[named[entities] > 0]])
    features = np.zeros((len(nodes), content.vectors.shape[1]), dtype=np.float32)
    features[: len(items)] = content.vectors[items]

    terms = ["", *terms[:MAX_WORDS]]
    meanings = np.zeros((len(terms), content.words.vectors.shape[1]), dtype=np.float32)
    known = [number for number, term in enumerate(terms) if term in content.words.numbers]
    meanings[known] = unit(content.words.vectors[content.words.numbers_of(terms)])
    network = TasteNetwork(
        Composed(torch.from_numpy(3 * features), _links(content, nodes), dim),
        Composed(torch.from_numpy(meanings), [[number] for number in range(len(terms))], dim),
        len(items),
        dim,
    )
    covers_catalogue = len(items) == graph.num_items
    return network, {"nodes": nodes, "terms": terms, "covers_catalogue": covers_catalogue}


def _links(content: Content, nodes: Indices) -> list[list[int]]:
    """Each node's parts: itself and its shared neighbours, and for an item its four-year period."""
    graph = content.graph
    is_known = np.zeros(graph.num_nodes, dtype=bool)
    is_known[nodes] = True
    neighbours = [np.unique(graph.edges_at(node)[0]) for node in nodes]
    uses = np.bincount(np.concatenate(neighbours), minlength=graph.num_nodes)
    numbers: dict[object, int] = {}
    links = []
    for node, others in zip(nodes.tolist(), neighbours, strict=True):
        keys: list[object] = [node, *others[is_known[others] | (uses[others] > 1)][:200].tolist()]
        if node < graph.num_items and not np.isnan(year := graph.catalog.years[node]):
            keys.append(("period", year // 4))
        links.append([numbers.setdefault(key, len(numbers)) for key in keys])
    return links
