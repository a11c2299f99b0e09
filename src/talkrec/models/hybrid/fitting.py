"""The stages that train the hybrid model, in order."""

from collections.abc import Sequence
from functools import partial
from itertools import chain, pairwise

import numpy as np

from talkrec.data.context import LinkedConversation, examples_of, shared_words
from talkrec.data.graph import Graph
from talkrec.models.base import TrainingData
from talkrec.models.hybrid.answers import AnswerLog, Answers
from talkrec.models.hybrid.behaviour import Behaviour, count_chats, count_ratings
from talkrec.models.hybrid.config import HybridConfig
from talkrec.models.hybrid.content import Content, index_texts, item_texts
from talkrec.models.hybrid.reading import Reader
from talkrec.models.hybrid.reranker import CandidateRows, fit_reranker
from talkrec.models.hybrid.signals import Signals
from talkrec.models.hybrid.taste import Taste
from talkrec.models.hybrid.taste_course import Course
from talkrec.models.hybrid.word_vectors import WordVectors, distil, without_encoder
from talkrec.models.stages import Runner, State, nest
from talkrec.nn.lists import Floats
from talkrec.text.sentence_encoder import SentenceEncoder, encoder_for
from talkrec.text.terms import analyser_of

BLOCKS = 4
MAX_RERANKER_SHARE = 0.75
BATCH_SIZE = 64


class Fitting:
    """The reranker must see signals as they are in use: about chats that came after their data.

    So the latest chats are taken a block at a time: first measured, and only then learnt.
    """

    def __init__(
        self, config: HybridConfig, graph: Graph, language: str, data: TrainingData, runner: Runner
    ) -> None:
        self.config, self.graph, self.language, self.runner = config, graph, language, runner
        self.chats = [*data.train, *data.valid]
        if not examples_of(self.chats):
            self.chats = []
            runner.note(
                "No chat has a recommendation in it, so signals keep their default weights."
            )
        self.ratings = count_ratings(data.ratings, graph.num_items)

    def run(self) -> State:
        config, chats, runner, graph = self.config, self.chats, self.runner, self.graph
        first = len(chats) - min(config.reranker_chats, int(MAX_RERANKER_SHARE * len(chats)))
        counts = count_chats(chats, graph.num_items)
        texts, analyser = item_texts(graph), analyser_of(self.language)
        fame = Behaviour(counts, self.ratings, graph.num_items).fame
        words = runner.once("word vectors", partial(self._distil, texts.texts, fame))
        vectors = WordVectors(**words)
        index = runner.once("item index", partial(index_texts, texts, analyser, vectors))
        content = Content(graph, vectors, index, self._behaviour(first).fame)
        self.reader = reader = Reader(content, analyser, turns_kept=None)
        terms = shared_words(chats, reader.terms)
        reader.small_talk = set(reader.find_small_talk(examples_of(chats[-10_000:]))) & set(terms)
        self.answers = AnswerLog(chats, terms, reader.terms, graph.num_items)

        self.course = None
        if examples_of(chats[:first]) and "network" not in config.without:
            self.course = Course(chats, terms, reader, config.dim)
            runner.descend(self.course.stage("taste", np.arange(first), config.epochs, decay=False))
        edges = np.unique(np.linspace(first, len(chats), BLOCKS + 1).astype(int)).tolist()
        self._catch_up(first - min(first, config.reranker_chats // BLOCKS), first)
        blocks = []
        for start, end in pairwise(edges):
            blocks.append(runner.once(f"signals to chat {end}", partial(self._measure, start, end)))
            self._catch_up(start, end)
        parts = {
            "words": words,
            "index": index,
            "chats": counts,
            "ratings": self.ratings,
            "answers": self.answers.count(len(chats)),
            "requests": {"small_talk": sorted(reader.small_talk)},
            "taste": self.course.state() if self.course else {},
            "reranker": runner.once(
                "reranker", partial(fit_reranker, blocks, config.trees, runner.seed)
            ),
        }
        return {key: value for name, own in parts.items() for key, value in nest(name, own).items()}

    def _behaviour(self, chats: int) -> Behaviour:
        items = self.graph.num_items
        return Behaviour(count_chats(self.chats[:chats], items), self.ratings, items)

    def _distil(self, texts: Sequence[str], fame: Floats) -> State:
        name = self.config.encoder
        if name.lower() == "none":
            return without_encoder()
        if name == "auto":
            name = encoder_for(self.language)
        shuffled = np.random.default_rng(0).permutation(len(texts))
        order = shuffled[np.argsort(-fame[shuffled], kind="stable")]
        lessons = [texts[row] for row in order[: self.config.encoded_items]]
        analyser = analyser_of(self.language)
        said = shared_words(self.chats[-20_000:], lambda turn: analyser.words(turn.text))
        sample = chain((texts[row] for row in order[:100_000]), said)
        return distil(SentenceEncoder(name), analyser, lessons, sample)

    def _catch_up(self, start: int, end: int) -> None:
        """Teaches the network these chats twice, among earlier ones that it must not forget."""
        generator = np.random.default_rng([self.runner.seed, end])
        earlier = generator.permutation(start)[: 2 * (end - start)]
        if self.course:
            lessons = np.concatenate([earlier, np.arange(start, end).repeat(2)])
            stage = self.course.stage(f"taste to chat {end}", lessons, epochs=1, decay=True)
            if len(stage.examples):
                self.runner.descend(stage)

    def _measure(self, start: int, end: int) -> State:
        """The candidates and signals of these chats' turns, from what the earlier chats taught."""
        taste = Taste(self.course.state(), self.graph.num_nodes) if self.course else None
        answers = Answers(self.answers.count(start))
        signals = Signals(self.reader, self._behaviour(start), answers, taste, self.config.without)
        examples = examples_of(_half_without_history(self.chats[start:end]))
        everything = np.ones(self.graph.num_items, dtype=bool)
        lessons = []
        for first in range(0, len(examples), BATCH_SIZE):
            batch = examples[first : first + BATCH_SIZE]
            contexts = [example.context for example in batch]
            tables = signals.tables(contexts, [everything] * len(batch), self.config.candidates)
            for example, table in zip(batch, tables, strict=True):
                labels = (table.items[:, None] == example.targets).any(1).astype(np.float32)
                lessons.append((table.signals, labels, np.zeros_like(labels)))
        turns = CandidateRows.of(lessons)
        return turns._asdict() if turns else {}


def _half_without_history(chats: Sequence[LinkedConversation]) -> list[LinkedConversation]:
    """In use, many conversations come without one."""
    return [chat._replace(history=()) if n % 2 else chat for n, chat in enumerate(chats)]
