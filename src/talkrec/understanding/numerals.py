"""Finds numbers, decades and centuries in a message, in digits or in words."""

import re
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from text_to_num import text2num
lazy import cn2an

ENGLISH = (
    r"(?:(?:twen|thir|for|fif|six|seven|eigh|nine)ty|(?:thir|four|fif|six|seven|eigh|nine)teen"
    r"|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|hundred|thousand)"
)
CHINESE = "零〇一二两三四五六七八九十百千万"
DECADE_WORDS = ("twenties", "thirties", "forties", "fifties", "sixties", "seventies", "eighties")
DECADES = {word: 1920 + 10 * n for n, word in enumerate((*DECADE_WORDS, "nineties", "noughties"))}
PARTS_OF_DECADE = {"early": (0, 4), "mid": (3, 7), "late": (5, 9)}
QUANTITIES = {"half": 0.5, "半": 0.5, "quarter": 0.25, "three": 0.75, "fiver": 5, "tenner": 10}
MULTIPLES = {" thousand": 1000, "k": 1000, "千": 1000, "万": 10_000}

DECADE = rf"""
    (?<![a-z0-9.]) (?:(?P<part>early|mid|late)[- ])?
    (?P<decade>(?:1[5-9]|20)?\d0(?='?s\b|年代)|{"|".join(DECADES)}|[{CHINESE[4:12]}二]十(?=年代))
    (?:'?s\b|年代)?"""
CENTURY = r"""
    (?<![a-z0-9])
    (?P<century>\d\d(?=(?:st|th)[- ]century|世纪)|(?:this|last)(?=\ century)|[本上](?=个?世纪))
    (?:(?:st|th)?[- ]century|个?世纪(?!.{2}年代))"""
RECENT = rf"""
    (?:\b(?:last|past)\ |最?近) (?P<recent>\d{{1,2}}|{ENGLISH}|[{CHINESE}]{{1,2}})
    (?:\ years\b|年)"""
DIGITS = r"""
    (?P<currency>[$€£¥]\ ?)? (?<![a-z0-9]) (?<!\d[.:/])
    (?P<digits>(?:\d{1,3}(?:,\d{3}){1,4}(?!\d)|\d{1,12}) (?:\.\d{1,6})?)
    (?!\d|:\d|(?:st|nd|rd|th)\b)
    (?P<multiple>k\b|\ thousand\b|千(?![克米卡])|万)?
    (?:/(?P<scale>5|10)\b)? (?P<half>\ and\ a\ half|个半)?"""
IN_ENGLISH = rf"""
    \b (?!three\ quarters)
    (?P<english>
        (?:a\ (?=hundred|thousand))? {ENGLISH}
        (?:(?:[- ]|(?:(?<=hundred)|(?<=thousand))\ and\ (?!\w+\ thousand)){ENGLISH}){{0,5}}
    )\b (?:\ point\ (?P<tenths>{ENGLISH}))? (?P<english_half>\ and\ a\ half)?"""
ONE_UNIT = r"""
    (?P<one_unit>
        \b(?:(?:half|(?:three\ )?quarters?\ of)\ an?|an?)
        (?=\ (?:hour|grand|kilo|kilogram|mile|met(?:re|er)|lit(?:re|er))\b)
        | \b(?:fiver|tenner)\b | 半(?=个?小时|斤|公)
    )"""
IN_CHINESE = rf"""
    (?P<chinese>[{CHINESE}]{{1,10}}(?:点[{CHINESE[:12]}]{{1,2}})?) (?<!千(?=[克米卡]))
    (?P<chinese_half>个半)?"""
NUMERAL = re.compile(
    "|".join((DECADE, CENTURY, RECENT, DIGITS, IN_ENGLISH, ONE_UNIT, IN_CHINESE)),
    re.VERBOSE | re.ASCII,
)


class Numeral(NamedTuple):
    start: int
    end: int
    low: float
    high: float
    kind: str = ""
    """The kind of column that its spelling gives away: year, price or rating."""


def numerals_in(text: str) -> Iterator[Numeral]:
    """`text` is in lower case."""
    for match in NUMERAL.finditer(text):
        try:
            if years := _years(match):
                yield Numeral(*match.span(), *years, "year")
            else:
                number = _number(match)
                is_money = match["currency"] or match[0] in ("fiver", "tenner")
                kind = "price" if is_money else "rating" if match["scale"] else ""
                yield Numeral(*match.span(), number, number, kind)
        except ValueError:
            continue  # number words that make no number, as in "two three"


def _years(match: re.Match[str]) -> tuple[float, float] | None:
    if decade := match["decade"]:
        start = DECADES.get(decade) or _spelt(decade)
        start += 0 if start > 100 else 2000 if start < 30 else 1900
        is_century = start % 100 == 0 and start < 2000
        first, last = PARTS_OF_DECADE.get(match["part"], (0, 99 if is_century else 9))
        return start + first, start + last
    if century := match["century"]:
        start = (
            100 * (int(century) if century.isdigit() else 20 + (century in ("this", "本"))) - 100
        )
        return start, start + 99
    if match["recent"]:
        return date.today().year - _spelt(match["recent"]), date.today().year
    return None


def _number(match: re.Match[str]) -> float:
    if match["one_unit"]:
        is_followed_by_half = match.string.startswith(" hour and a half", match.end())
        return QUANTITIES.get(match["one_unit"].split()[0], 1) + 0.5 * is_followed_by_half
    number = _spelt(match["digits"] or match["english"] or match["chinese"])
    number += _spelt(match["tenths"]) / 10 if match["tenths"] else 0
    number += 0.5 * bool(match["half"] or match["english_half"] or match["chinese_half"])
    return number * MULTIPLES.get(match["multiple"], 1)


def _spelt(number: str) -> float:
    if number[0].isdigit():
        return float(number.replace(",", ""))
    if not number.isascii():
        return float(cn2an.cn2an(number, "smart"))
    first, *rest = number.replace("-", " ").removeprefix("a ").split()
    if first in ("eighteen", "nineteen", "twenty") and rest and rest[0] != "hundred":
        within_century = text2num(" ".join(rest), "en")
        if 10 <= within_century < 100:
            return 100 * text2num(first, "en") + within_century
    return text2num(" ".join([first, *rest]), "en")
