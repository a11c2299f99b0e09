"""Dual-LSTM, Tri-LSTM and their memory networks (Young et al., AAAI 2018), which rank replies."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from talkrec.data.context import Context, Turn
from talkrec.errors import TalkrecError
from talkrec.models.base import Allowed, Response, Selector
from talkrec.models.grounded.batches import Batch, Sheet, known, padded, word_vectors
from talkrec.models.grounded.config import EmbeddingConfig, Size
from talkrec.models.grounded.model import BATCH, GroundedModel
from talkrec.models.grounded.scenes import Scene, Symbols
from talkrec.models.stages import Place
from talkrec.nn.attention import NEVER, attended
from talkrec.nn.lists import top_positions
from talkrec.nn.recurrent import Recurrent
from talkrec.text.phrases import said_in
from talkrec.text.templates import END, PADDING, UNKNOWN

LISTS_KEPT, MAX_RANKED, VALIDATION_RIVALS = 8, 100, 9


class SelectorConfig(EmbeddingConfig):
    network: Literal["lstm", "memory"] = "lstm"
    """The memory network sums word vectors, and weighs assertions by the message."""
    negatives: PositiveInt = 16
    """Other replies of the batch that each true one is set against."""
    facts: Size = 48
    """The most assertions that are read for a message."""
    epochs: PositiveInt = 8
    turns: PositiveInt | None = 60_000


class Encoded(NamedTuple):
    """A batch of messages, as what a reply's vector is multiplied by."""

    message: Tensor
    """[messages, width]"""
    assertions: Tensor
    """[messages, assertions, width]"""
    is_fact: Tensor
    attention: Tensor
    """[messages, assertions]: the memory network's."""


class SelectorNetwork(nn.Module):
    def __init__(self, config: SelectorConfig, symbols: Symbols, *, reads_facts: bool) -> None:
        super().__init__()
        self.config, self.words = config, word_vectors(config, symbols)
        self.is_lstm, self.reads_facts = config.network == "lstm", reads_facts
        self.bias = nn.Parameter(torch.zeros(()))
        if self.is_lstm:
            self.encoder = Recurrent("lstm", config.word_dim, config.dim)
            self.of_message = nn.Linear(config.dim, config.dim, bias=False)
            nn.init.eye_(self.of_message.weight)
        if self.is_lstm and reads_facts:
            self.assertion_encoder = Recurrent("lstm", config.word_dim, config.word_dim)
            self.of_assertion = nn.Linear(config.word_dim, config.dim, bias=False)

    def text(self, tokens: Tensor) -> Tensor:
        vectors, is_real = self.words(tokens), tokens != PADDING
        if self.is_lstm:
            return self.encoder.read(vectors, is_real)[1][0]
        return (vectors * is_real[..., None]).sum(1) / is_real.sum(1, keepdim=True).sqrt()

    def encoded(self, batch: Batch) -> Encoded:
        message, is_fact = self.text(batch.words), batch.is_fact
        triples = torch.stack([batch.sources, batch.relations, batch.targets], 2)
        # Each distinct assertion is read once for the batch.
        distinct, places = (
            known(triples, len(self.words.table)).flatten(0, 1).unique(dim=0, return_inverse=True)
        )
        if self.is_lstm and self.reads_facts:
            whole = torch.ones_like(distinct, dtype=torch.bool)
            own = self.of_assertion(self.assertion_encoder.read(self.words(distinct), whole)[1][0])
        else:
            own = self.text(distinct.clamp(min=UNKNOWN))
        assertions = F.embedding(places.view_as(is_fact), own)
        attention = attended(message[:, None] @ assertions.mT, is_fact)
        if self.is_lstm:
            return Encoded(self.of_message(message), assertions, is_fact, attention[:, 0])
        return Encoded(
            message + (attention @ assertions)[:, 0], assertions, is_fact, attention[:, 0]
        )

    def scores(self, encoded: Encoded, replies: Tensor) -> tuple[Tensor, Tensor]:
        """For replies [messages, candidates, width]: their logits, and the assertion that won."""
        logits = (replies @ encoded.message[:, :, None])[..., 0] + self.bias
        if not (self.is_lstm and self.reads_facts):
            return logits, encoded.attention.argmax(1, keepdim=True).expand_as(logits)
        matches = (replies @ encoded.assertions.mT).masked_fill(~encoded.is_fact[:, None], NEVER)
        best, winners = matches.max(2)
        return logits + best * encoded.is_fact.any(1, keepdim=True), winners

    def against_others(self, batch: Batch, count: int) -> tuple[Tensor, Tensor]:
        """Logits for each message's own reply and for the next ones; and which of those differ."""
        rows = torch.arange(len(batch.replies), device=batch.replies.device)
        others = (rows[:, None] + rows[: count + 1]) % len(rows)
        replies = F.embedding(others, self.text(batch.replies))
        differs = (batch.replies[others[:, 1:]] != batch.replies[:, None]).any(2)
        return self.scores(self.encoded(batch), replies)[0], differs

    def forward(self, batch: Batch) -> Tensor:
        logits, differs = self.against_others(batch, self.config.negatives)
        wrong = (F.logsigmoid(-logits[:, 1:]) * differs).sum(1) / differs.sum(1).clamp(min=1)
        return -F.logsigmoid(logits[:, 0]) - wrong


class DualLSTM(GroundedModel, Selector):
    """Ranks the replies that it is given by the message alone: Tri-LSTM's baseline."""

    Config: ClassVar[type[SelectorConfig]] = SelectorConfig
    presets = {  # noqa: RUF012
        "paper": {"word_dim": 100, "vocabulary": 30_000, "names": 30_000, "facts": 512}
        | {"negatives": 1, "dropout": 0, "turns": None, "learning_rate": 1e-3}
    }
    config: SelectorConfig
    network: SelectorNetwork
    reads_facts = False

    def new_network(self) -> SelectorNetwork:
        return SelectorNetwork(self.config, self.symbols, reads_facts=self.reads_facts)

    def scene(
        self, context: Context, reply: Turn | None = None, allowed: Allowed | None = None
    ) -> Scene:
        """Nothing is copied, and a reply must be cut the same way whatever message it follows."""
        scene = super().scene(context, None, allowed)
        return scene._replace(reply=self._cut(reply.text)) if reply else scene

    def lengths(self, sheets: Sequence[Sheet]) -> Any:
        """Not by the reply, whose rivals are its batch mates."""
        return np.array([len(own.said) // 8 for own in sheets])

    def validate(self, sheets: Sequence[Sheet], place: Place) -> float:
        """Recall@1 among ten."""
        hits = 0
        for _, batch in self.batches(
            [sheets[n] for n in np.random.default_rng(0).permutation(len(sheets)).tolist()]
        ):
            logits, differs = self.network.against_others(place(batch), VALIDATION_RIVALS)
            hits += int((~((logits[:, 1:] >= logits[:, :1]) & differs).any(1)).sum())
        return hits / len(sheets)

    @torch.inference_mode()
    def respond(
        self, contexts: Sequence[Context], allowed: Sequence[Allowed | None]
    ) -> list[list[Response]]:
        if not all(context.candidates for context in contexts):
            raise TalkrecError(
                "This model ranks replies, and was given none. Pass --replies FILE, or give the "
                'conversation "candidates".'
            )
        ranked = {}
        scenes = [self.scene(own, None, mask) for own, mask in zip(contexts, allowed, strict=True)]
        for numbers, batch in self.batches(list(map(self.sheet, scenes))):
            encoded = self.network.encoded(batch)
            for row, number in enumerate(numbers):
                own = Encoded._make(part[row : row + 1] for part in encoded)
                ranked[number] = self._ranked(own, scenes[number], contexts[number].candidates)
        return [ranked[number] for number in range(len(contexts))]

    def _ranked(
        self, encoded: Encoded, scene: Scene, candidates: tuple[str, ...]
    ) -> list[Response]:
        [logits], [winners] = self.network.scores(encoded, self._vectors(candidates)[None])
        facts, chances = scene.facts if self.reads_facts else (), logits.double().sigmoid()
        return [
            Response(candidates[n], (facts[winners[n]].triple,) if facts else (), float(chances[n]))
            for n in top_positions(logits.numpy(), MAX_RANKED).tolist()
        ]

    @cached_property
    def _vectors(self) -> Any:
        """A file of approved replies is encoded once."""

        def vectors(replies: tuple[str, ...]) -> Tensor:
            numbers, most = self.symbols.numbers, self.config.reply_tokens
            tokens = [
                np.array([*(numbers.get(key, UNKNOWN) for key in self._cut(own).keys), END][:most])
                for own in replies
            ]
            starts = range(0, len(tokens), BATCH)
            return torch.cat([self.network.text(padded(tokens[n : n + BATCH])) for n in starts])

        return lru_cache(LISTS_KEPT)(vectors)

    def _cut(self, text: str) -> Any:
        return said_in(Turn("assistant", text), self.graph)


class TriLSTM(DualLSTM):
    """Tri-LSTM: ranks the replies that it is given, by the message and the best assertion."""

    reads_facts = True
