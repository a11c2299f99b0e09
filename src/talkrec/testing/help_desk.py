"""A tiny model-written dataset whose replies can only be had from each conversation's facts."""

import random
from pathlib import Path

from talkrec.data.graph import Triple
from talkrec.data.writing import write_json_lines

PHONE_NUMBER = "0171 555 0199"
QUESTIONS = {
    "street": ("Where is {}?", "It is on {}."),
    "owner": ("Who runs {}?", "Ask for {} there."),
}
SYLLABLES = ("ka", "lo", "mi", "ru", "te", "zo", "va", "ni")


def facts_about(shops: dict[str, tuple[str, str]]) -> list[Triple]:
    return [
        (shop, relation, value)
        for shop, values in shops.items()
        for relation, value in zip(QUESTIONS, values, strict=True)
    ]


def write_help_desk(folder: Path, count: int = 400) -> Path:
    generator = random.Random(0)

    def name(kind: str) -> str:
        return f"{''.join(generator.choices(SYLLABLES, k=4)).title()} {kind}"

    chats = []
    for number in range(count):
        facts = facts_about({name("Shop"): (name("Road"), name("Smith")) for _ in range(3)})
        shop, relation, value = generator.choice(facts)
        question, answer = QUESTIONS[relation]
        texts = {"user": question.format(shop), "assistant": answer.format(value)}
        texts["user"] += f" Call me on {PHONE_NUMBER}" * (number < 4)
        messages = [{"role": role, "content": text} for role, text in texts.items()]
        chats.append({"facts": facts, "tags": [relation], "messages": messages})
    folder.mkdir(parents=True, exist_ok=True)
    write_json_lines(folder / "chats.jsonl", chats)
    return folder
