"""What the hybrid model takes from a turn's text, worked out once for each turn."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from talkrec.data.context import Context, Example, Turn
from talkrec.models.hybrid.content import Content
from talkrec.models.hybrid.requests import MAX_TEXT_LENGTH, MORE, Request, RequestReader
from talkrec.nn.lists import Floats
from talkrec.text.terms import Analyser

MAX_TOPICS = 10
MAX_REQUEST_TURNS = 12


class Reading(NamedTuple):
    search_terms: list[int]
    """Its terms that the catalogue has, by their numbers there."""
    vector: Floats


class Reader:
    def __init__(self, content: Content, analyser: Analyser, turns_kept: int | None = 4096) -> None:
        self.content, self.analyser = content, analyser
        self.small_talk: set[str] = set()
        # Consecutive contexts share most of their turns.
        self.terms = lru_cache(turns_kept)(self._terms)
        self.read = lru_cache(4096)(self._read)
        self._requests = RequestReader(analyser)
        self._request_in = lru_cache(4096)(self._requests.read)

    def request(self, context: Context) -> tuple[Request, int]:
        """The request that stands, and how far it has faded: 0 if it is all that was just said.

        It fades once if it is an aside about an item, and once for each later turn of the user's,
        unless the last one asks for more. A later request or a named item takes its place.
        """
        own = [turn for turn in context.turns[-MAX_REQUEST_TURNS:] if turn.role == "user"]
        asks_again = bool(own and MORE.search(own[-1].text))
        for since, turn in enumerate(reversed(own)):
            entities, topics, subjects, is_aside = self._request_in(
                turn, alone=len(context.turns) == 1
            )
            topics = tuple(
                term
                for term in topics[-MAX_TOPICS:]
                if (term in subjects or term not in self.small_talk)
                and len(self.content.synonyms(term))
            )
            if entities or topics or turn.items:
                return Request(entities, topics), (0 if asks_again else since) + is_aside
        return Request(), 0

    def find_small_talk(self, examples: Iterable[Example]) -> list[str]:
        """Terms that look like topics, but that the items offered in answer seldom have."""
        asked: Counter[str] = Counter()
        met: Counter[str] = Counter()
        for example in examples:
            for term in self._request_in(example.context.turns[-1], alone=True).topics:
                asked[term] += 1
                synonyms = self.content.synonyms(term)
                met[term] += bool(
                    self.content.terms.block(np.array(example.targets), synonyms).any()
                )
        return sorted(term for term, count in asked.items() if met[term] + 1 < 0.4 * (count + 1))

    def _terms(self, turn: Turn) -> list[str]:
        """Distinct, and without the titles that the turn names."""
        text = turn.text_without_items[-MAX_TEXT_LENGTH:]
        is_question = "?" in text or "？" in text
        return list(dict.fromkeys(self.analyser.terms(text) + ["?"] * is_question))

    def _read(self, turn: Turn) -> Reading:
        terms = [term for term in self.terms(turn) if term not in self._requests.frame]
        words, numbers = self.content.words, self.content.term_numbers
        vector = words.vectors.take(words.numbers_of(terms), axis=0).sum(0)
        return Reading([numbers[term] for term in terms if term in numbers], vector)
