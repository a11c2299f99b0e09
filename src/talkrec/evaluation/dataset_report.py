"""What `talkrec check` shows: what was read, what was linked and what was missed."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from talkrec.data.context import Example, LinkedConversation, Turn, examples_of
from talkrec.data.conversation import Conversation
from talkrec.data.dataset import Dataset
from talkrec.data.graph import Graph
from talkrec.errors import counted
from talkrec.text.linker import Linker
from talkrec.text.phrases import Phrases, key_of, said_in

SAMPLES = 6
MAX_CHATS_SEARCHED = 500
# Quoted text, or two or more capitalised words inside a sentence.
NAME_LIKE = re.compile(
    r'["“《]([^"”》\n]{2,60})["”》]|(?<=[a-z,] )([A-Z][a-z]+(?: (?:of |the |and )*[A-Z][a-z]+)+)'
)


def describe(dataset: Dataset) -> Iterator[str]:
    yield from _contents(dataset)
    yield "\nRead with these settings. To change one, copy it into dataset.toml:\n"
    yield dataset.settings.to_toml()
    if not any(dataset.splits.values()):
        yield "There are no conversations."
        return
    if not len(dataset.catalog):
        yield from _replies(dataset)
        return
    linker = Linker(dataset.graph, dataset.language)
    studied: Sequence[Conversation] = dataset.splits["train"]
    messages = (m for split in dataset.splits.values() for chat in split for m in chat.messages)
    if all(message.labels is not None for message in messages):
        studied = _spread(studied)  # the counts come from the labels, so it serves only the samples
    linker.study(studied)
    for name, conversations in dataset.splits.items():
        examples = examples_of(linker.link_conversations(conversations, entities=False))
        targets = [(item, example) for example in examples for item in example.targets]
        new = sum(item not in example.context.items for item, example in targets)
        yield (
            f"{name}: {counted(len(conversations), 'conversation')}, "
            f"{counted(sum(len(c.messages) for c in conversations), 'message')}, "
            f"{counted(len(targets), 'target')} ({new:,} new) in {counted(len(examples), 'turn')}"
        )
    shown = dataset.splits["train"] or next(filter(None, dataset.splits.values()))
    chats = linker.link_conversations(_spread(shown))
    yield from _samples(dataset.graph, chats)


def _replies(dataset: Dataset) -> Iterator[str]:
    for name, chats in dataset.splits.items():
        replies = copies = 0
        for chat in chats:
            tails = [tail for _, _, tail in chat.all_facts]
            keys, phrases = set(map(key_of, tails)), Phrases(tails)
            said = [Turn(m.role, m.content) for m in chat.messages[1:] if m.role == "assistant"]
            replies += len(said)
            copies += sum(
                not keys.isdisjoint(said_in(own, dataset.graph, phrases).keys) for own in said
            )
        yield (
            f"{name}: {counted(len(chats), 'conversation')}, "
            f"{counted(replies, 'assistant message')}, {copies:,} with the tail of a given fact"
        )


def _spread(chats: Sequence[Conversation]) -> Sequence[Conversation]:
    return chats[:: len(chats) // MAX_CHATS_SEARCHED + 1]


def _contents(dataset: Dataset) -> Iterator[str]:
    graph, catalog = dataset.graph, dataset.catalog
    yield f"Read: {', '.join(dataset.hashes)}"
    if dataset.unread_files:
        yield f"Not read, as talkrec knows no such file name: {', '.join(dataset.unread_files)}"
    if not len(catalog):
        yield "There is no catalog.csv, so only models that reply from facts can be trained."
    chats = [chat for split in dataset.splits.values() for chat in split]
    relations = Counter(relation for chat in chats for _, relation, _ in chat.all_facts)
    if relations or not len(catalog):
        yield f"Facts given with the conversations: {relations.total():,}"
        yield from (f"  {_short(name)}: {count:,}" for name, count in relations.most_common(40))
    yield (
        f"Catalogue: {counted(len(catalog), 'item')}, {sum(catalog.available):,} on offer, "
        f"{sum(map(bool, catalog.descriptions)):,} with a description"
    )
    for name, values in catalog.numbers.items():
        known = [value for value in values if value is not None]
        span = f", from {min(known):.10g} to {max(known):.10g}" if known else ""
        yield f"  {name}: {counted(len(known), 'number')}{span}"
    isolated = int((graph.degrees[: graph.num_items] == 0).sum())
    yield (
        f"Graph: {len(graph.entities):,} entities, {counted(len(graph.heads), 'triple')}, "
        f"{counted(isolated, 'item')} without any"
    )
    sizes = np.bincount(graph.kinds, minlength=len(graph.relations))
    for relation in np.argsort(-sizes, kind="stable")[:12]:
        commonest = Counter(graph.tails[graph.kinds == relation].tolist()).most_common(3)
        examples = "; ".join(_short(graph.name(node), 40) for node, _ in commonest)
        yield f"  {graph.relations[relation]}: {sizes[relation]:,} ({examples})"
    if dataset.concepts:
        yield f"Concepts: {counted(len(dataset.concepts), 'edge')}"
    if ratings := dataset.ratings:
        yield (
            f"Ratings: {len(ratings.items):,} by {counted(len(np.unique(ratings.users)), 'user')}, "
            f"{int(ratings.liked.sum()):,} taken as liked, "
            f"{ratings.skipped:,} left out as their items are not in the catalogue"
        )


def _samples(graph: Graph, chats: Sequence[LinkedConversation]) -> Iterator[str]:
    turns = [turn for chat in chats for turn in chat.turns]
    linked = [turn for turn in turns if turn.mentions]
    yield "\nSample links:" if linked else "\nNo message names an item or an entity."
    for turn in linked[:: len(linked) // SAMPLES + 1]:
        yield f"  {turn.role}: {_short(turn.text)}"
        for node, start, end in turn.mentions[:5]:
            kind = f"item {graph.catalog.ids[node]}" if node < graph.num_items else "entity"
            yield f'      "{_short(turn.text[start:end])}" -> {graph.name(node)} ({kind})'
    examples = examples_of(chats)
    yield "\nSample targets:" if examples else "\nNo assistant turn names an item to learn from."
    for example in examples[:: len(examples) // SAMPLES + 1]:
        yield _target_line(graph, example)
    if missed := Counter(name for turn in turns for name in _unlinked_names(turn)):
        yield "\nThese look like names but were not linked. An aliases column can add them:"
        yield from (f"  {name} ({count})" for name, count in missed.most_common(10))


def _target_line(graph: Graph, example: Example) -> str:
    targets = "; ".join(map(graph.name, example.targets))
    return f'  after "{_short(example.context.turns[-1].text)}"\n      -> {targets}'


def _unlinked_names(turn: Turn) -> Iterator[str]:
    for name in NAME_LIKE.finditer(turn.text):
        if not any(m.start < name.end() and name.start() < m.end for m in turn.mentions):
            yield name[1] or name[2]


def _short(text: str, length: int = 110) -> str:
    text = " ".join("".join(c if c.isprintable() else " " for c in text[: 2 * length]).split())
    return text if len(text) <= length else text[: length - 3] + "..."
