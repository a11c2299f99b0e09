"""Builds the assistant's sentences from catalogue facts and the templates beside this file."""

import math
import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from random import Random
from typing import Any

from talkrec.data.catalog import Catalog, year_in_title
from talkrec.data.conversation import ItemLabel
from talkrec.text.templates import SLOT
from talkrec.understanding.columns import Columns
from talkrec.understanding.meaning import Condition, Limit, Span, Value
from talkrec.understanding.vocabulary import LANGUAGES

FIELD = re.compile(r"\{(\w+)\}")

Text = list[str | int]
"""Pieces of text, and the rows of the items whose titles stand between them."""


class Wording:
    def __init__(self, catalog: Catalog, columns: Columns, language: str, seed: str = "") -> None:
        self._catalog, self._columns = catalog, columns
        self.language = language if language in LANGUAGES else "en"
        self._templates = _templates(self.language)
        self._random = Random(seed.encode(errors="replace"))

    def say(self, name: str, **fields: str | Text) -> Text:
        template = self._templates[name]
        chosen = template if isinstance(template, str) else self._random.choice(template)
        text: Text = []
        for place, piece in enumerate(FIELD.split(chosen)):
            filled = fields[piece] if place % 2 else piece
            text += [filled] if isinstance(filled, str) else filled
        return text

    def plain(self, name: str, **fields: str) -> str:
        return "".join(map(str, self.say(name, **fields)))

    def title(self, item: int) -> Text:
        quoted = self.say("title", title=[item])
        year = self._catalog.years[item]
        if math.isnan(year) or year_in_title(self._catalog.titles[item]):
            return quoted
        return self.say("dated", title=quoted, year=number_text(year))

    def rendered(self, text: Text) -> tuple[str, str, tuple[ItemLabel, ...]]:
        """The text, its template, and where the titles stand."""
        content, labels = "", []
        for piece in text:
            if isinstance(piece, int):
                title = self._catalog.titles[piece]
                labels.append(ItemLabel(piece, len(content), len(content) + len(title)))
                content += title
            else:
                content += piece
        return content, "".join(p if isinstance(p, str) else SLOT for p in text), tuple(labels)

    def listed(self, parts: Sequence[str], last: str = "comma") -> str:
        head = self.plain("comma").join(parts[:-1])
        return self.plain(last).join(filter(None, [head, *parts[-1:]]))

    def column(self, name: str) -> str:
        return str(self._templates["columns"].get(name, name.replace("_", " ")))

    def limits(self, limits: Sequence[Limit]) -> str:
        """Refusals come last, so that a "no" cannot seem to reach the others."""
        return self.listed(
            [self.limit(own) for own in sorted(limits, key=lambda own: not own.is_wanted)]
        )

    def limit(self, limit: Limit) -> str:
        parts = [self.condition(condition) for condition in limit.conditions]
        if limit.is_wanted:
            return self.listed(parts, "or")
        name = "not_span" if isinstance(limit.conditions[0], Span) else "not"
        return self.plain(name, what=self.plain("space").join(parts))

    def condition(self, condition: Condition, *, with_column: bool = True) -> str:
        if isinstance(condition, Value):
            return condition.name
        column, low, high, is_strict = condition
        is_year = self._columns.kinds.get(column) == "year"
        if condition.is_one_sided:
            names = ("under", "over") if is_strict else ("at_most", "at_least")
            name = "year_" * is_year + names[math.isinf(high)]
        else:
            is_decade = is_year and low % 10 == 0 and high == low + 9
            name = "exactly" if low == high else "decade" if is_decade else "between"
        span = self.plain(name, low=number_text(low), high=number_text(high))
        if is_year or not with_column:
            return span
        return self.plain("in_column", column=self.column(column), span=span)

    def facts(self, facts: dict[str, list[str]]) -> str:
        return self.plain("facts_separator").join(self._each_fact(facts))

    def _each_fact(self, facts: dict[str, list[str]]) -> Iterator[str]:
        for column, values in facts.items():
            name = self.column(column)
            is_flag = values == [name]
            yield name if is_flag else self.plain("fact", column=name, values=self.listed(values))


def in_every_language(name: str) -> tuple[str, ...]:
    """By which the assistant knows its own words in a transcript."""
    return tuple(_templates(language)[name] for language in LANGUAGES)


def word_cause(cause: str, language: str) -> str:
    return str(_templates(language if language in LANGUAGES else "en")["causes"][cause])


def number_text(number: float) -> str:
    return f"{number:.12g}"


@cache
def _templates(language: str) -> dict[str, Any]:
    return tomllib.loads((files(__name__) / f"{language}.toml").read_text("utf-8"))
