"""Asks the model for the best of the allowed items, and finds a reason for each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from talkrec.assistant.paths import PathFinder
from talkrec.assistant.reasons import word_path
from talkrec.assistant.state import State
from talkrec.assistant.tracker import Tracker
from talkrec.assistant.wording import word_cause
from talkrec.data.context import Context
from talkrec.data.graph import Triple
from talkrec.errors import TalkrecError
from talkrec.models.base import Allowed, Model
from talkrec.nn.lists import top_positions
from talkrec.understanding.meaning import Value

MAX_TOP = 1000
MAX_NODES_CITED = 5
EXTREMES_SHOWN = 3


@dataclass(frozen=True)
class Recommendation:
    id: str
    title: str
    score: float
    reason: str
    path: tuple[Triple, ...]
    """The triples behind the reason, from what was said to the item; empty if there are none."""


class Situation(NamedTuple):
    state: State
    context: Context


class Pick(NamedTuple):
    item: int
    score: float
    cause: str


class Picker:
    def __init__(self, model: Model, tracker: Tracker) -> None:
        self.model, self.tracker = model, tracker
        self.graph, self.catalog = tracker.graph, tracker.catalog

    def pick(self, situations: Sequence[Situation], top: int, least: int) -> list[list[Pick]]:
        """Up to `top` items that suit the user's leanings, and others to make up `least`."""
        if not 1 <= top <= MAX_TOP:
            raise TalkrecError(f"top must be from 1 to {MAX_TOP}.")
        contexts = [context for _, context in situations]
        allowed = [self.tracker.allowed(state) for state, _ in situations]
        suiting = [self._suiting(s.state, own) for s, own in zip(situations, allowed, strict=True)]
        picks = self._ranked(contexts, top, suiting)
        for own, context, wide, narrow in zip(picks, contexts, allowed, suiting, strict=True):
            if len(own) < least and narrow is not wide:
                rest = wide & ~narrow
                rest[[row for pick in own for row in self.catalog.editions(pick.item)]] = False
                others = self._ranked([context], least - len(own), [rest])[0]
                gap = max(others[0].score - own[-1].score + 1, 0) if others and own else 0
                own += [pick._replace(score=pick.score - gap) for pick in others]
        return picks

    def explain(
        self, situation: Situation, picks: Sequence[Pick], language: str
    ) -> list[Recommendation]:
        graph, state, explained = self.graph, situation.state, []
        offered = {pick.item for pick in picks}
        finder = PathFinder(graph, [n for n in self._said(situation) if n not in offered])
        has_limits = state.limits.firm or state.latest.extreme
        fits = self.tracker.sieve.fitting(state.limits.firm)
        for item, score, cause in picks:
            path = finder.path_to(item)
            if cause in ("none", "popular", "connected") and has_limits and fits[item]:
                cause = "limits"
            reason = word_path(graph, path, item, language) if path else word_cause(cause, language)
            triples = tuple(map(graph.triple, path.edges)) if path else ()
            explained.append(
                Recommendation(self.catalog.ids[item], graph.name(item), score, reason, triples)
            )
        return explained

    def _said(self, situation: Situation) -> list[int]:
        """What a reason may start from, the most telling last."""
        state, context = situation
        wanted = [
            node
            for conditions, is_wanted in state.limits.leanings + state.limits.firm
            for value in conditions
            if is_wanted and isinstance(value, Value)
            for node in sorted(value.nodes)[:MAX_NODES_CITED]
        ]
        named = Context(tuple(turn for turn in context.turns if turn.role == "user")).nodes
        return [*(node for node in state.liked_before + wanted if node not in named), *named]

    def _suiting(self, state: State, allowed: Allowed) -> Allowed:
        for leaning in reversed(state.limits.leanings):
            if (narrower := self.tracker.sieve.passing([leaning], allowed)).any():
                allowed = narrower
        if extreme := state.latest.extreme:
            numbers = self.tracker.reader.columns.numbers[extreme.column] * extreme.direction
            known = np.where(allowed & ~np.isnan(numbers), numbers, -np.inf)
            if len(best := top_positions(known, EXTREMES_SHOWN)):
                allowed = np.isin(np.arange(len(allowed)), best)
        return allowed

    def _ranked(
        self, contexts: Sequence[Context], top: int, allowed: Sequence[Allowed]
    ) -> list[list[Pick]]:
        # Of a work's editions only the best is kept, so ask for enough to fill the list.
        wanted = min(top * self.catalog.most_editions, top + MAX_TOP)
        lists = []
        for items, scores, causes in self.model.rank(contexts, wanted, allowed) if contexts else ():
            picks = map(Pick, items, scores, causes or ["chats"] * len(items), strict=True)
            has_editions = self.catalog.most_editions > 1
            lists.append(list(self._one_edition_each(picks) if has_editions else picks)[:top])
        return lists

    def _one_edition_each(self, picks: Iterator[Pick]) -> Iterator[Pick]:
        offered: set[int] = set()
        for pick in picks:
            if pick.item not in offered:
                offered.update(self.catalog.editions(pick.item))
                yield pick
