"""KGSF (Zhou et al., KDD 2020), in its paper's and its code's equations, and its recommender."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from talkrec.data.context import Context, Turn, shared_words
from talkrec.models import transformer
from talkrec.models.base import TrainingData
from talkrec.models.kgsf.replies import KGSFReplyConfig, KGSFReplyNetwork, Nodes
from talkrec.models.neural.graph_recommender import (
    GraphRecommender,
    GraphRecommenderConfig,
    renumbered,
)
from talkrec.models.neural.recommender import Batch, ScoringNetwork
from talkrec.models.neural.reply_network import ReplyNetwork
from talkrec.models.neural.writer import NeuralWriter
from talkrec.models.stages import Runner, State
from talkrec.nn.bags import Bags
from talkrec.nn.graph_encoders import Edges, FixedVectors, WordEncoder
from talkrec.nn.lists import Indices
from talkrec.nn.losses import binary_cross_entropy, cross_entropy
from talkrec.nn.pooling import AttentionPool, rows_in
from talkrec.text.templates import ITEM
from talkrec.text.words import lexicon_of, words_of


class KGSFConfig(KGSFReplyConfig, GraphRecommenderConfig):
    epochs: PositiveInt = 4
    """The most passes over the training chats."""
    learning_rate: PositiveFloat = 1e-2
    """Adam's step size."""
    mim_epochs: NonNegativeInt = 1
    """Passes of mutual-information pre-training."""
    mim_weight: NonNegativeFloat = 0.025
    """Weight of the mutual-information loss while the recommender trains."""
    word_turns: PositiveInt = 5
    """Words come from this many of the latest turns; entities come from all."""
    max_words: PositiveInt = 256
    """The most words kept, counted from the end."""


class MutualInformation(nn.Module):
    """Aligns the pooled words `v` with the entities `E_c` of the same context."""

    def __init__(self, config: KGSFConfig, num_nodes: int, mean_entities: float) -> None:
        super().__init__()
        self.follows_paper = config.equations == "paper"
        self.transform = nn.Linear(config.dim, config.dim, bias=not self.follows_paper)
        self.node_bias = None if self.follows_paper else nn.Parameter(torch.zeros(num_nodes))
        # CRSLab divides by the entities in the batch. Their mean over the data has the same
        # scale, and makes the loss the same however a batch is shared between processes.
        self.mean_entities = mean_entities

    def forward(self, nodes: Tensor, words: Tensor, entities: Bags) -> Tensor:
        """[turns]; a turn with no entities adds nothing."""
        queries = self.transform(words)  # [turns, dim]
        named = entities.sizes()
        if self.node_bias is None:
            # Negative pairs are random, so their mean over all other nodes is the exact value.
            agreement = torch.sigmoid(queries @ nodes.T)
            positive = entities.total(entities.pick(agreement))
            negative = (agreement.sum(1) - positive) / (len(nodes) - named).clamp(min=1)
            return (negative - positive / named.clamp(min=1)) * (named > 0)
        # sum_e (s_e - y_e)^2 = sum_e s_e^2 - 2 sum_named s_e + named. With the nodes' Gram
        # matrix, no [turns, nodes] table is needed.
        nodes = torch.cat([nodes, self.node_bias[:, None]], 1)
        queries = torch.cat([queries, queries.new_ones(len(queries), 1)], 1)
        squares = (queries @ (nodes.T @ nodes) * queries).sum(1)
        own = nodes.index_select(0, entities.values) * queries.index_select(0, entities.owners)
        return (squares - 2 * entities.total(own.sum(1)) + named) * (named > 0) / self.mean_entities


class KGSFNetwork(ScoringNetwork):
    """A gate mixes the pooled words `v` and the pooled entities `n` into the user's taste."""

    def __init__(
        self, entities: nn.Module, words: nn.Module, config: KGSFConfig, num_items: int
    ) -> None:
        super().__init__()
        self.config = config
        self.entities, self.words = entities, words
        self.entity_pool, self.word_pool = AttentionPool(config.dim), AttentionPool(config.dim)
        self.gate = nn.Linear(2 * config.dim, 1)
        self.item_bias = nn.Parameter(torch.zeros(num_items))
        self.alignment: MutualInformation | None = None

    def scores(self, batch: Batch) -> Tensor:
        return self._scores(self.entities(), self.word_pool(self.words, batch.words), batch)

    def forward(self, batch: Batch) -> Tensor:
        nodes, words = self.entities(), self.word_pool(self.words, batch.words)
        loss = binary_cross_entropy if self.config.equations == "paper" else cross_entropy
        losses = loss(self._scores(nodes, words, batch), batch.targets)
        if self.alignment is None:
            return losses
        # The papers' example is one target, so a turn counts once for each of its targets.
        alignment = self.alignment(nodes, words, batch.entities)
        return losses + self.config.mim_weight * batch.targets.sizes() * alignment

    def _scores(self, nodes: Tensor, words: Tensor, batch: Batch) -> Tensor:
        entities = self.entity_pool(rows_in(nodes), batch.entities)
        share = torch.sigmoid(self.gate(torch.cat([words, entities], 1)))
        taste = share * words + (1 - share) * entities
        return torch.addmm(self.item_bias, taste, nodes[: len(self.item_bias)].T)


class Pretraining(nn.Module):
    """The parts of the network that the mutual-information loss reaches."""

    def __init__(self, network: KGSFNetwork, alignment: MutualInformation) -> None:
        super().__init__()
        self.entities, self.words, self.pool = network.entities, network.words, network.word_pool
        self.alignment = alignment

    def forward(self, batch: Batch) -> Tensor:
        return self.alignment(self.entities(), self.pool(self.words, batch.words), batch.entities)


class KGSF(NeuralWriter, GraphRecommender):
    """KGSF: joins the entity graph with a graph of the words that were said."""

    Config = KGSFConfig
    config: KGSFConfig
    network: KGSFNetwork
    presets = {  # noqa: RUF012
        "paper": {
            **transformer.PAPER,
            "context_turns": 5,
            "context_tokens": 256,
            "reply_batch_size": 32,
            "reply_clip_norm": 0.1,
            "decoding": "greedy",
            "bases": 8,
            "min_relation_triples": 501,  # over 1,000 edges, counting both directions
            "targets": "assistant",
            "mim_epochs": 3,
            "epochs": 30,
            "batch_size": 32,
            "learning_rate": 1e-3,
            "amsgrad": True,
            "clip_norm": 0.1,
            "catch_up_epochs": 0,
        }
    }
    vocabulary: dict[str, int]
    _words_of_turn: Callable[[Turn], list[int]]

    def fit(self, data: TrainingData, runner: Runner) -> None:
        if not data.concepts:
            runner.note("There is no concepts.csv, so KGSF's words have no edges.")
        self.choose_words(data)
        super().fit(data, runner)
        self.network.alignment = None

    def choose_words(self, data: TrainingData) -> None:
        """The terms of the concept graph or, without one, the words that the chats share."""
        if data.concepts:
            terms = [_term(name) for head, _, tail in data.concepts for name in (head, tail)]
        else:
            terms = shared_words(data.train, _plain_words)
        lexicon = lexicon_of(self.language)
        self._use_words(["", *sorted({t for t in terms if t and not lexicon.is_function_word(t)})])

    def build(self, batch: Batch, data: TrainingData) -> tuple[ScoringNetwork, Batch]:
        config = self.config
        entity_encoder, entities = self.entity_encoder(batch.entities)
        # Word 0 is in no text. It keeps the tables from being empty.
        said, words = renumbered(batch.words, always=np.zeros(1, dtype=np.int64))
        word_encoder = WordEncoder(
            self.word_edges(data), said, config.dim, config.equations == "paper"
        )
        network = KGSFNetwork(entity_encoder, word_encoder, config, self.graph.num_items)
        mean_entities = max(len(entities.values) / len(entities.offsets), 1)
        self._alignment = MutualInformation(config, len(entity_encoder.targets), mean_entities)
        network.alignment = self._alignment if config.mim_weight else None
        return network, batch._replace(entities=entities, words=words)

    def pretrain(self, batch: Batch, examples: Indices, runner: Runner) -> None:
        if epochs := self.config.mim_epochs:
            network = Pretraining(self.network, self._alignment)
            runner.descend(self.stage("mutual information", network, batch, examples, epochs))

    def word_edges(self, data: TrainingData) -> Edges:
        """Undirected, of one kind, with self-loops and without function words."""
        number = self.vocabulary.get
        pairs = [
            (number(_term(head), 0), number(_term(tail), 0)) for head, _, tail in data.concepts
        ]
        kept = [pair for pair in pairs if all(pair) and pair[0] != pair[1]]
        heads, tails = np.array(kept, dtype=np.int64).reshape(-1, 2).T
        return Edges.undirected(heads, np.zeros_like(heads), tails, len(self.vocabulary))

    def words_in(self, context: Context) -> Sequence[int]:
        turns = context.turns[-self.config.word_turns :]
        words = [word for turn in turns for word in self._words_of_turn(turn)]
        return list(dict.fromkeys(words[-self.config.max_words :]))

    def inputs_in(self, context: Context) -> dict[str, list[str]]:
        words = list(self.vocabulary)
        return {**super().inputs_in(context), "words": [words[n] for n in self.words_in(context)]}

    def reply_network(self) -> ReplyNetwork:
        number = self.reply_vocabulary.numbers.get
        words = [number(word, 0) for word in self.vocabulary]
        entities = [ITEM] * self.graph.num_items
        entities += (
            number(self.graph.name(n).lower(), 0)
            for n in range(len(entities), self.graph.num_nodes)
        )
        return KGSFReplyNetwork(
            self.config,
            len(self.reply_vocabulary),
            Nodes(self.network.words(), torch.tensor(words)),
            Nodes(self.network.entities(), torch.tensor(entities)),
        )

    def knowledge_of(self, contexts: Sequence[Context]) -> list[Bags | Tensor]:
        """The context's words and entities, and `[v; n]`."""
        batch, network = self.inputs(contexts), self.network
        words = network.word_pool(network.words, batch.words)
        entities = network.entity_pool(network.entities, batch.entities)
        return [batch.words, batch.entities, torch.cat([words, entities], 1)]

    def state(self) -> State:
        return {**super().state(), "vocabulary": list(self.vocabulary)}

    def restore(self, state: State) -> None:
        self._use_words(state["vocabulary"])
        super().restore(state)

    def rebuild(self, weights: dict[str, Tensor]) -> ScoringNetwork:
        entities, words = (FixedVectors(weights[f"{n}.vectors"]) for n in ("entities", "words"))
        return KGSFNetwork(entities, words, self.config, self.graph.num_items)

    def _use_words(self, words: Sequence[str]) -> None:
        self.vocabulary = numbers = {word: number for number, word in enumerate(words)}
        self._words_of_turn = lru_cache(64)(
            lambda turn: [numbers[word] for word in _plain_words(turn) if word in numbers]
        )


def _term(name: str) -> str:
    return "_".join(words_of(name))


def _plain_words(turn: Turn) -> list[str]:
    return words_of(turn.text_without_items)
