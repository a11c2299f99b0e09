"""Gets a corpus's files: from a local folder, or from their pinned addresses."""

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import pooch
import requests

from talkrec.data.files import read_text, sha256_of
from talkrec.errors import TalkrecError, file_error
from talkrec.options import Options

GITHUB = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Source:
    path: str
    """Where the file lies under `--from`, such as "redial/id2info.json"."""
    url: str
    sha256: str
    zipped: bool = False
    """The address and checksum are those of a zip file that holds the file."""


def cache_folder() -> Path:
    return Path(os.environ.get("TALKREC_CACHE") or pooch.os_cache("talkrec"))


class Files:
    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.opened: list[Path] = []

    def path(self, source: Source) -> Path:
        path = download(source) if self.folder is None else _local(self.folder, source)
        self.opened.append(path)
        return path

    def has(self, source: Source) -> bool:
        """In the local folder."""
        return self.folder is not None and any(map(Path.is_file, _places(self.folder, source)))

    def json_in(self, archive: Source, member: str) -> Any:
        path = self.path(archive)
        try:
            with ZipFile(path) as files:
                return _parse(path / member, files.read(member).decode(), 1)
        except BadZipFile as error:
            raise TalkrecError(f"Cannot read {path}: {error}. Fetch the file again.") from error

    def json(self, source: Source) -> Any:
        path = self.path(source)
        return _parse(path, read_text(path), 1)

    def json_lines(self, source: Source) -> Iterator[Any]:
        path = self.path(source)
        for line, text in enumerate(read_text(path).split("\n"), start=1):
            if text.strip():
                yield _parse(path, text, line)


@dataclass(frozen=True)
class Corpus:
    convert: Callable[[Files, Path, Any], None]
    options: type[Options] = Options


def download(source: Source) -> Path:
    """The file, from the cache or else from its address, with its checksum verified."""
    name = f"{source.sha256[:16]}-{source.url.rpartition('/')[2]}"
    path = Path(
        pooch.retrieve(
            source.url,
            source.sha256,
            fname=name,
            path=cache_folder() / "downloads",
            downloader=lambda url, output, _: _fetch(source, Path(output)),
        )
    )
    if not source.zipped:
        return path
    with ZipFile(path) as archive:
        members = {Path(member).name: member for member in archive.namelist()}
        return Path(archive.extract(members[Path(source.path).name], f"{path}.files"))


def _fetch(source: Source, output: Path) -> None:
    """Tells apart the faults that would all show as a wrong checksum."""

    def failure(cause: str) -> TalkrecError:
        return TalkrecError(
            f"Cannot download {source.url}: {cause} Or get the file elsewhere, save it as "
            f"DIR/{source.path} and pass --from DIR."
        )

    try:
        pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS)(source.url, output, None)
    except requests.HTTPError as error:
        status = error.response.status_code if error.response is not None else 0
        cause = "the file is no longer there" if status in (404, 410) else "the server refused"
        raise failure(f"{cause} (HTTP {status}). Try again later.") from error
    except requests.exceptions.ChunkedEncodingError as error:
        raise failure("the transfer was cut short. Run the command again.") from error
    except requests.RequestException as error:
        raise failure("the server cannot be reached. Check the network.") from error
    if sha256_of(output) != source.sha256:
        with output.open("rb") as stream:
            opening = stream.read(512).lstrip().lower()
        if opening.startswith((b"<!doctype html", b"<html")):
            raise failure("a web page came instead of the file. Check for a proxy or a login page.")
        raise failure(
            f"its {output.stat().st_size:,} bytes do not match the pinned checksum, so the file "
            "is incomplete or has changed. Run the command again."
        )


def _places(folder: Path, source: Source) -> tuple[Path, ...]:
    """`--from` may name the folder of all corpora, or the folder of one."""
    return folder / source.path, folder / source.path.partition("/")[2], folder.parent / source.path


def _local(folder: Path, source: Source) -> Path:
    if path := next(filter(Path.is_file, _places(folder, source)), None):
        return path
    raise TalkrecError(f"{folder / source.path} is missing. Get it from {source.url}.")


def _parse(path: Path, text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        problem = f"broken JSON ({error.msg}). Fetch the file again."
        raise file_error(path, [(first_line + error.lineno - 1, problem)]) from error
