"""Finds files and turns their bytes into text."""

import hashlib
import tomllib
from pathlib import Path
from typing import Any

lazy import chardet

from talkrec.errors import TalkrecError

MAX_FILE_BYTES = 2 * 1024**3

# What editors and spreadsheets save. Among all the code pages that it knows, chardet takes a
# short Western file for a Baltic or Central European one.
ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1251", "gb18030", "big5", "cp932", "cp949"),
)


def find_file(folder: Path, name: str) -> Path | None:
    """The file of that name, in any letter case."""
    matches = sorted(path for path in folder.iterdir() if path.name.lower() == name.lower())
    if len(matches) > 1:
        names = " and ".join(path.name for path in matches)
        raise TalkrecError(f"{folder} holds both {names}. Keep one of them.")
    return matches[0] if matches else None


def read_text(path: Path) -> str:
    """The file's text, with every kind of line end as a line feed."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise TalkrecError(f"Cannot read {path}: it is over the limit of 2 GiB a file.")
        raw = path.read_bytes()
    except OSError as error:
        raise TalkrecError(f"Cannot read {path}: {error.strerror}.") from error
    found = chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=ENCODINGS)
    try:
        text = raw.decode(found["encoding"] or "utf-8")
    except UnicodeError as error:
        raise TalkrecError(
            f"Cannot read {path}: it is not plain text in one encoding. Save it as UTF-8."
        ) from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise TalkrecError(f"Cannot read {path}: it is not valid TOML: {error}.") from error


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
