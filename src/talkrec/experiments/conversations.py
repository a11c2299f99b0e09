"""What a study shows of the conversations themselves: random replies, and case studies."""

import random
from typing import Any

from talkrec.experiments.runs import Laboratory
from talkrec.experiments.study import Case
from talkrec.models.base import Responder
from talkrec.models.grounded.mem2seq import Mem2Seq
from talkrec.text.personal_details import readable

SAMPLES, CHARACTERS_SHOWN, ITEMS_SHOWN = 20, 160, 3


def samples(laboratory: Laboratory) -> list[dict[str, Any]]:
    """For each of the study's `samples` rows, its templates for a fixed random draw of turns."""
    drawn: dict[tuple[str, int], dict[str, Any]] = {}
    for name in filter(laboratory.runs.get, laboratory.study.samples):
        run = laboratory.runs[name][0]
        exam, templates = laboratory.exam(run), laboratory.scores(run)["templates"]
        for number in random.Random(0).sample(range(len(templates)), min(SAMPLES, len(templates))):
            example = exam.replies[number]
            chat, turn = exam.chats[example.conversation], len(example.context.turns) - 1
            said = readable(chat.turns[turn].text)
            ending = "…" * (len(said) > CHARACTERS_SHOWN) + said[-CHARACTERS_SHOWN:]
            own = drawn.setdefault((chat.source.id, turn), {"user": ending, "replies": {}})
            own["replies"][name] = templates[number]
    return list(drawn.values())


def case_study(laboratory: Laboratory, case: Case) -> dict[str, Any]:
    """Each row's model holds the conversation as the assistant would, with its limits."""
    conversations, pointers = {}, {}
    for name in filter(laboratory.runs.get, case.rows):
        recommender = laboratory.recommender(laboratory.runs[name][0])
        messages: list[dict[str, Any]] = []
        turns = []
        for text in case.user:
            messages.append({"role": "user", "content": text})
            chat = {"messages": messages, "facts": case.facts, "candidates": case.candidates}
            reply, context, model = (
                recommender.reply(chat),
                recommender.situation(chat).context,
                recommender.model,
            )
            ranking = (
                [] if isinstance(model, Responder) else recommender.recommend(chat, ITEMS_SHOWN)
            )
            if case.pointer and isinstance(model, Mem2Seq):
                pointers[name] = model.pointer_map(context)._asdict()
            turns.append(
                {
                    "user": text,
                    "inputs": model.inputs_in(context),
                    "ranking": [item.title for item in ranking],
                    "facts": reply.facts,
                    "reply": reply.text,
                    "source": reply.source,
                }
            )
            messages.append({"role": "assistant", "content": reply.text})
        conversations[name] = turns
    return {"title": case.title, "conversations": conversations, "pointers": pointers}
