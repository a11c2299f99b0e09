"""The protocol for replies: a model writes each assistant turn that follows another turn."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from talkrec.data.context import ReplyExample
from talkrec.errors import TalkrecError
from talkrec.evaluation.predictions import Exam
from talkrec.metrics.ranking import Values
from talkrec.metrics.replies import Replies
from talkrec.metrics.uncertainty import jackknife_interval
from talkrec.models.base import Model, Writer
from talkrec.text.personal_details import readable
from talkrec.text.templates import template_of


def write_replies(model: Model, exam: Exam, examples: Sequence[ReplyExample]) -> Replies:
    """The model's own templates: the assistant's fallback and limits play no part."""
    if not (isinstance(model, Writer) and "reply" in model.tasks):
        raise TalkrecError('This model was not trained for the task "reply", so it writes none.')
    contexts = exam.as_seen_by(model, [example.context for example in examples])
    truth = true_replies(examples)
    losses = model.losses(contexts, [example.reply for example in examples])
    return Replies(model.write(contexts), truth.conversations, truth.templates, losses)


def true_replies(examples: Sequence[ReplyExample]) -> Replies:
    templates = [template_of(example.reply) for example in examples]
    return Replies(templates, np.array([example.conversation for example in examples]))


def reply_summary(figures: Mapping[str, Values], count: int) -> dict[str, Any]:
    return {
        "replies": count,
        **{name: float(own[0]) for name, own in figures.items()},
        "intervals": {name: jackknife_interval(own) for name, own in figures.items()},
    }


def reply_records(exam: Exam, replies: Replies) -> Iterator[dict[str, object]]:
    for example, template in zip(exam.replies, replies.templates, strict=True):
        yield {
            "id": exam.chats[example.conversation].source.id,
            "turn": len(example.context.turns),
            "template": template,
            "true_template": readable(template_of(example.reply)),
        }
