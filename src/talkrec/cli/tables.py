"""Lays results out as plain-text tables, and as an HTML page."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

COLUMNS = ("recall@1", "recall@10", "recall@50", "mrr@50", "ndcg@50")
VIEWS = {
    "all": "All targets",
    "new": "New targets",
    "cold_start": "Cold start: no item named before",
    "unmentioned": "New targets that no training chat names",
}
STYLE = (
    "body{font:15px system-ui;margin:2rem}table{border-collapse:collapse;margin-bottom:2rem}"
    "th,td{padding:.3rem .9rem;text-align:left;border-bottom:1px solid #ccc}"
)


class Table(NamedTuple):
    title: str
    rows: list[list[str]]
    """The first is the header."""


def result_tables(
    models: Mapping[str, Mapping[str, Any]], differences: Mapping[str, Mapping[str, Any]]
) -> list[Table]:
    """A table for each view: figures with 95% intervals, then differences from the first model."""
    first = next(iter(models))
    tables = []
    for view, summary in models[first].items():
        if not summary["targets"]:
            continue
        rows = [["", *COLUMNS]]
        for name, views in models.items():
            rows.append([name, *(_figure(views[view], metric) for metric in COLUMNS)])
        for name, views in differences.items():
            gaps = (views[view][metric] for metric in COLUMNS)
            cells = (f"{gap['difference']:+.3f} (p={gap['p']:.4f})" for gap in gaps)
            rows.append([f"{name} - {first}", *cells])
        title = VIEWS.get(view) or f"New targets, {view}"
        tables.append(Table(f"{title} ({summary['targets']:,})", rows))
    return tables


def simulation_table(result: Mapping[str, Any]) -> Table:
    metrics = list(result["p"])
    rows = [["", *metrics]]
    for name in ("with_questions", "without_questions"):
        rows.append([name.replace("_", " "), *(_figure(result[name], m) for m in metrics)])
    rows.append(["p", *(f"{result['p'][metric]:.4f}" for metric in metrics)])
    return Table(f"{result['users']:,} users, {result['items_a_turn']} items a turn", rows)


def as_text(tables: Sequence[Table]) -> str:
    blocks = []
    for title, rows in tables:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        blocks.append("\n".join([title, *lines]))
    return "\n\n".join(blocks)


def as_html(title: str, tables: Sequence[Table]) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    sections = (
        f"<h2>{escape(table.title)}</h2><table>{row(table.rows[0], 'th')}"
        + "".join(row(cells, "td") for cells in table.rows[1:])
        + "</table>"
        for table in tables
    )
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>'
        f"<style>{STYLE}</style><h1>{escape(title)}</h1><p>Brackets hold 95% bootstrap intervals "
        "by conversation. p comes from a paired permutation test.</p>" + "\n".join(sections)
    )


def _figure(summary: Mapping[str, Any], metric: str) -> str:
    low, high = summary["intervals"][metric]
    return f"{summary[metric]:.3f} [{low:.3f}, {high:.3f}]".replace("0.", ".")
