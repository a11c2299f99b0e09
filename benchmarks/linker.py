"""Precision, recall and speed of the linker, on ReDial and INSPIRED."""

import time
from collections import Counter
from dataclasses import replace

from benchmarks.workbench import share
from talkrec.data.catalog import without_brackets
from talkrec.text.linker import Linker


def with_bare_titles(message, catalog):
    """The message with each labelled film written as a lower-case title without its year."""
    text = message.content
    for label in reversed(message.labels):
        title = without_brackets(catalog.titles[label.item]).lower()
        text = text[: label.start] + title + text[label.end :]
    return text


def unlabelled(conversations, catalog):
    """The chats as a plain log would hold them: bare titles and no labels."""
    return [
        replace(
            chat,
            messages=tuple(
                message._replace(content=with_bare_titles(message, catalog), labels=None)
                for message in chat.messages
            ),
        )
        for chat in conversations
    ]


def score(linker, texts, messages):
    """Precision, recall and F1 over the distinct items of each message, and messages a second."""
    started = time.perf_counter()
    links = [linker.link(text) for text in texts]
    speed = len(texts) / (time.perf_counter() - started)
    counts = Counter()
    for mentions, message in zip(links, messages, strict=True):
        found = {mention.node for mention in mentions if mention.node < linker.graph.num_items}
        true = {label.item for label in message.labels}
        counts.update(right=len(found & true), found=len(found), true=len(true))
    precision, recall = counts["right"] / counts["found"], counts["right"] / counts["true"]
    return precision, recall, 2 * precision * recall / (precision + recall), speed


def measure(dataset, training_chats, *, bare_titles):
    linker = Linker(dataset.graph, "en")
    linker.study(training_chats)
    messages = [message for chat in dataset.splits["valid"] for message in chat.messages]
    texts = [with_bare_titles(m, dataset.catalog) if bare_titles else m.content for m in messages]
    return score(linker, texts, messages)


def linker(bench):
    redial, inspired = map(bench.dataset, ("redial", "inspired"))
    train = redial.splits["train"]
    yield "Text", "The linker studied", "Precision", "Recall", "F1", "Messages a second"
    for text, studied, dataset, chats in [
        ("ReDial", "Labelled training chats", redial, train),
        ("ReDial", "The same chats without labels", redial, unlabelled(train, redial.catalog)),
        ("ReDial", "Nothing", redial, []),
        ("INSPIRED", "Labelled training chats", inspired, inspired.splits["train"]),
        ("INSPIRED", "Nothing", inspired, []),
    ]:
        *shares, speed = measure(dataset, chats, bare_titles=dataset is redial)
        yield text, studied, *map(share, shares), f"{round(speed, -2):,.0f}"
