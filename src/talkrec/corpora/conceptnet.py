"""ConceptNet (Speer, Chin and Havasi, 2017; CC BY-SA 4.0), as the word graph of a corpus."""

import gzip
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from talkrec.corpora.sources import GITHUB, Files, Source
from talkrec.data.files import read_text
from talkrec.data.graph import Triple
from talkrec.data.writing import write_triples
from talkrec.errors import TalkrecError
from talkrec.text.words import words_of

Extent = Literal["subset", "full", "none"]

SUBSET = Source(
    "conceptnet/conceptnet_one_hop_edges.txt",
    f"{GITHUB}/ShupeiLi/KGSF/bc706b4c908b3561018d1ed7775ccda778c5f35e/conceptnet_one_hop_edges.txt",
    "dfd5c8f9eb8cf05d6633edffc985f8215f8be1796cad3722cda53c5ac7058180",
)
OFFICIAL_DUMP = Source(
    "conceptnet/conceptnet-assertions-5.7.0.csv.gz",
    "https://s3.amazonaws.com/conceptnet/downloads/2019/edges/conceptnet-assertions-5.7.0.csv.gz",
    "accd65fe94038584295574ddc26e1500c1919c8c4532bf771811cafd0948af7e",
)


def write_concepts(files: Files, out: Path, extent: Extent, texts: Iterable[str]) -> None:
    """Writes `concepts.csv`: the small subset, or the dump's edges between words of `texts`."""
    if extent == "subset":
        rows = (line.split("\t") for line in read_text(files.path(SUBSET)).splitlines() if line)
        write_triples(out / "concepts.csv", ((head, kind, tail) for kind, head, tail in rows))
    elif extent == "full":
        vocabulary = {word for text in texts for word in words_of(text)}
        write_triples(out / "concepts.csv", stream_dump(files.path(OFFICIAL_DUMP), vocabulary))


def stream_dump(path: Path, vocabulary: set[str]) -> Iterator[Triple]:
    """Reads the 34 million assertions a line at a time.

    A line is: edge URI, /r/Relation, /c/en/start[/part of speech...], /c/en/end[/...], JSON.
    """
    try:
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            for line in lines:
                _, relation, start, end, _ = line.split("\t", 4)
                if start.startswith("/c/en/") and end.startswith("/c/en/"):
                    head, tail = start.split("/")[3], end.split("/")[3]
                    if head != tail and head in vocabulary and tail in vocabulary:
                        yield head, relation.removeprefix("/r/"), tail
    except (EOFError, gzip.BadGzipFile) as error:
        raise TalkrecError(f"Cannot read {path}: {error}. Fetch the file again.") from error
