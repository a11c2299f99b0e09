"""Feeds the taste network: which nodes and words it knows, its lessons, and its predictions."""

from collections.abc import Sequence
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
from talkrec.nn.weights import tensors_in

MAX_ITEMS = 10_000
MAX_ENTITIES = 20_000
MAX_WORDS = 20_000
BATCH_CHATS = 128
OWN_WORDS_WEIGHT = 0.5
MIN_STEPS = 12
LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.4


class Taste:
    """The network scores a fixed number of items at most; content signals reach the rest."""

    def __init__(
        self,
        network: TasteNetwork,
        nodes: Indices,
        terms: Sequence[str],
        covers_catalogue: bool,
        num_nodes: int,
    ) -> None:
        """`nodes` has the graph node of each network row, items first; -1 if it is gone."""
        self.network, self.nodes, self.covers_catalogue = network, nodes, covers_catalogue
        self.items = nodes[: len(network.item_bias)]
        self.rows = np.full(num_nodes, -1)
        self.rows[nodes[nodes >= 0]] = np.flatnonzero(nodes >= 0)
        self.term_numbers = {term: number for number, term in enumerate(terms)}

    @classmethod
    def untrained(
        cls, chats: Sequence[LinkedConversation], terms: Sequence[str], reader: Reader, dim: int
    ) -> Self:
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
        return cls(network, nodes, terms, len(items) == graph.num_items, graph.num_nodes)

    @classmethod
    def restored(cls, state: State, num_nodes: int) -> Self:
        weights = tensors_in(part("network", state))
        nodes, words = (FixedVectors(weights[f"{name}.vectors"]) for name in ("nodes", "words"))
        network = TasteNetwork(nodes, words, len(weights["item_bias"]), nodes.vectors.shape[1])
        network.load_state_dict(weights)
        return cls(
            network.eval(), state["nodes"], state["terms"], state["covers_catalogue"], num_nodes
        )

    @torch.no_grad()
    def state(self) -> State:
        """With each composed table worked out, as it no longer changes."""
        weights = {
            name: tensor
            for name, tensor in self.network.state_dict().items()
            if not name.startswith(("nodes.", "words."))
        }
        weights |= {"nodes.vectors": self.network.nodes(), "words.vectors": self.network.words()}
        return {
            "nodes": self.nodes,
            "terms": list(self.term_numbers),
            "covers_catalogue": self.covers_catalogue,
            **nest("network", {name: tensor.numpy().copy() for name, tensor in weights.items()}),
        }

    def script(self, turns: Sequence[Turn], reader: Reader) -> Script:
        numbers, rows = self.term_numbers, self.rows
        return Script(
            Bags.of([numbers[t] for t in reader.terms(turn) if t in numbers] for turn in turns),
            Bags.of([rows[m.node] for m in turn.mentions if rows[m.node] >= 0] for turn in turns),
            np.array([turn.role == "user" for turn in turns], dtype=np.int64),
        )

    @torch.inference_mode()
    def predict(self, contexts: Sequence[Context], reader: Reader) -> Floats:
        """[contexts, items]: log chances."""
        windows = [context.turns[-WINDOW:] or (Turn("user", ""),) for context in contexts]
        script = self.script([turn for turns in windows for turn in turns], reader)
        sizes = np.array([len(turns) for turns in windows])
        prompts = Prompts.of(script, sizes.cumsum() - sizes, sizes.cumsum(), np.zeros_like(sizes))
        return self.network.chances(prompts).log().numpy()


class Course:
    """The lessons in some chats: every turn that names items, whoever speaks.

    Each turn is also predicted from its own words, titles left out. People describe what they
    name, so this teaches which words go with which items.
    """

    def __init__(self, taste: Taste, chats: Sequence[LinkedConversation], reader: Reader) -> None:
        self.taste = taste
        self.script = taste.script([turn for chat in chats for turn in chat.turns], reader)
        self.sizes = np.array([len(chat.turns) for chat in chats])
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
        self.prompts, self.targets = Bags.of(prompts), Bags.of(targets)

    def stage(self, name: str, chats: Indices, epochs: int, decay: bool) -> GradientStage:
        chats = chats[self.prompts.sizes().numpy()[chats] > 0]
        return GradientStage(
            name=name,
            network=self.taste.network,
            examples=chats,
            batch=self.lesson,
            optimizer=partial(
                torch.optim.AdamW, lr=LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True
            ),
            epochs=epochs,
            batch_size=min(BATCH_CHATS, len(chats) // MIN_STEPS + 1),
            decay=decay,
        )

    def lesson(self, chats: Indices) -> Lesson:
        sizes = self.sizes[chats]
        script = self.script.select(spans((self.sizes.cumsum() - self.sizes)[chats], sizes))
        chosen = self.prompts.select(chats)
        turns, sees_words = np.divmod(chosen.values.numpy(), 2)
        starts = (sizes.cumsum() - sizes)[chosen.owners.numpy()]
        return Lesson(
            Prompts.of(script, starts, starts + turns, sees_words),
            self.targets.select(self.prompts.entries(chats)),
            torch.from_numpy(np.where(sees_words, OWN_WORDS_WEIGHT, 1)).float(),
            chosen,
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
