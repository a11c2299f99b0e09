"""The words by which people name a catalogue's columns, and the units of its numbers."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from talkrec.data.catalog import flag_value
from talkrec.data.graph import Graph
from talkrec.text.names import other_number
from talkrec.text.words import words_of
from talkrec.understanding.tokens import Tag
from talkrec.understanding.vocabulary import Kind, Phrase, PhraseTable, vocabulary

PEOPLE = ("director", "star", "author")
MAKERS = ("director", "author", "maker")
DIRECTIONS = {"low": -1, "high": 1, "lower": -1, "higher": 1, "lowest": -1, "highest": 1}
# Where a column's name gives no unit, numbers this small are in the larger one: hours, kilograms.
MAX_IN_LARGE_UNITS = 15


class Named(NamedTuple):
    """What a word such as "budget", "dollars" or "cheaper" says."""

    columns: tuple[str, ...]
    """Empty if the catalogue has none of this kind."""
    kind: str = ""
    sizes: tuple[float, ...] = ()
    """Of a unit, in each column's own."""
    direction: int = 0
    compares: bool = False
    is_extreme: bool = False

    def size_in(self, column: str) -> float:
        return dict(zip(self.columns, self.sizes, strict=False)).get(column, 1)


class Columns:
    def __init__(self, graph: Graph) -> None:
        self.numbers: dict[str, NDArray[np.float64]] = {
            name: np.array(cells, dtype=np.float64)
            for name, cells in graph.catalog.numbers.items()
            if any(cell is not None for cell in cells)
        }
        self.extents = {
            name: (float(np.nanmin(cells)), float(np.nanmax(cells)))
            for name, cells in self.numbers.items()
        }
        of_items = np.unique(graph.kinds[graph.heads < graph.num_items]).tolist()
        relations = [graph.relations[kind] for kind in of_items if not _is_flag(graph, kind)]
        names = [*self.numbers, *relations, *graph.catalog.shown]
        self.kinds: dict[str, str] = {}
        self._unit_guessed: set[str] = set()
        self._words: dict[Phrase, tuple[Tag, Named]] = {}
        self._units: dict[Phrase, Named] = {}
        for kind_name, kind in vocabulary().kinds.items():
            own = [n for n in names if (n in self.numbers) == bool(kind.units) and _is_of(n, kind)]
            own = [name for name in own if name not in self.kinds and _has_unit_of(name, kind)]
            self.kinds |= dict.fromkeys(own, kind_name)
            self._add_kind(kind_name, kind, tuple(sorted(own, key=lambda n: "total" not in n)))
        for name in (name for name in self.numbers if name not in self.kinds):
            kinds = [own for own in vocabulary().kinds.values() if _unit_in(name) in own.units]
            if kinds:  # water_resistance_m is of no known kind, but "200 metres" is in its unit
                self._add_units("", kinds[0], (name,))
        self._add_own_names(names)
        self.words, self.units = PhraseTable(self._words), PhraseTable(self._units)

    def of_kind(self, *kinds: str) -> list[str]:
        return [column for column, kind in self.kinds.items() if kind in kinds]

    def is_warning(self, columns: Sequence[str]) -> bool:
        """Whether people name these columns' values only to avoid them, as with allergens."""
        kinds = [vocabulary().kinds.get(self.kinds.get(column, "")) for column in columns]
        return bool(kinds) and all(kind and kind.bare == Tag.REFUSE for kind in kinds)

    def is_plausible(self, column: str, number: float) -> bool:
        """Whether somebody could mean this number as a limit on the column."""
        low, high = self.extents[column]
        if self.kinds.get(column) == "year":
            return min(low, 1800) <= number <= high + 30
        return low / 2 <= number <= high * 2

    def size_of(self, unit: Named, column: str, number: float) -> float:
        """In the column's own unit. If that is not stated, it may just be the speaker's."""
        size = unit.size_in(column)
        is_off = column in self._unit_guessed and not self.is_plausible(column, number * size)
        return 1 if is_off and self.is_plausible(column, number) else size

    def bare_meaning(self, column: str) -> Tag:
        """How a number with no word such as "under" is meant."""
        words = words_of(column)
        if words[:1] in (["min"], ["minimum"], ["max"], ["maximum"]):
            return Tag.AT_MOST if words[0].startswith("min") else Tag.AT_LEAST
        return vocabulary().kinds[self.kinds[column]].bare if column in self.kinds else Tag.AT_LEAST

    def _add_kind(self, name: str, kind: Kind, columns: tuple[str, ...]) -> None:
        for part, phrases in kind.phrases.items():
            tag = Tag.DEGREE if part in DIRECTIONS else Tag.COLUMN if part == "names" else None
            if part == "columns" or (tag == Tag.DEGREE and not columns):
                continue
            named = Named(
                columns,
                name,
                (),
                DIRECTIONS.get(part, 0),
                part.endswith("er"),
                part.endswith("est"),
            )
            for phrase in phrases:
                if columns or phrase not in self._words:
                    self._words[phrase] = (tag or Tag(part), named)
        self._add_units(name, kind, columns)

    def _add_units(self, name: str, kind: Kind, columns: tuple[str, ...]) -> None:
        own_sizes = [self._unit_size(column, kind) for column in columns if kind.units]
        for phrase, size in kind.units.items():
            known = self._units.get(phrase, Named((), name))
            sizes = (*known.sizes, *(size / own for own in own_sizes))
            self._units[phrase] = Named(
                known.columns + columns,
                name if columns and not known.columns else known.kind,
                sizes,
            )

    def _unit_size(self, column: str, kind: Kind) -> float:
        stated = [size for unit, size in kind.units.items() if _holds(column, unit)]
        if stated or kind is vocabulary().kinds["price"]:
            return max(stated, default=1)
        self._unit_guessed.add(column)
        is_small = np.nanmedian(self.numbers[column]) <= MAX_IN_LARGE_UNITS
        return max(kind.units.values()) if is_small and min(kind.units.values()) == 1 else 1

    def _add_own_names(self, names: list[str]) -> None:
        """A column's own name, and each word of it, name it too, and are its unit."""
        bearers: dict[Phrase, list[str]] = defaultdict(list)
        for name in names:
            words = tuple(words_of(name))
            parts: list[Phrase] = [
                (word,) for word in words if len(word) > 2 and (word,) not in vocabulary().tags
            ]
            if not name.isascii():
                parts = [words[:2], words[-2:], words[:-1] * name.endswith("数")]  # 集 for 集数
                stem, _, unit = name.partition("_")
                parts += [tuple(stem), *[tuple(unit), ("个", *unit)] * bool(unit)]  # 保质期_月
            if name in self.numbers and len(words) > 1 and words[-1].isascii():
                parts.append(words[-1:])  # a unit: "hp", "mah"
            if name.isascii() and words and words[-1].endswith(("er", "or")):
                parts.append(("who", words[-1][:-2] + "ed"))  # "who designed it?"
            for phrase in filter(None, dict.fromkeys([words, *parts])):
                bearers[phrase].append(name)
                if name.isascii():
                    bearers[*phrase[:-1], other_number(phrase[-1])].append(name)
        for phrase, columns in bearers.items():
            if phrase not in self._words or not self._words[phrase][1].columns:
                self._words[phrase] = (Tag.COLUMN, Named(tuple(columns)))
            numbers = tuple(c for c in columns if c in self.numbers and c != "year")
            if numbers and not (phrase in self._units and self._units[phrase].columns):
                self._units[phrase] = Named(numbers)


def _is_flag(graph: Graph, kind: int) -> bool:
    """A yes-or-no column has its own name as its one value, and is understood as that value."""
    node = int(graph.tails[np.argmax(graph.kinds == kind)])
    return graph.name(node) == flag_value(graph.relations[kind])


def _unit_in(column: str) -> Phrase:
    return tuple(words_of(column.rpartition("_")[2])) if "_" in column else ()


def _has_unit_of(column: str, kind: Kind) -> bool:
    """False if its name ends in a unit that only other kinds have: 净含量_ml is no weight."""
    ending = _unit_in(column)
    is_unit = any(ending in other.units for other in vocabulary().kinds.values())
    return not is_unit or ending in kind.units or kind is vocabulary().kinds["price"]


def _is_of(column: str, kind: Kind) -> bool:
    return any(_holds(column, phrase) for phrase in kind.phrases["columns"])


def _holds(column: str, phrase: Phrase) -> bool:
    return f" {' '.join(phrase)} " in f" {' '.join(words_of(column))} "
