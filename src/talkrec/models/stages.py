"""How a model asks for training: gradient steps, or a one-shot fit."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
lazy from torch import nn, optim

MIN_STEPS = 48

State = dict[str, Any]
"""NumPy arrays and JSON values, by name."""

Place = Callable[[Any], Any]
"""Moves a batch to where the network is."""


# A dataclass reads its annotations, which would import PyTorch. It does not look inside an alias.
type Network = nn.Module
type MakeOptimizer = Callable[[Iterable[nn.Parameter]], optim.Optimizer]


@dataclass(frozen=True)
class GradientStage:
    name: str
    network: Network
    """Called on a batch, it gives one loss for each example."""
    examples: NDArray[np.int64]
    """The example numbers of one epoch; a number may be there more than once."""
    batch: Callable[[NDArray[np.int64]], Any]
    """Makes tensors, or named tuples of them, from example numbers."""
    optimizer: MakeOptimizer
    epochs: int
    batch_size: int
    decay: bool = False
    """Lowers the learning rate to zero along a straight line."""
    warm_up: float = 0.0
    """The share of the steps over which the learning rate first rises."""
    clip_norm: float | None = None
    is_divided: bool = True
    """Several processes take a share of each batch. Otherwise each takes all, with one dropout."""
    bfloat16: bool = False
    """Its products are taken in bfloat16, on a processor that has it."""
    lengths: NDArray[np.int64] | None = None
    """By example number. A batch then holds examples of like length, which spares padding."""
    observe: Callable[[Place], dict[str, float]] | None = None
    """Figures for the learning curve. They decide nothing."""
    observations_an_epoch: int = 0
    validate: Callable[[Place], float] | None = None
    """Higher is better. The weights of the best epoch are kept."""
    patience: int = 1
    """The stage ends after this many epochs whose validation score is below the best."""


def batch_size_for(examples: int, most: int, min_steps: int = MIN_STEPS) -> int:
    """A small dataset gets smaller batches, so that an epoch still has about `min_steps` steps."""
    return min(most, examples // min_steps + 1)


class Runner(Protocol):
    """Runs a model's stages. After a stop, the outcomes of finished ones are replayed from disk."""

    seed: int
    has_bfloat16: bool
    """Whether the training device has it in hardware."""
    cache: Path
    """A folder for large files. It outlasts a stop, and goes when training ends."""

    def placed(self, network: nn.Module) -> AbstractContextManager[Place]:
        """Keeps a network on the training device for a while."""

    def descend(self, stage: GradientStage) -> None:
        """Trains the stage's network in place, and leaves it on the CPU."""

    def once(self, name: str, fit: Callable[[], State]) -> State:
        """Runs a one-shot fit, which must have no effect besides its result and the cache."""

    def note(self, message: str) -> None:
        """Tells the user something in one line, such as what the data lacks."""


def unmoved(batch: Any) -> Any:
    """The `Place` of a network on the CPU."""
    return batch


def nest(prefix: str, state: Mapping[str, Any]) -> State:
    return {f"{prefix}.{name}": value for name, value in state.items()}


def part(prefix: str, state: Mapping[str, Any]) -> State:
    """Undoes `nest`."""
    start = f"{prefix}."
    return {name[len(start) :]: value for name, value in state.items() if name.startswith(start)}


def without(prefix: str, state: Mapping[str, Any]) -> State:
    """All but what `part` gives."""
    return {name: value for name, value in state.items() if not name.startswith(f"{prefix}.")}
