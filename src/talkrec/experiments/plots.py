"""A report's plots, as SVG text."""

import io
from collections.abc import Mapping
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Names stay text, and the same figures give the same file.
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "talkrec",
    "text.parse_math": False,
    "font.size": 9,
}


@matplotlib.rc_context(STYLE)
def table_plot(table: Mapping[str, Any]) -> str:
    if table["plot"] == "none" or not table["rows"]:
        return ""
    if table["plot"] == "curves":
        figure = Figure((6, 3), layout="constrained")
        axes = figure.subplots()
        for name, points in table["curves"].items():
            axes.plot([step for step, _ in points], [y for _, y in points], ".-", label=name)
        axes.set(xlabel="Steps of the recommendation stage", ylabel="Validation Recall@10")
        axes.legend()
        return _svg(figure)
    is_line, count = table["plot"] == "line", len(table["metrics"])
    height = 2.6 if is_line else 0.9 + 0.28 * len(table["rows"])
    figure = Figure((1.6 + 2 * count, height), layout="constrained")
    panels = figure.subplots(1, count, sharey=not is_line, squeeze=False)[0]
    for axes, metric in zip(panels, table["metrics"], strict=True):
        (_line if is_line else _points)(axes, table, metric)
        axes.set_title(metric)
    return _svg(figure)


@matplotlib.rc_context(STYLE)
def users_plot(users_by_count: list[list[int]]) -> str:
    figure = Figure((6, 2.6), layout="constrained")
    axes = figure.subplots()
    counts, users = zip(*users_by_count, strict=True)
    axes.hist(counts, bins=min(max(counts), 50), weights=users)
    axes.set(xlabel="Conversations", ylabel="Users")
    return _svg(figure)


@matplotlib.rc_context(STYLE)
def pointer_plot(pointer: Mapping[str, Any]) -> str:
    """A column for each token that was said, and a row for each cell of the memory."""
    cells, steps = pointer["cells"], pointer["steps"]
    figure = Figure((4 + 0.25 * len(steps), 1.5 + 0.16 * len(cells)), layout="constrained")
    axes = figure.subplots()
    columns = list(zip(*pointer["chances"], strict=True))
    axes.pcolormesh(columns, cmap="Blues", vmin=0, vmax=1, shading="flat")
    axes.set_xticks([n + 0.5 for n in range(len(steps))], steps, rotation=90)
    axes.set_yticks([n + 0.5 for n in range(len(cells))], cells)
    axes.invert_yaxis()
    return _svg(figure)


def _points(axes: Axes, table: Mapping[str, Any], metric: str) -> None:
    """Ours as a dot on its interval, and the published figure as a cross."""
    for place, (name, figures) in enumerate(table["rows"].items()):
        axes.plot(figures[metric]["interval"] or [0, 0], [-place] * 2, color="C0")
        axes.plot(figures[metric]["mean"], -place, "o", color="C0")
        if metric in table["published"].get(name, {}):
            axes.plot(table["published"][name][metric], -place, "x", color="C1")
    axes.set_yticks(range(0, -len(table["rows"]), -1), list(table["rows"]))
    axes.margins(y=0.5 / len(table["rows"]))
    axes.locator_params("x", nbins=4)


def _line(axes: Axes, table: Mapping[str, Any], metric: str) -> None:
    figures = [own[metric] for own in table["rows"].values()]
    lows, highs = zip(*(own["interval"] or [own["mean"]] * 2 for own in figures), strict=True)
    axes.plot(list(table["rows"]), [own["mean"] for own in figures], "o-")
    axes.fill_between(list(table["rows"]), lows, highs, alpha=0.2)
    axes.tick_params("x", labelrotation=60)


def _svg(figure: Figure) -> str:
    stream = io.StringIO()
    figure.savefig(
        stream, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    return "<svg" + stream.getvalue().partition("<svg")[2]
