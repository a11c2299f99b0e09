"""Reads the assistant's side of a transcript: what it offered, why, and what it asked."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from talkrec.assistant.state import Prompt
from talkrec.assistant.wording import in_every_language
from talkrec.data.context import Mention
from talkrec.data.conversation import ItemLabel, Message
from talkrec.understanding.meaning import Condition, Meaning, Span
from talkrec.understanding.reader import MESSAGES_KEPT, MessageReader
from talkrec.understanding.tokens import Tag, Token

QUOTED_TITLE = re.compile(r"(?:“(.{1,300}?)”|《(.{1,300}?)》)(?: \((\d{4})\))?")
REASON = re.compile(r"[”》](?: \(\d{4}\))?(?:: |：)(.+)")
LINE_OF_LIST = re.compile(r"\n\d+\. [“《]")
SENTENCE_BREAK = re.compile(r"\n|(?<=[a-z)]{2}[.!?]) |(?<=[。！？])(?!$)")
MAX_QUESTION_LENGTH = 400


class OwnTurn(NamedTuple):
    meaning: Meaning
    reasons: dict[int, str]
    """Each item that it names, with the reason that it gives, if any."""
    namesakes: list[int]
    """Other items that its titles could mean."""
    prompt: Prompt | None
    lineup: tuple[int | None, ...]


class OwnTurns:
    def __init__(self, reader: MessageReader) -> None:
        self._reader, self._linker, self._catalog = reader, reader.linker, reader.graph.catalog
        self.read = lru_cache(MESSAGES_KEPT)(self._read)

    def _read(self, message: Message) -> OwnTurn:
        text, labels = message.content, message.labels
        namesakes: list[int] = []
        if labels is None:
            labels = tuple(self._quoted_titles(text, namesakes)) or None
        prompt = self._prompt_in(text.rstrip())
        if LINE_OF_LIST.search(text) or (prompt and len(prompt.options) > 2):
            # Reasons and options are the assistant's own words. As leads they would echo.
            mentions = [Mention(*label[:3]) for label in labels or ()]
            meaning = Meaning(mentions, misleading=[(0, len(text))])
        else:
            meaning = Meaning(self._linker.link(text, labels))
        reasons = {
            node: reason[1] if (reason := REASON.match(text, end)) else ""
            for node, _, end in meaning.mentions
            if node < len(self._catalog)
        }
        items = [own for own in meaning.mentions if own.node in reasons]
        lineup = tuple(
            next((node for node, start, _ in items if start == line.end()), None)
            for line in LINE_OF_LIST.finditer(text)
        )
        has_gaps = None in lineup and set(lineup) - {None} == reasons.keys()
        return OwnTurn(meaning, reasons, namesakes, prompt, lineup if has_gaps else tuple(reasons))

    def _prompt_in(self, text: str) -> Prompt | None:
        if text.endswith(in_every_language("relax_ending")):
            return Prompt(offers_to_relax=True)
        if not text.endswith(("?", "？")):
            return None
        question = SENTENCE_BREAK.split(text[-MAX_QUESTION_LENGTH:])[-1]
        entities = [m for m in self._linker.link(question) if m.node >= len(self._catalog)]
        tokens = [t for clause in self._reader.clauses(question, entities) for t in clause.tokens]
        options = tuple(filter(None, map(_option_of, tokens)))
        columns = [name for t in tokens if t.tag == Tag.COLUMN for name in t.meaning.columns]
        asks_if_seen = any(token.tag == Tag.SEEN for token in tokens)
        return Prompt((*columns, *(own.column for own in options)), options, asks_if_seen)

    def _quoted_titles(self, text: str, namesakes: list[int]) -> Iterator[ItemLabel]:
        """The assistant quotes what it offers, so a client that sends back text loses nothing."""
        for match in QUOTED_TITLE.finditer(text):
            group = 1 if match[1] else 2
            rows = self._rows_titled.get(match[group], [])
            if match[3]:
                rows = [row for row in rows if self._catalog.years[row] == int(match[3])] or rows
            if rows:
                namesakes += rows[1:]
                yield ItemLabel(rows[0], *match.span(group))

    @cached_property
    def _rows_titled(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, title in enumerate(self._catalog.titles):
            rows[title].append(row)
        return rows


def _option_of(token: Token) -> Condition | None:
    if token.tag == Tag.VALUE and token.meaning.values[0].nodes:
        return token.meaning.values[0]
    return token.meaning[0] if token.tag == Tag.RANGE and type(token.meaning[0]) is Span else None
