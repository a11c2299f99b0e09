"""The one linker, for training and for live text: finds items and entities as people type them.

Every phrase that could be a name gets log10 odds of being one: how rare it is in everyday text,
how the training chats used it, and the cues around it. Phrases with positive odds are linked.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np

from talkrec.data.context import LinkedConversation, Mention, Turn, Turns
from talkrec.data.conversation import Conversation, ItemLabel, Message
from talkrec.data.graph import Graph
from talkrec.text.cues import YEAR, cue_strength
from talkrec.text.name_index import NameIndex
from talkrec.text.names import ITEM_FORMS, Form, names_in
from talkrec.text.words import lexicon_of, split_words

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
AGE_WORDS = {"new": 1, "newer": 1, "latest": 1, "old": -1, "older": -1, "original": -1}
PRIOR_WEIGHT = 2.0
MAX_MESSAGES_STUDIED = 60_000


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


class Linker:
    def __init__(self, graph: Graph, language: str, usage: Usage | None = None) -> None:
        self.graph = graph
        self.lexicon = lexicon_of(language)
        self._index = NameIndex(names_in(graph, self.lexicon), self.lexicon)
        self._adopt(usage or Usage())

    def link(self, text: str, labels: Sequence[ItemLabel] | None = None) -> list[Mention]:
        """The mentions in a text, in order. Given `labels` take the place of its items."""
        words, pieces = split_words(text)
        chosen = _without_overlaps(self._candidates(text, words, pieces), words)
        mentions = [self._mention(text, candidate, words, pieces) for candidate in chosen]
        if labels is None:
            return mentions
        given = [Mention(label.item, label.start, label.end) for label in labels]
        entities = [m for m in mentions if m.node >= self.graph.num_items and not _inside(m, given)]
        return sorted(given + entities, key=lambda mention: mention.start) if given else entities

    def link_turns(self, messages: Iterable[Message], *, entities: bool = True) -> Turns:
        """Joins each speaker's consecutive messages into a turn, and links it.

        A caller that needs no `entities` spares the search in messages that have labels.
        """
        turns = []
        for role, run in groupby(messages, key=lambda message: message.role):
            own = list(run)
            mentions: list[Mention] = []
            offset = 0
            for message in own:
                searched = message.content if entities or message.labels is None else ""
                for node, start, end in self.link(searched, message.labels):
                    mentions.append(Mention(node, start + offset, end + offset))
                offset += len(message.content) + 1
            items = dict.fromkeys(m.node for m in mentions if m.node < self.graph.num_items)
            text = "\n".join(message.content for message in own)
            facts = tuple(fact for message in own for fact in message.facts)
            turns.append(Turn(role, text, tuple(mentions), tuple(items), facts))
        return tuple(turns)

    def link_conversations(
        self, conversations: Iterable[Conversation], *, entities: bool = True
    ) -> list[LinkedConversation]:
        return [
            LinkedConversation(chat, self.link_turns(chat.messages, entities=entities))
            for chat in conversations
        ]

    def study(self, conversations: Sequence[Conversation]) -> None:
        """Learns from training chats which items are popular and which names are used as such."""
        self._adopt(Usage())
        messages = [message for c in conversations for message in c.messages]
        mentions = Counter(label.item for message in messages for label in message.labels or ())
        named: dict[str, float] = Counter()  # type: ignore[assignment]
        plain: Counter[str] = Counter()
        for message in messages[:: len(messages) // MAX_MESSAGES_STUDIED + 1]:
            words, pieces = split_words(message.content)
            candidates = list(self._candidates(message.content, words, pieces, -math.inf))
            chosen = _without_overlaps(candidates, words)
            if message.labels is None:
                mentions.update(
                    self._mention(message.content, c, words, pieces).node for c in chosen
                )
            for candidate in candidates:
                key = candidate.key
                form = self._index.entries[key].form
                is_labelled = message.labels is not None and form in ITEM_FORMS
                if form == Form.CATEGORY or candidate.has_typo:
                    continue
                if message.labels and _inside(candidate, message.labels):
                    if is_labelled:
                        named[key] += self._share_of_label(candidate, message.labels)
                elif candidate in chosen and candidate.cue >= 1:
                    named[key] += 1
                elif not _inside(candidate, [c for c in chosen if c is not candidate]):
                    plain[key] += is_labelled or candidate not in chosen
        ids = self.graph.catalog.ids
        self._adopt(
            Usage(
                mentions={ids[row]: n for row, n in sorted(mentions.items()) if row < len(ids)},
                phrases={key: (named[key], plain[key]) for key in sorted({*named, *plain})},
            )
        )

    def _share_of_label(self, candidate: Candidate, labels: Sequence[ItemLabel]) -> float:
        """A label counts fully for the title, and a little for the title's shorter forms."""
        entry = self._index.entries[candidate.key]
        if all(label.item not in entry.nodes for label in labels):
            return 0.0
        return 1.0 if entry.form == Form.TITLE else 0.15

    def _adopt(self, usage: Usage) -> None:
        self.usage = usage
        self._mean_mentions = sum(usage.mentions.values()) / max(self.graph.num_items, 1)
        self._prior = lru_cache(200_000)(self._prior_odds)
        self._ranked = lru_cache(200_000)(self._by_popularity)

    def _candidates(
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

    def _mention(
        self, text: str, candidate: Candidate, words: list[str], pieces: list[str]
    ) -> Mention:
        """Picks among the nodes that share a name: by a year beside it, then by popularity."""
        first, last, key = candidate[:3]
        nodes, end = self._ranked(key), candidate.end
        if nodes[0] >= self.graph.num_items:
            return Mention(nodes[0], candidate.start, end)
        node = nodes[0]
        if len(nodes) > 1:
            years = self.graph.catalog.years[nodes]
            if first and words[first - 1] in AGE_WORDS and not np.isnan(years).all():
                node = nodes[int(np.nanargmax(years * AGE_WORDS[words[first - 1]]))]
            nearby = words[last + 1 : last + 4] + words[max(first - 2, 0) : first][::-1]
            for year in filter(YEAR.fullmatch, nearby):
                distances = np.nan_to_num(abs(years - int(year)), nan=9)
                if distances.min() <= 1:
                    node = nodes[int(distances.argmin())]
                    break
        if (
            last + 1 < len(words)
            and "(" in pieces[2 * last + 2]
            and YEAR.fullmatch(words[last + 1])
        ):
            end += len(pieces[2 * last + 2]) + 4
            end += text[end : end + 1] == ")"
        return Mention(node, candidate.start, end)


def _without_overlaps(candidates: Iterable[Candidate], words: list[str]) -> list[Candidate]:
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


def _inside(span: Mention | Candidate, others: Iterable[Mention | Candidate | ItemLabel]) -> bool:
    return any(span.start < other.end and other.start < span.end for other in others)
