"""Reads `catalog.csv`."""

import html
import math
import re
from collections import Counter
from collections.abc import Container
from pathlib import Path

from talkrec.data.catalog import Catalog, flag_value, without_brackets, year_in_title
from talkrec.data.column_roles import HEADER_NAMES, infer_roles
from talkrec.data.settings import CatalogSettings
from talkrec.data.table import Table, column_key, read_table
from talkrec.data.values import (
    YES,
    is_missing,
    is_yes_or_no,
    match_number,
    read_availability,
    read_numbers,
)
from talkrec.errors import Problems, TalkrecError

MAX_TITLE_LENGTH = 1000
HTML_TAG = re.compile(r"</?(?:p|br|b|i|em|strong|ul|ol|li|div|span|a|h\d)\b[^<>]*>", re.IGNORECASE)
EDITION_NOTE = re.compile(
    r"(?:[(（\[]|: | [-–—] )[^:(（\[]*?"
    r"(edition|paperback|hardcover|hardback|audiobook|\be-?book|kindle|remaster"
    r"|blu-ray|dvd|large print|abridged|版|精装|平装)",
    re.IGNORECASE,
)


def read_catalog_table(path: Path, stated: CatalogSettings) -> Table:
    return read_table(path, HEADER_NAMES | {column_key(n) for n in (stated.title, stated.id) if n})


def catalog_from(
    table: Table, stated: CatalogSettings, ordinary: Container[str] = ()
) -> tuple[Catalog, CatalogSettings]:
    """The catalogue, and the settings by which it was read.

    The `ordinary` columns are known not to be yes-or-no ones, whatever these cells look like.
    """
    roles = infer_roles(table, stated)
    if not table.lines:
        raise TalkrecError(f"Cannot read {table.path}: it has a header but no items.")
    problems = Problems(table.path)

    def cells(name: str | None) -> list[str]:
        return table.optional([name or ""])

    def numbers_of(name: str) -> list[float | None]:
        numbers = read_numbers(name, cells(name), table.lines, problems)
        return [None if math.isnan(number) else number for number in numbers]

    def values_of(name: str | None) -> list[tuple[str, ...]]:
        separator = roles.separators.get(name or "", "")
        values = {cell: _split(cell, separator) for cell in set(cells(name))}
        may_be_flag = name and name not in ordinary
        if may_be_flag and all(is_yes_or_no(cell) or is_missing(cell) for cell in values):
            # "Yes" is no entity; the column's name is.
            values = {cell: (flag_value(name or ""),) * (cell.lower() in YES) for cell in values}
        return [values[cell] for cell in cells(name)]

    titles = [_plain(title) for title in cells(roles.title)]
    _check_titles(table, titles, problems)
    numbers = {name: numbers_of(name) for name in roles.numbers}
    stated_years = numbers_of(roles.year) if roles.year else [None] * len(titles)
    years = [year or year_in_title(title) for year, title in zip(stated_years, titles, strict=True)]
    if any(years):
        numbers = {"year": years, **numbers}
    ids = _given_ids(table, cells(roles.id), problems) if roles.id else _made_ids(titles, years)
    available = read_availability(cells(roles.available), table.lines, problems)
    problems.raise_if_any()

    shown = {name: cells(name) for name in roles.shown}
    shown |= {role: cells(name) for role in ("url", "image") if (name := getattr(roles, role))}
    texts = zip(*map(cells, roles.description or [""]), strict=True)
    catalog = Catalog(
        ids=ids,
        titles=titles,
        aliases=values_of(roles.aliases),
        descriptions=[_plain(" ".join(p for p in parts if not is_missing(p))) for parts in texts],
        groups=(
            ["" if is_missing(group) else group for group in cells(roles.group)]
            if roles.group
            else _groups_by_title(titles)
        ),
        available=available,
        attributes={name: values_of(name) for name in roles.attributes},
        numbers=numbers,
        shown=shown,
    )
    return catalog, roles


def clean_id(cell: str) -> str:
    """Undoes the 12.0 that a spreadsheet or a data frame makes of the id 12."""
    return cell[:-2] if cell.endswith(".0") and cell[:-2].isdigit() else cell


def _plain(text: str) -> str:
    if "<" in text or "&" in text:
        text = html.unescape(HTML_TAG.sub(" ", text))
    return " ".join(text.split())


def _split(cell: str, separator: str) -> tuple[str, ...]:
    if cell.startswith("[") and cell.endswith("]"):  # a list as Python or JSON writes it
        parts = [part.strip("'\" ") for part in cell[1:-1].split(separator or ",")]
    else:
        parts = cell.split(separator) if separator else [cell]
    if separator and " & " in cell:  # two full names, but not "Food & Drink"
        pairs = (part.strip().split(" & ") for part in parts)
        parts = [
            n
            for pair in pairs
            for n in (pair if all(" " in n for n in pair) else [" & ".join(pair)])
        ]
    return tuple(dict.fromkeys(value for part in parts if not is_missing(value := _plain(part))))


def _check_titles(table: Table, titles: list[str], problems: Problems) -> None:
    last_row = [column[-1] for column in table.columns.values() if column[-1]] or [""]
    label, *sums = last_row
    if re.fullmatch(r"(grand )?totals?:?|sum|合计", label.lower()) and all(map(match_number, sums)):
        problems.add(table.lines[-1], "this is a row of totals, not an item. Delete it.")
        titles = titles[:-1]
    for line, title in zip(table.lines, titles, strict=False):
        if not title:
            problems.add(line, "the title is empty. Give the item one, or delete the row.")
        elif len(title) > MAX_TITLE_LENGTH:
            problems.add(line, f"the title is over the limit of {MAX_TITLE_LENGTH} characters.")


def _given_ids(table: Table, cells: list[str], problems: Problems) -> list[str]:
    ids = [clean_id(cell) for cell in cells]
    first_line: dict[str, int] = {}
    for line, item_id in zip(table.lines, ids, strict=True):
        if not item_id:
            problems.add(line, "the id is empty. Give each item its own id.")
        elif first_line.setdefault(item_id, line) != line:
            problems.add(
                line,
                f'id "{item_id}" is already used on line {first_line[item_id]}. '
                "Give each item its own id.",
            )
    return ids


def _made_ids(titles: list[str], years: list[float | None]) -> list[str]:
    """Ids from title and year, so that an item keeps its id when rows are added or sorted."""
    uses: Counter[str] = Counter()
    ids = []
    for title, year in zip(titles, years, strict=True):
        name = f"{title} ({year:.0f})" if year and not year_in_title(title) else title
        uses[name] += 1
        ids.append(name if uses[name] == 1 else f"{name} #{uses[name]}")
    return ids


def _groups_by_title(titles: list[str]) -> list[str]:
    """Joins "Dune (Deluxe Edition)" with "Dune". Equal titles alone may be different works."""
    notes = [EDITION_NOTE.search(title) for title in titles]
    works = [
        without_brackets(title[: note.start() if note else None].strip()).casefold()
        for title, note in zip(titles, notes, strict=True)
    ]
    with_editions = {work for work, note in zip(works, notes, strict=True) if note}
    return [work if work in with_editions else "" for work in works]
