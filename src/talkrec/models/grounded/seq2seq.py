"""The baselines that read only text: Seq2Seq, with attention or Ptr-Unk, and HRED."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from talkrec.models.grounded.batches import Batch, Sheet, turn_states, word_vectors
from talkrec.models.grounded.config import Layers, RecurrentConfig, Size
from talkrec.models.grounded.scenes import Numbering, Scene, Symbols
from talkrec.models.grounded.speaker import Outlook, Speaker, no_cells
from talkrec.models.grounded.writer import GroundedWriter
from talkrec.nn.attention import AdditiveAttention, attended
from talkrec.nn.recurrent import Cell, Recurrent, RunEncoder
from talkrec.text.knowledge import NAME
from talkrec.text.templates import ITEM

ATTENTION_SHRINKAGE = 4


class Seq2SeqConfig(RecurrentConfig):
    cell: Cell = "gru"
    """The kind of recurrent layer."""
    layers: Layers = 1
    """Recurrent layers in the encoder, and in the decoder."""
    attention: Literal["none", "additive", "pointer"] = "additive"
    """With `pointer` it is Ptr-Unk: a trained gate copies the most attended input word."""
    fact_tokens: Size | Literal[0] = 0
    """Writes the facts before the conversation, in up to this many tokens."""


class Reading(NamedTuple):
    emits: Tensor
    decoder: Any
    states: Tensor
    """[replies, tokens, dim]"""
    keys: Tensor
    is_word: Tensor


class Seq2SeqNetwork(Speaker):
    def __init__(self, config: Seq2SeqConfig, symbols: Symbols) -> None:
        super().__init__(config, symbols, config.dim)
        dim, self.kind = config.dim, config.attention
        self.words = word_vectors(config, symbols)
        self.relations = range(symbols.words, symbols.words + symbols.relations)
        self.encoder = Recurrent(config.cell, config.word_dim, dim, config.layers)
        self.decoder = Recurrent(config.cell, config.word_dim, dim, config.layers)
        if self.kind != "none":
            self.attention = AdditiveAttention(dim, dim, attention_dim(dim))
            self.join = nn.Linear(2 * dim, dim)
        if self.kind == "pointer":
            self.gate = nn.Linear(dim, 1)
            self.loss, self.gate_decides = "both", True

    def start(self, batch: Batch) -> Reading:
        states, finals = self.encoder.read(self.words(batch.words), batch.is_word)
        keys = states[:, :, :0] if self.kind == "none" else self.attention.keys(states)
        emits = no_cells(batch)
        if self.kind == "pointer":
            is_relation = (batch.words >= self.relations.start) & (
                batch.words < self.relations.stop
            )
            emits = batch.words * ((batch.words > ITEM) & ~is_relation)
        return Reading(emits, self.decoder.starting_at(finals), states, keys, batch.is_word)

    def advance(self, tokens: Tensor, state: Reading) -> tuple[Outlook, Reading]:
        hidden, decoder = self.decoder(self.words(tokens), state.decoder)
        state = state._replace(decoder=decoder)
        if self.kind == "none":
            return Outlook(hidden), state
        scores = self.attention(hidden, state.keys)
        read = attended(scores, state.is_word) @ state.states
        joined = torch.tanh(self.join(torch.cat([hidden, read], 2)))
        if self.kind == "pointer":
            return Outlook(joined, scores, self.gate(hidden)[..., 0]), state
        return Outlook(joined), state


class Seq2Seq(GroundedWriter):
    """A recurrent encoder and decoder: the baseline of CCM, NKD and Mem2Seq."""

    Config: ClassVar[type[Seq2SeqConfig]] = Seq2SeqConfig
    presets = {  # noqa: RUF012
        "paper": {"layers": 2, "dim": 512, "word_dim": 300, "vocabulary": 30_000, "turns": None}
        | {"reply_tokens": 60, "batch_size": 100, "learning_rate": 1e-4, "patience": 20}
        | {"word_prior": False}
    }
    config: Seq2SeqConfig
    cells_are_facts = False

    @property
    def reads_facts(self) -> bool:
        return self.config.fact_tokens > 0

    def new_network(self) -> Seq2SeqNetwork:
        return Seq2SeqNetwork(self.config, self.symbols)

    def sheet(self, scene: Scene, numbers: Numbering | None = None) -> Sheet:
        """A row of given facts has its head once, and then each relation and tail."""
        sheet, name = super().sheet(scene, numbers), self.symbols.numbers[NAME]
        tokens, head = [], None
        for source, relation, target in sheet.facts[:, :3].tolist():
            tokens += [source] * (source != head) + [relation, target] * (relation != name)
            head = source
        rows = np.zeros((min(len(tokens), self.config.fact_tokens), 3), np.int32)
        rows[:, 0] = tokens[: len(rows)]
        return sheet._replace(said=np.concatenate([rows, sheet.said]), facts=sheet.facts[:0])

    def lengths(self, sheets: Sequence[Sheet]) -> Any:
        if not self.reads_facts:
            return super().lengths(sheets)
        return np.array([len(own.said) // 24 * 4096 + len(own.reply) for own in sheets])


class HREDConfig(RecurrentConfig):
    context_turns: Size = 3
    context_tokens: Size = 96
    cell: Cell = "lstm"
    """The kind of recurrent layer."""


class Summary(NamedTuple):
    emits: Tensor
    decoder: Any
    context: Tensor
    """[replies, dim]"""


class HREDNetwork(Speaker):
    def __init__(self, config: HREDConfig, symbols: Symbols) -> None:
        super().__init__(config, symbols, config.dim)
        dim = config.dim
        self.words = word_vectors(config, symbols)
        self.turns = RunEncoder(config.cell, config.word_dim, dim)
        self.context, self.first = Recurrent(config.cell, dim, dim), nn.Linear(dim, dim)
        self.decoder = Recurrent(config.cell, config.word_dim + dim, dim)

    def start(self, batch: Batch) -> Summary:
        _, [context] = self.context.read(*turn_states(self.turns, self.words(batch.words), batch))
        decoder = self.decoder.starting_at([torch.tanh(self.first(context))])
        return Summary(no_cells(batch), decoder, context)

    def advance(self, tokens: Tensor, state: Summary) -> tuple[Outlook, Summary]:
        context = state.context[:, None].expand(-1, tokens.shape[1], -1)
        hidden, decoder = self.decoder(torch.cat([self.words(tokens), context], 2), state.decoder)
        return Outlook(hidden), state._replace(decoder=decoder)


class HRED(GroundedWriter):
    """HRED: one recurrent layer reads each turn, and another the turns. A baseline of NKD."""

    Config: ClassVar[type[HREDConfig]] = HREDConfig
    presets = {  # noqa: RUF012
        "paper": {"dim": 1024, "word_dim": 512, "vocabulary": 30_000, "turns": None}
        | {"context_turns": 16, "context_tokens": 512, "learning_rate": 1e-3, "word_prior": False}
    }
    config: HREDConfig
    reads_facts = False

    def new_network(self) -> HREDNetwork:
        return HREDNetwork(self.config, self.symbols)


def attention_dim(dim: int) -> int:
    """Additive attention's hidden layer is worked out for every pair, so it is kept narrow."""
    return max(dim // ATTENTION_SHRINKAGE, 16)
