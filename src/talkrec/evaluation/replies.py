"""The protocol for replies: a model writes each assistant turn that follows another turn."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talkrec.data.context import ReplyExample
from talkrec.errors import TalkrecError
from talkrec.evaluation.predictions import Exam
from talkrec.evaluation.responses import responses
from talkrec.metrics.replies import Replies, reply_figures, reply_interval
from talkrec.models.base import Model, Responder, Writer
from talkrec.text.personal_details import readable
from talkrec.text.templates import template_of


def write_replies(model: Model, exam: Exam, examples: Sequence[ReplyExample]) -> Replies:
    """The model's own templates: the assistant's fallback and limits play no part."""
    if isinstance(model, Responder):
        return responses(model, exam, examples)
    if not (isinstance(model, Writer) and "reply" in model.tasks):
        raise TalkrecError('This model was not trained for the task "reply", so it writes none.')
    contexts = exam.as_seen_by(model, [example.context for example in examples])
    truth = true_replies(examples)
    losses = model.losses(contexts, [example.reply for example in examples])
    return Replies(model.write(contexts), truth.conversations, truth.templates, losses)


def true_replies(examples: Sequence[ReplyExample], *, with_slots: bool = True) -> Replies:
    templates = [template_of(e.reply) if with_slots else e.reply.text for e in examples]
    return Replies(templates, np.array([example.conversation for example in examples]))


def reply_views(exam: Exam) -> dict[str, NDArray[np.int64]]:
    """The turns of all the conversations, and of those with each tag."""
    turns: dict[str, list[int]] = {}
    for number, example in enumerate(exam.replies):
        tags = exam.chats[example.conversation].source.tags
        for view in ("all", *(f"tag:{tag}" for tag in tags)):
            turns.setdefault(view, []).append(number)
    return {view: np.array(turns[view]) for view in sorted(turns)}


def reply_summary(replies: Replies, only: NDArray[np.int64] | None = None) -> dict[str, Any]:
    figures = reply_figures(replies, only)
    return {
        "replies": len(replies.templates if only is None else only),
        **{name: float(own[0]) for name, own in figures.items()},
        "intervals": {name: reply_interval(name, own) for name, own in figures.items()},
    }


def reply_records(exam: Exam, replies: Replies) -> Iterator[dict[str, object]]:
    truths = replies.references or true_replies(exam.replies, with_slots=False).templates
    for number, example in enumerate(exam.replies):
        yield {
            "id": exam.chats[example.conversation].source.id,
            "turn": len(example.context.turns),
            "template": readable(replies.templates[number]),
            "true_template": readable(truths[number]),
            **({} if replies.facts is None else {"facts": replies.facts[number]}),
        }
