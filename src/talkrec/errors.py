"""The exceptions for faults that a user can mend, and helpers that word its messages."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path

lazy from pydantic import ValidationError

MAX_PROBLEMS_SHOWN = 10


class TalkrecError(Exception):
    """Bad input or settings. The message names the place, the cause and the fix."""


class NotFoundError(TalkrecError):
    """No such item, conversation or memory."""


class TooLargeError(TalkrecError):
    """Input past a stated limit."""


def missing_extra(feature: str, extra: str) -> TalkrecError:
    return TalkrecError(f"{feature} needs more packages. Run: pip install 'talkrec[{extra}]'")


class Problems:
    """Gathers the faults of one file, so that they can be mended in one go."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.found: list[tuple[int, str]] = []

    def add(self, line: int, problem: str) -> None:
        self.found.append((line, problem))

    def raise_if_any(self) -> None:
        if self.found:
            raise file_error(self.path, sorted(self.found))


def file_error(path: Path, problems: Sequence[tuple[int, str]]) -> TalkrecError:
    lines = [f"Cannot read {path}: {counted(len(problems), 'problem')}."]
    lines += [f"  line {line}: {problem}" for line, problem in problems[:MAX_PROBLEMS_SHOWN]]
    if len(problems) > MAX_PROBLEMS_SHOWN:
        lines.append(f"  and {len(problems) - MAX_PROBLEMS_SHOWN:,} more.")
    return TalkrecError("\n".join(lines))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """Words a misspelt name, with the nearest known one."""
    names = list(known)
    nearest = get_close_matches(name, names, n=1)
    guess = f' Did you mean "{nearest[0]}"?' if nearest else ""
    return f'Unknown {kind} "{name}".{guess} Choose from: {", ".join(names) or "(none)"}.'


def describe_invalid(error: ValidationError, settings: Iterable[str] = ()) -> list[str]:
    """One sentence for each fault that pydantic found. `settings` are the valid dotted keys."""
    sentences = []
    for fault in error.errors():
        place = ".".join(str(part) for part in fault["loc"])
        if fault["type"] == "extra_forbidden":
            sentences.append(unknown_name("setting", place, settings))
        else:
            sentences.append(f"{place}: {fault['msg']}." if place else f"{fault['msg']}.")
    return sentences
