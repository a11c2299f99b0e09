"""Trains a pretrained language model on the chats' replies, and has it write templates."""

import math
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from talkrec.data.context import Context, ReplyExample, Turn, replies_of
from talkrec.models.base import Model, TrainingData, Writer
from talkrec.models.neural.wording_rules import reusable_replies, rules_for
from talkrec.models.stages import GradientStage, Place, Runner, State, batch_size_for, nest, unmoved
from talkrec.nn.bags import Bags
from talkrec.nn.decoding import DecodingOptions, Rules, decode, rows_of
from talkrec.nn.lists import Indices
from talkrec.nn.weights import arrays_of
from talkrec.text.subwords import ReplyTokens, Subwords, Tokens
from talkrec.text.templates import (
    ITEM,
    PADDING,
    SLOT,
    START,
    shared_tokens,
    template_of,
    tokens_of,
)

BATCH = 32
DRAWS_AGAIN = 3
FEW_REPLIES = 400
TITLES_AVERAGED = 1000


class PretrainedReplyConfig(DecodingOptions):
    reply_context_tokens: Annotated[int, Field(ge=2, le=4096)] = 32
    """A reply is written from this many of the latest tokens."""
    reply_tokens: Annotated[int, Field(ge=2, le=512)] = 30
    """The longest reply. Longer ones in the chats keep their beginning."""
    reply_vocabulary: Literal["chats", "whole"] = "chats"
    """Replies are made of the tokens that the chats' replies have, or of any token."""
    reply_turns: PositiveInt | None = 3200
    """The most replies that training reads, over all passes. More than that are drawn from."""
    reply_epochs: PositiveInt = 10
    """The most passes over the training replies."""
    reply_batch_size: PositiveInt = 8
    """Replies in a step."""
    reply_learning_rate: PositiveFloat = 1e-3
    """AdamW's peak step size for replies."""
    warm_up: Annotated[float, Field(ge=0, le=1)] = 0.1
    """The share of a stage over which the step size rises. It then falls to zero."""
    bfloat16: bool = True
    """Train in bfloat16 where the processor has it."""


class Exchange(NamedTuple):
    prompt: Any
    replies: Bags


class PretrainedReplyNetwork(nn.Module):
    """Called on a batch, it gives each reply's loss, summed over its tokens."""

    @abstractmethod
    def start(self, prompt: Any) -> Any:
        """The state before a reply's first token."""

    @abstractmethod
    def advance(self, numbers: Tensor, is_real: Tensor, state: Any) -> tuple[Tensor, Any]:
        """The states [tokens, width] after the real ones of these tokens, and the new state."""

    @abstractmethod
    def output_layer(self, *, whole: bool = False) -> Callable[[Tensor], Tensor]: ...

    def forward(self, batch: Exchange, *, whole: bool = False) -> Tensor:
        numbers, is_real = batch.replies.padded()
        before = F.pad(numbers[:, :-1], (1, 0), value=START).masked_fill(~is_real, PADDING)
        states, _ = self.advance(before, is_real, self.start(batch.prompt))
        logits = self.output_layer(whole=whole)(states)
        return batch.replies.total(F.cross_entropy(logits, batch.replies.values, reduction="none"))


class PretrainedWriter(Model, Writer):
    """It says only words that more than one person used outside a title.

    A language model knows titles that are not in the catalogue, and can spell out one customer's
    name from pieces. A reply with any other word is drawn again, and is empty in the end.
    """

    config: PretrainedReplyConfig
    tasks: tuple[str, ...] = ("recommend", "reply")
    subwords: Subwords
    writer: PretrainedReplyNetwork
    reply_tokens: ReplyTokens
    words: frozenset[str]

    @abstractmethod
    def prompt(self, contexts: Sequence[Context]) -> Any:
        """What `writer.start` takes."""

    def choose_replies(self, data: TrainingData, runner: Runner) -> tuple[list[ReplyExample], int]:
        """Learns the vocabulary. Gives the replies to train on, and how many passes to make."""
        config = self.config
        words = frozenset(shared_tokens(data.train)) | {SLOT.lower()}
        replies = reusable_replies(data.train, is_needed=True)
        replies = [own for own in replies if _has_only(words, template_of(own.reply))] or replies
        ids = {own for example in replies for own in self.ids_of(example.reply)}
        usable = ids if config.reply_vocabulary == "chats" else set(range(self.subwords.size))
        self.words = words
        self.reply_tokens = ReplyTokens(
            self.subwords, sorted(own for own in usable if own >= 0 and own != self.subwords.end)
        )
        most = config.reply_turns or len(replies) * config.reply_epochs
        drawn = np.sort(np.random.default_rng(runner.seed).permutation(len(replies))[:most])
        if len(drawn) < FEW_REPLIES:
            runner.note(
                f"With only {len(drawn):,} replies to learn from, many of its own will be odd."
            )
        return [replies[n] for n in drawn], min(config.reply_epochs, most // len(drawn))

    def first_slot(self, embeddings: nn.Embedding) -> Tensor:
        """The mean embedding of the tokens that titles begin with."""
        titles = self.graph.catalog.titles[:TITLES_AVERAGED]
        ids = [own for title in titles for own in self.subwords.encode(f" {title}")[:1]]
        return embeddings.weight[ids].mean(0)

    def reply_stage(
        self, train: Sequence[ReplyExample], epochs: int, data: TrainingData
    ) -> GradientStage:
        config = self.config
        valid = replies_of(data.valid)[: config.reply_turns and len(train) // 4] * (epochs > 1)
        size = config.reply_context_tokens
        return GradientStage(
            name="reply",
            network=self.writer,
            examples=np.arange(len(train)),
            batch=lambda numbers: self._exchange([train[n] for n in numbers]),
            optimizer=partial(adam_w, rate=config.reply_learning_rate),
            epochs=epochs,
            batch_size=batch_size_for(len(train), config.reply_batch_size),
            decay=True,
            warm_up=config.warm_up,
            lengths=np.array([len(self.subwords.of_context(own.context, size)) for own in train]),
            validate=partial(self._validate_replies, valid) if valid else None,
            patience=epochs,
        )

    def reply_state(self) -> State:
        if "reply" not in self.tasks:
            return {}
        vocabulary = {"words": sorted(self.words), "usable": self.reply_tokens.usable}
        return nest("reply", arrays_of(self.writer) | vocabulary)

    def restore_vocabulary(self, state: State) -> None:
        self.words = frozenset(state["words"])
        self.reply_tokens = ReplyTokens(self.subwords, state["usable"])

    def write(self, contexts: Sequence[Context]) -> list[str]:
        return self._with_redraws(contexts, needs_slot=False)

    def write_offers(self, contexts: Sequence[Context]) -> list[str]:
        return self._with_redraws(contexts, needs_slot=True)

    @torch.inference_mode()
    def losses(
        self, contexts: Sequence[Context], replies: Sequence[Turn]
    ) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """Over the whole vocabulary, as a true reply may hold any token."""
        examples = [ReplyExample(0, *own) for own in zip(contexts, replies, strict=True)]
        return self._losses(examples, unmoved)

    @torch.inference_mode()
    def decoded(
        self,
        contexts: Sequence[Context],
        options: DecodingOptions,
        draws: Sequence[int],
        most_tokens: int,
        place: Place = unmoved,
        wanted: int | None = None,
    ) -> list[list[Tokens]]:
        """Each context's draws. They share the work of reading it."""
        output_layer = self.writer.output_layer()
        rules = place(self._rules._replace(max_tokens=most_tokens, wanted=wanted))

        def step(numbers: Tensor, state: Any) -> tuple[Tensor, Any]:
            is_real = torch.ones_like(numbers[:, None], dtype=torch.bool)
            states, state = self.writer.advance(numbers[:, None], is_real, state)
            return output_layer(states), state

        replies: list[list[Tokens]] = [[] for _ in contexts]
        for numbers, said in self._alike(contexts, max(BATCH // len(draws), 1)):
            state = self.writer.start(place(self.prompt([contexts[n] for n in numbers])))
            rows = torch.arange(len(numbers)).repeat_interleave(len(draws))
            seeds = [zlib.crc32(np.array(own).tobytes(), draw) for own in said for draw in draws]
            written = decode(step, rows_of(state, place(rows)), seeds, options, rules)
            for row, reply in zip(rows.tolist(), written, strict=True):
                replies[numbers[row]].append(reply)
        return replies

    @cached_property
    def _rules(self) -> Rules:
        return rules_for(list(self.reply_tokens.spellings()), self.config.reply_tokens)

    def _with_redraws(self, contexts: Sequence[Context], *, needs_slot: bool) -> list[str]:
        templates = self._fit_ones(contexts, self.config, range(1), needs_slot=needs_slot)
        lacking = [own for own, template in zip(contexts, templates, strict=True) if not template]
        sampling = self.config.model_copy(update={"decoding": "sampling"})
        draws = range(1, DRAWS_AGAIN + 1)
        again = iter(self._fit_ones(lacking, sampling, draws, needs_slot=needs_slot))
        return [template or next(again) for template in templates]

    def _fit_ones(
        self,
        contexts: Sequence[Context],
        options: DecodingOptions,
        draws: Sequence[int],
        *,
        needs_slot: bool,
    ) -> list[str]:
        def is_fit(template: str) -> bool:
            return _has_only(self.words, template) and (SLOT in template or not needs_slot)

        if not contexts:
            return []
        wanted = ITEM if needs_slot else None
        replies = self.decoded(contexts, options, draws, self.config.reply_tokens, wanted=wanted)
        return [next(filter(is_fit, map(self.reply_tokens.template, own)), "") for own in replies]

    def _alike(
        self, contexts: Sequence[Context], size: int
    ) -> Iterator[tuple[Indices, list[Tokens]]]:
        """Batches of contexts of like length, as their positions and their tokens."""
        said = [self.subwords.of_context(own, self.config.reply_context_tokens) for own in contexts]
        order = np.argsort(list(map(len, said)), kind="stable")
        for numbers in np.array_split(order, math.ceil(len(order) / size)) if said else ():
            yield numbers, [said[n] for n in numbers]

    def ids_of(self, reply: Turn) -> Tokens:
        ids = (*self.subwords.of_template(template_of(reply)), self.subwords.end)
        return ids[: self.config.reply_tokens]

    def _exchange(self, examples: Sequence[ReplyExample]) -> Exchange:
        replies = (self.reply_tokens.numbers_of(self.ids_of(own.reply)) for own in examples)
        return Exchange(self.prompt([own.context for own in examples]), Bags.of(replies))

    def _losses(
        self, examples: Sequence[ReplyExample], place: Place
    ) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        losses, sizes = np.zeros(len(examples)), np.zeros(len(examples), np.int64)
        for numbers, _ in self._alike([own.context for own in examples], BATCH):
            batch = self._exchange([examples[n] for n in numbers])
            losses[numbers] = self.writer(place(batch), whole=True).cpu().numpy()
            sizes[numbers] = batch.replies.sizes().numpy()
        return losses, sizes

    def _validate_replies(self, examples: Sequence[ReplyExample], place: Place) -> float:
        """The mean log probability of a token."""
        losses, sizes = self._losses(examples, place)
        return -losses.sum() / sizes.sum()


def adam_w(weights: Iterable[Any], rate: float, amsgrad: bool = False) -> torch.optim.Optimizer:
    return torch.optim.AdamW(weights, lr=rate, amsgrad=amsgrad, weight_decay=0.01, fused=True)


def _has_only(words: frozenset[str], template: str) -> bool:
    return words.issuperset(map(str.lower, tokens_of(template)))
