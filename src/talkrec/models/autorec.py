"""AutoRec (Sedhain et al., WWW 2015), as a baseline that sees only which items were named."""

from collections.abc import Sequence
from typing import Annotated

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from talkrec.data.context import Context
from talkrec.models.neural.recommender import (
    Batch,
    NeuralRecommender,
    ScoringNetwork,
    TrainingConfig,
)


class AutoRecConfig(TrainingConfig):
    dim: Annotated[int, Field(ge=1, le=4096)] = 64
    """Width of the hidden layer."""
    epochs: PositiveInt = 20
    """The most passes over the training chats."""
    patience: PositiveInt = 2
    """Epochs without a better validation score before training stops."""
    batch_size: PositiveInt = 256
    """Turns in a step. Small datasets get smaller batches, so that an epoch has enough steps."""
    learning_rate: PositiveFloat = 1e-2
    """Adam's step size."""


class AutoRecNetwork(ScoringNetwork):
    """`z = W_2 sigmoid(W_1 r + b_1) + b_2`. As `r` is sparse, `W_1 r` is a sum of rows."""

    def __init__(self, dim: int, num_items: int) -> None:
        super().__init__()
        self.items = nn.EmbeddingBag.from_pretrained(
            torch.zeros(num_items, dim), freeze=False, mode="sum"
        )
        self.bias = nn.Parameter(torch.zeros(dim))
        self.output = nn.Linear(dim, num_items)

    def scores(self, batch: Batch) -> Tensor:
        weights = batch.weights and batch.weights.values
        named = self.items(batch.entities.values, batch.entities.offsets, weights)
        return self.output(torch.sigmoid(named + self.bias))


class AutoRec(NeuralRecommender):
    """AutoRec: an autoencoder over the items named so far."""

    Config = AutoRecConfig
    config: AutoRecConfig
    presets = {  # noqa: RUF012
        "paper": {
            "dim": 1000,
            "targets": "assistant",
            "epochs": 50,
            "patience": 5,
            "stop_on": "loss",
            "batch_size": 64,
            "learning_rate": 1e-3,
            "catch_up_epochs": 0,
        }
    }

    def entities_in(self, context: Context) -> Sequence[int]:
        return sorted(context.items)

    def rebuild(self, weights: dict[str, Tensor]) -> ScoringNetwork:
        return AutoRecNetwork(self.config.dim, self.graph.num_items)
