"""GenDS (Zhu et al., 2017): chooses entities by their kind, so that it can say unseen ones.

A dataset states no types, so an entity's type is the relation that leads to it.
"""

from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from talkrec.models.grounded.batches import Batch, Cues, known, word_vectors
from talkrec.models.grounded.config import RecurrentConfig, Size
from talkrec.models.grounded.scenes import Symbols
from talkrec.models.grounded.seq2seq import attention_dim
from talkrec.models.grounded.speaker import Outlook, Speaker, by_reply
from talkrec.models.grounded.writer import GroundedWriter
from talkrec.nn.attention import AdditiveAttention, Matcher, attended
from talkrec.nn.recurrent import Recurrent
from talkrec.text.templates import PADDING


class GenDSConfig(RecurrentConfig):
    facts: Size = 32


class Enquiry(NamedTuple):
    emits: Tensor
    decoder: Any
    states: Tensor
    keys: Tensor
    is_word: Tensor
    matches: Tensor
    """[replies, facts]: `log r_e`"""
    type_keys: Tensor
    is_said: Tensor


class GenDSNetwork(Speaker):
    def __init__(self, config: GenDSConfig, symbols: Symbols) -> None:
        super().__init__(config, symbols, config.dim)
        dim, word_dim, narrow = config.dim, config.word_dim, attention_dim(config.dim)
        self.words, self.cues = word_vectors(config, symbols), Cues(word_dim)
        self.encoder, self.decoder = (Recurrent("gru", word_dim, dim) for _ in range(2))
        self.attention, self.join = AdditiveAttention(dim, dim, narrow), nn.Linear(2 * dim, dim)
        self.match, self.fit = (
            Matcher(dim, word_dim, dim),
            Matcher(dim + word_dim, word_dim, narrow),
        )
        self.update = Matcher(dim + word_dim, 1, narrow)
        self.gate, self.types = nn.Linear(dim, 1), nn.Linear(dim, symbols.relations)

    def start(self, batch: Batch) -> Enquiry:
        states, finals = self.encoder.read(self.words(_typed(batch.words, batch)), batch.is_word)
        types = self.words(batch.relations)
        matches = self.match(finals[0][:, None], self.match.keys(types + self.cues(batch)))
        return Enquiry(
            batch.targets,
            self.decoder.starting_at(finals),
            states,
            self.attention.keys(states),
            batch.is_word,
            F.logsigmoid(matches[:, 0]),
            self.fit.keys(types),
            torch.zeros_like(batch.is_fact),
        )

    def advance(self, tokens: Tensor, state: Enquiry) -> tuple[Outlook, Enquiry]:
        inputs = self.words(tokens)
        hidden, decoder = self.decoder(inputs, state.decoder)
        read = attended(self.attention(hidden, state.keys), state.is_word) @ state.states
        hidden = torch.tanh(self.join(torch.cat([hidden, read], 2)))
        step = torch.cat([hidden, inputs], 2)
        is_said = said_so_far(tokens, state.emits) | state.is_said[:, None]
        flags = torch.arange(2.0, device=step.device)[None, :, None]
        fresh, again = self.update(step, self.update.keys(flags)).split(1, 2)
        scores = F.logsigmoid(self.fit(step, state.type_keys)) + state.matches[:, None]
        scores = scores + F.logsigmoid(torch.where(is_said, again, fresh))
        outlook = Outlook(hidden, scores, self.gate(hidden)[..., 0])
        return outlook, state._replace(decoder=decoder, is_said=is_said[:, -1])

    def extra_losses(self, batch: Batch, hidden: Tensor, state: Any) -> Tensor:
        """Of the reply with a type in place of each entity. Types follow the words' numbers."""
        logits = torch.cat([self.output(hidden), self.types(hidden)], 1)
        tokens = _typed(batch.replies, batch)[batch.replies != PADDING]
        losses = F.cross_entropy(logits, known(tokens, logits.shape[1]), reduction="none")
        return by_reply(losses, batch)


def said_so_far(tokens: Tensor, emits: Tensor) -> Tensor:
    """[replies, steps, cells]: whether what a cell gives is among the tokens up to a step."""
    return (tokens[:, :, None] == emits[:, None]).cumsum(1) > 0


def _typed(tokens: Tensor, batch: Batch) -> Tensor:
    kinds = batch.kinds_of(tokens)
    return torch.where(kinds == PADDING, tokens, kinds)


class GenDS(GroundedWriter):
    """GenDS: matches the message with facts, and says entities by their kind. A baseline of NKD."""

    Config: ClassVar[type[GenDSConfig]] = GenDSConfig
    presets = {  # noqa: RUF012
        "paper": {"dim": 1024, "word_dim": 512, "vocabulary": 30_000, "turns": None}
        | {"cues": False, "facts": 20, "learning_rate": 1e-3, "word_prior": False}
    }
    config: GenDSConfig

    def new_network(self) -> GenDSNetwork:
        return GenDSNetwork(self.config, self.symbols)
