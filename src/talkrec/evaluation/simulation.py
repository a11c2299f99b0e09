"""Plays a user who has one item in mind, and counts the turns until the assistant offers it."""

from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from talkrec.assistant.dialogue import ITEMS_OFFERED, Dialogue, Reply
from talkrec.assistant.recommender import BATCH_SIZE, Recommender, load
from talkrec.assistant.wording import Wording
from talkrec.data.conversation import Message
from talkrec.data.dataset import Dataset, as_dataset
from talkrec.errors import TalkrecError
from talkrec.evaluation.predictions import set_exam
from talkrec.metrics.uncertainty import bootstrap_intervals, paired_p_values
from talkrec.understanding.meaning import Span

MAX_TURNS = 10
METRICS = ("success@3", "success@5", "turns")
LINES = {
    "en": {
        "open": "Hello, can you recommend something?",
        "reject": "Not those.",
        "reveal": "It must also be {column} {value}.",
        "pass": "Any {column} is fine.",
        "other": "Something else, please.",
    },
    "zh": {
        "open": "你好，给我推荐一个。",
        "reject": "这些都不要。",
        "reveal": "还要{column}是{value}。",
        "pass": "{column}无所谓。",
        "other": "再推荐别的。",
    },
}


class SimulatedUser:
    """Answers the question that is asked, and with each rejection gives one more attribute.

    That is the broadest one left, as people say "a comedy" before they name a writer. An `expert`
    gives any one.
    """

    def __init__(self, recommender: Recommender, target: int, seed: int, *, expert: bool) -> None:
        self._recommender, self._target = recommender, target
        columns = recommender.tracker.reader.columns
        self._wording = Wording(recommender.catalog, columns, recommender.language)
        self._lines = LINES[self._wording.language]
        self._hidden = list(self._attributes(target))
        Random(seed).shuffle(self._hidden)
        if not expert:
            self._hidden.sort(key=lambda fact: -self._breadth(*fact))
        self.messages = [Message("user", self._lines["open"])]

    def is_content_with(self, reply: Reply) -> bool:
        catalog = self._recommender.catalog
        return any(
            catalog.row_of[item.id] in catalog.editions(self._target) for item in reply.items
        )

    def answer(self, reply: Reply) -> None:
        self.messages.append(Message("assistant", reply.text, reply.labels))
        said = [self._lines["reject"]] * bool(reply.items)
        if (
            prompt := self._recommender.tracker.track(self.messages[-1:]).prompt
        ) and prompt.columns:
            own = [fact for fact in self._hidden if fact[0] == prompt.columns[0]]
            offered = [fact for fact in own if fact[1] in reply.options]
            passing = self._lines["pass"].format(column=self._wording.column(prompt.columns[0]))
            said.append(self._reveal((offered + own)[0]) if own else passing)
        if reply.items:
            first = set(self._attributes(self._recommender.catalog.row_of[reply.items[0].id]))
            said += [self._reveal(fact) for fact in [f for f in self._hidden if f not in first][:1]]
        text = " ".join(said) or ("Yes" if reply.move == "relax" else self._lines["other"])
        self.messages.append(Message("user", text, ()))

    def _reveal(self, fact: tuple[str, str]) -> str:
        self._hidden.remove(fact)
        return self._lines["reveal"].format(column=self._wording.column(fact[0]), value=fact[1])

    def _breadth(self, column: str, value: str) -> int:
        tracker = self._recommender.tracker
        if column == "year":
            decade = float(tracker.catalog.years[self._target]) // 10 * 10
            return int(tracker.sieve.meeting(Span(column, decade, decade + 9)).sum())
        return int(tracker.sieve.meeting(tracker.value_named(value)).sum())

    def _attributes(self, item: int) -> Iterator[tuple[str, str]]:
        catalog = self._recommender.catalog
        for column, cells in catalog.attributes.items():
            yield from ((column, value) for value in cells[item] if value != catalog.titles[item])
        if not np.isnan(year := float(catalog.years[item])):
            yield (
                "year",
                self._wording.condition(Span("year", year // 10 * 10, year // 10 * 10 + 9)),
            )


def simulate(
    model: str | Path | Recommender,
    data: str | Path | Dataset,
    *,
    split: str = "test",
    users: int = 1000,
    seed: int = 0,
    expert: bool = False,
) -> dict[str, Any]:
    """The same users talk to the assistant with and without its questions."""
    if users < 1:
        raise TalkrecError("users must be at least 1.")
    recommender = model if isinstance(model, Recommender) else load(model)
    dataset = as_dataset(data)
    targets = _targets(recommender, dataset, split)
    targets = Random(seed).sample(targets, min(users, len(targets)))
    scores = {}
    for name, asks in (("with_questions", True), ("without_questions", False)):
        dialogue = Dialogue(recommender.picker, recommender.language, asks=asks)
        players = [
            SimulatedUser(recommender, target, seed + n, expert=expert)
            for n, target in enumerate(targets)
        ]
        batches = batched(players, BATCH_SIZE, strict=False)
        turns = np.concatenate([_play(recommender, dialogue, batch) for batch in batches])
        scores[name] = np.array([turns <= 3, turns <= 5, np.minimum(turns, MAX_TURNS)], dtype=float)
    each = np.arange(len(targets))
    result: dict[str, Any] = {"users": len(targets), "items_a_turn": ITEMS_OFFERED}
    for name, values in scores.items():
        result[name] = dict(zip(METRICS, values.mean(1).tolist(), strict=True))
        intervals = bootstrap_intervals(values, each).tolist()
        result[name]["intervals"] = dict(zip(METRICS, intervals, strict=True))
    chances = paired_p_values(scores["with_questions"] - scores["without_questions"], each)
    return result | {"p": dict(zip(METRICS, chances.tolist(), strict=True))}


def _targets(recommender: Recommender, dataset: Dataset, split: str) -> list[int]:
    """Of each conversation, the last item that the assistant named and that is on offer."""
    catalog, targets = recommender.catalog, {}
    if not catalog.attributes and "year" not in catalog.numbers:
        raise TalkrecError("The catalogue has no attribute columns for a simulated user to reveal.")
    for example in set_exam(dataset, split).examples:
        for item in example.targets:
            row = catalog.row_of.get(dataset.catalog.ids[item])
            if row is not None and catalog.available[row]:
                targets[example.conversation] = row
    if not targets:
        raise TalkrecError(f'The model offers none of the items that the split "{split}" names.')
    return list(targets.values())


def _play(
    recommender: Recommender, dialogue: Dialogue, players: Sequence[SimulatedUser]
) -> list[float]:
    turns = [np.inf] * len(players)
    for turn in range(1, MAX_TURNS + 1):
        waiting = [n for n in range(len(players)) if np.isinf(turns[n])]
        situations = [recommender.situation_after(players[n].messages, ()) for n in waiting]
        for n, reply in zip(waiting, dialogue.reply(situations), strict=True):
            if players[n].is_content_with(reply):
                turns[n] = turn
            else:
                players[n].answer(reply)
    return turns
