"""Feeds the taste network: which nodes and words it knows, its lessons, and its predictions."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Self

import numpy as np
import torch

from talkrec.data.context import Context, LinkedConversation, Turn
from talkrec.models.hybrid.content import Content
from talkrec.models.hybrid.reading import Reader
from talkrec.models.hybrid.rows import Floats, unit
from talkrec.models.hybrid.taste_network import (
    WINDOW,
    Composed,
    Lesson,
    Prompts,
    Script,
    TasteNetwork,
)
from talkrec.models.stages import GradientStage, State, nest, part
from talkrec.nn.bags import Bags, spans
from talkrec.nn.graph_encoders import FixedVectors
from talkrec.nn.sparse import Indices

MAX_ITEMS = 10_000
MAX_ENTITIES = 20_000
MAX_WORDS = 20_000
MAX_LATER_TARGETS = 10
LATER_TARGETS_WEIGHT = 0.5
BATCH_CHATS = 128
MIN_STEPS = 12
LEARNING_RATE = 4e-3


class Taste:
    """The network scores a fixed number of items at most; content signals reach the rest."""

    def __init__(
        self, network: TasteNetwork, nodes: Indices, terms: Sequence[str], num_nodes: int
    ) -> None:
        """`nodes` has the graph node of each of the network's rows, items first; -1 if it is gone."""
        self.network, self.nodes = network, nodes
        self.items = nodes[: len(network.item_bias)]
        self.rows = np.full(num_nodes, -1)
        self.rows[nodes[nodes >= 0]] = np.flatnonzero(nodes >= 0)
        self.term_numbers = {term: number for number, term in enumerate(terms)}

    @classmethod
    def untrained(cls, chats: Sequence[LinkedConversation], reader: Reader, dim: int) -> Self:
        content, graph = reader.content, reader.content.graph
        turns = [turn for chat in chats for turn in chat.turns]
        named = np.bincount(
            [m.node for turn in turns for m in turn.mentions], minlength=graph.num_nodes
        )
        items = np.argsort(-named[: graph.num_items], kind="stable")[:MAX_ITEMS]
        items = np.sort(items if graph.num_items <= MAX_ITEMS else items[named[items] > 0])
        entities = (
            graph.num_items + np.argsort(-named[graph.num_items :], kind="stable")[:MAX_ENTITIES]
        )
        nodes = np.concatenate([items, entities[named[entities] > 0]])
        features = np.zeros((len(nodes), content.vectors.shape[1]), dtype=np.float32)
        features[: len(items)] = content.vectors[items]

        counts = Counter(term for turn in turns for term in reader.terms(turn))
        terms = ["", *(term for term, count in counts.most_common(MAX_WORDS) if count > 1)]
        meanings = np.zeros((len(terms), content.words.vectors.shape[1]), dtype=np.float32)
        known = [number for number, term in enumerate(terms) if term in content.words.numbers]
        meanings[known] = unit(content.words.vectors[content.words.numbers_of(terms)])
        network = TasteNetwork(
            Composed(torch.from_numpy(features), _links(content, nodes), dim),
            Composed(torch.from_numpy(meanings), [()] * len(terms), dim),
            len(items),
            dim,
        )
        return cls(network, nodes, terms, graph.num_nodes)

    @classmethod
    def restored(cls, state: State, num_nodes: int) -> Self:
        weights = {name: torch.from_numpy(array) for name, array in part("network", state).items()}
        nodes, words = (FixedVectors(weights[f"{name}.vectors"]) for name in ("nodes", "words"))
        network = TasteNetwork(nodes, words, len(weights["item_bias"]), nodes.vectors.shape[1])
        network.load_state_dict(weights)
        return cls(network.eval(), state["nodes"], state["terms"], num_nodes)

    @torch.no_grad()
    def state(self) -> State:
        """With each composed table worked out, as it no longer changes."""
        network = self.network
        weights = {
            k: v for k, v in network.state_dict().items() if not k.startswith(("nodes.", "words."))
        }
        weights |= {"nodes.vectors": network.nodes(), "words.vectors": network.words()}
        arrays = {name: tensor.numpy().copy() for name, tensor in weights.items()}
        return {"nodes": self.nodes, "terms": list(self.term_numbers), **nest("network", arrays)}

    def script(self, turns: Sequence[Turn], terms_of: Callable[[Turn], Iterable[str]]) -> Script:
        numbers, rows = self.term_numbers, self.rows
        return Script(
            Bags.of(
                [numbers[term] for term in terms_of(turn) if term in numbers] for turn in turns
            ),
            Bags.of([rows[m.node] for m in turn.mentions if rows[m.node] >= 0] for turn in turns),
            np.array([turn.role == "user" for turn in turns], dtype=np.int64),
        )

    @torch.inference_mode()
    def predict(self, contexts: Sequence[Context], reader: Reader) -> Floats:
        """[contexts, items]: log chances."""
        windows = [context.turns[-WINDOW:] or (Turn("user", ""),) for context in contexts]
        script = self.script(
            [t for turns in windows for t in turns], lambda t: reader.read(t).terms
        )
        sizes = np.array([len(turns) for turns in windows])
        prompts = Prompts.of(script, sizes.cumsum() - sizes, sizes.cumsum())
        return self.network.scores(prompts).log_softmax(1).numpy()


class Course:
    """The lessons in some chats: every turn that names items, whoever speaks.

    Items that come later in the conversation count too, for less: they suit the same person.
    """

    def __init__(self, taste: Taste, chats: Sequence[LinkedConversation], reader: Reader) -> None:
        self.network = taste.network
        self.script = taste.script([turn for chat in chats for turn in chat.turns], reader.terms)
        self.sizes = np.array([len(chat.turns) for chat in chats])
        prompts, targets, weights = [], [], []
        for chat in chats:
            items = [
                [taste.rows[i] for i in turn.items if taste.rows[i] >= 0] for turn in chat.turns
            ]
            first_turn = {
                item: turn for turn in reversed(range(len(items))) for item in items[turn]
            }
            in_order = sorted(first_turn, key=first_turn.__getitem__)
            prompts.append([turn for turn, own in enumerate(items) if turn and own])
            for turn in prompts[-1]:
                later = [item for item in in_order if first_turn[item] > turn][:MAX_LATER_TARGETS]
                share = LATER_TARGETS_WEIGHT * len(items[turn]) / max(len(later), 1)
                targets.append(items[turn] + later)
                weights += [1.0] * len(items[turn]) + [share] * len(later)
        self.prompts, self.targets, self.weights = (
            Bags.of(prompts),
            Bags.of(targets),
            torch.tensor(weights),
        )

    def stage(self, name: str, chats: Indices, epochs: int, decay: bool) -> GradientStage:
        chats = chats[self.prompts.sizes().numpy()[chats] > 0]
        return GradientStage(
            name=name,
            network=self.network,
            examples=chats,
            batch=self.lesson,
            optimizer=partial(torch.optim.AdamW, lr=LEARNING_RATE, fused=True),
            epochs=epochs,
            batch_size=min(BATCH_CHATS, len(chats) // MIN_STEPS + 1),
            decay=decay,
        )

    def lesson(self, chats: Indices) -> Lesson:
        sizes = self.sizes[chats]
        script = self.script.select(spans((self.sizes.cumsum() - self.sizes)[chats], sizes))
        turns, prompts = self.prompts.select(chats), self.prompts.entries(chats)
        starts = (sizes.cumsum() - sizes)[turns.owners.numpy()]
        return Lesson(
            Prompts.of(script, starts, starts + turns.values.numpy()),
            self.targets.select(prompts),
            self.weights[self.targets.entries(prompts)],
            turns,
        )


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
