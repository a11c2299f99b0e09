"""The plain Transformer, as a baseline and as the backbone of KBRD's, KGSF's and PCR's replies."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, NamedTuple, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor
from torch.nn import functional as F

from talkrec.models.neural.reply_network import Head, Prompt, ReplyNetwork
from talkrec.models.neural.writer import NeuralWriter, ReplyConfig
from talkrec.models.popularity import Popularity
from talkrec.nn.transformer import LayerCache, Shape, Source, Transformer

PAPER: Mapping[str, object] = {
    "vocabulary": 30_000,
    "context_turns": 1024,
    "context_tokens": 1024,
    "reply_dim": 300,
    "reply_hidden": 300,
    "reply_dropout": 0.1,
    "reply_epochs": 90,
    "reply_steps": None,
    "reply_learning_rate": 1e-3,
    "decoding": "beam",
}


class TransformerConfig(ReplyConfig):
    reply_layers: Annotated[int, Field(ge=1, le=48)] = 2
    """Layers of the encoder, and of the decoder."""
    reply_heads: Annotated[int, Field(ge=1, le=64)] = 2
    """Attention heads."""
    reply_hidden: Annotated[int, Field(ge=1, le=16384)] = 256
    """Width of the feed-forward layers."""
    reply_dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Of the embeddings and of each sublayer's output."""

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        if self.reply_dim % self.reply_heads:
            raise ValueError("reply_dim must be a multiple of reply_heads")
        return self


class DecoderState(NamedTuple):
    cache: list[LayerCache]
    constants: list[Tensor]
    """What the output layer reads of each reply's context."""


class TransformerNetwork(ReplyNetwork):
    """`P(y_t) = softmax(Emb o_t)`"""

    def __init__(self, config: TransformerConfig, num_tokens: int, sources: int = 1) -> None:
        super().__init__()
        shape = Shape(
            config.reply_dim,
            config.reply_layers,
            config.reply_heads,
            config.reply_hidden,
            config.reply_dropout,
        )
        longest = max(config.context_tokens, config.reply_tokens)
        self.transformer = Transformer(shape, num_tokens, longest, sources)

    def encoded(self, prompt: Prompt) -> Source:
        # Positions count back from the end, so the words to be answered always have the same ones.
        return self.transformer.encode(*prompt.tokens.flipped().padded())

    def start(self, prompt: Prompt) -> tuple[Any, Head]:
        cache = self.transformer.start([self.encoded(prompt)])
        return DecoderState(cache, []), partial(plain_logits, self.transformer.embeddings)

    def advance(self, tokens: Tensor, state: DecoderState) -> tuple[Tensor, DecoderState]:
        states, cache = self.transformer.advance(tokens, state.cache)
        return states, DecoderState(cache, state.constants)


def plain_logits(table: Tensor, states: Tensor, owners: Tensor, state: DecoderState) -> Tensor:
    """With `table` given, a head that reads nothing of the context."""
    return F.linear(states, table)


def biased_logits(table: Tensor, states: Tensor, owners: Tensor, state: DecoderState) -> Tensor:
    """With `table` given, a head that adds each reply's first constant: a bias for each token."""
    return torch.addmm(state.constants[0].index_select(0, owners), states, table.T)


class PlainTransformer(NeuralWriter, Popularity):
    """Transformer: writes replies from the words alone. Popularity fills its slots."""

    Config = TransformerConfig
    config: TransformerConfig
    presets = {"paper": PAPER}  # noqa: RUF012
    tasks = ("reply",)

    def reply_network(self) -> ReplyNetwork:
        return TransformerNetwork(self.config, len(self.reply_vocabulary))
