"""Trains a network on the chats' replies, and has it write templates."""

import math
import zlib
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Annotated, Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from talkrec.data.context import Context, Turn
from talkrec.models.base import Model, TrainingData, Writer
from talkrec.models.neural.reply_network import Prompt, ReplyBatch, ReplyNetwork
from talkrec.models.neural.wording_rules import reusable_replies, rules_for
from talkrec.models.stages import (
    GradientStage,
    Place,
    Runner,
    State,
    batch_size_for,
    nest,
    part,
    unmoved,
    without,
)
from talkrec.nn.bags import Bags
from talkrec.nn.decoding import DecodingOptions, Rules, decode
from talkrec.nn.lists import Indices
from talkrec.nn.weights import arrays_of, tensors_in
from talkrec.text.templates import (
    ASSISTANT,
    END,
    ITEM,
    UNKNOWN,
    USER,
    Vocabulary,
)

FEW_REPLIES = 5000
BATCH, DRAWS = 256, 12


class ReplyConfig(DecodingOptions):
    vocabulary: Annotated[int, Field(ge=1, le=200_000)] = 4000
    """The most words and marks that replies are made of."""
    context_turns: Annotated[int, Field(ge=1, le=1024)] = 5
    """A reply is written from this many of the latest turns."""
    context_tokens: Annotated[int, Field(ge=2, le=4096)] = 48
    """The most tokens of those turns that are read, counted from the end."""
    reply_tokens: Annotated[int, Field(ge=2, le=512)] = 30
    """The longest reply. Longer ones in the chats keep their beginning."""
    reply_dim: Annotated[int, Field(ge=1, le=4096)] = 128
    """Width of the network that writes replies."""
    reply_epochs: PositiveInt = 20
    """The most passes over the training replies."""
    reply_steps: PositiveInt | None = 1400
    """On large datasets, training ends with the pass that reaches this many steps."""
    reply_patience: PositiveInt = 3
    """Passes without a better validation loss before training stops, given 5,000 replies."""
    reply_batch_size: PositiveInt = 64
    """Replies in a step. Small datasets get smaller batches."""
    reply_batches: Literal["by_context", "by_both"] = "by_context"
    """A batch has contexts of like length. With like replies too, it is faster and learns less."""
    reply_learning_rate: PositiveFloat = 3e-3
    """Adam's peak step size. It rises over the first 5% of the steps, then falls to zero."""
    reply_clip_norm: PositiveFloat = 10.0
    """The largest gradient norm of a reply's summed loss."""


class NeuralWriter(Model, Writer):
    """Listed before a recommender among a class's bases, it is trained once that one is frozen."""

    config: ReplyConfig
    tasks: tuple[str, ...] = ("recommend", "reply")
    writer: ReplyNetwork
    reply_vocabulary: Vocabulary

    @abstractmethod
    def reply_network(self) -> ReplyNetwork:
        """A new one, for the vocabulary and the trained recommender."""

    def knowledge_of(self, contexts: Sequence[Context]) -> Sequence[Bags | Tensor]:
        return ()

    def fit(self, data: TrainingData, runner: Runner) -> None:
        super().fit(data, runner)  # type: ignore[safe-super]
        if "reply" in self.tasks:
            self._use(Vocabulary.learnt(data.train, self.config.vocabulary))
            stage = self.reply_stage(data)
            if (count := len(stage.examples)) < FEW_REPLIES:
                runner.note(f"With only {count:,} replies to learn from, it will repeat those.")
            runner.descend(stage)

    def reply_stage(self, data: TrainingData) -> GradientStage:
        config = self.config
        train, valid = reusable_replies(data.train, is_needed=True), reusable_replies(data.valid)
        if len(train) < FEW_REPLIES:
            # So few cannot teach a language, only sentences to be learnt by heart. Those must be
            # whole, and a validation loss would stop the training before they are learnt.
            whole = [own for own in train if UNKNOWN not in self._numbers_of(own.reply)]
            train, valid = whole or train, []
        examples = [*train, *valid]
        batch = self._reply_batch([e.context for e in examples], [e.reply for e in examples])
        size = batch_size_for(len(train), config.reply_batch_size)
        passes = (config.reply_steps or math.inf) / math.ceil(len(train) / size)
        context_lengths = batch.prompt.tokens.sizes().numpy()
        held_out = np.arange(len(train), len(examples))
        return GradientStage(
            name="reply",
            network=self.writer,
            examples=np.arange(len(train)),
            batch=batch.select,
            optimizer=partial(
                torch.optim.Adam, lr=config.reply_learning_rate, betas=(0.9, 0.98), fused=True
            ),
            epochs=math.ceil(min(config.reply_epochs, passes)),
            batch_size=size,
            decay=True,
            warm_up=0.05,
            clip_norm=config.reply_clip_norm,
            lengths=_lengths(batch) if config.reply_batches == "by_both" else context_lengths,
            validate=partial(self._validate_replies, batch.select(held_out)) if valid else None,
            patience=config.reply_patience,
        )

    def state(self) -> State:
        state = super().state()  # type: ignore[safe-super]
        if "reply" not in self.tasks:
            return state
        own = arrays_of(self.writer) | {"vocabulary": self.reply_vocabulary.spellings}
        return state | nest("reply", own)

    def restore(self, state: State) -> None:
        super().restore(without("reply", state))  # type: ignore[safe-super]
        if own := part("reply", state):
            self._use(Vocabulary(own["vocabulary"]))
            self.writer.load_state_dict(tensors_in(own))
        else:
            self.tasks = ("recommend",)

    def write(self, contexts: Sequence[Context]) -> list[str]:
        return self._templates(contexts, needs_slot=False)

    def write_offers(self, contexts: Sequence[Context]) -> list[str]:
        return self._templates(contexts, needs_slot=True)

    def _templates(self, contexts: Sequence[Context], *, needs_slot: bool) -> list[str]:
        """A sample that has an unknown word, or lacks a slot that it needs, is drawn again.

        Banning the word would leave a hole in the sentence, so that is the last resort.
        """
        config, strict = self.config, self.rules
        free = strict._replace(
            is_banned=strict.is_banned.index_fill(0, torch.tensor(UNKNOWN), False)
        )
        sampling = config.model_copy(update={"decoding": "sampling"})
        redraws, without_unknown = (sampling, free, range(1, DRAWS)), (config, strict, range(1))
        if config.decoding == "sampling":
            attempts = [(config, free, range(1)), redraws, without_unknown]
        else:
            attempts = [without_unknown, redraws]
        templates = [""] * len(contexts)
        for options, rules, draws in attempts:
            jobs = [(n, draw) for n, own in enumerate(templates) if not own for draw in draws]
            for start in range(0, len(jobs), BATCH):
                numbers, salts = zip(*jobs[start : start + BATCH], strict=True)
                replies = self._decoded([contexts[n] for n in numbers], salts, options, rules)
                for n, tokens in zip(numbers, replies, strict=True):
                    is_fit = UNKNOWN not in tokens and (ITEM in tokens or not needs_slot)
                    if is_fit and not templates[n]:
                        templates[n] = self.reply_vocabulary.template(tokens)
        return templates

    @torch.inference_mode()
    def _decoded(
        self,
        contexts: Sequence[Context],
        salts: Sequence[int],
        options: DecodingOptions,
        rules: Rules,
    ) -> list[tuple[int, ...]]:
        prompt = self.prompt(contexts)
        state, head = self.writer.start(prompt)

        def step(tokens: Tensor, state: Any) -> tuple[Tensor, Any]:
            states, state = self.writer.advance(tokens[:, None], state)
            return head(states[:, 0], torch.arange(len(tokens)), state), state

        said = np.split(prompt.tokens.values.numpy(), prompt.tokens.offsets.numpy()[1:])
        seeds = [zlib.crc32(own.tobytes(), salt) for own, salt in zip(said, salts, strict=True)]
        return decode(step, state, seeds, options, rules)

    @torch.inference_mode()
    def losses(
        self, contexts: Sequence[Context], replies: Sequence[Turn]
    ) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        batch = self._reply_batch(contexts, replies)
        losses = np.zeros(len(contexts))
        for examples, own in self._losses(batch, unmoved):
            losses[examples] = own.numpy()
        return losses, batch.replies.sizes().numpy()

    def _use(self, vocabulary: Vocabulary) -> None:
        self.reply_vocabulary = vocabulary
        self._numbers_of = lru_cache(2048)(vocabulary.numbers_of)
        self.writer = self.reply_network().eval()
        self.rules = rules_for(vocabulary.spellings, self.config.reply_tokens)

    def prompt(self, contexts: Sequence[Context]) -> Prompt:
        def tokens_in(context: Context) -> list[int]:
            tokens: list[int] = []
            for turn in context.turns[-self.config.context_turns :]:
                tokens += [USER if turn.role == "user" else ASSISTANT, *self._numbers_of(turn)]
            return tokens[-self.config.context_tokens :] or [USER, UNKNOWN]

        with torch.no_grad():
            return Prompt(Bags.of(map(tokens_in, contexts)), self.knowledge_of(contexts))

    def _reply_batch(self, contexts: Sequence[Context], replies: Sequence[Turn]) -> ReplyBatch:
        tokens = ([*self._numbers_of(reply), END][: self.config.reply_tokens] for reply in replies)
        return ReplyBatch(self.prompt(contexts), Bags.of(tokens))

    def _losses(self, batch: ReplyBatch, place: Place) -> Iterator[tuple[Indices, Tensor]]:
        order = _lengths(batch).argsort(kind="stable")
        for examples in np.array_split(order, math.ceil(len(order) / self.config.reply_batch_size)):
            yield examples, self.writer(place(batch.select(examples)))

    def _validate_replies(self, batch: ReplyBatch, place: Place) -> float:
        """The mean log probability of a token."""
        total = sum(float(losses.sum()) for _, losses in self._losses(batch, place))
        return -total / len(batch.replies.values)


def _lengths(batch: ReplyBatch) -> Indices:
    """A key that brings together examples with contexts, and then replies, of like length."""
    contexts, replies = batch.prompt.tokens.sizes().numpy(), batch.replies.sizes().numpy()
    return (contexts - 1) // 16 * (replies.max() + 1) + replies
