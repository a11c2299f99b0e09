"""Lays a newer catalogue file over a model's catalogue. Every item keeps its row."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from talkrec.data.catalog import Catalog, flag_value, year_in_title
from talkrec.data.catalog_reader import catalog_from, clean_id, read_catalog_table
from talkrec.data.column_roles import ROLE_NAMES
from talkrec.data.settings import CatalogSettings
from talkrec.data.table import Table


@dataclass(frozen=True)
class Changes:
    """Item ids."""

    added: list[str]
    edited: list[str]
    withdrawn: list[str]
    not_added: list[str]
    """New items that this kind of model can rank only after retraining."""


def read_newer(
    path: Path, old: Catalog, trained: CatalogSettings, *, force: bool
) -> tuple[Catalog, CatalogSettings]:
    """Reads a file with the column roles that the model was trained with."""
    table = read_catalog_table(path, trained)
    if trained.id in table.columns and not table.find([trained.title or "", *ROLE_NAMES["title"]]):
        # A feed of stock or prices has ids alone.
        rows = (old.row_of.get(clean_id(cell)) for cell in table.columns[trained.id])
        table.columns[trained.title or ""] = [
            "" if row is None else old.titles[row] for row in rows
        ]
    ordinary = {
        name for name, cells in old.attributes.items() if set(cells) - {(), (flag_value(name),)}
    }
    newer, roles = catalog_from(table, _for_columns_of(table, trained), ordinary)
    if trained.id and not roles.id:
        raise table.missing(trained.id, "Items are matched by it, so add it.")
    if not trained.id and trained.year and not roles.year:
        raise table.missing(trained.year, "Items are matched by title and year, so add it.")
    before, after = ({*catalog.attributes, *catalog.numbers} - {"year"} for catalog in (old, newer))
    if before - after and after - before and not force:
        fix = f'If "{min(after - before)}" takes its place, rename that; if not, pass --force.'
        raise table.missing(min(before - after), fix)
    return newer, roles


def merged(
    old: Catalog, newer: Catalog, roles: CatalogSettings, *, partial: bool, add_items: bool
) -> tuple[Catalog, Changes]:
    """A column that the file lacks keeps its values. An item that it lacks is withdrawn,
    unless the file is `partial`."""
    new_ids = [item_id for item_id in newer.ids if item_id not in old.row_of]
    ids = old.ids + new_ids * add_items
    sources = [newer.row_of.get(item_id) for item_id in ids]
    edited: set[int] = set()

    def column[Value](
        before: list[Value] | None, after: list[Value] | None, empty: Value
    ) -> list[Value]:
        values = [*(before or ()), *[empty] * (len(ids) - len(before or ()))]
        if not after:
            return values
        for row, source in enumerate(sources):
            if source is not None and values[row] != after[source]:
                values[row] = after[source]
                edited.add(row)
        return values

    def columns(before: dict[str, Any], after: dict[str, Any], empty: Any) -> dict[str, Any]:
        return {name: column(before.get(name), after.get(name), empty) for name in before | after}

    available = column(
        old.available, newer.available if roles.available or not partial else None, True
    )
    available = [
        flag and (partial or row is not None) for flag, row in zip(available, sources, strict=True)
    ]
    has_groups = roles.group or (not partial and any(newer.groups))
    numbers = newer.numbers
    if "year" in numbers and not roles.year:
        numbers = numbers | {"year": _years_without_a_column(old, newer)}
    catalog = Catalog(
        ids=ids,
        titles=column(old.titles, newer.titles, ""),
        aliases=column(old.aliases, newer.aliases if roles.aliases else None, ()),
        descriptions=column(
            old.descriptions, newer.descriptions if roles.description else None, ""
        ),
        groups=column(old.groups, newer.groups if has_groups else None, ""),
        available=available,
        attributes=columns(old.attributes, newer.attributes, ()),
        numbers=columns(old.numbers, numbers, None),
        shown=columns(old.shown, newer.shown, ""),
    )
    withdrawn = {row for row, was in enumerate(old.available) if was and not available[row]}
    return catalog, Changes(
        added=new_ids * add_items,
        edited=[ids[row] for row in sorted(edited - withdrawn) if row < len(old)],
        withdrawn=[ids[row] for row in sorted(withdrawn)],
        not_added=new_ids * (not add_items),
    )


def _years_without_a_column(old: Catalog, newer: Catalog) -> list[float | None]:
    """For the newer items. A year in a title replaces only one that also came from a title."""
    years, known = list(newer.numbers["year"]), old.numbers.get("year")
    for place, item_id in enumerate(newer.ids):
        row = old.row_of.get(item_id)
        if known and row is not None and known[row]:
            is_from_title = known[row] == year_in_title(old.titles[row])
            years[place] = (is_from_title and years[place]) or known[row]
    return years


def _for_columns_of(table: Table, roles: CatalogSettings) -> CatalogSettings:
    present: dict[str, Any] = {}
    for key, value in roles.model_dump(exclude_defaults=True).items():
        if isinstance(value, dict):
            present[key] = {name: mark for name, mark in value.items() if name in table.columns}
        elif isinstance(value, list):
            present[key] = [name for name in value if name in table.columns]
        elif not value or value in table.columns:
            present[key] = value
    return CatalogSettings.model_validate(present)
