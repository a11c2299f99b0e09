"""Reads `ratings.csv`: who liked, bought or clicked what."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from talkrec.data.catalog import Catalog
from talkrec.data.catalog_reader import clean_id
from talkrec.data.table import Table, read_table
from talkrec.data.values import read_numbers
from talkrec.errors import Problems, file_error

USER_COLUMNS = ("user", "user_id", "userid", "customer", "customer_id")
ITEM_COLUMNS = ("item", "item_id", "itemid", "product", "product_id")
RATING_COLUMNS = ("rating", "score", "stars")


@dataclass(frozen=True)
class Ratings:
    users: NDArray[np.int64]
    """Users are numbered in order of appearance."""
    items: NDArray[np.int64]
    values: NDArray[np.float32]
    """NaN for a purchase or a click."""
    skipped: int = 0
    """Rows about items that the catalogue does not hold, as logs of a changing shop have."""

    @property
    def liked(self) -> NDArray[np.bool_]:
        """Purchases, clicks, and ratings in the upper 40% of the range in use."""
        rated = self.values[~np.isnan(self.values)]
        lowest, highest = (rated.min(), rated.max()) if len(rated) else (0, 0)
        return ~(self.values < lowest + 0.6 * (highest - lowest))


def read_ratings(path: Path, catalog: Catalog) -> Ratings:
    table = read_table(path, {*USER_COLUMNS, *ITEM_COLUMNS, *RATING_COLUMNS})
    users, items = table.require(USER_COLUMNS), _item_cells(table)
    problems = Problems(path)
    values = read_numbers("rating", table.optional(RATING_COLUMNS), table.lines, problems)
    for line, user, item in zip(table.lines, users, items, strict=True):
        if not user or not item:
            problems.add(line, "the user or the item is empty. Fill it in or delete the row.")
    problems.raise_if_any()

    row_of = {item: row for item in set(items) if (row := catalog.find(clean_id(item))) is not None}
    if items and not row_of:
        problem = f'item "{items[0]}" is not in the catalogue, nor is any other. Use its ids.'
        raise file_error(path, [(table.lines[0], problem)])
    number_of = {user: number for number, user in enumerate(dict.fromkeys(users))}
    rows = np.array([row_of.get(item, -1) for item in items], dtype=np.int64)
    known = rows >= 0
    return Ratings(
        users=np.array([number_of[user] for user in users], dtype=np.int64)[known],
        items=rows[known],
        values=np.array(values, dtype=np.float32)[known],
        skipped=int((~known).sum()),
    )


def _item_cells(table: Table) -> list[str]:
    other_ids = [n for n in table.columns if n.endswith("_id") and n not in USER_COLUMNS]
    return table.require([*ITEM_COLUMNS, *(other_ids if len(other_ids) == 1 else [])])
