"""CCM (Zhou et al., IJCAI 2018), and MemNet and CopyNet, which it adds graph attention to."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from pydantic import NonNegativeInt
from torch import Tensor, nn
from torch.nn import functional as F

from talkrec.data.graph import Triple
from talkrec.models.grounded.batches import Batch, Cues, Sheet, SymbolVectors, known
from talkrec.models.grounded.config import Layers, RecurrentConfig, Size
from talkrec.models.grounded.scenes import Symbols
from talkrec.models.grounded.seq2seq import Seq2Seq, attention_dim
from talkrec.models.grounded.speaker import Outlook, Speaker, no_cells
from talkrec.models.grounded.transe import TransE
from talkrec.models.grounded.writer import GroundedWriter
from talkrec.models.stages import GradientStage, Runner
from talkrec.nn.attention import NEVER, AdditiveAttention, attended
from talkrec.nn.recurrent import Recurrent

TRANSE_BATCH, TRANSE_RATE, MAX_TRANSE_TRIPLES = 4096, 0.02, 3_000_000


class TripleConfig(RecurrentConfig):
    layers: Layers = 1
    """GRU layers in the encoder, and in the decoder."""
    entity_dim: Size = 48
    """Width of the TransE vectors."""
    transe_epochs: NonNegativeInt = 20
    """Passes of TransE over the triples, which end after 3 million triples."""
    word_scores: bool = True
    """In copying, an entity's score gains that of its word, which knows what fits the sentence."""


class CCMConfig(TripleConfig):
    equations: Literal["code", "paper"] = "code"
    """The code scores a graph by a dot product, and maps the step's whole output to one state."""


class Graphs(NamedTuple):
    """The facts that share a source are a graph."""

    members: Tensor
    """[replies, graphs, facts]"""
    vectors: Tensor
    """[replies, graphs, 2 * entity_dim]: each one's `g`."""
    keys: Tensor


class Consulting(NamedTuple):
    emits: Tensor
    decoder: Any
    fed: Tensor
    """[replies, width]: what the last step hands on."""
    states: Tensor
    keys: Tensor
    is_word: Tensor
    triples: Tensor
    """[replies, facts, 3 * entity_dim]"""
    is_fact: Tensor
    graphs: Graphs | list[Tensor]


class FlatNetwork(Speaker):
    """MemNet, or with a gate CopyNet.

    A key's map is applied to the one state in place of every triple, and a value's map is part of
    the layer after it.
    """

    entities: Tensor

    def __init__(
        self,
        config: TripleConfig,
        symbols: Symbols,
        *,
        copies: bool,
        has_graphs: bool = False,
        is_paper: bool = False,
    ) -> None:
        dim, entity_dim, word_dim = config.dim, config.entity_dim, config.word_dim
        read = dim + (3 + 2 * has_graphs) * entity_dim
        super().__init__(config, symbols, dim + read if is_paper else dim)
        self.copies, self.is_paper, self.fed_dim = copies, is_paper, read if is_paper else dim
        self.adds_word_scores = copies and config.word_scores
        self.words = SymbolVectors(symbols.words, word_dim, config.dropout)
        self.register_buffer("entities", torch.zeros(len(symbols), entity_dim))
        self.entity_map, self.cues = nn.Linear(entity_dim, entity_dim), Cues(entity_dim)
        self.encoder = Recurrent("gru", word_dim + 2 * entity_dim * has_graphs, dim, config.layers)
        inputs = word_dim + self.fed_dim + 3 * entity_dim * has_graphs
        self.decoder = Recurrent("gru", inputs, dim, config.layers)
        self.attention = AdditiveAttention(dim, dim, attention_dim(dim))
        self.triple_query = nn.Linear(dim, 3 * entity_dim, bias=False)
        self.join = nn.Identity() if is_paper else nn.Linear(dim + read, dim)
        self.gate = nn.Linear(self.output.in_features, 1)

    def start(self, batch: Batch) -> Consulting:
        numbers = torch.stack([batch.sources, batch.relations, batch.targets], 2)
        # Only the entities in use pass through the trained layer, and each once.
        used, places = known(numbers, len(self.entities)).unique(return_inverse=True)
        vectors = F.embedding(places, torch.tanh(self.entity_map(self.entities[used])))
        heads, relations, tails = vectors.unbind(2)
        triples = torch.cat([heads + self.cues(batch), relations, tails], 2)
        inputs, graphs = self.interpreted(batch, triples)
        states, finals = self.encoder.read(inputs, batch.is_word)
        return Consulting(
            batch.targets if self.copies else no_cells(batch),
            self.decoder.starting_at(finals),
            states.new_zeros(len(states), self.fed_dim),
            states,
            self.attention.keys(states),
            batch.is_word,
            triples,
            batch.is_fact,
            graphs,
        )

    def interpreted(self, batch: Batch, triples: Tensor) -> tuple[Tensor, Any]:
        """The encoder's inputs, and the graphs."""
        return self.words(batch.words), []

    def inputs(self, tokens: Tensor, state: Consulting) -> Tensor:
        return self.words(tokens)

    def consulted(self, hidden: Tensor, state: Consulting) -> tuple[Tensor, Tensor]:
        """What a step reads from the facts, and its score for each."""
        scores = self.triple_query(hidden) @ state.triples.mT
        return attended(scores, state.is_fact) @ state.triples, scores

    def advance(self, tokens: Tensor, state: Consulting) -> tuple[Outlook, Consulting]:
        decoder, fed, outputs, pointers = state.decoder, state.fed[:, None], [], []
        for inputs in self.inputs(tokens, state).split(1, 1):
            hidden, decoder = self.decoder(torch.cat([inputs, fed], 2), decoder)
            said = attended(self.attention(hidden, state.keys), state.is_word) @ state.states
            facts, scores = self.consulted(hidden, state)
            outputs.append(self.join(torch.cat([hidden, said, facts], 2)))
            pointers.append(scores)
            fed = outputs[-1][..., -self.fed_dim :]
        joined, state = torch.cat(outputs, 1), state._replace(decoder=decoder, fed=fed[:, 0])
        if not self.copies:
            return Outlook(joined), state
        return Outlook(joined, torch.cat(pointers, 1), self.gate(joined)[..., 0]), state


class CCMNetwork(FlatNetwork):
    loss = "branch"

    def __init__(self, config: CCMConfig, symbols: Symbols) -> None:
        is_paper, dim, entity_dim = config.equations == "paper", config.dim, config.entity_dim
        super().__init__(config, symbols, copies=True, has_graphs=True, is_paper=is_paper)
        self.of_relation = nn.Linear(entity_dim, entity_dim, bias=False)
        self.of_ends = nn.Linear(2 * entity_dim, entity_dim, bias=False)
        self.no_graph = nn.Parameter(torch.zeros(2 * entity_dim))
        self.no_triple = nn.Parameter(torch.zeros(3 * entity_dim))
        if is_paper:
            self.graph_attention = AdditiveAttention(dim, 2 * entity_dim, dim)
        else:
            self.graph_query = nn.Linear(dim, 2 * entity_dim, bias=False)

    def interpreted(self, batch: Batch, triples: Tensor) -> tuple[Tensor, Graphs]:
        """Static graph attention."""
        is_alike = batch.sources[:, :, None] == batch.sources[:, None]
        is_first = ~is_alike.tril(-1).any(2) & batch.is_fact
        firsts = (
            (~is_first).byte().argsort(dim=1, stable=True)[:, : max(int(is_first.sum(1).max()), 1)]
        )
        is_graph, sources = is_first.gather(1, firsts), batch.sources.gather(1, firsts)
        members = (sources[:, :, None] == batch.sources[:, None]) & is_graph[:, :, None]
        heads, relations, tails = triples.chunk(3, 2)
        ends = torch.cat([heads, tails], 2)
        scores = (self.of_relation(relations) * torch.tanh(self.of_ends(ends))).sum(2)
        vectors = _within(scores[:, None], members).exp() @ ends
        is_own = (batch.words[:, :, None] == sources[:, None]) & is_graph[:, None]
        own = torch.where(is_own.any(2, keepdim=True), is_own.float() @ vectors, self.no_graph)
        keys = self.graph_attention.keys(vectors) if self.is_paper else vectors
        return torch.cat([self.words(batch.words), own], 2), Graphs(members, vectors, keys)

    def inputs(self, tokens: Tensor, state: Consulting) -> Tensor:
        """Each word with the mean of the triples that lead to it."""
        is_from = (tokens[:, :, None] == state.emits[:, None]) & state.is_fact[:, None]
        counts = is_from.sum(2, keepdim=True)
        triples = is_from.float() @ state.triples / counts.clamp(min=1)
        return torch.cat([self.words(tokens), torch.where(counts > 0, triples, self.no_triple)], 2)

    def consulted(self, hidden: Tensor, state: Consulting) -> tuple[Tensor, Tensor]:
        """Dynamic graph attention: a graph, and then a triple within it."""
        members, vectors, keys = state.graphs
        if self.is_paper:
            scores = self.graph_attention(hidden, keys)
        else:
            scores = self.graph_query(hidden) @ keys.mT
        is_graph = members.any(2)
        graphs = scores.masked_fill(~is_graph[:, None], NEVER).log_softmax(2)
        within = _within(self.triple_query(hidden) @ state.triples.mT, members)
        pointer = (graphs.mT + within).amax(1, keepdim=True)  # a fact is in one graph
        reads = [graphs.exp() @ vectors, pointer.exp() @ state.triples]
        return torch.cat(reads, 2), pointer


def _within(scores: Tensor, members: Tensor) -> Tensor:
    """[replies, graphs, facts]: the log softmax of [replies, 1, facts] within each graph."""
    return torch.where(members, scores, NEVER).log_softmax(2).masked_fill(~members, NEVER)


PAPER = Seq2Seq.presets["paper"] | {"entity_dim": 100, "cues": False, "facts": 512, "dropout": 0}
PAPER |= {"word_scores": False}


class MemNet(GroundedWriter):
    """Seq2Seq that also attends to the facts, as one flat list. A baseline of CCM."""

    Config: ClassVar[type[TripleConfig]] = TripleConfig
    presets = {"paper": PAPER}  # noqa: RUF012
    config: TripleConfig
    network: FlatNetwork

    def new_network(self) -> FlatNetwork:
        return FlatNetwork(self.config, self.symbols, copies=False)

    def public_triples(self) -> Iterable[Triple]:
        return self.knowledge.stored_triples()

    def pretrain(self, sheets: Sequence[Sheet], runner: Runner) -> None:
        """On the stored triples, and on those given ones whose three keys have numbers."""
        super().pretrain(sheets, runner)
        numbers, size = self.symbols.numbers, len(self.symbols)
        stored = [[numbers[key] for key in triple] for triple in self.public_triples()]
        triples = np.concatenate(
            [np.reshape(stored, (-1, 3)), *(own.facts[:, :3] for own in sheets)]
        )
        triples = np.unique(triples[(triples < size).all(1)].astype(np.int64), axis=0)
        transe = TransE(size, self.config.entity_dim)
        if len(triples) and self.config.transe_epochs:
            runner.descend(
                GradientStage(
                    name="TransE",
                    network=transe,
                    examples=np.arange(len(triples)),
                    batch=lambda own: torch.from_numpy(triples[own]),
                    optimizer=partial(torch.optim.Adam, lr=TRANSE_RATE, fused=True),
                    epochs=min(self.config.transe_epochs, MAX_TRANSE_TRIPLES // len(triples) + 1),
                    batch_size=TRANSE_BATCH,
                    decay=True,
                )
            )
        # At unit length, the layer after them would start with almost no signal.
        self.network.entities = F.normalize(transe.table.detach()) * self.config.entity_dim**0.5


class CopyNet(MemNet):
    """MemNet with a gate that copies a fact's entity. A baseline of CCM."""

    def new_network(self) -> FlatNetwork:
        return FlatNetwork(self.config, self.symbols, copies=True)


class CCM(MemNet):
    """CCM: attends to the graph around each word, and says a word or one of its entities."""

    Config: ClassVar[type[CCMConfig]] = CCMConfig
    config: CCMConfig

    def new_network(self) -> CCMNetwork:
        return CCMNetwork(self.config, self.symbols)
