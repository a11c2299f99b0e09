"""Infers what each column of a catalogue is for, where `dataset.toml` does not say."""

import re
from collections.abc import Callable, Sequence

from talkrec.data.settings import CatalogSettings
from talkrec.data.table import Table, column_key
from talkrec.data.values import is_availability, is_missing, match_number, unit_of

ROLE_NAMES = {
    "title": (
        "title",
        "name",
        "item_name",
        "product_name",
        "标题",
        "名称",
        "书名",
        "片名",
        "商品名称",
    ),
    "id": ("id", "item_id", "product_id", "编号"),
    "aliases": ("aliases", "alias", "aka", "别名"),
    "group": ("group", "work_id"),
    "available": ("available", "availability", "in_stock"),
    "url": ("url", "link"),
    "image": ("image", "image_url", "cover", "poster", "thumbnail"),
    "year": ("year", "release_year", "publication_year", "year_published", "年份"),
}
DESCRIPTION_NAMES = frozenset(
    {"description", "summary", "plot", "overview", "synopsis", "blurb", "notes", "简介", "描述"}
)
HEADER_NAMES = DESCRIPTION_NAMES.union(*ROLE_NAMES.values(), {"genre", "author", "price"})
NUMBER_NAME = re.compile(r"(^|_)(price|cost|价格)(_|$)")
CODE_NAME = re.compile(r"(^|_)(id|isbn\d*|sku|ean|upc|gtin|asin|code|phone|zip|postcode)(_|$)")
LIST_NAME = re.compile(
    r"genre|tags?$|categor|keyword|cuisine|topic|subject|theme|colou?r|feature|alias|类型|标签"
)
CODE = re.compile(r"0\d+|\d{9,}|https?://\S+|(?=\S*\d{3})[\w./-]+")
DATE = re.compile(
    r"\d{1,4}([/.-])\d{1,2}\1\d{1,4}\b.*|\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4}"
    r"|[A-Za-z]{3,9}\.? \d{1,2}, \d{4}|\d{4}年\d+月.*"
)
YEAR = re.compile(r"\d{4}(\.0)?")
SAMPLE_SIZE = 2000
RUNNING_TEXT_LENGTH = 50


def infer_roles(table: Table, stated: CatalogSettings) -> CatalogSettings:
    """Settings in which every column that holds anything has its role."""
    kinds = {
        kind: [_stated_column(table, name) for name in getattr(stated, kind)]
        for kind in ("description", "attributes", "numbers", "shown")
    }
    roles = {
        role: name and _stated_column(table, name)
        for role in ROLE_NAMES
        if (name := getattr(stated, role)) is not None
    }
    taken = set(roles.values()).union(*kinds.values())
    free = [name for name in table.columns if name not in taken]
    for role, names in ROLE_NAMES.items():
        column = next((name for name in names if name in free), None)
        if role not in roles and (column := column or _qualified(role, free, table)):
            roles[role] = column
            free.remove(column)
    if not roles.get("title"):
        fix = 'Name the column of titles in dataset.toml: title = "..." under [catalog].'
        raise table.missing("title", fix)

    separators = {_stated_column(table, name): mark for name, mark in stated.separators.items()}
    for name in free:
        if values := _sample(table.columns[name]):
            kinds[_kind_of(name, values)].append(name)
    for name in filter(None, [*kinds["attributes"], roles.get("aliases")]):
        separators.setdefault(name, _separator_of(name, table.columns[name]))
    return CatalogSettings.model_validate({**roles, **kinds, "separators": separators})


def _stated_column(table: Table, name: str) -> str:
    if column_key(name) not in table.columns:
        raise table.missing(name, "Add it, or correct its name in dataset.toml.")
    return column_key(name)


def _qualified(role: str, free: list[str], table: Table) -> str | None:
    """Finds such names as "book_title", "qty_in_stock" and, if it opens the table, "book_id"."""
    if role == "title":
        titles = [name for name in free if name.endswith("_title")]
        return titles[0] if len(titles) == 1 else None
    if role == "year":
        years = (name for name in free if re.search(r"(^|_)year(_|$)|年份", name))
        return next((name for name in years if _all(table, name, YEAR.fullmatch)), None)
    if role == "available":
        stocks = (name for name in free if re.search(r"stock|availab|^status$|库存", name))
        return next((name for name in stocks if _all(table, name, is_availability)), None)
    first, cells = next(iter(table.columns.items()))
    is_key = role == "id" and first in free and CODE_NAME.search(first)
    return first if is_key and all(cells) and len(set(cells)) == len(cells) else None


def _all(table: Table, name: str, test: Callable[[str], object]) -> bool:
    values = {cell for cell in table.columns[name] if not is_missing(cell)}
    return bool(values) and all(map(test, values))


def _sample(cells: Sequence[str]) -> list[str]:
    known = [cell for cell in cells if not is_missing(cell)]
    return known[:: len(known) // SAMPLE_SIZE + 1]


def _share(values: Sequence[str], test: Callable[[str], object]) -> float:
    return sum(bool(test(value)) for value in values) / len(values)


def _kind_of(name: str, values: list[str]) -> str:
    if name in DESCRIPTION_NAMES or name.endswith(("简介", "描述", "介绍")):
        return "description"
    if CODE_NAME.search(name) or _share(values, DATE.fullmatch) > 0.8:
        return "shown"
    numbers = [number for value in values if (number := match_number(value))]
    # Different units, as in "2D" and "4K", make labels and not amounts.
    one_unit = len({unit_of(number) for number in numbers} - {""}) <= 1
    if NUMBER_NAME.search(name) and len(numbers) > len(values) / 2:
        return "numbers"
    if len(numbers) >= 0.95 * len(values) and one_unit:
        return "shown" if _share(values, re.compile(r"0\d+|\d{13,}").fullmatch) > 0.1 else "numbers"
    if _share(values, CODE.fullmatch) > 0.8:
        return "shown"
    if _share(values, _is_running_text) > 0.5:
        return "description"
    return "attributes"


def _is_running_text(cell: str) -> bool:
    parts = re.split(r"[|;,、]", cell)
    return max(map(len, parts)) > RUNNING_TEXT_LENGTH or ("。" in cell and len(cell) > 20)


def _separator_of(name: str, cells: Sequence[str]) -> str:
    distinct = set(cells)
    for mark in "|;>、；，":
        if any(mark in cell for cell in distinct):
            return mark
    lists = [[part.strip() for part in cell.split(",")] for cell in distinct if "," in cell]
    if not lists:
        return "|"
    # "Fiction, Fantasy" and "Tom Hanks, Meg Ryan" are lists; "Austen, Jane" is one name.
    list_like = sum(
        len(parts) > 2 or all(" " in part for part in parts) or not distinct.isdisjoint(parts)
        for parts in lists
    )
    return "," if LIST_NAME.search(name) or list_like > len(lists) / 2 else "|"
