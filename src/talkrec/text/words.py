"""Cuts text into words without regard to case or accents, and says how rare a word is."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache

lazy import wordfreq

from talkrec.errors import TalkrecError, unknown_name

# Scripts written without spaces: each character counts as a word.
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
LETTER = rf"[^\W_{UNSPACED}]"
# A possessive s is a word of its own, so that "Nolan's" holds "Nolan"; "don't" stays whole.
WORD = re.compile(rf"([{UNSPACED}]|{LETTER}+(?:'(?!s\b){LETTER}+|\x01+{LETTER}*)*|&)")
ASCII_WORD = re.compile(r"([a-z0-9]+(?:'(?!s\b)[a-z0-9]+)*|&)")
DROPPED = "\x01"
UNLISTED_RARITY = 6.5
COLLOCATION = 1.5


class _Folding(dict[int, str]):
    """Maps a character to one plain lower-case character, so that offsets stay true."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        parts = unicodedata.normalize("NFKD", character)
        base, rest = parts[0], parts[1:]
        if character in "’‘`´":
            base = "'"
        elif unicodedata.combining(character):
            base = DROPPED
        elif not all(map(unicodedata.combining, rest)) or UNSPACED_RUN.match(character):
            base = character
        self[code] = {"ø": "o", "ł": "l", "đ": "d"}.get(base.lower(), base.lower()[0])
        return self[code]


_FOLDING = _Folding()


def folded(text: str) -> str:
    """In lower case and without accents. Each character keeps its place."""
    return text.lower() if text.isascii() else text.translate(_FOLDING)


def blanked(text: str, spans: Iterable[tuple[int, int]], fill: str = " ") -> str:
    characters: list[str] = []
    for start, end in spans:
        characters = characters or list(text)
        characters[start:end] = fill * (end - start)
    return "".join(characters) or text


def split_words(text: str) -> tuple[list[str], list[str]]:
    """The words, and the whole text in pieces: gap, word, gap, ..., gap."""
    plain = folded(text)
    pieces = (ASCII_WORD if text.isascii() else WORD).split(plain)
    words = pieces[1::2]
    if "'" in plain or "&" in plain or DROPPED in plain:
        words = ["and" if w == "&" else w.replace("'", "").replace(DROPPED, "") for w in words]
    return words, pieces


def words_of(text: str) -> list[str]:
    return split_words(text)[0]


class Lexicon:
    """How common words are in everyday English and the dataset's language, from wordfreq."""

    def __init__(self, language: str) -> None:

        if language not in (known := sorted(wordfreq.available_languages("small"))):
            raise TalkrecError(f"dataset.toml: {unknown_name('language', language, known)}")
        self.frequencies: dict[str, float] = {}
        for code in sorted({"en", language}):
            for word, frequency in wordfreq.get_frequency_dict(code, "small").items():
                key = word.translate(_FOLDING).replace("'", "")
                self.frequencies[key] = self.frequencies.get(key, 0) + frequency

    def rarity(self, words: Sequence[str]) -> float:
        """Roughly -log10 of the chance to meet this phrase at a given place in everyday text."""
        if UNSPACED_RUN.fullmatch(joined := "".join(words)):
            words = self.segment(joined)
        rarities = [self._word_rarity(word) for word in words]
        # Words that follow each other in a name also tend to do so in ordinary speech.
        return max(sum(rarities) - COLLOCATION * (len(words) - 1), *rarities)

    def is_function_word(self, word: str) -> bool:
        return self.frequencies.get(word, 0) > 1.4e-3

    def _word_rarity(self, word: str) -> float:
        if word.isdigit():
            return min(3.0 + len(word) / 3, 4.5)  # wordfreq lists numbers by their shape only
        frequency = self.frequencies.get(word)
        return -math.log10(frequency) if frequency else min(UNLISTED_RARITY, 2.5 + len(word))

    def segment(self, characters: str) -> list[str]:
        words = []
        while characters:
            size = next((n for n in (4, 3, 2) if characters[:n] in self.frequencies), 1)
            words.append(characters[:size])
            characters = characters[size:]
        return words


@cache
def lexicon_of(language: str) -> Lexicon:
    return Lexicon(language)
