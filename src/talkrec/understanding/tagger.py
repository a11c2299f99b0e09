"""Cuts a message into tokens: items, values, numbers, and words by the part that they play."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, groupby
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from talkrec.data.context import Mention
from talkrec.data.graph import Graph
from talkrec.text.name_index import MIN_TYPO_LENGTH
from talkrec.text.words import UNSPACED_RUN, Lexicon, split_words, words_of
from talkrec.understanding.columns import Columns, Named
from talkrec.understanding.numerals import numerals_in
from talkrec.understanding.tokens import Tag, Token
from talkrec.understanding.values import Cover, ValueIndex
from talkrec.understanding.vocabulary import PhraseTable, vocabulary

MIN_WORD_RARITY = 3.7
MIN_TYPO_RARITY = 5.0
MARK = re.compile(
    r"(?P<stop>[!?\n。;]|(?<!\b[a-z])\.(?!\d))|(?P<to>(?<=\d) ?[-–~] ?(?=[$€£¥]?\d))"
    r"|(?P<comma>[,:()—–]| - |(?<=[\u3400-\u9fff]) (?=[\u3400-\u9fff]))"
    r"|(?P<and>、| \+ )|(?P<or>(?<!\bw)/)"
    r"|(?P<at_most><=|≤)|(?P<at_least>>=|≥|(?<=[\w\u3400-\u9fff])\+)|(?P<below><)|(?P<above>>)"
)
YOUNG_CHILD = re.compile(r"\b(?:[2-9]|10)[- ](?:year|yr)[- ]olds?\b")
# Words that lose their meaning with their capitals or apostrophe, and a word that plays their part.
HOMOGRAPHS = {
    "us": ("US", "usa"),
    "were": ("we're", "im"),
    "well": ("we'll", "ill"),
    "shed": ("she'd", "id"),
    "hed": ("he'd", "id"),
}
GLUED = re.compile(r"(?!ish)[a-z]")
DIGITS = "一二三四五六七八九"
TENTHS = re.compile(f"(?<=[分块])[{DIGITS[1:]}](?![{DIGITS}十百千])")  # 八分五
NEXT_WORDS = re.compile(r"[ -]?(?:[a-z0-9]+(?:[ -][a-z0-9]+){0,2}|[\u3400-\u9fff]{1,4})")


class Number(NamedTuple):
    low: float
    high: float
    unit: Named | None


class Tagger:
    def __init__(self, graph: Graph, lexicon: Lexicon) -> None:
        self.graph, self.lexicon = graph, lexicon
        self.columns = Columns(graph)
        self.values = ValueIndex(graph, lexicon, self.columns.kinds)
        self._cues = PhraseTable(vocabulary().tags)
        self._cue_words = sorted(
            {w for p in vocabulary().tags for w in p if len(w) >= MIN_TYPO_LENGTH}
        )
        self._as_cue = lru_cache(10_000)(self._nearest_cue)

    def tokens(self, text: str, mentions: Sequence[Mention]) -> list[Token]:
        """Of overlapping readings the longest stays, and of equally long ones the first below."""
        words, pieces = split_words(text)
        offsets = list(accumulate(map(len, pieces)))
        starts, ends = offsets[:-1:2], offsets[1::2]
        for place, word in enumerate(words):
            if word in HOMOGRAPHS and not text.isupper():
                typed = text[starts[place] : ends[place]].replace("’", "'")
                spelling, meant = HOMOGRAPHS[word]
                words[place] = (
                    meant if typed in (spelling, spelling.capitalize()) and typed != "Us" else word
                )
        plain = [
            word if at and text[at].isupper() else self._as_cue(word)
            for word, at in zip(words, starts, strict=True)
        ]
        folded = "".join(pieces)

        def token(tag: Tag, first: int, last: int, meaning: object = None) -> Token:
            space = " " if words[first].isascii() else ""
            phrase = space.join(words[first : last + 1])
            return Token(tag, starts[first], ends[last], phrase, meaning)

        covers = [
            token(Tag.VALUE, first, last, cover)
            for first, last, cover in self.values.phrases.matches(words)
            if not cover.needs_capital or _is_name_here(text, starts[first], words, first)
        ]
        linked = list(self._linked(folded, mentions))
        known = [*self._cues_in(plain), *self.columns.words.matches(words)]
        readings = [
            *(own for own in linked if own.tag == Tag.ITEM),
            *(own for own in covers if own.meaning.is_whole),
            *(token(tag, first, last, meaning) for first, last, (tag, meaning) in known),
            *(own for own in covers if not own.meaning.is_whole),
            *(own for own in linked if own.tag != Tag.ITEM),
            *self._young_children(folded),
            *self._amounts(folded),
            *(token(Tag.VALUE, *respelt) for respelt in self._respelt(words)),
            *(Token(Tag(m.lastgroup or ""), *m.span(), m[0]) for m in MARK.finditer(folded)),
        ]
        taken = bytearray(len(folded))
        chosen = []
        for reading in sorted(readings, key=lambda own: (own.tag == Tag.FILLER) / 2 - _size(own)):
            if not any(taken[reading.start : reading.end]):
                taken[reading.start : reading.end] = b"\1" * _size(reading)
                chosen.append(reading)
        rest = [token(Tag.WORD, n, n) for n in range(len(words)) if not taken[starts[n]]]
        return list(self._weighed(sorted(chosen + rest, key=lambda own: own.start)))

    def _cues_in(self, words: list[str]) -> Iterator[tuple[int, int, tuple[Tag, int | None]]]:
        for first, last, entry in self._cues.matches(words):
            # "And older than 1960" is not "1960 and older", nor "and over 4" "4 and over".
            goes_on = any(word == "than" or word.isdigit() for word in words[last + 1 : last + 2])
            if not (goes_on and first < last and words[first] in ("and", "or")):
                yield first, last, entry

    def _nearest_cue(self, word: str) -> str:
        """Corrects "withuot" and "nothin", where the word is not one of its own."""
        if len(word) < MIN_TYPO_LENGTH or self.lexicon.rarity([word]) < MIN_TYPO_RARITY:
            return word
        nearest = process.extractOne(word, self._cue_words, scorer=OSA.distance, score_cutoff=1)
        is_typo = nearest and (word not in self.lexicon.frequencies or nearest[0] == word + "g")
        return nearest[0] if nearest and is_typo and nearest[0][0] == word[0] else word

    def _linked(self, folded: str, mentions: Sequence[Mention]) -> Iterator[Token]:
        for node, start, end in mentions:
            if node < self.graph.num_items:
                if start < end:
                    yield Token(Tag.ITEM, start, end, folded[start:end], node)
            elif value := self.values.of_node(node):
                if self.values.is_indexed(value) and folded[start] != value.name[0].lower():
                    continue  # a typo is seldom in the first letter: "weather" is not "leather"
                yield Token(Tag.VALUE, start, end, folded[start:end], Cover((value,)))

    def _young_children(self, folded: str) -> Iterator[Token]:
        """ "For my 6 year old" asks for what the catalogue has for children."""
        cover = self.values.phrases.entries.get(("children",))
        if cover and not self.columns.of_kind("age"):
            for match in YOUNG_CHILD.finditer(folded):
                yield Token(Tag.VALUE, *match.span(), match[0], cover._replace(is_everyday=False))

    def _amounts(self, folded: str) -> Iterator[Token]:
        for start, end, low, high, kind in numerals_in(folded):
            unit = Named(tuple(self.columns.of_kind(kind)), kind) if kind else None
            if folded.startswith(("%", " %"), end):
                unit = Named(tuple(self.columns.of_kind("share")))
            elif following := NEXT_WORDS.match(folded, end):
                words, pieces = split_words(following[0])
                units = [own for own in self.columns.units.matches(words) if own[0] == 0]
                if units:
                    unit = units[-1][2]
                    end += len("".join(pieces[: 2 * units[-1][1] + 2]))
                    if tenths := TENTHS.match(folded, end):
                        low = high = low + (DIGITS.index(tenths[0]) + 1) / 10
                        end += 1
            if unit is None and GLUED.match(folded, end):
                unit = Named(())  # "3am", "4x4"
            yield Token(Tag.AMOUNT, start, end, folded[start:end], Number(low, high, unit))

    def _respelt(self, words: list[str]) -> Iterator[tuple[int, int, Cover]]:
        for place, word in enumerate(words):
            if UNSPACED_RUN.match(word):
                continue
            if place and (cover := self.values.respell(word, words[place - 1])):
                yield place - 1, place, cover
            if cover := self.values.respell(word):
                yield place, place, cover

    def _weighed(self, tokens: list[Token]) -> Iterator[Token]:
        """Joins Chinese characters into words, and tells small words from those with content."""
        generic = vocabulary().generic
        for is_chinese, run in groupby(tokens, key=_is_loose_character):
            own = list(run)
            if is_chinese:
                places = [token.start for token in own]
                position = places[0]
                for word in self.lexicon.segment("".join(token.text for token in own)):
                    first = bisect_left(places, position)
                    position = own[first + len(word) - 1].end
                    tag = Tag.SMALL_WORD if tuple(words_of(word)) in generic else Tag.WORD
                    cover = (
                        self.values.characters.get(word) if len(word) > 1 or len(own) == 1 else None
                    )
                    yield Token(Tag.VALUE if cover else tag, places[first], position, word, cover)
                continue
            for token in own:
                if token.tag == Tag.WORD and (
                    (token.text,) in generic
                    or token.text.endswith("ly")
                    or self.lexicon.rarity([token.text]) < MIN_WORD_RARITY
                ):
                    token.tag = Tag.SMALL_WORD
                yield token


def _size(token: Token) -> int:
    return token.end - token.start


def _is_loose_character(token: Token) -> bool:
    return token.tag == Tag.WORD and bool(UNSPACED_RUN.match(token.text))


def _is_name_here(text: str, start: int, words: list[str], first: int) -> bool:
    return text[start].isupper() or words[first - 1 : first] in (["by"], ["starring"])
