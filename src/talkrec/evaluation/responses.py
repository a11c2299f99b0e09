"""Scores a model that replies from facts: its whole text, and the entities in it."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from talkrec.data.context import Context, ReplyExample, Turn
from talkrec.data.conversation import Message
from talkrec.evaluation.predictions import Exam
from talkrec.metrics.grounding import Ratios, accuracies, entity_ratios, mean_of, selection_ratios
from talkrec.metrics.replies import Replies, tokens_in
from talkrec.models.base import Responder, Response, Selector
from talkrec.text.knowledge import Knowledge
from talkrec.text.phrases import Phrases, key_of, said_in, spoken_name

CANDIDATES = 10
TURNS_AT_ONCE = 2048
ALL_FACTS = 1000


def responses(model: Responder, exam: Exam, examples: Sequence[ReplyExample]) -> Replies:
    contexts = exam.as_seen_by(model, [example.context for example in examples])
    truths = [example.reply.text.strip() for example in examples]
    conversations = np.array([example.conversation for example in examples])
    if isinstance(model, Selector):
        lists = candidate_lists(truths, [own.reply.text.strip() for own in exam.replies])
        contexts = [replace(c, candidates=own) for c, own in zip(contexts, lists, strict=True)]
    ranked = list(_in_batches(model, contexts))
    texts, facts = [own[0].text for own in ranked], [own[0].facts for own in ranked]
    if isinstance(model, Selector):
        ranks = np.array(list(map(_rank_of, truths, ranked, strict=True)), dtype=float)
        return Replies(texts, conversations, ratios=selection_ratios(ranks), facts=facts)
    is_exact = np.array([tokens_in(a) == tokens_in(b) for a, b in zip(texts, truths, strict=True)])
    ratios = accuracies(is_exact, conversations) | _grounding(exam, examples, texts)
    true_turns = [own.turns[0] for own in exam.as_seen_by(model, _alone(examples))]
    losses = model.losses(contexts, true_turns)
    if losses:
        ratios["gate_free_perplexity"] = (losses.gate_free, losses.tokens.astype(float))
    totals = losses and (losses.true, losses.tokens)
    return Replies(texts, conversations, truths, totals, ratios, facts)


def candidate_lists(truths: Sequence[str], pool: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Each true reply among nine others of the split, drawn the same way for every model."""
    generator, others = random.Random(0), list(dict.fromkeys(pool))
    for truth in truths:
        drawn = generator.sample(others, min(CANDIDATES, len(others)))
        rivals = [own for own in drawn if own != truth][: CANDIDATES - 1]
        yield tuple(generator.sample([truth, *rivals], len(rivals) + 1))


def _alone(examples: Sequence[ReplyExample]) -> list[Context]:
    return [Context((example.reply,)) for example in examples]


def _in_batches(model: Responder, contexts: Sequence[Context]) -> Iterator[list[Response]]:
    for start in range(0, len(contexts), TURNS_AT_ONCE):
        batch = contexts[start : start + TURNS_AT_ONCE]
        yield from model.respond(batch, [None] * len(batch))


def _rank_of(truth: str, ranked: Sequence[Response]) -> int:
    return 1 + [own.text for own in ranked].index(truth)


def _grounding(exam: Exam, examples: Sequence[ReplyExample], texts: Sequence[str]) -> Ratios:
    """By the dataset's own facts, whatever the model has or reads."""
    dataset = exam.dataset
    graph = dataset.graph
    knowledge = Knowledge(graph, dataset.concepts, dataset.language)
    given = {
        end
        for split in dataset.splits.values()
        for chat in split
        for fact in chat.all_facts
        for end in fact[::2]
    }
    phrases, given_keys = Phrases(given), set(map(key_of, given))

    def entities_in(turn: Turn, near: Phrases, keys: set[str]) -> set[str]:
        linked = {key_of(spoken_name(graph, mention.node)) for mention in turn.mentions}
        said = set(said_in(turn, graph, phrases, near).keys)
        found = (said & given_keys) | (said & keys) | (said & linked)
        return {key for key in found if not knowledge.is_stop_word(key)}

    said, true, scores = [], [], []
    for (_, context, reply), text in zip(examples, texts, strict=True):
        [turn] = exam.linker.link_turns([Message("assistant", text)])
        stated = list(knowledge.graph_facts_for(context, ALL_FACTS))
        near, keys = Phrases(fact.name for fact in stated), {fact.target for fact in stated}
        said.append(entities_in(turn, near, keys))
        true.append(entities_in(reply, near, keys))
        scores.append(len(knowledge.concepts_said(context, turn)))
    ratios = entity_ratios(said, true) if any(true) else {}
    if dataset.concepts:
        ratios["entity_score"] = mean_of(scores)
    return ratios
