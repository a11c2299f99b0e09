"""Masks e-mail addresses, phone numbers and order numbers in the chats that models learn from."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain

from talkrec.data.catalog import Catalog
from talkrec.data.context import LinkedConversation, Turn
from talkrec.data.graph import Graph, Triple
from talkrec.text.words import blanked

MASK = "\ue000"
"""A private-use character. It replaces each character of a detail, so that offsets stay true."""

_CUES = "order|invoice|tracking|booking|ref|reference|ticket|account|confirmation|ext|订单|单号"
_YEAR = r"(?:19|20)\d\d"
_CODE = r"[a-z\d]+(?:[_-][a-z\d]+)*"
_DIGIT_SOON = r"(?:[a-z_-]{0,12}\d)"
# Spans of years, decades, and the likes of "10-year-old".
_ORDINARY = rf"{_YEAR}\ ?[-–/ ]\ ?{_YEAR}(?![-–./ ]?\d)|[a-z]+-\d+0s\b|\d{{1,4}}(?:-[a-z]+)+\b"
_AT = r"\ ?(?:[@＠]|[(\[]at[)\]])\ ?"
_DOT = r"(?:[.．]|\ ?[(\[]dot[)\]]\ ?|\ dot\ )"
_FILLER = r"(?:\W{1,3}[a-z]{1,6}\b|[号码是为])"
_SPELT = r"(?:zero|oh|one|two|three|four|five|six|seven|eight|nine|[〇零一二三四五六七八九幺])"
DETAIL = re.compile(
    rf"""
      (?<![\w.+%'-]) [\w.+%'-]{{1,64}} (?:                       # an e-mail address
        [@＠][\w-]+ (?:{_DOT}[\w-]+)*
      | {_AT}[\w-]+ (?:{_DOT}[\w-]+)+
      | \ at\ [\w-]+ (?:\ dot\ [\w-]+)+
    )
    | (?<![a-z]) {_SPELT} (?:[-, ]{{0,2}}{_SPELT}){{5,}}          # six digits or more, in words
    | (?<![a-z\d]) (?!{_ORDINARY}) (?:
        \+?\(?\d(?:[-–./ \xa0()]{{0,3}}\d){{5,}}[a-z\d]*         # or in figures
      | (?={_DIGIT_SOON}{{5}}) {_CODE}                           # a code with five digits
      | (?=[a-z\d_-]{{6}}) (?={_DIGIT_SOON}{{2}}) {_CODE}        # a long one with two
    )
    | (?: [\#№]\ ? | (?<![a-z])(?:{_CUES})s? {_FILLER}{{0,3}} [^\w$£€¥]{{0,3}} )
      (?P<announced> (?=[a-z\d_-]{{3}}) (?={_DIGIT_SOON}) {_CODE} (?:\ \d+)* )
    """,
    re.IGNORECASE | re.VERBOSE,
)
MAY_HOLD_DETAIL = re.compile(rf"[@＠\d]|dot|[(\[]at|{_SPELT}[-, ]{{0,2}}{_SPELT}", re.IGNORECASE)


def readable(text: str) -> str:
    return re.sub(f"{MASK}+", "[masked]", text)


def details_in(text: str) -> Iterator[tuple[int, int]]:
    if MAY_HOLD_DETAIL.search(text):
        for match in DETAIL.finditer(text):
            yield match.span("announced" if match["announced"] else 0)


class Masker:
    """What the catalogue, the graph or a conversation's own facts hold is no customer's detail."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def masked(self, chat: LinkedConversation) -> LinkedConversation:
        facts = _keys_in_triples(chain(chat.source.facts, *(turn.facts for turn in chat.turns)))
        return chat._replace(turns=tuple(self._masked(turn, facts) for turn in chat.turns))

    def _masked(self, turn: Turn, facts: set[str]) -> Turn:
        text = turn.text
        private = [
            (start, end)
            for start, end in details_in(blanked(text, (own[1:] for own in turn.titles), "|"))
            if (key := _key(text[start:end])) not in facts and key not in self._public
        ]
        return replace(turn, text=blanked(text, private, MASK)) if private else turn

    @cached_property
    def _public(self) -> set[str]:
        return _keys_in(_cells_of(self._graph.catalog)) | _keys_in_triples(self._graph.triples)


def _cells_of(catalog: Catalog) -> Iterator[str]:
    """Without ids that are bare numbers: an order number would often match one by chance."""
    yield from chain(catalog.titles, catalog.descriptions, *catalog.shown.values())
    yield from chain.from_iterable(chain(catalog.aliases, *catalog.attributes.values()))
    yield from (own for own in catalog.ids if not own.isdigit())
    yield from (f"{n:.15g}" for n in set(chain(*catalog.numbers.values())) if n is not None)


def _keys_in_triples(triples: Iterable[Triple]) -> set[str]:
    return _keys_in(part for head, _, tail in triples for part in (head, tail))


def _keys_in(texts: Iterable[str]) -> set[str]:
    keys = set()
    for text in set(texts):
        keys.update([_key(text), *(_key(text[start:end]) for start, end in details_in(text))])
    return keys


def _key(detail: str) -> str:
    """The same for "(555) 019-9321" and "555 0199321"."""
    return "".join(filter(str.isalnum, detail)).lower()
