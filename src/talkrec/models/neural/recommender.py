"""What the networks that score every item share: examples, batches, and the training stage."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from talkrec.data.context import Context, Example, examples_of
from talkrec.data.conversation import Role
from talkrec.models.base import Scorer, TrainingData
from talkrec.models.stages import GradientStage, Place, Runner, State, batch_size_for, unmoved
from talkrec.nn.bags import Bags
from talkrec.nn.lists import Indices
from talkrec.nn.losses import cross_entropy
from talkrec.nn.weights import arrays_of, tensors_in
from talkrec.options import Options

MIN_RANKING_STEPS = 24
VALIDATION_BATCH = 2048


class TrainingConfig(Options):
    targets: Literal["assistant", "both"] = "both"
    """Whose turns give training targets."""
    epochs: PositiveInt = 3
    """The most passes over the training chats."""
    patience: PositiveInt = 1
    """Epochs without a better validation score before training stops."""
    stop_on: Literal["recall", "loss"] = "recall"
    """The validation score: Recall@1 + Recall@50 (less deep under 200 items), or the loss."""
    batch_size: PositiveInt = 1024
    """Turns in a step. Small datasets get smaller batches, so that an epoch has enough steps."""
    learning_rate: PositiveFloat = 3e-3
    """Adam's step size."""
    amsgrad: bool = False
    """Use Adam's AMSGrad variant."""
    clip_norm: PositiveFloat | None = None
    """The largest gradient norm."""
    catch_up_epochs: NonNegativeInt = 1
    """Last passes over the validation chats and as many of the latest training chats."""
    curve_points: Annotated[int, Field(ge=0, le=100)] = 0
    """How often in an epoch the validation Recall@10 is recorded, for a learning curve."""


class Batch(NamedTuple):
    entities: Bags
    words: Bags
    targets: Bags
    history: Bags
    weights: Bags | None = None
    """A number for each entry of `entities`."""

    def select(self, examples: Indices) -> Batch:
        return Batch._make(bags and bags.select(examples) for bags in self)


class ScoringNetwork(nn.Module):
    """Called on a batch, it gives each turn's loss."""

    @abstractmethod
    def scores(self, batch: Batch) -> Tensor:
        """[turns, items]"""

    def forward(self, batch: Batch) -> Tensor:
        return cross_entropy(self.scores(batch), batch.targets)


class Examples(Protocol):
    def select(self, examples: Indices) -> Any:
        """A batch, with `targets`."""


class Lessons(NamedTuple):
    examples: list[Example]
    train: Indices
    valid: Indices
    latest: Indices
    """The validation chats' examples, and those of as many of the latest training chats."""


def lessons_in(data: TrainingData, config: TrainingConfig) -> Lessons:
    roles: tuple[Role, ...] = (
        ("assistant",) if config.targets == "assistant" else ("assistant", "user")
    )
    examples = examples_of([*data.train, *data.valid], roles)
    chats = np.array([example.conversation for example in examples])
    is_assistant = np.array([example.role == "assistant" for example in examples])
    return Lessons(
        examples,
        train=np.flatnonzero(chats < len(data.train)),
        valid=np.flatnonzero((chats >= len(data.train)) & is_assistant),
        latest=np.flatnonzero(chats >= len(data.train) - len(data.valid)),
    )


class NeuralScorer(Scorer):
    """Trains `network` on the turns that name items, whatever form its batches have."""

    config: TrainingConfig
    network: ScoringNetwork
    scoring_batch: ClassVar[int] = VALIDATION_BATCH

    @property
    def learns_from_valid(self) -> bool:
        return self.config.catch_up_epochs > 0

    def descend(self, batch: Examples, lessons: Lessons, runner: Runner) -> None:
        config = self.config
        stage = self.stage("recommend", self.network, batch, lessons.train, config.epochs)
        if len(lessons.valid):
            stage = replace(
                stage,
                validate=partial(self._validate, batch, lessons.valid),
                patience=config.patience,
                observe=partial(self._recall_at_10, batch, lessons.valid),
                observations_an_epoch=config.curve_points,
            )
        runner.descend(stage)
        if config.catch_up_epochs and len(lessons.latest):
            epochs = config.catch_up_epochs
            stage = self.stage("catch up", self.network, batch, lessons.latest, epochs)
            runner.descend(replace(stage, decay=True))

    def stage(
        self, name: str, network: nn.Module, batch: Any, examples: Indices, epochs: int
    ) -> GradientStage:
        config = self.config
        return GradientStage(
            name=name,
            network=network,
            examples=examples,
            batch=batch.select,
            optimizer=partial(
                torch.optim.Adam, lr=config.learning_rate, amsgrad=config.amsgrad, fused=True
            ),
            epochs=epochs,
            batch_size=batch_size_for(len(examples), config.batch_size, MIN_RANKING_STEPS),
            clip_norm=config.clip_norm,
        )

    def scores_by_length(self, batch: Examples, lengths: Indices) -> NDArray[np.float32]:
        """[examples, items], from batches of like length."""
        order = lengths.argsort(kind="stable")
        scores = torch.cat([own for own, _ in self._scored(batch, order, unmoved)])
        return scores.numpy()[order.argsort()]

    def _scored(
        self, batch: Examples, examples: Indices, place: Place
    ) -> Iterator[tuple[Tensor, Bags]]:
        for start in range(0, len(examples), self.scoring_batch):
            turns = place(batch.select(examples[start : start + self.scoring_batch]))
            yield self.network.scores(turns), turns.targets

    def _recall_at_10(self, batch: Examples, examples: Indices, place: Place) -> dict[str, float]:
        hits = [
            _hits(scores, targets, min(10, scores.shape[1])).any(1)
            for scores, targets in self._scored(batch, examples, place)
        ]
        return {"recall@10": float(torch.cat(hits).float().mean())}

    def _validate(self, batch: Examples, examples: Indices, place: Place) -> float:
        total = count = 0.0
        for scores, targets in self._scored(batch, examples, place):
            if self.config.stop_on == "loss":
                total -= float(cross_entropy(scores, targets).sum())
            else:
                # In a small catalogue every target is in the top 50, which tells nothing.
                hits = _hits(scores, targets, min(50, scores.shape[1] // 4 + 1))
                total += float(hits[:, 0].sum() + hits.sum())
            count += len(targets.values)
        return total / count


class NeuralRecommender(NeuralScorer):
    """Its batches are bags of entities and words."""

    def build(self, batch: Batch, data: TrainingData) -> tuple[ScoringNetwork, Batch]:
        """A network to train on these examples, and the examples in its own node numbers."""
        return self.rebuild({}), batch

    @abstractmethod
    def rebuild(self, weights: dict[str, Tensor]) -> ScoringNetwork:
        """A network of the shape of a trained one, to load these weights into."""

    def entities_in(self, context: Context) -> Sequence[int]:
        return context.nodes

    def inputs_in(self, context: Context) -> dict[str, list[str]]:
        return {"entities": list(map(self.graph.name, self.entities_in(context)))}

    def history_in(self, context: Context) -> Sequence[int]:
        return ()

    def words_in(self, context: Context) -> Sequence[int]:
        return ()

    def pretrain(self, batch: Batch, examples: Indices, runner: Runner) -> None:
        """Stages that come before the recommendation stage."""

    def fit(self, data: TrainingData, runner: Runner) -> None:
        lessons = lessons_in(data, self.config)
        self.network, batch = self.build(self.batch_of(lessons.examples), data)
        self.pretrain(batch, lessons.train, runner)
        self.descend(batch, lessons, runner)

    def state(self) -> State:
        return arrays_of(self.network)

    def restore(self, state: State) -> None:
        weights = tensors_in(state)
        self.network = self.rebuild(weights)
        self.network.load_state_dict(weights)

    @torch.inference_mode()
    def score(self, contexts: Sequence[Context]) -> NDArray[np.float32]:
        return self.network.scores(self.inputs(contexts)).numpy()

    def batch_of(self, examples: Sequence[Example]) -> Batch:
        return self.inputs([e.context for e in examples], (e.targets for e in examples))

    def inputs(self, contexts: Sequence[Context], targets: Iterable[Sequence[int]] = ()) -> Batch:
        readers = (self.entities_in, self.words_in, self.history_in)
        entities, words, history = (Bags.of(map(read, contexts)) for read in readers)
        return Batch(entities, words, Bags.of(targets), history)


def popularity_biases(targets: Tensor, num_items: int) -> Tensor:
    """A start for the items' biases, which a CPU's few steps could not reach."""
    logs = targets.bincount(minlength=num_items).log1p()
    return logs - logs.mean()


def _hits(scores: Tensor, targets: Bags, depth: int) -> Tensor:
    """[targets, depth]: where each target is among the best of its turn."""
    return scores.topk(depth).indices[targets.owners] == targets.values[:, None]
