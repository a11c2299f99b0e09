"""Learns how far to trust each signal: a linear model drawn to a prior, then boosted trees.

With no chats the prior ranks alone. Both parts fit a softmax over each turn's candidates, and
the trees stop on the latest turns, so they add only what holds up.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
lazy import lightgbm
lazy from scipy import optimize

from talkrec.models.hybrid.signals import GROUPS, SIGNALS
from talkrec.models.stages import State
from talkrec.nn.lists import Floats, Indices

# The graph and text weights are a rounded fit to ReDial's validation chats and KdConv's training
# chats together, with a floor under the signals that answer a request.
PRIOR = {
    "count_likes": 0.4,
    "liked_together_named": 3.0,
    "together_named": 2.0,
    "count_offered_lately": 0.4,
    "shares_named": 5.0,
    "shares_category": 10.0,
    "has_said": 0.3,
    "has_asked": 0.5,
    "has_said_rare": 2.0,
    "linked_named": 2.0,
    "linked_last": 0.3,
    "centrality": 0.2,
    "degree": 0.7,
    "words_user": 0.1,
    "words_latest": 0.3,
    "topic": 1.0,
    "meaning_named": 1.5,
    "meaning_words": 1.5,
    "meaning_latest": 1.0,
    "together_history": 1.0,
    "shares_history": 2.5,
    "meaning_history": 1.0,
    "in_history": -2.5,
    "year_gap": -0.15,
    "by_user": -1.1,
    "freshness": 3.1,
    "was_named": -1.3,
}
PRIOR_WEIGHTS = np.array([PRIOR.get(name, 0) for name in SIGNALS], dtype=np.float32)
PRIOR_PULL = 3.0
MAX_LINEAR_ROWS = 500_000
MIN_TURNS_FOR_TREES = 300
SHORTLIST = 100
HELD_OUT_SHARE = 0.15
TREE_SETTINGS = {
    "learning_rate": 0.08,
    "num_leaves": 15,
    "min_data_in_leaf": 50,
    "min_sum_hessian_in_leaf": 10,
    "lambda_l2": 30,
    "feature_fraction": 0.5,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "metric": "None",
    "verbosity": -1,
}
LINEAR = np.array([name not in ("year", *GROUPS["turn"]) for name in SIGNALS])


class CandidateRows(NamedTuple):
    """The candidates of some turns, one turn after another, oldest first."""

    signals: Floats
    labels: Floats
    offsets: Floats
    """Added to each row's score."""
    sizes: Indices

    @classmethod
    def of(cls, turns: Iterable[tuple[Floats, Floats, Floats]]) -> Self | None:
        """Joins the turns that have a target among their rows."""
        kept = [turn for turn in turns if turn[1].any()]
        if not kept:
            return None
        signals, labels, offsets = (
            np.concatenate(c, dtype=np.float32) for c in zip(*kept, strict=True)
        )
        return cls(signals, labels, offsets, np.array([len(turn[1]) for turn in kept]))

    def shortlisted(self, weights: Floats) -> CandidateRows:
        def shorten(signals: Floats, labels: Floats) -> tuple[Floats, Floats, Floats]:
            scores = signals @ weights
            rows, inputs = _shortlist(signals, scores)
            return inputs, labels[rows], scores[rows]

        ends = self.sizes.cumsum()[:-1]
        turns = CandidateRows.of(
            map(shorten, np.split(self.signals, ends), np.split(self.labels, ends), strict=True)
        )
        return turns or self.between(0, 0)

    def between(self, start: int, end: int) -> CandidateRows:
        rows = slice(self.sizes[:start].sum(), self.sizes[:end].sum())
        return CandidateRows(
            self.signals[rows], self.labels[rows], self.offsets[rows], self.sizes[start:end]
        )

    def softmax(self, scores: Floats) -> tuple[float, Floats, Floats]:
        """The cross-entropy, and its first and second derivative by each score."""
        starts = self.sizes.cumsum() - self.sizes
        scores = scores + self.offsets
        scores -= np.maximum.reduceat(scores, starts).repeat(self.sizes)
        scores -= np.log(np.add.reduceat(np.exp(scores), starts)).repeat(self.sizes)
        chances = np.exp(scores)
        expected = chances * np.add.reduceat(self.labels, starts).repeat(self.sizes)
        loss = -float((scores * self.labels).sum(dtype=np.float64))
        return loss, expected - self.labels, expected * (1 - chances)


class Reranker:
    def __init__(self, state: State) -> None:
        # By name, so that a later release can add signals and still open this model.
        self.columns = [SIGNALS.index(name) for name in state["signals"]]
        self.weights: Floats = state["weights"]
        self.trees = None
        if state["trees"]:
            self.trees = lightgbm.Booster(model_str=state["trees"])

    def weights_of(self, signals: Sequence[int]) -> Floats:
        weights = np.zeros(len(SIGNALS), dtype=np.float32)
        weights[self.columns] = self.weights
        return weights[signals]

    def scores(self, tables: Sequence[Floats]) -> list[Floats]:
        """A score for each row of each table of signals."""
        tables = [table.take(self.columns, axis=1) for table in tables]
        scores = [table @ self.weights for table in tables]
        if self.trees is None or not any(map(len, tables)):
            return scores
        rows, inputs = zip(*map(_shortlist, tables, scores, strict=True), strict=True)
        # In one thread: a second pool would fight NumPy's for the cores, and triple the time.
        corrections = self.trees.predict(np.concatenate(inputs), raw_score=True, num_threads=1)
        ends = np.cumsum([len(own) for own in rows])
        for own, chosen, correction in zip(
            scores, rows, np.split(corrections, ends[:-1]), strict=True
        ):
            own[chosen] += correction - correction.min(initial=0)  # the shortlist stays ahead
        return scores


def _shortlist(signals: Floats, scores: Floats) -> tuple[Indices, Floats]:
    """The rows that the trees see, and their signals with the linear model's verdict added."""
    rows = np.argsort(-scores, kind="stable")[:SHORTLIST]
    gaps = scores[rows] - scores[rows[:1]]
    chances = np.exp(gaps) / np.exp(gaps).sum()
    return rows, np.column_stack([signals.take(rows, axis=0), gaps, chances])


def fit_reranker(blocks: Sequence[State], trees: int, seed: int) -> State:
    state = {"signals": SIGNALS, "weights": PRIOR_WEIGHTS, "trees": ""}
    if not (blocks := [block for block in blocks if block]):
        return state
    turns = CandidateRows(
        *(np.concatenate([block[name] for block in blocks]) for name in CandidateRows._fields)
    )
    count = len(turns.sizes)
    latest = int(MAX_LINEAR_ROWS / turns.sizes.mean())
    state["weights"] = weights = _fit_weights(turns.between(max(count - latest, 0), count))
    if trees and count >= MIN_TURNS_FOR_TREES:
        turns = turns.shortlisted(weights)
        count = len(turns.sizes)
        split = int(count * (1 - HELD_OUT_SHARE))
        state["trees"] = _fit_trees(
            turns.between(0, split), turns.between(split, count), trees, seed
        )
    return state


def _fit_weights(turns: CandidateRows) -> Floats:
    # Steps are in standard deviations, so that the pull is the same on every signal.
    scales = (LINEAR / np.maximum(turns.signals.std(0), 0.1)).astype(np.float32)

    def objective(steps: Floats) -> tuple[float, Floats]:
        weights = PRIOR_WEIGHTS + scales * steps.astype(np.float32)
        loss, slopes, _ = turns.softmax(turns.signals @ weights)
        gradient = scales * (slopes @ turns.signals) + 2 * PRIOR_PULL * steps
        return loss + PRIOR_PULL * float(steps @ steps), gradient

    start = np.zeros(len(SIGNALS))
    best = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 80})
    return (PRIOR_WEIGHTS + scales * best.x).astype(np.float32)


def _fit_trees(train: CandidateRows, held_out: CandidateRows, rounds: int, seed: int) -> str:

    def objective(scores: Floats, _: Any) -> tuple[Floats, Floats]:
        return train.softmax(scores.astype(np.float32))[1:]

    def loss(scores: Floats, _: Any) -> tuple[str, float, bool]:
        return "loss", held_out.softmax(scores)[0] / float(held_out.labels.sum()), False

    data = lightgbm.Dataset(train.signals, train.labels)
    booster = lightgbm.train(
        {**TREE_SETTINGS, "objective": objective, "seed": seed},
        data,
        rounds,
        valid_sets=[data.create_valid(held_out.signals, held_out.labels)],
        feval=loss,
        callbacks=[lightgbm.early_stopping(40, verbose=False)],
    )
    gains = booster.best_score["valid_0"]["loss"] < loss(np.zeros_like(held_out.labels), None)[1]
    return booster.model_to_string() if gains else ""
