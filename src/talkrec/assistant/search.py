"""Finds items by part of a title, as it is being typed."""

from bisect import bisect_left
from itertools import islice

from rapidfuzz import fuzz, process

from talkrec.data.catalog import Catalog
from talkrec.text.linker import Linker
from talkrec.text.names import spoken_title
from talkrec.text.words import words_of

MAX_MATCHES = 2000
MAX_WORDS_INDEXED = 12
MIN_LIKENESS = 75


class TitleSearch:
    def __init__(self, catalog: Catalog, linker: Linker) -> None:
        self._catalog, self._mentions = catalog, linker.usage.mentions
        self._names: list[str] = []
        self._rows: list[int] = []
        for row, title in enumerate(catalog.titles):
            for name in (title, *catalog.aliases[row]) if catalog.available[row] else ():
                self._names.append(" ".join(words_of(spoken_title(name))))
                self._rows.append(row)
        # Every name, and what is left of it after each of its words.
        self._endings = sorted(
            (name[start:], start, number)
            for number, name in enumerate(self._names)
            for start in islice(
                (n for n in range(len(name)) if not n or name[n - 1] == " "), MAX_WORDS_INDEXED
            )
        )

    def find(self, typed: str, top: int) -> list[int]:
        """Titles that start so, then those with a word that does; failing both, near spellings."""
        query = " ".join(words_of(spoken_title(typed)))
        if not query:
            return []
        first = bisect_left(self._endings, (query,))
        matches = [
            (self._names[number] != query, start > 0, -self._fame(number), number)
            for ending, start, number in self._endings[first : first + MAX_MATCHES]
            if ending.startswith(query)
        ]
        numbers = [match[-1] for match in sorted(matches)]
        if not numbers:
            near = process.extract(
                query, self._names, scorer=fuzz.ratio, score_cutoff=MIN_LIKENESS, limit=top
            )
            numbers = [number for _, _, number in near]
        return list(dict.fromkeys(self._rows[number] for number in numbers))[:top]

    def _fame(self, number: int) -> int:
        return self._mentions.get(self._catalog.ids[self._rows[number]], 0)
