"""The items that can be recommended. An item's row is its index here; its id is the owner's."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from talkrec.errors import NotFoundError

ITEM_PREFIX = "item:"
"""With an id after it, it stands for an item in triples, paths and memory."""
TRAILING_YEAR = re.compile(r"\s*[(（]\s*(\d{4})\s*[)）]$")
TRAILING_BRACKETS = re.compile(r"(?<=\S)\s*(?:[(（][^(（]*[)）]|\[[^\[]*\])$")


@dataclass(frozen=True)
class Catalog:
    """Every list has one entry for each item."""

    ids: list[str] = field(default_factory=list)
    titles: list[str] = field(default_factory=list)
    aliases: list[tuple[str, ...]] = field(default_factory=list)
    descriptions: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    available: list[bool] = field(default_factory=list)
    attributes: dict[str, list[tuple[str, ...]]] = field(default_factory=dict)
    numbers: dict[str, list[float | None]] = field(default_factory=dict)
    shown: dict[str, list[str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {item_id: row for row, item_id in enumerate(self.ids)}

    @cached_property
    def on_offer(self) -> NDArray[np.bool_]:
        return np.array(self.available, dtype=bool)

    @cached_property
    def years(self) -> NDArray[np.float32]:
        """NaN where the year is unknown."""
        return np.array(self.numbers.get("year", [None] * len(self)), dtype=np.float32)

    def row(self, item_id: str) -> int:
        if item_id not in self.row_of:
            raise NotFoundError(f"The catalogue has no item with the id {item_id[:100]!r}.")
        return self.row_of[item_id]

    def find(self, reference: str) -> int | None:
        """The row of the item with this id or, failing that, the only one with this title."""
        row = self.row_of.get(reference)
        return row if row is not None else self.row_of_title(reference)

    def row_of_key(self, key: str) -> int | None:
        return self.row_of.get(key[len(ITEM_PREFIX) :]) if key.startswith(ITEM_PREFIX) else None

    def row_of_title(self, title: str) -> int | None:
        return self._rows_by_title.get(title.casefold())

    def editions(self, row: int) -> list[int]:
        """The rows of the same work, this one included."""
        return self._rows_of_group[self.groups[row]] if self.groups[row] else [row]

    @cached_property
    def most_editions(self) -> int:
        return max(map(len, self._rows_of_group.values()), default=1)

    @cached_property
    def _rows_by_title(self) -> dict[str, int | None]:
        rows: dict[str, int | None] = {}
        for row, title in enumerate(self.titles):
            rows[title.casefold()] = None if title.casefold() in rows else row
        return rows

    @cached_property
    def _rows_of_group(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, group in enumerate(self.groups):
            if group:
                rows[group].append(row)
        return rows


def flag_value(column: str) -> str:
    """What a yes links an item to, in a yes-or-no column."""
    return column.replace("_", " ")


def year_in_title(title: str) -> int | None:
    match = TRAILING_YEAR.search(title)
    return int(match[1]) if match else None


def without_brackets(name: str) -> str:
    """A name less the year or qualifier that follows it in brackets."""
    while name.endswith((")", "）", "]")) and (brackets := TRAILING_BRACKETS.search(name)):
        name = name[: brackets.start()]
    return name
