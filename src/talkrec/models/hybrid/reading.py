"""What the hybrid model takes from a turn's text, worked out once for each turn."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from talkrec.data.context import Context, Turn
from talkrec.models.hybrid.content import Content
from talkrec.models.hybrid.rows import Floats
from talkrec.text.requests import Request, RequestReader
from talkrec.text.terms import Analyser

MAX_TERMS = 200


class Reading(NamedTuple):
    terms: list[str]
    """Distinct, and without the titles that the turn names."""
    search_terms: list[int]
    """Those that the catalogue has, by their numbers there."""
    vector: Floats


class Reader:
    def __init__(self, content: Content, analyser: Analyser) -> None:
        self.content, self.analyser = content, analyser
        self._requests = RequestReader(analyser)
        # Consecutive contexts share most of their turns.
        self.read = lru_cache(4096)(self._read)
        self._request_in = lru_cache(4096)(self._requests.read)

    def terms(self, turn: Turn) -> list[str]:
        terms = self.analyser.terms(turn.text_without_items) + ["?"] * ("?" in turn.text)
        return list(dict.fromkeys(terms))[-MAX_TERMS:]

    def request(self, context: Context) -> tuple[Request, int]:
        """The request that stands, and how many turns the user has taken since.

        A later request takes its place, and so does naming an item.
        """
        own = [turn for turn in context.turns if turn.role == "user"]
        for since, turn in enumerate(reversed(own)):
            request = self._request_in(turn, opens=turn is own[0])
            topics = tuple(t for t in request.topics[-10:] if len(self.content.synonyms(t)))
            if request.entities or topics or turn.items:
                return Request(request.entities, topics), since
        return Request(), 0

    def _read(self, turn: Turn) -> Reading:
        terms, words, numbers = self.terms(turn), self.content.words, self.content.term_numbers
        vector = words.vectors[np.array(words.numbers_of(terms), dtype=np.int64)].sum(0)
        return Reading(terms, [numbers[term] for term in terms if term in numbers], vector)
