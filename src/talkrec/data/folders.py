"""Writes a folder or a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

lazy from filelock import FileLock, Timeout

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
        _flush_names_in(draft)
        if folder.exists():
            folder.rename(earlier)
        draft.rename(folder)
        _flush_names_in(folder.parent)
        shutil.rmtree(earlier, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yields a path whose file takes the place of `path` once the block ends well."""
    if path.exists() and not path.is_file():  # such as a pipe, which cannot be replaced
        yield path
        return
    draft = beside(path, f"{os.getpid()}.new")
    try:
        yield draft
        flush_to_disk(draft)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path.resolve())
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, text: str) -> None:
    with atomic_file(path) as draft:
        draft.write_text(text, "utf-8")


def flush_to_disk(path: Path) -> None:
    with path.open("rb+") as stream:
        os.fsync(stream.fileno())


def _flush_names_in(folder: Path) -> None:
    """A new name outlasts a power cut only once its folder is flushed. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
