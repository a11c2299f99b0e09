"""DailyDialog (Li et al., IJCNLP 2017; CC BY-NC-SA 4.0) with ConceptNet, as CCM's data was made.

Each two neighbouring turns are a post and its reply. A pair is kept if a triple leads from a word
of the post to a word of the reply. Its tag says how rare the post's rarest word is.
"""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from talkrec import options
from talkrec.corpora.conceptnet import Extent, write_concepts
from talkrec.corpora.sources import GITHUB, Files, Source
from talkrec.data.catalog import Catalog
from talkrec.data.context import Context, Turn, shared_among
from talkrec.data.graph import Graph, read_triples
from talkrec.data.writing import write_json_lines, write_settings
from talkrec.text.knowledge import Knowledge
from talkrec.text.phrases import key_of
from talkrec.text.words import words_of

ARCHIVE = Source(
    "dailydialog/data.zip",
    f"{GITHUB}/ConvLab/ConvLab-3/2a168fc9843e54a468ddec71e001b7559c36aff4/data/unified_datasets/"
    "dailydialog/data.zip",
    "b1f38f3bf5431f9384107011a943f1a3446027721292e3a248a894b7766fa9d3",
)
SPLITS = {"test": "test", "validation": "valid", "train": "train"}
BANDS, BAND_ENDS = ("high", "medium", "low", "oov"), (0.25, 0.75, 1)

Pair = tuple[str, str, str]
"""A dialogue's id, a post and its reply."""


class Options(options.Options):
    concepts: Extent = "subset"
    """The small shipped subset of ConceptNet, or its whole dump. With none, every pair is kept."""


def convert(files: Files, out: Path, settings: Options) -> None:
    write_settings(out)
    dialogues = files.json_in(ARCHIVE, "data/dialogues.json")
    texts = (turn["utterance"] for dialogue in dialogues for turn in dialogue["turns"])
    write_concepts(files, out, settings.concepts, texts)
    pairs = _distinct_pairs(dialogues)
    if settings.concepts != "none":
        knowledge = Knowledge(Graph(Catalog()), read_triples(out / "concepts.csv"), "en")
        for own in pairs.values():
            own[:] = [pair for pair in own if _is_linked(knowledge, pair)]
    vocabulary = shared_among(
        (id, _tokens(f"{post} {reply}")) for id, post, reply in pairs["train"]
    )
    ranks = {word: rank / len(vocabulary) for rank, word in enumerate(vocabulary)}
    for split, own in pairs.items():
        write_json_lines(out / f"{split}.jsonl", _records(own, ranks))


def _distinct_pairs(dialogues: list[Any]) -> dict[str, list[Pair]]:
    """The splits hold copies of each other's dialogues, some with small edits.

    A dialogue is dropped if an earlier one has half its pairs, and the test split comes first.
    """
    seen: set[tuple[str, ...]] = set()
    pairs: dict[str, list[Pair]] = {split: [] for split in SPLITS.values()}
    for part, split in SPLITS.items():
        for dialogue in (own for own in dialogues if own["data_split"] == part):
            turns = pairwise(turn["utterance"].strip() for turn in dialogue["turns"])
            own = {tuple(" ".join(words_of(text)) for text in pair): pair for pair in turns}
            new = [pair for key, pair in own.items() if key not in seen]
            if 2 * len(new) > len(own):
                pairs[split] += [(dialogue["dialogue_id"], *pair) for pair in new]
                seen.update(own)
    return pairs


def _is_linked(knowledge: Knowledge, pair: Pair) -> bool:
    context = Context((Turn("user", pair[1]),))
    return bool(knowledge.concepts_said(context, Turn("assistant", pair[2])))


def _records(pairs: list[Pair], ranks: Mapping[str, float]) -> Iterator[dict[str, object]]:
    """The dialogue stands in for the user, so that its own words count as one person's."""
    for number, (id, post, reply) in enumerate(pairs):
        rarest = max((ranks.get(token, 1) for token in _tokens(post)), default=0)
        yield {
            "id": f"{id}-{number}",
            "user": id,
            "tags": [BANDS[bisect_right(BAND_ENDS, rarest)]],
            "messages": [
                {"role": "user", "content": post},
                {"role": "assistant", "content": reply},
            ],
        }


def _tokens(text: str) -> list[str]:
    return key_of(text).split(" ")
