"""TextCNN (Kim, EMNLP 2014), as a baseline that classifies the latest words into an item."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Annotated

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from talkrec.data.context import Context, Turn, shared_words
from talkrec.models.base import TrainingData
from talkrec.models.neural.recommender import (
    Batch,
    NeuralRecommender,
    ScoringNetwork,
    TrainingConfig,
)
from talkrec.models.stages import Runner, State
from talkrec.text.words import words_of

WIDTHS = (2, 3, 4)
PADDING, END_OF_TURN, FIRST_ITEM = 0, 1, 2


class TextCNNConfig(TrainingConfig):
    dim: Annotated[int, Field(ge=1, le=4096)] = 64
    """Width of the token vectors."""
    filters: Annotated[int, Field(ge=1, le=4096)] = 96
    """Filters of each width: 2, 3 and 4 tokens."""
    max_tokens: Annotated[int, Field(ge=1, le=4096)] = 64
    """The most tokens read, counted from the end."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5
    """Of the pooled features."""
    epochs: PositiveInt = 8
    """The most passes over the training chats."""
    batch_size: PositiveInt = 256
    """Turns in a step. Small datasets get smaller batches, so that an epoch has enough steps."""
    learning_rate: PositiveFloat = 3e-3
    """Adam's step size."""


class TextCNNNetwork(ScoringNetwork):
    """`f_k = max_t relu(W_k x_{t..t+k-1} + b_k)`; `z = W dropout([f_2; f_3; f_4]) + b`."""

    def __init__(self, config: TextCNNConfig, num_tokens: int, num_items: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(num_tokens, config.dim, PADDING)
        self.tokens.weight.data *= 0.1
        self.filters = nn.ModuleList(nn.Conv1d(config.dim, config.filters, k) for k in WIDTHS)
        self.dropout = nn.Dropout(config.dropout)
        self.output = nn.Linear(len(WIDTHS) * config.filters, num_items)

    def scores(self, batch: Batch) -> Tensor:
        tokens, is_token = batch.words.padded()  # [turns, length]
        vectors = self.tokens(F.pad(tokens, (0, max(WIDTHS) - 1))).mT
        # A window counts if it starts at a token, so longer batch mates add no windows.
        features = [
            (own(vectors)[:, :, : tokens.shape[1]].relu() * is_token[:, None]).max(2).values
            for own in self.filters
        ]
        return self.output(self.dropout(torch.cat(features, 1)))


class TextCNN(NeuralRecommender):
    """TextCNN: convolutions over the latest words, with each item as one token."""

    Config = TextCNNConfig
    config: TextCNNConfig
    presets = {  # noqa: RUF012
        "paper": {
            "dim": 300,
            "filters": 256,
            "max_tokens": 256,
            "targets": "assistant",
            "batch_size": 8,
            "learning_rate": 1e-3,
            "catch_up_epochs": 0,
        }
    }
    _tokens_of: Callable[[Turn], list[int]]

    def fit(self, data: TrainingData, runner: Runner) -> None:
        self._use_words(shared_words(data.train, lambda turn: words_of(turn.text_without_items)))
        super().fit(data, runner)

    def entities_in(self, context: Context) -> Sequence[int]:
        return ()

    def words_in(self, context: Context) -> Sequence[int]:
        most = self.config.max_tokens
        tokens = [token for turn in context.turns[-most:] for token in self._tokens_of(turn)]
        return tokens[-most:] or [END_OF_TURN]

    def rebuild(self, weights: dict[str, Tensor]) -> ScoringNetwork:
        items = self.graph.num_items
        return TextCNNNetwork(self.config, FIRST_ITEM + items + len(self._words), items).eval()

    def state(self) -> State:
        return {**super().state(), "vocabulary": list(self._words)}

    def restore(self, state: State) -> None:
        self._use_words(state["vocabulary"])
        super().restore(state)

    def _use_words(self, words: Sequence[str]) -> None:
        self._words = {word: n for n, word in enumerate(words, FIRST_ITEM + self.graph.num_items)}
        self._tokens_of = lru_cache(256)(lambda turn: [*self._tokens_in(turn), END_OF_TURN])

    def _tokens_in(self, turn: Turn) -> Iterator[int]:
        position = 0
        for node, start, end in turn.mentions:
            if node in turn.items:
                yield from filter(None, map(self._words.get, words_of(turn.text[position:start])))
                yield FIRST_ITEM + node
                position = max(position, end)
        yield from filter(None, map(self._words.get, words_of(turn.text[position:])))
