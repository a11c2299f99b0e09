"""The one protocol: a model's rankings for each assistant turn that names items."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from talkrec.assistant.recommender import BATCH_SIZE, Recommender
from talkrec.data.context import (
    Context,
    Example,
    LinkedConversation,
    ReplyExample,
    examples_of,
    replies_of,
    with_history,
)
from talkrec.data.conversation import Conversation
from talkrec.data.dataset import Dataset, fingerprint
from talkrec.data.splits import in_time_order
from talkrec.errors import TalkrecError
from talkrec.metrics.ranking import CUTOFFS, Values, rank_of
from talkrec.models.base import Model
from talkrec.models.popularity import target_counts
from talkrec.text.linker import Linker
from talkrec.text.personal_details import Masker

DEPTH = max(CUTOFFS)

log = logging.getLogger(__name__)


class Prediction(NamedTuple):
    ranking: list[int]
    new_ranking: list[int]
    """Without the items that the context names."""


class Ranks(NamedTuple):
    """One entry for each target."""

    ranks: Values
    conversations: NDArray[np.int64]


@dataclass(frozen=True)
class Exam:
    """The turns of a split, linked by the dataset alone, so that all models face the same ones."""

    dataset: Dataset
    split: str
    linker: Linker
    chats: list[LinkedConversation]

    @cached_property
    def training_counts(self) -> NDArray[np.float32]:
        """How often the assistant named each item in the training split."""
        return target_counts(self._earlier["train"], len(self.dataset.catalog))

    @cached_property
    def mentioned(self) -> NDArray[np.bool_]:
        """Whether anybody named the item in the training or validation split."""
        mentioned = np.zeros(len(self.dataset.catalog), dtype=bool)
        for chat in chain.from_iterable(self._earlier.values()):
            mentioned[list(chat.context().items)] = True
        return mentioned

    @cached_property
    def _earlier(self) -> dict[str, list[LinkedConversation]]:
        names = ["train"] if self.split == "valid" else ["train", "valid"]
        link, splits = self.linker.link_conversations, self.dataset.splits
        return {name: link(splits[name], entities=False) for name in names}

    @cached_property
    def examples(self) -> list[Example]:
        if not (examples := examples_of(self.chats)):
            raise self._nothing_to_score("names a catalogue item")
        return examples

    @cached_property
    def replies(self) -> list[ReplyExample]:
        return replies_of(self.chats)

    def require_replies(self) -> list[ReplyExample]:
        if not self.replies:
            raise self._nothing_to_score("follows another turn")
        return self.replies

    def _nothing_to_score(self, lack: str) -> TalkrecError:
        return TalkrecError(
            f'No assistant turn of the split "{self.split}" ({len(self.chats)} conversations) '
            f"{lack}, so there is nothing to score. Run talkrec check to see what was read."
        )

    @cached_property
    def _in_triples(self) -> set[str]:
        return {end for head, _, tail in self.dataset.graph.triples for end in (head, tail)}

    def as_seen_by(self, model: Model, contexts: list[Context]) -> list[Context]:
        """In the model's node numbers, which differ if its catalogue does."""
        ours, theirs = self.dataset.graph, model.graph
        if ours.catalog.ids == theirs.catalog.ids and ours.entities == theirs.entities:
            return contexts
        to_model = ours.nodes_in(theirs)
        if theirs.num_items and (to_model[: ours.num_items] < 0).all():
            raise TalkrecError(
                f"The model knows none of the item ids of {self.dataset.path}. "
                "Score it on the dataset that it was trained for."
            )
        return [context.renumbered(to_model) for context in contexts]

    def views(self, predictions: Sequence[Prediction]) -> dict[str, Ranks]:
        """The ranks of the targets, for each way of choosing among them."""
        rows: dict[str, list[tuple[float, int]]] = {
            view: [] for view in ("all", "new", "cold_start", "unmentioned", "linked")
        }
        for example, prediction in zip(self.examples, predictions, strict=True):
            named, chat = example.context.items, example.conversation
            for target in example.targets:
                rows["all"].append((rank_of(target, prediction.ranking), chat))
                if self.dataset.graph.reference(target) in self._in_triples:
                    rows["linked"].append(rows["all"][-1])
                if target in named:
                    continue
                views = ["new", *(f"tag:{tag}" for tag in self.chats[chat].source.tags)]
                views += [] if named else ["cold_start"]
                views += [] if self.mentioned[target] else ["unmentioned"]
                for view in views:
                    rows.setdefault(view, []).append(
                        (rank_of(target, prediction.new_ranking), chat)
                    )
        return {
            view: Ranks(
                np.array([r for r, _ in pairs], float), np.array([c for _, c in pairs], int)
            )
            for view, pairs in rows.items()
        }

    def records(self, predictions: Sequence[Prediction]) -> Iterator[dict[str, object]]:
        ids = self.dataset.catalog.ids
        for example, prediction in zip(self.examples, predictions, strict=True):
            yield {
                "id": self.chats[example.conversation].source.id,
                "turn": len(example.context.turns),
                "targets": [ids[item] for item in example.targets],
                "named": [ids[item] for item in sorted(example.context.items)],
                "ranking": [ids[item] for item in prediction.ranking],
                "new_ranking": [ids[item] for item in prediction.new_ranking],
            }


def set_exam(dataset: Dataset, split: str, *, history: bool = False) -> Exam:
    dataset.split(split)
    linker = Linker(dataset.graph, dataset.language)
    linker.study(dataset.splits["train"])
    chats = list(map(Masker(dataset.graph).masked, _linked(linker, dataset, split, history)))
    return Exam(dataset, split, linker, chats)


def predict(model: Model, questions: Sequence[Context]) -> list[Prediction]:
    """Ranks the whole catalogue: evaluation applies no limits, not even availability."""
    everything = np.ones(model.graph.num_items, dtype=bool)
    predictions = []
    for start in range(0, len(questions), BATCH_SIZE):
        contexts = questions[start : start + BATCH_SIZE]
        top = DEPTH + max(len(context.items) for context in contexts)
        rankings = model.rank(contexts, top, [everything] * len(contexts))
        for context, ranking in zip(contexts, rankings, strict=True):
            named = context.items
            new = [item for item in ranking.items if item not in named]
            predictions.append(Prediction(ranking.items[:DEPTH], new[:DEPTH]))
    return predictions


def warn_if_learnt(recommender: Recommender, exam: Exam) -> None:
    learnt = set(recommender.trained.record.fingerprints)
    if seen := sum(fingerprint(chat.source) in learnt for chat in exam.chats):
        log.warning(
            "%s learnt from %d of these %d conversations, which flatters its figures.",
            *(recommender.trained.recipe.model, seen, len(exam.chats)),
        )


def sit_exam(
    recommender: Recommender, exam: Exam, examples: Sequence[Example | ReplyExample] | None = None
) -> list[Prediction]:
    """The model's predictions, in the dataset's rows, even if its own catalogue differs."""
    warn_if_learnt(recommender, exam)
    model = recommender.model
    contexts = exam.as_seen_by(model, [example.context for example in examples or exam.examples])
    if model.graph.catalog.ids == exam.dataset.catalog.ids:
        return predict(model, contexts)
    to_dataset = model.graph.nodes_in(exam.dataset.graph).tolist()
    return [
        Prediction(
            *([to_dataset[i] for i in ranking if to_dataset[i] >= 0] for ranking in rankings)
        )
        for rankings in predict(model, contexts)
    ]


def _linked(
    linker: Linker, dataset: Dataset, split: str, history: bool
) -> list[LinkedConversation]:
    scored = dataset.splits[split]
    if not history:
        return linker.link_conversations(scored)
    users = {conversation.user for conversation in scored} - {None}
    earlier_splits = {"train": (), "valid": ("train",)}.get(split, ("train", "valid"))
    earlier: list[Conversation] = [
        c for name in earlier_splits for c in dataset.splits[name] if c.user in users
    ]
    is_scored = set(map(id, scored))
    chats = with_history(linker.link_conversations(in_time_order([*earlier, *scored])))
    return [chat for chat in chats if id(chat.source) in is_scored]
