"""The ReDial model's reader of verdicts: after each turn, whether the user likes each item."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from talkrec.data.context import Context, LinkedConversation, Turn, Turns
from talkrec.nn.bags import Bags
from talkrec.nn.lists import Lists
from talkrec.nn.recurrent import BiEncoder
from talkrec.text.templates import ASSISTANT, ITEM, START, USER, Vocabulary

NO, YES, NOT_SAID = range(3)
ANSWERS = {False: NO, True: YES, None: NOT_SAID}
LIKED_WEIGHTS = (1 / 5, 1 / 80, 1 / 15)
MAX_TURNS, MAX_TOKENS, CHATS_A_PASS = 40, 80, 256
FLAG = 8.0
"""Large, so that this one input counts from the start beside the many of an utterance."""
THIS_ITEM = START
"""Stands for the item that is being judged; other items stay `[ITEM]`."""


class Readings(NamedTuple):
    """One reading for each item of each conversation."""

    utterances: Bags
    """Tokens. A turn that does not name the item reads the same for all, so it is here once."""
    names_item: Tensor
    """[utterances]: whether it names the item that is being judged."""
    turns: Bags
    """Each reading's turns, as numbers of utterances."""
    chats: Bags
    """Each conversation's readings."""
    answers: Tensor
    """[readings, 2]: liked, seen."""


class SentimentNetwork(nn.Module):
    """`u_m = BiGRU(w_1..w_n)`, `c_m = GRU(c_{m-1}, u_m)`. It never sees a later turn."""

    weights: Tensor

    def __init__(self, num_tokens: int, dim: int) -> None:
        super().__init__()
        self.embeddings = nn.Parameter(torch.randn(num_tokens, dim) * 0.3)
        self.utterance, self.conversation = (
            BiEncoder("gru", dim, dim),
            nn.GRU(2 * dim + 1, dim, batch_first=True),
        )
        self.heads = nn.Linear(dim, 6)
        weights = torch.tensor(LIKED_WEIGHTS)
        self.register_buffer("weights", weights / weights.mean(), persistent=False)

    def logits(self, readings: Readings) -> Tensor:
        """[readings, turns, 2, 3]"""
        utterances = self.utterance(self.embeddings, readings.utterances)
        utterances = torch.cat([utterances, FLAG * readings.names_item[:, None]], 1)
        states, _ = self.conversation(F.embedding(readings.turns.padded()[0], utterances))
        return self.heads(states).unflatten(2, (2, 3))

    def forward(self, readings: Readings) -> Tensor:
        """The mean over the turns from an item's first mention: each is asked for its verdict."""
        turns, is_turn = readings.turns.padded()
        counts = (readings.names_item[turns] & is_turn).cumsum(1).bool() & is_turn
        liked, seen = self.logits(readings).permute(2, 0, 3, 1)  # [readings, 3, turns] each
        answers = readings.answers[:, :, None].expand(-1, -1, turns.shape[1])
        losses = F.cross_entropy(liked, answers[:, 0], self.weights, reduction="none")
        losses = losses + F.cross_entropy(seen, answers[:, 1], reduction="none")
        return readings.chats.total((losses * counts).sum(1) / counts.sum(1).clamp(min=1))

    def liking(self, readings: Readings) -> Tensor:
        """[readings, turns]. Dividing the class weights out makes it a probability again."""
        return (self.logits(readings)[:, :, 0] - self.weights.log()).softmax(2)[:, :, YES]


Verdicts = dict[int, tuple[int, int]]
"""For each item, the answers to "liked?" and "seen?"."""


def verdicts_in(chat: LinkedConversation) -> Verdicts:
    labels = (label for message in chat.source.messages for label in message.labels or ())
    given = (own for own in labels if own.liked is not None or own.seen is not None)
    return {own.item: (ANSWERS[own.liked], ANSWERS[own.seen]) for own in given}


class Sentiment:
    def __init__(self, vocabulary: Vocabulary, dim: int) -> None:
        self.vocabulary = vocabulary
        self.network = SentimentNetwork(len(vocabulary), dim).eval()
        self._tokens_of: Callable[[Turn], list[int]] = lru_cache(4096)(vocabulary.numbers_of)

    def readings(self, chats: Sequence[tuple[Turns, Verdicts]]) -> Readings:
        numbers: dict[tuple[Turn, int | None], int] = {}
        rows = [
            [
                numbers.setdefault((turn, item if item in turn.items else None), len(numbers))
                for turn in turns
            ]
            for turns, verdicts in chats
            for item in verdicts
        ]
        sizes = np.array([len(verdicts) for _, verdicts in chats])
        return Readings(
            Bags.of(self._utterance(*key) for key in numbers),
            torch.tensor([item is not None for _, item in numbers]),
            Bags.of(rows),
            Bags.from_lists(Lists.of_ranges(sizes.cumsum() - sizes, sizes.cumsum())),
            torch.tensor([answers for _, verdicts in chats for answers in verdicts.values()]),
        )

    @torch.no_grad()
    def likings(self, contexts: Sequence[Context]) -> list[dict[int, float]]:
        """For each context, the chance that the user likes each item of its latest turns."""
        windows = [context.turns[-MAX_TURNS:] for context in contexts]
        # One pass over a conversation also answers for each of its beginnings.
        beginnings = {turns[:end] for turns in windows for end in range(len(turns))}
        whole = [turns for turns in dict.fromkeys(windows) if turns not in beginnings]
        known = dict(self._after_each_turn([own for own in whole if Context(own).items]))
        return [known.get(turns, {}) for turns in windows]

    def _after_each_turn(self, chats: Sequence[Turns]) -> Iterator[tuple[Turns, dict[int, float]]]:
        for start in range(0, len(chats), CHATS_A_PASS):
            asked = [
                (turns, dict.fromkeys(sorted(Context(turns).items), (NOT_SAID, NOT_SAID)))
                for turns in chats[start : start + CHATS_A_PASS]
            ]
            rows = iter(self.network.liking(self.readings(asked)).tolist())
            for turns, items in asked:
                chances = {item: next(rows) for item in items}
                for end in range(1, len(turns) + 1):
                    named = Context(turns[:end]).items
                    yield turns[:end], {item: chances[item][end - 1] for item in named}

    def _utterance(self, turn: Turn, item: int | None) -> list[int]:
        tokens = self._tokens_of(turn)
        if item is not None:
            named = (mention.node for mention in turn.titles)
            tokens = [THIS_ITEM if t == ITEM and next(named, None) == item else t for t in tokens]
        return [USER if turn.role == "user" else ASSISTANT, *tokens][:MAX_TOKENS]
