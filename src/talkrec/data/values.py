"""Reads numbers, times and yes-or-no values as people spell them, a column at a time."""

import math
import re
import unicodedata
from collections.abc import Sequence
from datetime import UTC

from dateutil import parser as date_parser

from talkrec.errors import Problems

MISSING = frozenset(
    {"", "-", "--", "?", "n/a", "na", "nan", "null", "none", "unknown", "tbd", "tba", "poa", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
YES = frozenset(
    {"true", "yes", "y", "t", "1", "1.0", "in stock", "available", "是", "有"}
    | {"open", "active", "low stock", "有货", "现货"}
)
NO = frozenset(
    {"false", "no", "n", "f", "0", "0.0", "out of stock", "sold out", "unavailable", "否", "无"}
    | {"discontinued", "withdrawn", "closed", "inactive", "缺货", "无货", "售罄", "下架"}
)

CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽]|USD|EUR|GBP|CNY|RMB|JPY|CHF|INR|CAD|AUD)"
NUMBER = re.compile(
    rf"(?:~|c\.|ca\.|circa|about)?\s*(?P<currency>{CURRENCY})?\s*"
    r"(?P<digits>[-+]?(?:\d+(?:[.,' ]\d+)*|\.\d+))"
    r"(?P<exponent>[eE][-+]?\d{1,3})?\s*(?P<unit>[^\d\s][^\d]{0,9})?"
)
READS_WITH = {
    ".": re.compile(r"[-+]?(?:\d*|[1-9]\d{0,2}(?:[,' ]\d{2,3})*[,' ]\d{3})(?:\.\d+)?"),
    ",": re.compile(r"[-+]?(?:\d+|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d+)?"),
}
NUMERIC_DATE = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2\d{2,4}\b")


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def match_number(cell: str) -> re.Match[str] | None:
    return NUMBER.fullmatch("0" if cell.lower() == "free" else unicodedata.normalize("NFKC", cell))


def unit_of(number: re.Match[str]) -> str:
    """The currency or unit beside a number, with "min", "mins" and "minutes" as one."""
    return (number["currency"] or number["unit"] or "").lower().rstrip("s.")[:3]


def read_numbers(
    name: str, cells: Sequence[str], lines: Sequence[int], problems: Problems
) -> list[float]:
    """One number for each cell, NaN where it is unknown."""
    matches = {cell: match_number(cell) for cell in dict.fromkeys(cells) if not is_missing(cell)}
    numbers = {cell: match for cell, match in matches.items() if match}
    # The whole column decides whether "1,299" has a decimal comma; where both fit, it has none.
    mark = max(".,", key=lambda m: sum(_reads_with(m, number) for number in numbers.values()))
    unit = next(filter(None, map(unit_of, numbers.values())), "")

    values, faults = {}, {}
    for cell, number in matches.items():
        if number is None or not _reads_with(mark, number):
            faults[cell] = "is not a number like the others. Correct it or leave it empty."
        elif unit_of(number) not in ("", unit):
            faults[cell] = f'is not in "{unit}" like the others. Use one unit in a column.'
        else:
            digits = re.sub(rf"[^-+\d{mark}]", "", number["digits"]).replace(mark, ".")
            values[cell] = float(digits + (number["exponent"] or ""))
            if math.isinf(values[cell]):
                faults[cell] = "is too large."
    if faults:
        for line, cell in zip(lines, cells, strict=True):
            if cell in faults:
                problems.add(line, f'{name} "{cell}" {faults[cell]}')
    return [values.get(cell, math.nan) for cell in cells]


def _reads_with(decimal_mark: str, number: re.Match[str]) -> bool:
    return READS_WITH[decimal_mark].fullmatch(number["digits"]) is not None


def is_yes_or_no(cell: str) -> bool:
    return cell.lower() in YES or cell.lower() in NO


def is_availability(cell: str) -> bool:
    return is_yes_or_no(cell) or is_missing(cell) or cell.isdigit()


def read_availability(cells: Sequence[str], lines: Sequence[int], problems: Problems) -> list[bool]:
    """False for a no or a stock of 0. An empty cell leaves the item on offer."""
    flags = []
    for line, cell in zip(lines, cells, strict=True):
        word = cell.lower()
        if not is_availability(word):
            problems.add(line, f'available "{cell}" is neither yes nor no. Write yes or no.')
        flags.append(word not in NO)
    return flags


def read_times(
    cells: Sequence[str], lines: Sequence[int], problems: Problems, day_first: bool | None
) -> list[float | None]:
    """A number that rises with time for each cell: itself, or a date's seconds since 1970."""
    dates = [
        (line, date)
        for line, cell in zip(lines, cells, strict=True)
        if (date := NUMERIC_DATE.match(cell))
    ]
    if day_first is None:
        day_first = any(int(date[1]) > 12 or date[2] == "." for _, date in dates)
        month_first = any(int(date[3]) > 12 for _, date in dates)
        unclear = [(line, date) for line, date in dates if int(date[1]) != int(date[3])]
        if unclear and day_first == month_first:
            line, date = unclear[0]
            problems.add(
                line,
                f'time "{date.string}" could have its day or its month first. Write dates as '
                "2026-03-01, or set chats.day_first to true or false in dataset.toml.",
            )

    times: list[float | None] = []
    for line, cell in zip(lines, cells, strict=True):
        try:
            times.append(None if is_missing(cell) else _read_time(cell, day_first))
        except ValueError, OverflowError:
            problems.add(line, f'time "{cell}" is not a date or a number. Write it as 2026-03-01.')
            times.append(None)
    return times


def _read_time(cell: str, day_first: bool) -> float:
    if re.fullmatch(r"-?\d{1,20}(\.\d+)?([eE]\+?\d{1,2})?", cell):
        return float(cell)
    # dateutil would apply `dayfirst` to 2026-03-01 as well.
    moment = date_parser.parse(cell, dayfirst=day_first and bool(NUMERIC_DATE.match(cell)))
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
