"""Reads a CSV file as people save it, and writes a clean one."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from talkrec.data.files import read_text
from talkrec.data.folders import atomic_file
from talkrec.errors import Problems, TalkrecError, file_error

SEPARATORS = ",;\t|"
MAX_ROWS_ABOVE_HEADER = 30
# Terminal colour codes, and control characters other than tab and line feed.
NOISE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\ufeff]")


@dataclass(frozen=True)
class Table:
    path: Path
    header_line: int
    columns: dict[str, list[str]]
    """Trimmed cells, under each column's `column_key`."""
    lines: list[int]
    """The line of the file on which each row starts."""

    def find(self, names: Iterable[str]) -> str | None:
        """The first of these columns that the table has."""
        return next((name for name in names if name in self.columns), None)

    def require(self, names: Sequence[str]) -> list[str]:
        name = self.find(names)
        if name is None:
            raise self.missing(names[0], "Rename the column that holds it.")
        return self.columns[name]

    def optional(self, names: Iterable[str]) -> list[str]:
        name = self.find(names)
        return self.columns[name] if name else [""] * len(self.lines)

    def missing(self, name: str, fix: str) -> TalkrecError:
        problem = f'no column "{name}" (found: {", ".join(self.columns)}). {fix}'
        return file_error(self.path, [(self.header_line, problem)])


def column_key(name: str) -> str:
    """One spelling for "Release Year", "release-year" and "releaseYear"."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-zD])", " ", unicodedata.normalize("NFKC", name))
    return re.sub(r"[\W_]+", "_", spaced.lower().replace("(s)", "")).strip("_") or name.strip()


def read_table(path: Path, expected: Collection[str]) -> Table:
    """Reads the file. The header is the fullest early row that has an `expected` column key."""
    text = unicodedata.normalize("NFC", NOISE.sub("", read_text(path)).replace("\xa0", " "))
    separator, header_line = _find_header(path, text, expected)
    rows = (row for row in _rows(path, text, separator) if row[0] >= header_line)
    header = [column_key(cell) for cell in next(rows)[1]]
    width = len(header)
    problems = Problems(path)
    for name in {name for name in header if name and header.count(name) > 1}:
        problems.add(header_line, f'two columns are named "{name}". Rename one.')

    lines = []
    columns: list[list[str]] = [[] for _ in header]
    for line, cells in rows:
        if any(cells[width:]):
            problems.add(
                line,
                f"{len(cells)} cells under a header of {width}. "
                f"Put a cell that holds {separator!r} in double quotes.",
            )
        lines.append(line)
        cells += [""] * (width - len(cells))
        for column, cell in zip(columns, cells, strict=False):
            column.append(cell)
    for position, (name, column) in enumerate(zip(header, columns, strict=True), start=1):
        # A first column without a name is the row index that pandas and R write.
        if not name and position > 1 and any(column):
            problems.add(header_line, f"column {position} has values but no name. Name it.")
    problems.raise_if_any()
    named = {name: column for name, column in zip(header, columns, strict=True) if name}
    return Table(path, header_line, named, lines)


def _rows(
    path: Path, text: str, separator: str, *, check_quotes: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, each with its first line."""
    # An unclosed quote swallows the rest of the file; this last row shows whether one did.
    stream = io.StringIO(text + "\n\x00")
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
    unclosed = "a double quote opens a cell and never closes it. Close or remove it."
    line, start = 1, 0
    try:
        for row in reader:
            if row and row[-1].endswith("\x00"):
                if row != ["\x00"] and check_quotes:
                    raise file_error(path, [(line, unclosed)])
                return
            if check_quotes and reader.line_num > line:
                # A stray quote that a later one closes leaves text after it, which this refuses.
                raw = text[start : stream.tell()].replace(f'" {separator}', f'"{separator}')
                next(csv.reader(io.StringIO(raw), reader.dialect, strict=True))
            cells = [cell.strip() for cell in row]
            if any(cells) and not cells[0].startswith("```"):
                yield line, cells
            line, start = reader.line_num + 1, stream.tell()
    except csv.Error as error:
        if check_quotes:
            too_long = f"a cell is over the limit of {csv.field_size_limit():,} characters, or "
            problem = too_long * ("limit" in str(error)) + unclosed
            raise file_error(path, [(line, problem)]) from error


def _find_header(path: Path, text: str, expected: Collection[str]) -> tuple[str, int]:
    def fitness(cells: list[str]) -> tuple[int, int]:
        has_index = len(cells) > 2 and not cells[0] and all(cells[1:])  # as pandas saves a header
        filled = sum(map(bool, cells)) + has_index
        return sum(column_key(cell) in expected for cell in cells), filled

    opening = text[:200_000]
    candidates = []
    for separator in SEPARATORS:
        rows = _rows(path, opening, separator, check_quotes=False)
        for line, cells in islice(rows, MAX_ROWS_ABOVE_HEADER):
            candidates.append((fitness(cells), -line, len(cells), separator))
    if not candidates:
        raise TalkrecError(f"Cannot read {path}: it is empty. It needs a header and rows.")
    _, line, width, separator = max(candidates, key=lambda candidate: candidate[:3])
    # A one-column file has no separator, so a comma in it belongs to the cell.
    return (separator if width > 1 else "\x1f"), -line


def write_table(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], encoding: str = "utf-8"
) -> None:
    with atomic_file(path) as draft, draft.open("w", encoding=encoding, newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)
