"""The one decoding routine. Greedy decoding and sampling are beams of width 1."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Annotated, Any, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from talkrec.options import Options

FAVOUR = 3.0
"""What a wanted token gains in log probability, after the first step."""

Step = Callable[[Tensor, Any], tuple[Tensor, Any]]
"""From each reply's last token and its state, the next token's logits and the new state.

A state has one row for each reply. It is a tensor or a cache of the transformers library, or lists
and named tuples of them.
"""


class DecodingOptions(Options):
    decoding: Literal["sampling", "greedy", "beam"] = "sampling"
    """How a reply's tokens are chosen. Sampling is seeded by the conversation, so it repeats."""
    top_k: Annotated[int, Field(ge=1, le=1000)] = 30
    """Sampling draws from this many of the likeliest tokens."""
    temperature: Annotated[float, Field(ge=0.01, le=10)] = 0.75
    """Lower values keep sampling closer to the likeliest token."""
    beam_width: Annotated[int, Field(ge=1, le=64)] = 5
    """Replies that beam search keeps at once."""


class Rules(NamedTuple):
    start: int
    end: int
    max_tokens: int
    is_banned: Tensor
    """[vocabulary]"""
    may_open: Tensor
    """[vocabulary]: the tokens that can start a reply, which keeps it from being empty."""
    may_repeat: bool = False
    wanted: int | None = None
    """Until this token has been said, it is favoured, and the reply cannot end."""


class Hypothesis(NamedTuple):
    owner: int
    tokens: tuple[int, ...] = ()
    score: float = 0.0
    """The sum of its tokens' log probabilities."""
    parent: int = 0
    """The row of the state that it continues."""


def decode(
    step: Step, state: Any, seeds: Sequence[int], options: DecodingOptions, rules: Rules
) -> list[tuple[int, ...]]:
    """A reply for each seed, with its `end` token unless it ran out of room."""
    width = options.beam_width if options.decoding == "beam" else 1
    is_sampling = options.decoding == "sampling"
    choices = options.top_k if is_sampling else width
    generators = list(map(random.Random, seeds))
    live = [Hypothesis(owner) for owner in range(len(seeds))]
    finished: list[list[Hypothesis]] = [[] for _ in seeds]
    last = [rules.start] * len(live)
    while live:
        logits, state = step(torch.tensor(last, device=rules.is_banned.device), state)
        rows = enumerate(zip(live, _likeliest(logits, live, choices, rules), strict=True))
        count, live = len(live), []
        for owner, own in groupby(rows, key=lambda row: row[1][0].owner):
            longer: list[Hypothesis] = []
            for row, (before, picks) in own:
                if is_sampling and picks:
                    best, temperature = picks[0][0], options.temperature
                    odds = [math.exp((score - best) / temperature) for score, _ in picks]
                    picks = generators[owner].choices(picks, odds)
                longer += (
                    Hypothesis(owner, (*before.tokens, token), before.score + score, row)
                    for score, token in picks
                )
            longer.sort(key=lambda hypothesis: -hypothesis.score)
            for kept in longer[: width - len(finished[owner])]:
                is_over = kept.tokens[-1] == rules.end or len(kept.tokens) == rules.max_tokens
                (finished[owner] if is_over else live).append(kept)
        last, parents = [h.tokens[-1] for h in live], [h.parent for h in live]
        if live and parents != list(range(count)):
            state = rows_of(state, torch.tensor(parents, device=logits.device))
    # By the mean, as the sum would favour the shortest reply.
    return [max(own, key=_mean_score).tokens if own else () for own in finished]


def repeats(tokens: Sequence[int]) -> Iterator[int]:
    """The tokens that would say the last one again, or complete a trigram for a second time."""
    yield from tokens[-1:]
    for n in range(len(tokens) - 2):
        if tokens[n] == tokens[-2] and tokens[n + 1] == tokens[-1]:
            yield tokens[n + 2]


def _likeliest(
    logits: Tensor, live: Sequence[Hypothesis], count: int, rules: Rules
) -> list[list[tuple[float, int]]]:
    """For each hypothesis, its best `count` permitted tokens, each after its log probability."""
    is_banned = rules.is_banned if live[0].tokens else rules.is_banned | ~rules.may_open
    blocked = [set(() if rules.may_repeat else repeats(own.tokens)) for own in live]
    scores = logits.log_softmax(1).masked_fill_(is_banned, -torch.inf)
    if rules.wanted is not None:
        lacking = [row for row, own in enumerate(live) if rules.wanted not in own.tokens]
        scores[lacking, rules.wanted] += FAVOUR * bool(live[0].tokens)
        scores[lacking, rules.end] = -torch.inf
    best = scores.topk(min(count + max(map(len, blocked)), scores.shape[1]))
    return [
        [pair for pair in zip(*row, strict=True) if pair[1] not in own and pair[0] > -math.inf][
            :count
        ]
        for own, *row in zip(blocked, best.values.tolist(), best.indices.tolist(), strict=True)
    ]


def _mean_score(hypothesis: Hypothesis) -> float:
    return hypothesis.score / len(hypothesis.tokens)


def rows_of(state: Any, rows: Tensor) -> Any:
    if isinstance(state, Tensor):
        return state.index_select(0, rows)
    if hasattr(state, "reorder_cache"):
        state.reorder_cache(rows)
        return state
    parts = [rows_of(part, rows) for part in state]
    return parts if isinstance(state, list) else type(state)(*parts)
