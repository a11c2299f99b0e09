"""Lays results out as plain-text tables, as Markdown and as an HTML page."""

import re
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

COLUMNS = ("recall@1", "recall@10", "recall@50", "mrr@50", "ndcg@50")
VIEWS = {
    "all": "All targets",
    "new": "New targets",
    "cold_start": "Cold start: no item named before",
    "unmentioned": "New targets that no training chat names",
    "linked": "Targets that triples.csv links",
}
METHOD = (
    "Brackets hold 95% bootstrap intervals by conversation. p comes from a paired permutation test."
)
STYLE = (
    "body{font:15px system-ui;margin:2rem}table{border-collapse:collapse;margin-bottom:2rem}"
    "th,td{padding:.3rem .9rem;text-align:left;border-bottom:1px solid #ccc;vertical-align:top}"
    "p{max-width:60rem}svg{max-width:100%;height:auto}"
)


class Table(NamedTuple):
    title: str
    rows: list[list[str]]
    """The first is the header."""
    note: str = ""
    plot: str = ""
    """SVG, which only the HTML page shows."""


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


def reply_table(models: Mapping[str, Mapping[str, Any]]) -> Table:
    first = next(iter(models.values()))
    rows = [
        [metric, *(_figure(own, metric) if metric in own else "" for own in models.values())]
        for metric in first["intervals"]
    ]
    return Table(f"Replies ({first['replies']:,})", [["", *models], *rows])


def rating_tables(result: Mapping[str, Any]) -> list[Table]:
    first, tables = result["first"], []
    header = (
        [f"share won by {first}", "p"] if result["pairwise"] else ["mean", f"p against {first}"]
    )
    for criterion, scores in result["criteria"].items():
        rows = [["", "rated", *header]]
        for name, own in scores["models"].items():
            p = "" if own["p"] is None else f"{own['p']:.4f}"
            rows.append(
                [name, str(own["rated"]), figure_with_interval(own["mean"], own["interval"]), p]
            )
        alpha = "not defined" if scores["agreement"] is None else number(scores["agreement"])
        tables.append(
            Table(f"{criterion.title()} (agreement, Krippendorff's alpha: {alpha})", rows)
        )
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
    for title, rows, *_ in tables:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = (
            "  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows
        )
        blocks.append("\n".join([title, *lines]))
    return "\n\n".join(blocks)


def as_markdown(title: str, tables: Sequence[Table], notes: Sequence[str]) -> str:
    def row(cells: Sequence[str]) -> str:
        return "| " + " | ".join(map(_markdown_text, cells)) + " |"

    blocks = [f"# {_markdown_text(title)}", *map(_markdown_text, notes)]
    for own in tables:
        lines = [row(own.rows[0]), "|---" * len(own.rows[0]) + "|", *map(row, own.rows[1:])]
        blocks += [f"## {_markdown_text(own.title)}", _markdown_text(own.note), "\n".join(lines)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def as_html(title: str, tables: Sequence[Table], notes: Sequence[str]) -> str:
    def element(tag: str, *texts: str) -> str:
        return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)

    sections = (
        element("h2", table.title)
        + element("p", *filter(None, [table.note]))
        + f"<table><tr>{element('th', *table.rows[0])}</tr>"
        + "".join(f"<tr>{element('td', *cells)}</tr>" for cells in table.rows[1:])
        + f"</table>{table.plot}"
        for table in tables
    )
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8">{element("title", title)}'
        f"<style>{STYLE}</style>{element('h1', title)}{element('p', *notes)}" + "\n".join(sections)
    )


def number(value: float) -> str:
    return re.sub(r"^(-?)0\.", r"\1.", f"{value:.{3 if abs(value) < 10 else 1}f}")


def figure_with_interval(value: float, interval: Sequence[float] | None) -> str:
    return number(value) + (f" [{', '.join(map(number, interval))}]" if interval else "")


def _figure(summary: Mapping[str, Any], metric: str) -> str:
    return figure_with_interval(summary[metric], summary["intervals"][metric])


def _markdown_text(text: str) -> str:
    """On one line, with nothing in it that starts markup or a link."""
    return re.sub(
        r"[\\|*`~]|\b_|_\b|<(?![\s.])|&(?=#?\w+;)|(?<=\])[(:]", r"\\\g<0>", " ".join(text.split())
    )
