"""Writes a folder whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from talkrec.errors import TalkrecError


def beside(folder: Path, suffix: str) -> Path:
    """A hidden neighbour of the folder: it is on the same disk, so a rename is atomic."""
    folder = folder.resolve()
    return folder.with_name(f".{folder.name}.{suffix}")


def check_free(folder: Path, *, overwrite: bool, inputs: tuple[Path, ...] = ()) -> None:
    """Refuses a destination whose content would be lost unasked."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise TalkrecError(f"{folder} is a file. Name a folder for the output.")
    if not any(folder.iterdir()):
        return
    for kept in (Path.cwd(), Path.home(), *inputs):
        if kept.resolve().is_relative_to(folder.resolve()):
            raise TalkrecError(f"Writing {folder} would delete {kept}. Name another folder.")
    if not overwrite:
        raise TalkrecError(
            f"{folder} is not empty. Name another folder, or pass --overwrite to replace all of it."
        )


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Keeps a second process from writing the same folder. The lock dies with its holder."""
    try:
        with FileLock(beside(folder, "lock"), timeout=0):
            recover(folder)
            yield
    except Timeout as error:
        raise TalkrecError(f"Another talkrec process is writing {folder}.") from error


def recover(folder: Path) -> None:
    """Puts the earlier content back if a process died between the two renames of a swap."""
    earlier = beside(folder, "old")
    if earlier.exists() and not folder.exists():
        earlier.rename(folder.resolve())


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """Yields an empty folder that takes the place of `folder` once the block ends well."""
    folder = folder.resolve()
    draft, earlier = beside(folder, "new"), beside(folder, "old")
    recover(folder)
    for leftover in (draft, earlier):
        shutil.rmtree(leftover, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
        for path in draft.iterdir():
            if path.is_file() and not path.is_symlink() and os.access(path, os.W_OK):
                flush_to_disk(path)
        if folder.exists():
            folder.rename(earlier)
        draft.rename(folder)
        shutil.rmtree(earlier, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def flush_to_disk(path: Path) -> None:
    with path.open("rb+") as stream:
        os.fsync(stream.fileno())
