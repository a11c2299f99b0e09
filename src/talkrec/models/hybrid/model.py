"""The hybrid model as the rest of talkrec sees it."""

from collections.abc import Sequence

import numpy as np

from talkrec.data.context import Context
from talkrec.data.graph import Graph
from talkrec.models.base import Allowed, Model, Ranking, TrainingData
from talkrec.models.hybrid.answers import Answers
from talkrec.models.hybrid.behaviour import Behaviour
from talkrec.models.hybrid.config import HybridConfig
from talkrec.models.hybrid.content import Content, index_texts, item_texts
from talkrec.models.hybrid.reading import Reader
from talkrec.models.hybrid.reranker import Reranker
from talkrec.models.hybrid.signals import SIGNALS, Signals, Table
from talkrec.models.hybrid.taste import Taste
from talkrec.models.hybrid.word_vectors import WordVectors
from talkrec.models.stages import Runner, State, nest, part
from talkrec.nn.lists import Floats, Indices, top_positions
from talkrec.text.terms import analyser_of
lazy from talkrec.models.hybrid.fitting import Fitting

OPENING_PLACES, LATER_PLACES, FADED_PLACES = 10, 5, 3

CAUSE_OF_SIGNAL = {
    "topic": "topic",
    "words_latest": "words",
    "meaning_words": "meaning",
    **dict.fromkeys(("meaning_named", "words_named"), "similar"),
    **dict.fromkeys(("together_history", "shares_history", "meaning_history"), "history"),
    **dict.fromkeys(("network_lift", "answers_words"), "chats"),
    **dict.fromkeys(("together_named", "answers_items"), "together"),
    "liked_together_named": "ratings",
    "count_offered_lately": "popular",
    "count_likes": "liked",
    "centrality": "connected",
}
MIN_LIFT = 0.25
CAUSES = list(CAUSE_OF_SIGNAL.values())
CAUSE_COLUMNS = [SIGNALS.index(name) for name in CAUSE_OF_SIGNAL]


class Hybrid(Model):
    """Joins text, graph, chats, ratings and history, and learns how far to trust each."""

    Config = HybridConfig
    config: HybridConfig
    needs_chats = False
    takes_new_items = True

    @property
    def learns_from_valid(self) -> bool:
        return True

    def inputs_in(self, context: Context) -> dict[str, list[str]]:
        return {"entities": list(map(self.graph.name, context.nodes))}

    def fit(self, data: TrainingData, runner: Runner) -> None:
        self.restore(Fitting(self.config, self.graph, self.language, data, runner).run())

    def state(self) -> State:
        return self._state

    def restore(self, state: State) -> None:
        self._state, graph = state, self.graph
        behaviour = Behaviour(part("chats", state), part("ratings", state), graph.num_items)
        words = WordVectors(**part("words", state))
        content = Content(graph, words, part("index", state), behaviour.fame)
        reader = Reader(content, analyser_of(self.language))
        reader.small_talk = set(state["requests.small_talk"])
        taste = Taste(own, graph.num_nodes) if (own := part("taste", state)) else None
        answers = Answers(part("answers", state))
        self.signals = Signals(reader, behaviour, answers, taste, self.config.without)
        self.reranker = Reranker(part("reranker", state))
        self._cause_weights = self.reranker.weights_of(CAUSE_COLUMNS).clip(min=0)

    def state_for(self, graph: Graph) -> State:
        """Item texts are read afresh; what was learnt from chats stays with the old items."""
        words = self.signals.content.words
        index = index_texts(item_texts(graph), analyser_of(self.language), words)
        state = self._state | nest("index", index)
        if (nodes := state.get("taste.nodes")) is not None:
            state["taste.nodes"] = np.where(nodes < 0, -1, self.graph.nodes_in(graph)[nodes])
        return state

    def rank(
        self, contexts: Sequence[Context], top: int, allowed: Sequence[Allowed]
    ) -> list[Ranking]:
        tables = self.signals.tables(contexts, allowed, max(self.config.candidates, top))
        scores = self.reranker.scores([table.signals for table in tables])
        return [self._ranking(table, own, top) for table, own in zip(tables, scores, strict=True)]

    def _ranking(self, table: Table, scores: Floats, top: int) -> Ranking:
        if self.config.requests_first:
            _put_requests_first(table, scores)
        best = top_positions(scores, top)
        return Ranking(table.items[best].tolist(), scores[best].tolist(), self._causes(table, best))

    def _causes(self, table: Table, chosen: Indices) -> list[str]:
        """The signal that does most to lift each item's linear score above the average one's."""
        signals = table.signals[:, CAUSE_COLUMNS]
        lifts = (signals[chosen] - signals.sum(0) / max(len(signals), 1)) * self._cause_weights
        leads = zip(lifts.argmax(1).tolist(), lifts.max(1).tolist(), strict=True)
        return [CAUSES[signal] if lift > MIN_LIFT else "none" for signal, lift in leads]


def _put_requests_first(table: Table, scores: Floats) -> None:
    """Raises the best items that meet the standing request above all others.

    Logs are full of favourites that were offered whatever was asked, so this is a rule and not
    left to the reranker. A faded request steps in only if the top of the list ignores it.
    """
    if table.faded > 1 or not table.fit.any():
        return
    is_new = table.signals[:, SIGNALS.index("was_named")] == 0
    leaders = top_positions(np.where(is_new, scores, -np.inf), FADED_PLACES)
    if table.faded and table.fit[leaders].any():
        return
    opens = not table.signals[0, SIGNALS.index("items_named")]
    order = np.lexsort((-scores, -table.fit))
    best = order[is_new[order].cumsum() <= (OPENING_PLACES if opens else LATER_PLACES)]
    scores[best] += 2 * table.fit[best] * (np.ptp(scores) + 1)
