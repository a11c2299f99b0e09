"""Finds every phrase of a message that could be a name, also with a small typo."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from talkrec.text.names import Form, Name
from talkrec.text.words import Lexicon

MAX_SEQUELS = 24
MIN_TYPO_LENGTH = 5


class Entry(NamedTuple):
    form: Form
    nodes: list[int]


Match = tuple[int, int, str, tuple[str, ...], bool]
"""A phrase's first and last word, its key, its words as corrected, and whether it had a typo.

A plain tuple, as several are made for every message and most are dropped."""


class NameIndex:
    """Names are keyed by their words run together: "spiderman" is then "Spider-Man"."""

    def __init__(self, names: Iterable[Name], lexicon: Lexicon) -> None:
        self.entries: dict[str, Entry] = {}
        # Each start of a name, with the words that can follow it (a few, for typo correction).
        self._sequels: dict[str, tuple[str, ...]] = {}
        self._known = lexicon.frequencies
        openers = set()
        for words, form, node in names:
            if not words:
                continue
            key = words[0]
            openers.add(key)
            for word in words[1:]:
                sequels = self._sequels.get(key, ())
                if len(sequels) <= MAX_SEQUELS and word not in sequels:
                    self._sequels[key] = (*sequels, word)
                key += word
            entry = self.entries.get(key)
            if entry is None or form < entry.form:
                self.entries[key] = Entry(form, [node])
            elif form == entry.form and entry.nodes[-1] != node:
                entry.nodes.append(node)
        self._starts = self._sequels.keys() | self.entries.keys()
        # One edit leaves a word's first or last two letters, and its length within one.
        self._openers: dict[tuple[str, int], list[str]] = defaultdict(list)
        for word in sorted(openers):
            if len(word) >= MIN_TYPO_LENGTH - 1 and word.isalpha():
                self._openers["^" + word[:2], len(word)].append(word)
                self._openers[word[-2:], len(word)].append(word)
        self._respell_opener = lru_cache(100_000)(self._nearest_openers)
        self._leads_on = lru_cache(200_000)(self._may_open_name)
        self._respell_sequel = lru_cache(100_000)(self._nearest_sequel)

    def matches(self, words: list[str]) -> list[Match]:
        found: list[Match] = []
        starts, known, leads_on, entries = self._starts, self._known, self._leads_on, self.entries
        for first, (word, following) in enumerate(zip_longest(words, words[1:], fillvalue="")):
            if word in starts:
                if leads_on(word, following):
                    self._extend(words, first, word, False, found)
                elif word in entries:
                    found.append((first, first, word, (word,), False))
            elif word not in known and len(word) >= MIN_TYPO_LENGTH:
                for opener in self._respell_opener(word):
                    self._extend(words, first, opener, True, found)
        return found

    def _may_open_name(self, word: str, following: str) -> bool:
        """Most words that open some name, such as "the", go no further at a given place."""
        if following and word + following in self._starts:
            return True
        return bool(self._nearest_sequel(word, following))

    def _extend(
        self, words: list[str], first: int, key: str, has_typo: bool, found: list[Match]
    ) -> None:
        phrase: tuple[str, ...] = (key,)
        last, final = first, len(words) - 1
        while True:
            if key in self.entries:
                found.append((first, last, key, phrase, has_typo))
            if last == final or key not in self._sequels:
                return
            last += 1
            word = words[last]
            if key + word not in self._starts:
                if has_typo:
                    return
                word, has_typo = self._respell_sequel(key, word), True
                if not word:
                    return
            key += word
            phrase += (word,)

    def _nearest_openers(self, word: str) -> list[str]:
        choices: list[str] = []
        for length in range(len(word) - 1, len(word) + 2):
            choices += self._openers.get(("^" + word[:2], length), ())
            choices += self._openers.get((word[-2:], length), ())
        nearest = process.extract(word, choices, scorer=OSA.distance, score_cutoff=1, limit=6)
        return list(dict.fromkeys(choice for choice, _, _ in nearest))

    def _nearest_sequel(self, key: str, word: str) -> str:
        sequels = self._sequels.get(key, ())
        if (
            len(word) < MIN_TYPO_LENGTH - 1
            or not 0 < len(sequels) <= MAX_SEQUELS
            or not word.isalpha()
        ):
            return ""
        nearest = process.extractOne(word, sequels, scorer=OSA.distance, score_cutoff=1)
        return nearest[0] if nearest else ""
