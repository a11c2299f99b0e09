"""Gives each phrase that could be a name its log10 odds of being one.

They come from how rare the phrase is in everyday text, how the training chats used it, and the
cues around it.
"""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from talkrec.data.graph import Graph
from talkrec.text.cues import YEAR, cue_strength
from talkrec.text.name_index import NameIndex
from talkrec.text.names import ITEM_FORMS, Form
from talkrec.text.words import Lexicon

# The rarity at which a phrase with no cue is as likely a name as not.
EVEN_RARITY = {
    Form.CATEGORY: 2.9,
    Form.TITLE: 5.2,
    Form.ENTITY: 6.0,
    Form.NO_ARTICLE: 6.0,
    Form.PART_OF_TITLE: 6.2,
    Form.SURNAME: 6.0,
}
TYPO_PENALTY = 0.9
BREAK = re.compile(r"\w{4}[.!?,] |[\n。，？！]")
PUNCTUATION = re.compile(r"[.!?,:，！？]")
BREAK_PENALTY = 1.5
LIST_BONUS = 1.0
# "Loved it" is everyday speech however often a log names the film, so below this rarity only
# capitals, quotes or a year make a name.
EVERYDAY_RARITY = 3.3
PRIOR_WEIGHT = 2.0


@dataclass(frozen=True)
class Usage:
    """What the training chats show of how names are used."""

    mentions: dict[str, int] = field(default_factory=dict)
    """How often each item was named, by id."""
    phrases: dict[str, tuple[float, float]] = field(default_factory=dict)
    """How often each phrase was a name, and how often ordinary words."""


class Candidate(NamedTuple):
    first: int
    last: int
    key: str
    has_typo: bool
    start: int
    end: int
    cue: float
    odds: float


class NameOdds:
    def __init__(self, graph: Graph, index: NameIndex, lexicon: Lexicon, usage: Usage) -> None:
        self.graph, self._index, self.lexicon = graph, index, lexicon
        self.usage = usage
        self._mean_mentions = sum(usage.mentions.values()) / max(self.graph.num_items, 1)
        self._prior = lru_cache(200_000)(self._prior_odds)
        self.likeliest_nodes = lru_cache(200_000)(self._by_popularity)

    def candidates(
        self, text: str, words: list[str], pieces: list[str], floor: float = -LIST_BONUS
    ) -> Iterator[Candidate]:
        matches = self._index.matches(words)
        if not matches:
            return
        offsets = list(accumulate(map(len, pieces)))
        if text.isupper():
            text = text.lower()
        for first, last, key, phrase, has_typo in matches:
            start, end = offsets[2 * first], offsets[2 * last + 1]
            prior, is_category = self._prior(key, phrase)
            cue = 0.0 if is_category else cue_strength(text, start, end, words, pieces, first, last)
            if has_typo:
                is_real_word = all(w in self.lexicon.frequencies for w in words[first : last + 1])
                prior -= TYPO_PENALTY * (1 + is_real_word)
            if first < last and BREAK.search(text, start, end):
                name = self.graph.name(self._index.entries[key].nodes[0])
                prior -= 0 if PUNCTUATION.search(name) else BREAK_PENALTY
            if prior + cue > floor:
                yield Candidate(first, last, key, has_typo, start, end, cue, prior + cue)

    def _prior_odds(self, key: str, phrase: tuple[str, ...]) -> tuple[float, bool]:
        form, nodes = self._index.entries[key]
        rarity = self.lexicon.rarity(phrase)
        odds = rarity - EVEN_RARITY[form]
        if form == Form.CATEGORY:
            return odds, True
        if form in ITEM_FORMS:
            mentions = sum(self._mentions_of(row) for row in nodes)
            odds += min(max(math.log10((mentions + 1) / (self._mean_mentions + 1)), -0.7), 0.5)
        else:
            # Among many entities, most are obscure: one's share of the edges stands for its fame.
            share = self.graph.degrees[nodes].max() / max(len(self.graph.heads), 1)
            fame = math.log10(share + 1e-9) + 4
            odds += min(max(fame * (1.5 if form == Form.SURNAME else 0.7), -2), 0.8)
        named, plain = self.usage.phrases.get(key, (0, 0))
        chance = 1 / (1 + 10 ** -max(min(odds, 12), -12))
        learnt = math.log10((named + PRIOR_WEIGHT * chance) / (plain + PRIOR_WEIGHT * (1 - chance)))
        return (min(learnt, odds) if rarity < EVERYDAY_RARITY else learnt), False

    def _by_popularity(self, key: str) -> list[int]:
        form, nodes = self._index.entries[key]
        degrees = self.graph.degrees
        if form not in ITEM_FORMS:
            return sorted(nodes, key=lambda node: -degrees[node])
        return sorted(nodes, key=lambda row: (-self._mentions_of(row), -degrees[row]))

    def _mentions_of(self, row: int) -> int:
        return self.usage.mentions.get(self.graph.catalog.ids[row], 0)


def likely_names(candidates: Iterable[Candidate], words: list[str]) -> list[Candidate]:
    """The likely candidates, in order. Of two that overlap, the longer stays."""
    likely = []
    listed_after = -9
    for candidate in candidates:
        first, last = candidate[:2]
        in_list = first - listed_after == 2 and words[first - 1] in ("and", "or")
        if candidate.odds + LIST_BONUS * in_list > 0:
            likely.append(candidate)
            listed_after = last
    if len(likely) < 2:
        return likely
    taken: set[int] = set()
    chosen = []
    for candidate in sorted(likely, key=lambda c: (c.start - c.end + 2 * c.has_typo, -c.odds)):
        first, last = candidate[:2]
        span = range(first, last + 1)
        is_year_of_title = first == last and first - 1 in taken and YEAR.fullmatch(words[first])
        if taken.isdisjoint(span) and not is_year_of_title:
            taken.update(span)
            chosen.append(candidate)
    return sorted(chosen, key=lambda candidate: candidate.start)
