"""The one linker, for training and for live text: finds items and entities as people type them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter

import numpy as np

from talkrec.data.context import LinkedConversation, Mention, Turns, joined_turn
from talkrec.data.conversation import Conversation, ItemLabel, Message
from talkrec.data.graph import Graph
from talkrec.text.cues import YEAR
from talkrec.text.name_index import NameIndex
from talkrec.text.name_odds import Candidate, NameOdds, Usage, likely_names
from talkrec.text.names import ITEM_FORMS, Form, names_in
from talkrec.text.words import lexicon_of, split_words

AGE_WORDS = {"new": 1, "newer": 1, "latest": 1, "old": -1, "older": -1, "original": -1}
MAX_MESSAGES_STUDIED = 60_000
MAX_LENGTH_STUDIED = 2000
_START = attrgetter("start")


class Linker:
    def __init__(self, graph: Graph, language: str, usage: Usage | None = None) -> None:
        self.graph = graph
        self.lexicon = lexicon_of(language)
        self._index = NameIndex(names_in(graph, self.lexicon), self.lexicon)
        self._adopt(usage or Usage())

    def link(self, text: str, labels: Sequence[ItemLabel] | None = None) -> list[Mention]:
        """The mentions in a text, in order. Given `labels` take the place of its items."""
        words, pieces = split_words(text)
        chosen = likely_names(self._odds.candidates(text, words, pieces), words)
        mentions = [self._mention(text, candidate, words, pieces) for candidate in chosen]
        if labels is None:
            return mentions
        given = []
        for item, start, end, *_ in labels:
            # A label with no span stands wherever the text has one of its item's names.
            named = (
                mention._replace(node=item)
                for mention, candidate in zip(mentions, chosen, strict=True)
                if item in self._index.entries[candidate.key].nodes
            )
            given += (start == end and list(named)) or [Mention(item, start, end)]
        entities = [m for m in mentions if m.node >= self.graph.num_items and not _inside(m, given)]
        return sorted(given + entities, key=_START) if given else entities

    def link_turns(self, messages: Iterable[Message], *, entities: bool = True) -> Turns:
        """Joins each speaker's consecutive messages into a turn, and links it.

        A caller that needs no `entities` spares the search in messages that have labels.
        """

        def linked(message: Message) -> tuple[Message, list[Mention]]:
            if not message.content and any(own.liked is False for own in message.labels or ()):
                return message, []  # a press of the dislike button is no lead and no target
            if entities or message.labels is None:
                return message, self.link(message.content, message.labels)
            given = sorted(message.labels, key=_START) if message.labels else ()
            return message, [Mention(*label[:3]) for label in given]

        return tuple(
            joined_turn(list(map(linked, run)), self.graph.num_items)
            for _, run in groupby(messages, key=attrgetter("role"))
        )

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
        named: dict[str, float] = defaultdict(float)
        plain: Counter[str] = Counter()
        for message in messages[:: len(messages) // MAX_MESSAGES_STUDIED + 1]:
            text = message.content[:MAX_LENGTH_STUDIED]
            words, pieces = split_words(text)
            candidates = list(self._odds.candidates(text, words, pieces, -math.inf))
            chosen = likely_names(candidates, words)
            if message.labels is None:
                mentions.update(self._mention(text, c, words, pieces).node for c in chosen)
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

    @property
    def usage(self) -> Usage:
        return self._odds.usage

    def _adopt(self, usage: Usage) -> None:
        self._odds = NameOdds(self.graph, self._index, self.lexicon, usage)

    def _mention(
        self, text: str, candidate: Candidate, words: list[str], pieces: list[str]
    ) -> Mention:
        """Picks among the nodes that share a name: by a year beside it, then by popularity."""
        first, last, key = candidate[:3]
        nodes, end = self._odds.likeliest_nodes(key), candidate.end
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


def _inside(span: Mention | Candidate, others: Iterable[Mention | Candidate | ItemLabel]) -> bool:
    return any(span.start < other.end and other.start < span.end for other in others)
