"""Reads what can be handed to a trained model: a table of facts, or a list of approved replies."""

from pathlib import Path

from talkrec.data.files import read_text
from talkrec.data.graph import TRIPLE_COLUMNS, Triple, triples_in
from talkrec.data.table import read_table
from talkrec.errors import Problems, TalkrecError, TooLargeError

MAX_FACTS, MAX_CANDIDATES = 100_000, 20_000
NAME_COLUMNS = ("name", "title")
REPLY_COLUMNS = ("reply", "replies", "response", "answer", "text", "content")


def read_facts(path: Path) -> tuple[Triple, ...]:
    """Rows of `head,relation,tail`; or a row for each name, with a column for each relation."""
    table = read_table(path, {*NAME_COLUMNS, *(name for own in TRIPLE_COLUMNS for name in own)})
    head_column, relation_column, tail_column = map(table.find, TRIPLE_COLUMNS)
    if relation_column and (head_column or tail_column):
        facts = triples_in(table)
    elif len(table.columns) < 2:
        raise TalkrecError(
            f"Cannot read {path}: it has one column. Give it the columns head, relation and tail, "
            "or a column of names and a column for each thing that is known of them."
        )
    else:
        key, problems = table.find(NAME_COLUMNS) or next(iter(table.columns)), Problems(path)
        facts = []
        for row, (line, head) in enumerate(zip(table.lines, table.columns[key], strict=True)):
            if not head:
                problems.add(line, f'its "{key}" is empty. Fill it in or delete the row.')
            for relation, cells in table.columns.items():
                tails = map(str.strip, cells[row].split("|"))
                facts += [(head, relation, tail) for tail in tails if tail and relation != key]
        problems.raise_if_any()
    _check_count(path, len(facts), MAX_FACTS, "facts")
    return tuple(facts)


def read_replies(path: Path) -> tuple[str, ...]:
    """One reply a line; or, in a CSV file, a column of them."""
    if path.suffix.lower() in (".csv", ".tsv"):
        lines = read_table(path, REPLY_COLUMNS).require(REPLY_COLUMNS)
    else:
        lines = read_text(path).split("\n")
    replies = tuple(dict.fromkeys(filter(None, map(str.strip, lines))))
    _check_count(path, len(replies), MAX_CANDIDATES, "replies")
    return replies


def _check_count(path: Path, count: int, most: int, what: str) -> None:
    if not count:
        raise TalkrecError(f"{path} holds no {what}. Fill it in.")
    if count > most:
        raise TooLargeError(f"{path} has {count:,} {what}, over the limit of {most:,}.")
