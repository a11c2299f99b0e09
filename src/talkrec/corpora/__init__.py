"""Public corpora: where each one is, and how it becomes a dataset folder."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from talkrec.corpora import babi, dailydialog, inspired, kdconv, kvret, movielens, redial
from talkrec.corpora.sources import Corpus, Files
from talkrec.data.dataset import load_dataset
from talkrec.data.folders import atomic_folder, check_free, sole_writer
from talkrec.errors import TalkrecError, unknown_name
from talkrec.options import parse_options

CORPORA: dict[str, Corpus] = {
    "redial": Corpus(redial.convert, redial.Options),
    "inspired": Corpus(inspired.convert, inspired.Options),
    "movielens": Corpus(movielens.convert),
    "kdconv-music": Corpus(kdconv.convert_music),
    "kdconv-travel": Corpus(kdconv.convert_travel),
    "kdconv": Corpus(kdconv.convert_all),
    **{f"babi-{task}": Corpus(partial(babi.convert, task)) for task in babi.TASKS},
    "kvret": Corpus(kvret.convert),
    "dailydialog": Corpus(dailydialog.convert, dailydialog.Options),
}


def convert(
    name: str,
    out: str | Path,
    *,
    source: str | Path | None = None,
    settings: Mapping[str, object] | None = None,
    overwrite: bool = False,
) -> Path:
    """Writes a public corpus as a dataset folder. Without `source`, its files are downloaded."""
    if name not in CORPORA:
        raise TalkrecError(unknown_name("corpus", name, CORPORA))
    corpus, out = CORPORA[name], Path(out)
    options = parse_options(corpus.options, settings or {})
    files = Files(Path(source) if source else None)
    with sole_writer(out):
        check_free(out, overwrite=overwrite, inputs=(Path(source),) if source else ())
        with atomic_folder(out) as draft:
            try:
                corpus.convert(files, draft, options)
            except (KeyError, ValueError, TypeError, IndexError, AttributeError) as error:
                raise _misshapen(name, files, repr(error)) from error
            try:
                load_dataset(draft)
            except TalkrecError as error:
                raise _misshapen(name, files, " ".join(str(error).split())) from error
    return out


def _misshapen(name: str, files: Files, cause: str) -> TalkrecError:
    paths = ", ".join(map(str, dict.fromkeys(files.opened)))
    return TalkrecError(
        f"Cannot convert {name}: one of {paths} is not in the corpus's published layout "
        f"({cause}). Fetch the files again."
    )
