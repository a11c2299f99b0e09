"""Lays a study's results out as Markdown, and as one HTML page that needs no other file."""

from collections.abc import Iterator, Mapping
from typing import Any

from talkrec.evaluation import tables
from talkrec.evaluation.tables import Table, figure_with_interval, number
from talkrec.experiments.plots import pointer_plot, table_plot, users_plot
from talkrec.experiments.results import is_clearly_ahead

Results = Mapping[str, Any]

METHOD = (
    "Figures are means over the seeds, on the {split} split. Brackets hold 95% intervals over "
    "conversations: bootstrap for rankings, jackknife for replies. p is two-sided and paired by "
    "conversation, with no correction for the number of tests. Neither covers the spread between "
    "seeds, which the JSON file lists. A claim held if all its comparisons are ahead with p < .05."
)
USER_BANDS = ((1, 1), (2, 4), (5, 10), (11, 40), (41, 100), (101, None))


def as_markdown(results: Results) -> str:
    return tables.as_markdown(_title(results), list(sections(results)), _notes(results))


def as_page(results: Results) -> str:
    return tables.as_html(_title(results), list(sections(results, plots=True)), _notes(results))


def sections(results: Results, *, plots: bool = False) -> Iterator[Table]:
    if claims := results["claims"]:
        rows = ([claim["text"], claim["verdict"], _evidence(claim)] for claim in claims)
        yield Table("Claims", [["Claim", "Here", "Evidence"], *rows])
    for table in results["tables"]:
        title = f"{table['title']} ({table['count']:,} {table['unit']})"
        cells = _with_notes([["", *table["metrics"]], *_figure_rows(table)], table["row_notes"])
        yield Table(title, cells, table["note"], table_plot(table) if plots else "")
    if (users := results["conversations_per_user"]) and users["users_by_count"]:
        yield _users(users)._replace(plot=users_plot(users["users_by_count"]) if plots else "")
    for case in results["cases"]:
        for name, turns in case["conversations"].items():
            yield _case(f"{case['title']}: {name}", turns)
        for name, own in case.get("pointers", {}).items():
            yield _pointer(f"{case['title']}: the pointer of {name}", own)._replace(
                plot=pointer_plot(own) if plots else ""
            )
    if samples := results["samples"]:
        names = list(dict.fromkeys(name for own in samples for name in own["replies"]))
        rows = ([own["user"], *(own["replies"].get(n, "") for n in names)] for own in samples)
        note = "Only the end of each context is shown, and slots are left unfilled."
        yield Table("Replies drawn at random", [["The user said", *names], *rows], note)


def _title(results: Results) -> str:
    return f"{results['title']}, {results['budget']} budget"


def _notes(results: Results) -> list[str]:
    return [*results["notes"], METHOD.format(split=results["split"])]


def _figure_rows(table: Mapping[str, Any]) -> Iterator[list[str]]:
    for name in table["row_notes"]:
        figures = table["rows"].get(name, {}).values()
        shown = [figure_with_interval(own["mean"], own["interval"]) for own in figures]
        yield [name, *(shown or ["not run"] * len(table["metrics"]))]
        if published := table["published"].get(name):
            cells = (number(published[m]) if m in published else "" for m in table["metrics"])
            yield [f"{name}, published", *cells]
    for name, figures in table["rows"].items():
        if table["reference"] in table["rows"] and table["reference"] != name:
            cells = (_gap(own, table["t_test"]) for own in figures.values())
            yield [f"{name} − {table['reference']}", *cells]


def _with_notes(cells: list[list[str]], notes: Mapping[str, str]) -> list[list[str]]:
    if not any(notes.values()):
        return cells
    return [[*cells[0], "Budget"], *([*row, notes.get(row[0], "")] for row in cells[1:])]


def _gap(gap: Mapping[str, float], with_t_test: bool = False) -> str:
    tests = [_p(gap["p"])]
    if with_t_test and "t_test_p" in gap:
        tests.append(f"t-test {_p(gap['t_test_p'])}")
    return f"{'+' * (gap['difference'] >= 0)}{number(gap['difference'])} ({', '.join(tests)})"


def _p(p: float) -> str:
    return "p<.001" if p < 0.001 else f"p={number(p)}"


def _evidence(claim: Mapping[str, Any]) -> str:
    if "tests" not in claim:
        return claim["reason"]
    tests = claim["tests"]
    short = [own for own in tests if not is_clearly_ahead(own)]
    count = f"Clearly ahead in {len(tests) - len(short)} of {len(tests)} comparisons."
    if not short:
        return count
    weakest = max(
        short, key=lambda own: -1 / (own["p"] + 1e-9) if own["is_ahead"] else 1 - own["p"]
    )
    return f"{count} Weakest: {weakest['metric']} against {weakest['than']}, {_gap(weakest)}."


def _users(users: Mapping[str, Any]) -> Table:
    header, cells = ["Conversations"], ["Users"]
    for low, high in USER_BANDS:
        header.append(
            f"Over {low - 1}" if high is None else f"{low} to {high}" if high > low else "1"
        )
        cells.append(
            str(sum(n for count, n in users["users_by_count"] if low <= count <= (high or count)))
        )
    note = f"Over all splits. {users['without_user']:,} conversations have no user id."
    return Table("Conversations per user", [header, cells], note)


def _case(title: str, turns: list[dict[str, Any]]) -> Table:
    kinds = list(turns[0]["inputs"])
    is_ranked = any(turn["ranking"] for turn in turns)
    evidence = "Top items" if is_ranked else "Facts used"
    rows = [["The user said", *(f"New {kind}" for kind in kinds), evidence, "Reply"]]
    before: dict[str, list[str]] = {kind: [] for kind in kinds}
    for turn in turns:
        inputs = (", ".join(n for n in turn["inputs"][k] if n not in before[k]) for k in kinds)
        reply = turn["reply"] + f" ({turn['source']} wording)" * (turn["source"] != "model")
        shown = turn["ranking"] if is_ranked else map(" / ".join, turn["facts"])
        rows.append([turn["user"], *inputs, "; ".join(shown), reply])
        before = turn["inputs"]
    note = "New inputs, from either speaker, are those that the model did not read a turn before."
    return Table(title, rows, note if kinds else "")


def _pointer(title: str, pointer: Mapping[str, Any]) -> Table:
    rows = [["Token said", "The likeliest cell", "Its chance"]]
    for token, chances in zip(pointer["steps"], pointer["chances"], strict=True):
        rows.append([token, pointer["cells"][chances.index(max(chances))], number(max(chances))])
    return Table(title, rows)
