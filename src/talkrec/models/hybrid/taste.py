"""The network that learns from chats which item comes next: what it knows, and its predictions."""

from collections.abc import Sequence

import numpy as np

from talkrec.data.context import Context, Turn
from talkrec.models.hybrid.reading import Reader
from talkrec.models.hybrid.taste_equation import WINDOW, Prompts, Script, chances
from talkrec.models.stages import State, part
from talkrec.nn.arithmetic import IN_NUMPY
from talkrec.nn.lists import Floats, Lists


class Taste:
    """The network scores a fixed number of items at most; content signals reach the rest."""

    def __init__(self, state: State, num_nodes: int) -> None:
        """The state's `nodes` has the graph node of each row, items first; -1 if it is gone."""
        nodes, self.weights = state["nodes"], part("network", state)
        self.covers_catalogue = state["covers_catalogue"]
        self.items = nodes[: len(self.weights["item_bias"])]
        self.rows = np.full(num_nodes, -1)
        self.rows[nodes[nodes >= 0]] = np.flatnonzero(nodes >= 0)
        self.term_numbers = {term: number for number, term in enumerate(state["terms"])}

    def script(self, turns: Sequence[Turn], reader: Reader) -> Script:
        numbers, rows = self.term_numbers, self.rows
        return Script(
            Lists.of([numbers[t] for t in reader.terms(turn) if t in numbers] for turn in turns),
            Lists.of([rows[m.node] for m in turn.mentions if rows[m.node] >= 0] for turn in turns),
            np.array([turn.role == "user" for turn in turns], dtype=np.int64),
        )

    def predict(self, contexts: Sequence[Context], reader: Reader) -> Floats:
        """[contexts, items]: log chances."""
        windows = [context.turns[-WINDOW:] or (Turn("user", ""),) for context in contexts]
        script = self.script([turn for turns in windows for turn in turns], reader)
        # The equation gates every row of the word table, so it gets only those that are said.
        said, places = np.unique(script.words.values, return_inverse=True)
        script = script._replace(words=script.words._replace(values=places))
        weights = self.weights | {"words.vectors": self.weights["words.vectors"][said]}
        sizes = np.array([len(turns) for turns in windows])
        prompts = Prompts.of(script, sizes.cumsum() - sizes, sizes.cumsum(), np.zeros_like(sizes))
        with np.errstate(divide="ignore"):
            return np.log(chances(prompts, weights, IN_NUMPY))
