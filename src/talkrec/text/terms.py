"""The terms of a text, for search and for word vectors: stems, and Chinese words."""

from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import groupby

from Stemmer import Stemmer

from talkrec.text.words import UNSPACED_RUN, lexicon_of, words_of


class Analyser:
    def __init__(self, language: str) -> None:
        self.lexicon = lexicon_of(language)
        self.stem = lru_cache(1_000_000)(_stem)

    def words(self, text: str) -> list[str]:
        words = words_of(text)
        if text.isascii():
            return words
        return [
            word
            for unspaced, run in groupby(words, key=lambda word: bool(UNSPACED_RUN.match(word)))
            for word in (self.lexicon.segment("".join(run)) if unspaced else run)
        ]

    def terms(self, text: str) -> list[str]:
        return list(map(self.stem, self.words(text)))

    def spellings(self, words: Iterable[str]) -> dict[str, str]:
        """Each term among the words, with the first word that has it."""
        spellings: dict[str, str] = {}
        for word in words:
            spellings.setdefault(self.stem(word), word)
        return spellings


def _stem(word: str) -> str:
    # A stemmer holds the word that it is working on, so threads must not share one.
    return Stemmer("english", 0).stemWord(word) if word.isascii() else word


@cache
def analyser_of(language: str) -> Analyser:
    return Analyser(language)
