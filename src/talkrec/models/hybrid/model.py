"""The hybrid model: its settings, the order of its stages, and how it ranks."""

from collections.abc import Sequence
from functools import partial
from itertools import chain, pairwise
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from talkrec.data.context import Context, LinkedConversation, examples_of
from talkrec.data.graph import Graph
from talkrec.metrics.ranking import top_positions
from talkrec.models.base import Allowed, Model, Ranking, TrainingData
from talkrec.models.hybrid.behaviour import Behaviour, count_chats, count_ratings
from talkrec.models.hybrid.content import Content, index_texts, item_texts
from talkrec.models.hybrid.reading import Reader
from talkrec.models.hybrid.reranker import Reranker, Turns, fit_reranker
from talkrec.models.hybrid.rows import Floats
from talkrec.models.hybrid.signals import SIGNALS, Signals, Table
from talkrec.models.hybrid.taste import Course, Taste
from talkrec.models.hybrid.word_vectors import WordVectors, distil, without_encoder
from talkrec.models.stages import Runner, State, nest, part
from talkrec.options import Options
from talkrec.text.sentence_encoder import ENGLISH_ENCODER, MULTILINGUAL_ENCODER, SentenceEncoder
from talkrec.text.terms import analyser_of

Group = Literal["network", "popularity", "chats", "ratings", "graph", "words", "meaning", "year"]

BLOCKS = 3
BATCH_SIZE = 64
PROMOTED = 10
# Of the candidates that the first ranking finds unlikely, the reranker learns from one in so many.
LIKELY_CANDIDATES, SAMPLING = 25, 4
CAUSE_SIGNALS = {
    "topic": ("topic", "words_user", "words_latest", "meaning_words", "meaning_latest"),
    "similar": ("meaning_named", "words_named"),
    "together": ("together_named", "following_named"),
    "ratings": ("liked_together_named",),
    "history": ("together_history", "shares_history", "meaning_history"),
    "chats": ("network_lift",),
    "popular": ("count_offered_lately", "count_likes"),
}


class HybridConfig(Options):
    encoder: str = "auto"
    """A sentence encoder's hub name or folder; auto picks one by language; none does without."""
    encoded_items: PositiveInt = 2000
    """How many item texts the encoder reads, for the word vectors to learn from."""
    dim: Annotated[int, Field(ge=1, le=4096)] = 128
    """Width of the taste network."""
    epochs: PositiveInt = 4
    """The taste network's passes over the chats."""
    reranker_chats: NonNegativeInt = 3000
    """The reranker learns from this many of the latest chats."""
    trees: NonNegativeInt = 400
    """The most boosted trees; 0 leaves the reranker linear."""
    candidates: Annotated[int, Field(ge=10, le=5000)] = 200
    """How many items are reranked."""
    requests_first: bool = True
    """Put items that meet the user's latest request before the rest."""
    without: Annotated[
        tuple[Group, ...], BeforeValidator(lambda v: v.split(",") if isinstance(v, str) else v)
    ] = ()
    """Signals to leave out: network, popularity, chats, ratings, graph, words, meaning, year."""


class Hybrid(Model):
    """Joins text, graph, chats, ratings and history, and learns how far to trust each."""

    Config = HybridConfig
    config: HybridConfig
    needs_chats = False

    @property
    def learns_from_valid(self) -> bool:
        return True

    def fit(self, data: TrainingData, runner: Runner) -> None:
        """The reranker must see signals as they will be in use: about chats that came later.

        So the latest chats are taken a block at a time: first measured, then learnt.
        """
        config, items = self.config, self.graph.num_items
        chats = [*data.train, *data.valid]
        if not examples_of(chats):
            chats = []
            runner.note("No chats name catalogue items, so the signals keep their default weights.")
        counts = count_chats(chats, items)
        ratings = runner.once("ratings", partial(count_ratings, data.ratings, items))
        fame = Behaviour(counts, ratings, items).fame
        texts = item_texts(self.graph)
        words = runner.once("word vectors", partial(self._distil, texts, fame, chats))
        vectors = WordVectors(**words)
        index = runner.once(
            "item index", partial(index_texts, texts, analyser_of(self.language), vectors)
        )

        first = len(chats) - min(config.reranker_chats, int(0.75 * len(chats)))
        earliest = count_chats(chats[:first], items)
        reader = self._reader(vectors, index, Behaviour(earliest, ratings, items))
        taste = course = None
        if examples_of(chats[:first]) and "network" not in config.without:
            taste = Taste.untrained(chats, reader, config.dim)
            course = Course(taste, chats, reader)
            runner.descend(course.stage("taste", np.arange(first), config.epochs, decay=False))

        def catch_up(start: int, end: int) -> None:
            # Earlier chats are mixed in, so that the network does not forget them.
            earlier = np.random.default_rng([runner.seed, end]).permutation(start)[
                : 2 * (end - start)
            ]
            lessons = np.concatenate([earlier, *[np.arange(start, end)] * 2])
            if course and len(
                (stage := course.stage(f"taste to chat {end}", lessons, 1, True)).examples
            ):
                runner.descend(stage)

        def measure(start: int, end: int) -> State:
            known = earliest if start == first else count_chats(chats[:start], items)
            frozen = taste and Taste.restored(taste.state(), self.graph.num_nodes)
            signals = Signals(reader, Behaviour(known, ratings, items), frozen, config.without)
            return self._lessons_for_reranker(signals, chats[start:end], runner.seed)

        blocks = []
        edges = np.unique(np.linspace(first, len(chats), BLOCKS + 1).astype(int)).tolist()
        catch_up(max(2 * first - edges[min(1, len(edges) - 1)], 0), first)
        for start, end in pairwise(edges):
            blocks.append(runner.once(f"signals to chat {end}", partial(measure, start, end)))
            catch_up(start, end)
        reranker = runner.once("reranker", partial(fit_reranker, blocks, config.trees, runner.seed))
        parts = {"words": words, "index": index, "chats": counts, "ratings": ratings}
        parts |= {"taste": taste.state() if taste else {}, "reranker": reranker}
        self.restore({k: v for name, state in parts.items() for k, v in nest(name, state).items()})

    def state(self) -> State:
        return self._state

    def restore(self, state: State) -> None:
        self._state = state
        behaviour = Behaviour(part("chats", state), part("ratings", state), self.graph.num_items)
        reader = self._reader(WordVectors(**part("words", state)), part("index", state), behaviour)
        taste = Taste.restored(own, self.graph.num_nodes) if (own := part("taste", state)) else None
        self.signals = Signals(reader, behaviour, taste, self.config.without)
        self.reranker = Reranker(part("reranker", state))

    def state_for(self, graph: Graph) -> State:
        """Items are read afresh, and what was learnt from chats stays with the old ones."""
        words = self.signals.content.words
        index = index_texts(item_texts(graph), analyser_of(self.language), words)
        state = self._state | nest("index", index)
        if "taste.nodes" in state:
            nodes = state["taste.nodes"]
            state["taste.nodes"] = np.where(nodes < 0, -1, self.graph.nodes_in(graph)[nodes])
        return state

    def rank(
        self, contexts: Sequence[Context], top: int, allowed: Sequence[Allowed]
    ) -> list[Ranking]:
        tables = self.signals.tables(contexts, allowed, max(self.config.candidates, top))
        scores = self.reranker.scores(np.concatenate([table.signals for table in tables]))
        ends = np.cumsum([len(table.items) for table in tables])
        return [
            self._ranking(table, own, top)
            for table, own in zip(tables, np.split(scores, ends[:-1]), strict=True)
        ]

    def _ranking(self, table: Table, scores: Floats, top: int) -> Ranking:
        if self.config.requests_first and table.fit.any():
            # Logs are full of favourites that were offered whatever was asked, so this is a rule
            # and not left to the reranker.
            best = np.lexsort((-scores, -table.fit))[:PROMOTED]
            scores[best] += 2 * table.fit[best] * (np.ptp(scores) + 1)
        best = top_positions(scores, top)
        return Ranking(table.items[best].tolist(), scores[best].tolist(), _causes(table, best))

    def _reader(self, words: WordVectors, index: State, behaviour: Behaviour) -> Reader:
        return Reader(Content(self.graph, words, index, behaviour.fame), analyser_of(self.language))

    def _distil(self, texts: list[str], fame: Floats, chats: Sequence[LinkedConversation]) -> State:
        name = self.config.encoder
        if name.lower() == "none":
            return without_encoder()
        if name == "auto":
            name = ENGLISH_ENCODER if self.language == "en" else MULTILINGUAL_ENCODER
        shuffled = np.random.default_rng(0).permutation(len(texts))
        order = shuffled[np.argsort(-fame[shuffled], kind="stable")]
        lessons = [texts[row] for row in order[: self.config.encoded_items]]
        said = (turn.text for chat in chats[-20_000:] for turn in chat.turns)
        sample = chain((texts[row] for row in order[:100_000]), said)
        return distil(SentenceEncoder(name), analyser_of(self.language), lessons, sample)

    def _lessons_for_reranker(
        self, signals: Signals, chats: Sequence[LinkedConversation], seed: int
    ) -> State:
        generator = np.random.default_rng(seed)
        # Half of the chats go without their history, as many do in use.
        examples = examples_of(
            chat._replace(history=()) if n % 2 else chat for n, chat in enumerate(chats)
        )
        everything = np.ones(self.graph.num_items, dtype=bool)
        nothing = np.zeros(0, dtype=np.float32)
        turns = [Turns(nothing.reshape(0, len(SIGNALS)), nothing, nothing, nothing.astype(int))]
        for start in range(0, len(examples), BATCH_SIZE):
            batch = examples[start : start + BATCH_SIZE]
            contexts = [example.context for example in batch]
            tables = signals.tables(contexts, [everything] * len(batch), self.config.candidates)
            for example, table in zip(batch, tables, strict=True):
                labels = np.isin(table.items, example.targets)
                if labels.any():
                    zeros = np.zeros(len(labels), dtype=np.float32)
                    turns.append(
                        Turns(
                            table.signals, labels.astype(np.float32), zeros, np.array([len(labels)])
                        )
                    )
        return dict(zip(Turns._fields, map(np.concatenate, zip(*turns, strict=True)), strict=True))


def _causes(table: Table, chosen: "np.ndarray") -> list[str]:
    """For each chosen item, the kind of signal on which it stands furthest above the rest."""
    if not len(chosen):
        return []
    signals = table.signals[:, _CAUSE_COLUMNS]
    leads = (signals[chosen] - signals.mean(0)) / (signals.std(0) + 1e-3)
    return [_CAUSES[row.argmax()] if row.max() > 0.05 else "none" for row in leads]


_CAUSES = [cause for cause, names in CAUSE_SIGNALS.items() for _ in names]
_CAUSE_COLUMNS = [SIGNALS.index(name) for names in CAUSE_SIGNALS.values() for name in names]
