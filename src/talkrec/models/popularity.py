"""The baseline that every result is shown beside."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from talkrec.data.context import Context, LinkedConversation, examples_of
from talkrec.models.base import Allowed, Ranking, Scorer, TrainingData
from talkrec.models.stages import Runner, State


class Popularity(Scorer):
    """The items that the assistant named most often in training, whatever is said."""

    counts: NDArray[np.float32]

    def fit(self, data: TrainingData, runner: Runner) -> None:
        self.counts = target_counts(data.train, self.graph.num_items)

    def state(self) -> State:
        return {"counts": self.counts}

    def restore(self, state: State) -> None:
        self.counts = state["counts"]

    def score(self, contexts: Sequence[Context]) -> NDArray[np.float32]:
        return np.broadcast_to(self.counts, (len(contexts), len(self.counts)))

    def rank(
        self, contexts: Sequence[Context], top: int, allowed: Sequence[Allowed]
    ) -> list[Ranking]:
        return [
            ranking._replace(causes=["popular" if count else "none" for count in ranking.scores])
            for ranking in super().rank(contexts, top, allowed)
        ]


def target_counts(conversations: Iterable[LinkedConversation], items: int) -> NDArray[np.float32]:
    targets = [item for example in examples_of(conversations) for item in example.targets]
    return np.bincount(np.array(targets, dtype=np.int64), minlength=items).astype(np.float32)
