"""Mem2Seq (Madotto, Wu and Fung, ACL 2018): hops over a memory of facts and words."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from talkrec.data.context import Context
from talkrec.models.grounded.batches import CUE_KINDS, CUE_STEPS, Batch, Sheet, known
from talkrec.models.grounded.config import Share, Size, SpeakerConfig, StopOn, Words
from talkrec.models.grounded.scenes import Numbering, Symbols
from talkrec.models.grounded.speaker import Outlook, Speaker
from talkrec.models.grounded.writer import GroundedWriter
from talkrec.nn.attention import NEVER, attended
from talkrec.nn.recurrent import Recurrent
from talkrec.text.knowledge import NAME
from talkrec.text.templates import END, ITEM, PADDING, UNKNOWN

TURN_TAGS, NEIGHBOURS, TAILS_OF_A_NAME = 48, 400, 8


class Mem2SeqConfig(SpeakerConfig):
    hops: Annotated[int, Field(ge=1, le=12)] = 3
    """Reads of the memory, in the encoder and at each step of the decoder."""
    equations: Literal["code", "paper"] = "code"
    """The paper's encoder reads no facts, and hands on its last read in place of its query."""
    pointer: Literal["any", "last"] = "any"
    """Which of the cells that hold the true token it learns to point at."""
    masking: Share = 0.15
    """The chance that a training scene has a token as unknown, so that new names are copied."""
    cues: bool = True
    """Marks facts with how long ago their parts were said, and words with their neighbours."""
    vocabulary: Words = 2000
    names: NonNegativeInt = 200
    context_turns: Size = 64
    context_tokens: Size = 320
    facts: Size = 400
    dim: Size = 128
    """Width of the tables and of the GRU."""
    turns: PositiveInt | None = 200_000
    patience: PositiveInt = 8
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 4e-3
    repeats: bool = True
    word_prior: bool = False
    stop_on: StopOn = "accuracy"


class Memory(NamedTuple):
    """A cell's vector is the sum of its tokens'. The cells' own vectors are never formed."""

    counts: Tensor
    """[replies, cells, tokens]: how often each of the scene's distinct tokens is in each cell."""
    tables: list[Tensor]
    """[replies, tokens, dim] each."""
    is_cell: Tensor

    def scores(self, queries: Tensor, table: int) -> Tensor:
        return queries @ self.tables[table].mT @ self.counts.mT

    def read(self, scores: Tensor, table: int) -> Tensor:
        return attended(scores, self.is_cell) @ self.counts @ self.tables[table]


class Recalling(NamedTuple):
    emits: Tensor
    decoder: Any
    memory: Memory
    is_masked: Tensor
    """[replies, symbols]"""


class Mem2SeqNetwork(Speaker):
    loss = "both"

    def __init__(self, config: Mem2SeqConfig, symbols: Symbols) -> None:
        super().__init__(config, symbols, 2 * config.dim)
        self.config, self.size, self.name = config, len(symbols), symbols.numbers[NAME]
        self.points_at_last = self.gate_decides = config.pointer == "last"
        rows = self.size + TURN_TAGS + CUE_KINDS * CUE_STEPS + 2 * NEIGHBOURS
        # The encoder's first query is 0, so it needs no keys. Nor is the decoder's last read used.
        self.encoder_tables, self.decoder_tables = (
            nn.ParameterList(torch.randn(rows, config.dim) * 0.1 for _ in range(count))
            for count in (config.hops, max(config.hops, 2))
        )
        self.decoder = Recurrent("gru", config.dim, config.dim)

    def start(self, batch: Batch) -> Recalling:
        chances = torch.rand(len(batch.words), self.size, device=batch.words.device)
        is_masked = chances < self.config.masking * self.training
        is_masked[:, : ITEM + 1] = False
        bags = self.cells(batch, is_masked)
        tokens, counts = _distinct(bags)
        is_cell, facts = bags[..., 0] != PADDING, batch.targets.shape[1]
        tables = [F.embedding(tokens, own) for own in self.encoder_tables]
        is_paper = self.config.equations == "paper"
        is_read = F.pad(is_cell[:, facts:], (facts, 0)) if is_paper else is_cell
        memory = Memory(counts, tables, is_read)
        query = read = memory.read(is_cell[:, None].float(), 0)
        for hop in range(1, self.config.hops):
            read = memory.read(memory.scores(query, hop - 1), hop)
            query = query + read
        memory = Memory(counts, [F.embedding(tokens, own) for own in self.decoder_tables], is_cell)
        emits = F.pad(torch.cat([batch.targets, batch.words * (batch.words > ITEM)], 1), (0, 1))
        first = self.decoder.starting_at([(read if is_paper else query)[:, 0]])
        return Recalling(emits, first, memory, is_masked)

    def advance(self, tokens: Tensor, state: Recalling) -> tuple[Outlook, Recalling]:
        inputs = F.embedding(self._seen(tokens, state.is_masked), self.decoder_tables[0])
        hidden, decoder = self.decoder(self.dropout(inputs), state.decoder)
        scores = state.memory.scores(hidden, 0)
        query = hidden + (first := state.memory.read(scores, 1))
        for hop in range(1, self.config.hops):
            scores = state.memory.scores(query, hop)
            if hop < self.config.hops - 1:
                query = query + state.memory.read(scores, hop + 1)
        copies = scores.masked_fill(state.emits[:, None] == PADDING, NEVER).logsumexp(2)
        outlook = Outlook(torch.cat([hidden, first], 2), scores, copies - scores[..., -1])
        return outlook, state._replace(decoder=decoder)

    def cell_scores(self, pointer: Tensor) -> Tensor:
        """A word is said only if no single cell beats the sentinel."""
        return pointer

    def cells(self, batch: Batch, is_masked: Tensor) -> Tensor:
        """[scenes, cells, tokens of a cell]: the facts, the words, and last the sentinel."""
        words, sources, targets = (
            self._seen(own, is_masked) for own in (batch.words, batch.sources, batch.targets)
        )
        kinds = torch.arange(CUE_KINDS, device=words.device) * CUE_STEPS + self.size + TURN_TAGS
        is_name = batch.relations == self.name
        # A name's cell has the tails of its row, by which it can be found.
        tails = [
            _shifted(targets, step) * (is_name & (_shifted(batch.sources, step) == batch.sources))
            for step in range(1, TAILS_OF_A_NAME + 1)
        ]
        facts = torch.cat(
            [
                torch.stack([targets, sources, known(batch.relations, self.size), *tails], 2),
                known(batch.relation_words, self.size) * ~is_name[..., None],
                (kinds + batch.cues - 1) * (batch.cues > 0),
            ],
            2,
        )
        turns = batch.ago if self.config.cues else batch.ago[:, :1] - batch.ago
        parts = [words, batch.speakers, self.size + turns.clamp(max=TURN_TAGS - 1)]
        if self.config.cues:
            start = self.size + TURN_TAGS + CUE_KINDS * CUE_STEPS
            common = known(words, NEIGHBOURS)
            parts += [start + _shifted(common, -1), start + NEIGHBOURS + _shifted(common, 1)]
            parts.append(known(batch.kinds_of(batch.words), self.size))
        said = torch.stack(parts, 2) * batch.is_word[..., None]
        sentinel = F.pad(torch.full_like(facts[:, :1, :1], END), (0, facts.shape[2] - 1))
        return torch.cat([facts, F.pad(said, (0, facts.shape[2] - len(parts))), sentinel], 1)

    def _seen(self, tokens: Tensor, is_masked: Tensor) -> Tensor:
        tokens = known(tokens, self.size)
        return tokens.masked_fill(is_masked.gather(1, tokens), UNKNOWN)


class PointerMap(NamedTuple):
    cells: list[str]
    steps: list[str]
    chances: list[list[float]]
    """[steps][cells]"""


class Mem2Seq(GroundedWriter):
    """Mem2Seq: writes task-oriented replies, and copies from a memory of facts and words."""

    Config: ClassVar[type[Mem2SeqConfig]] = Mem2SeqConfig
    presets = {  # noqa: RUF012
        "paper": {"pointer": "last", "cues": False, "masking": 0.2, "dropout": 0, "dim": 256}
        | {"vocabulary": 30_000, "names": 30_000, "context_tokens": 1024, "facts": 1024}
        | {"turns": None, "epochs": 100, "patience": 10, "batch_size": 8, "learning_rate": 1e-3}
    }
    config: Mem2SeqConfig

    def new_network(self) -> Mem2SeqNetwork:
        return Mem2SeqNetwork(self.config, self.symbols)

    def lengths(self, sheets: Sequence[Sheet]) -> Any:
        return np.array(
            [(len(own.facts) + len(own.said)) // 40 * 4096 + len(own.reply) // 8 for own in sheets]
        )

    @torch.inference_mode()
    def pointer_map(self, context: Context) -> PointerMap:
        """Where the pointer lies at each token of its own reply."""
        scene, numbers = self.scene(context), Numbering(self.symbols)
        sheet = self.sheet(scene, numbers)
        [written] = self.written([sheet], [[]])
        batch = Batch.of([sheet._replace(reply=np.array(written.tokens, np.int32))])
        _, pointer, gate, _ = self.network.forced(batch)[0]
        chances = pointer.exp() * gate.sigmoid()[:, None]
        chances[:, -1] = 1 - gate.sigmoid()
        facts = [f.name if f.relation == NAME else " / ".join(f.triple) for f in scene.facts] or [
            ""
        ]
        keys = dict(enumerate(self.symbols.keys)) | {n: key for key, n in numbers.items()}
        cells = [*facts, *(keys[n] for n in sheet.said[:, 0]), "(sentinel)"]
        return PointerMap(cells, self.spelt(scene, numbers, written), chances.tolist())


def _shifted(rows: Tensor, step: int) -> Tensor:
    """Each position gets what lies `step` after it, or the padding."""
    size = rows.shape[1]
    return F.pad(rows, (max(-step, 0), max(step, 0)))[:, max(step, 0) :][:, :size]


def _distinct(bags: Tensor) -> tuple[Tensor, Tensor]:
    """Each scene's distinct tokens, and their counts in each cell."""
    flat = bags.flatten(1)
    is_used = flat.new_zeros(len(flat), int(flat.max()) + 1).scatter_(1, flat, 1)
    places = (is_used.cumsum(1) - 1).gather(1, flat)
    tokens = flat.new_zeros(len(flat), int(places.max()) + 1).scatter_(1, places, flat)
    counts = torch.zeros(*bags.shape[:2], tokens.shape[1], device=bags.device)
    return tokens, counts.scatter_add_(2, places.view_as(bags), (bags != PADDING).float())
