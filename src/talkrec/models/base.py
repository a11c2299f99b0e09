"""What a model is given, and what it must provide."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from talkrec.data.context import Context, LinkedConversation, Turn
from talkrec.data.graph import Graph, Triple
from talkrec.data.ratings import Ratings
from talkrec.errors import TalkrecError
from talkrec.models.stages import Runner, State
from talkrec.nn.lists import top_positions
from talkrec.options import Options

Allowed = NDArray[np.bool_]
"""[items]: which may be offered."""


@dataclass(frozen=True)
class TrainingData:
    """Conversations are in time order. The test splits are not here."""

    train: list[LinkedConversation]
    valid: list[LinkedConversation]
    concepts: list[Triple]
    ratings: Ratings | None


class Ranking(NamedTuple):
    items: list[int]
    scores: list[float]
    causes: list[str] | None = None
    """What drove each choice, if the model can tell: a key of `causes` in the wording."""


class Model(ABC):
    """The first line of a subclass's docstring is shown by `talkrec models`."""

    Config: ClassVar[type[Options]] = Options
    presets: ClassVar[Mapping[str, Mapping[str, object]]] = {}
    tasks: tuple[str, ...] = ("recommend",)
    """What the class can do. An instance keeps those that it was trained for."""
    needs_chats: ClassVar[bool] = True
    takes_new_items: ClassVar[bool] = False

    def __init__(self, config: Any, graph: Graph, language: str) -> None:
        self.config = config
        self.graph = graph
        self.language = language

    def limit_to(self, task: str) -> None:
        """Before `fit`. Replies need the recommender, so "reply" leaves nothing out."""
        if task == "recommend":
            self.tasks = (task,)

    @abstractmethod
    def fit(self, data: TrainingData, runner: Runner) -> None:
        """Hands its stages to the runner, in the same order on every run."""

    @abstractmethod
    def state(self) -> State:
        """All that was learnt."""

    @abstractmethod
    def restore(self, state: State) -> None:
        """Makes a new instance the model that gave this state."""

    @abstractmethod
    def rank(
        self, contexts: Sequence[Context], top: int, allowed: Sequence[Allowed]
    ) -> list[Ranking]:
        """For each context, the best `top` of its allowed items."""

    def state_for(self, graph: Graph) -> State:
        """The state for an updated graph, in which old items keep their rows.

        Unless the model `takes_new_items`, that graph has the very same nodes.
        """
        return self.state()

    def inputs_in(self, context: Context) -> dict[str, list[str]]:
        """What it takes from the graphs for this context, by name, for people to read."""
        return {}

    @property
    def learns_from_valid(self) -> bool:
        """Whether the validation chats shape the weights, beyond choosing when to stop."""
        return False


class Writer(ABC):
    """A model with the task "reply". The assistant fills its slots from the ranking."""

    @abstractmethod
    def write(self, contexts: Sequence[Context]) -> list[str]:
        """The next turn of each, with `[ITEM]` wherever an item is to be named."""

    def write_offers(self, contexts: Sequence[Context]) -> list[str]:
        """For users who have asked for an item: as `write`, with a slot. Empty to fall back."""
        return self.write(contexts)

    def losses(
        self, contexts: Sequence[Context], replies: Sequence[Turn]
    ) -> tuple[NDArray[np.float64], NDArray[np.int64]] | None:
        """Each true reply's negative log probability and its tokens, if the model can tell."""
        return None


class Response(NamedTuple):
    text: str
    facts: tuple[Triple, ...] = ()
    """Those that it used."""
    score: float = 1.0
    is_guess: bool = False
    """It names what nothing in the conversation leads to, so the assistant does not say it."""


class Losses(NamedTuple):
    """Each true reply's negative log probability."""

    true: NDArray[np.float64]
    gate_free: NDArray[np.float64]
    """With each token scored within its own branch, word or copy, as CCM's code has it."""
    tokens: NDArray[np.int64]


class Responder(Model):
    """A model that replies from facts. It names things itself, and needs no catalogue."""

    tasks = ("reply",)

    @property
    def reads_facts(self) -> bool:
        return True

    def knows_relation(self, relation: str) -> bool:
        return True

    @abstractmethod
    def respond(
        self, contexts: Sequence[Context], allowed: Sequence[Allowed | None]
    ) -> list[list[Response]]:
        """Each context's replies, best first. It reads no fact that leads to a barred item."""

    def losses(self, contexts: Sequence[Context], replies: Sequence[Turn]) -> Losses | None:
        return None

    def rank(
        self, contexts: Sequence[Context], top: int, allowed: Sequence[Allowed]
    ) -> list[Ranking]:
        raise TalkrecError("This model replies from facts, and ranks no items. Ask it for a reply.")


class Selector(Responder):
    """Its replies are the context's `candidates`."""


class Scorer(Model):
    """A model that ranks by giving every item a score."""

    @abstractmethod
    def score(self, contexts: Sequence[Context]) -> NDArray[np.float32]:
        """[contexts, items]"""

    def rank(
        self, contexts: Sequence[Context], top: int, allowed: Sequence[Allowed]
    ) -> list[Ranking]:
        rankings = []
        for scores, mask in zip(self.score(contexts), allowed, strict=True):
            best = top_positions(np.where(mask, scores, -np.inf), top)
            rankings.append(Ranking(best.tolist(), scores[best].tolist()))
        return rankings
