"""Loads the word lists in `words/`. All languages are read at once, as people mix them."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from itertools import product

from talkrec.text.words import words_of
from talkrec.understanding.tokens import Tag

LANGUAGES = ("en", "zh")
CONTRACTIONS = {"its", "thats", "whats", "whos", "hes", "shes", "lets", "dealers"}
Phrase = tuple[str, ...]


class PhraseTable[T]:
    """Finds known phrases in a list of words."""

    def __init__(self, entries: Mapping[Phrase, T]) -> None:
        self.entries = entries
        self._starts = {phrase[:size] for phrase in entries for size in range(1, len(phrase))}

    def matches(self, words: Sequence[str]) -> Iterator[tuple[int, int, T]]:
        """The first and last word of each phrase, overlapping or not, and its entry."""
        for first in range(len(words)):
            for last in range(first, len(words)):
                phrase = tuple(words[first : last + 1])
                if phrase in self.entries:
                    yield first, last, self.entries[phrase]
                if phrase not in self._starts:
                    break


@dataclass
class Kind:
    """A kind of column, such as price; `words/en.toml` explains the lists."""

    phrases: dict[str, list[Phrase]] = field(default_factory=lambda: defaultdict(list))
    units: dict[Phrase, float] = field(default_factory=dict)
    bare: Tag = Tag.AT_MOST


@dataclass
class Vocabulary:
    tags: dict[Phrase, tuple[Tag, int | None]] = field(default_factory=dict)
    kinds: dict[str, Kind] = field(default_factory=lambda: defaultdict(Kind))
    generic: set[Phrase] = field(default_factory=set)
    prefixes: set[Phrase] = field(default_factory=set)
    negating_prefixes: set[Phrase] = field(default_factory=set)
    negating_suffixes: set[Phrase] = field(default_factory=set)
    synonyms: dict[Phrase, list[Phrase]] = field(default_factory=lambda: defaultdict(list))
    opposites: dict[Phrase, list[Phrase]] = field(default_factory=lambda: defaultdict(list))
    compounds: dict[Phrase, list[Phrase]] = field(default_factory=lambda: defaultdict(list))


@cache
def vocabulary() -> Vocabulary:
    loaded = Vocabulary()
    for language in LANGUAGES:
        path = files(__package__) / "words" / f"{language}.toml"
        lists = tomllib.loads(path.read_text("utf-8"))
        for name, text in lists["tags"].items():
            loaded.tags |= dict.fromkeys(_phrases(text), (Tag(name), None))
        for number, text in lists["ordinals"].items():
            loaded.tags |= dict.fromkeys(_phrases(text), (Tag.ORDINAL, int(number)))
        for name, parts in lists["kinds"].items():
            for text, size in parts.pop("units", {}).items():
                loaded.kinds[name].units |= dict.fromkeys(_phrases(text), size)
            if other := parts.pop("units_of", None):
                loaded.kinds[name].units = loaded.kinds[other].units
            loaded.kinds[name].bare = Tag(parts.pop("bare", loaded.kinds[name].bare))
            for part, text in parts.items():
                loaded.kinds[name].phrases[part] += _phrases(text)
        for name in ("generic", "prefixes", "negating_prefixes", "negating_suffixes"):
            getattr(loaded, name).update(_phrases(lists["values"].get(name, "")))
        for name in ("synonyms", "opposites", "compounds"):
            for line in lists["values"].get(name, "").splitlines():
                covering, _, covered = line.partition(">")
                for phrase in _phrases(covering):
                    getattr(loaded, name)[phrase] += _phrases(covered or covering)
    return loaded


def _spellings(word: str) -> list[str]:
    choices = word.split("/")
    return choices + [f"{choice[:-1]}'s" for choice in choices if choice in CONTRACTIONS]


def _phrases(text: str) -> list[Phrase]:
    return [
        tuple(words_of(" ".join(choice)))
        for pattern in text.split(",")
        if pattern.strip()
        for choice in product(*map(_spellings, pattern.split()))
    ]
