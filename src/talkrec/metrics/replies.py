"""Reply metrics, on templates in lower case: a title is one token, and so is each mark."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.bleu import BLEU

from talkrec.data.graph import Triple
from talkrec.metrics import grounding
from talkrec.metrics.ranking import Values
from talkrec.metrics.uncertainty import jackknife_groups, jackknife_interval
from talkrec.text.templates import SLOT, tokens_of

ORDERS = (2, 3, 4)
METRICS = (
    *("perplexity", "bleu"),
    *(f"distinct-{n}/{unit}" for unit in ("reply", "ngram") for n in ORDERS),
    *("item_ratio", "repetition_rate", "length"),
    *grounding.METRICS,
)
LOWER_IS_BETTER = frozenset({"perplexity", "gate_free_perplexity", "repetition_rate"})
CEILINGS = {
    "bleu": 100.0,
    **dict.fromkeys(("repetition_rate", *(f"distinct-{n}/ngram" for n in ORDERS)), 1.0),
    **dict.fromkeys(grounding.SHARES, 1.0),
}

Tokens = tuple[str, ...]


class Replies(NamedTuple):
    """One entry for each turn."""

    templates: Sequence[str]
    conversations: NDArray[np.int64]
    references: Sequence[str] | None = None
    losses: tuple[Values, NDArray[np.int64]] | None = None
    """The true reply's negative log probability, and its number of tokens."""
    ratios: grounding.Ratios | None = None
    """Of a model that replies from facts. Its templates are whole replies."""
    facts: Sequence[Sequence[Triple]] | None = None


class Tally(NamedTuple):
    """Of some replies. Tallies add up."""

    counts: dict[str, Any]
    ngrams: dict[int, set[Tokens]]


def reply_figures(replies: Replies, only: NDArray[np.int64] | None = None) -> dict[str, Values]:
    """Each metric on all the replies, and then without each group of conversations in turn."""
    turns = np.arange(len(replies.templates)) if only is None else only
    tallies = [
        _tally(replies, turns[own]) for own in jackknife_groups(replies.conversations[turns])
    ]
    subsets = [tallies, *([own for own in tallies if own is not out] for out in tallies)]
    rows = [_figures(subset) for subset in subsets if subset]
    names = [name for name in rows[0] if not (replies.ratios and name == "item_ratio")]
    return {name: np.array([row[name] for row in rows]) for name in names}


def reply_interval(metric: str, figures: Values) -> list[float] | None:
    """95%, within the values that the metric can have."""
    interval = jackknife_interval(figures)
    return interval and [min(max(end, 0.0), CEILINGS.get(metric, math.inf)) for end in interval]


def _tally(replies: Replies, turns: NDArray[np.int64]) -> Tally:
    said = [tokens_in(replies.templates[turn]) for turn in turns]
    ngrams = {n: [gram for tokens in said for gram in _ngrams(tokens, n)] for n in ORDERS}
    counts: dict[str, Any] = {
        "replies": len(said),
        "tokens": sum(map(len, said)),
        "slots": sum(tokens.count(SLOT.lower()) for tokens in said),
        "repeating": sum(map(_repeats_itself, said)),
        **{f"{n}-grams": len(own) for n, own in ngrams.items()},
    }
    if replies.references is not None:
        references = [" ".join(tokens_in(replies.references[turn])) for turn in turns]
        bleu = BLEU(tokenize="none", force=True).corpus_score(
            list(map(" ".join, said)), [references]
        )
        counts["bleu"] = np.array([*bleu.counts, *bleu.totals, bleu.sys_len, bleu.ref_len])
    if replies.losses is not None:
        counts["loss"], counts["true_tokens"] = (own[turns].sum() for own in replies.losses)
    for name, parts in (replies.ratios or {}).items():
        counts[name] = np.array([own[turns].sum() for own in parts])
    return Tally(counts, {n: set(own) for n, own in ngrams.items()})


def _figures(tallies: Sequence[Tally]) -> dict[str, float]:
    total = {key: np.sum([own.counts[key] for own in tallies], axis=0) for key in tallies[0].counts}
    distinct = {n: len(set().union(*(own.ngrams[n] for own in tallies))) for n in ORDERS}
    figures = {}
    if "loss" in total:
        figures["perplexity"] = math.exp(total["loss"] / total["true_tokens"])
    if "bleu" in total:
        *ngrams, length, true_length = total["bleu"].tolist()
        bleu = BLEU.compute_bleu(ngrams[:4], ngrams[4:], length, true_length, smooth_method="exp")
        figures["bleu"] = bleu.score
    for name in filter(total.__contains__, grounding.METRICS):
        ratio = total[name][0] / (total[name][1] or 1)
        figures[name] = math.exp(ratio) if name.endswith("perplexity") else ratio
    return {
        **figures,
        **{f"distinct-{n}/reply": distinct[n] / total["replies"] for n in ORDERS},
        **{f"distinct-{n}/ngram": distinct[n] / max(total[f"{n}-grams"], 1) for n in ORDERS},
        "item_ratio": total["slots"] / total["replies"],
        "repetition_rate": total["repeating"] / total["replies"],
        "length": total["tokens"] / total["replies"],
    }


def tokens_in(template: str) -> Tokens:
    return tuple(token.lower() for token in tokens_of(template) if token != "\n")


def _ngrams(tokens: Tokens, n: int) -> list[Tokens]:
    return [tokens[start : start + n] for start in range(len(tokens) - n + 1)]


def _repeats_itself(tokens: Tokens) -> bool:
    pairs = [pair for pair in _ngrams(tokens, 2) if all(word[0].isalnum() for word in pair)]
    return len(set(pairs)) < len(pairs)
