"""One model for BERT, GPT-2, DialoGPT and BART. Each task fine-tunes a copy of its own."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from talkrec.data.context import Context
from talkrec.errors import TalkrecError
from talkrec.models.base import TrainingData
from talkrec.models.lm.networks import Answering, Classifier, Continuing
from talkrec.models.neural.pretrained_writer import PretrainedReplyConfig, PretrainedWriter, adam_w
from talkrec.models.neural.recommender import (
    Batch,
    NeuralRecommender,
    TrainingConfig,
    popularity_biases,
)
from talkrec.models.stages import GradientStage, Runner, State, nest, part
from talkrec.nn.bags import Bags
from talkrec.nn.lists import Indices
from talkrec.nn.reply_table import ReplyTable
from talkrec.nn.weights import arrays_of, load_trained, tensors_in
from talkrec.text.backbones import Source, open_backbone
from talkrec.text.subwords import Subwords, Tokens

WRITERS = {"gpt2": Continuing, "bart": Answering}


class LanguageModelConfig(PretrainedReplyConfig, TrainingConfig):
    backbone: str = "distilbert/distilgpt2"
    """A BERT, GPT-2, DialoGPT or BART checkpoint: a hub name or a folder."""
    context_tokens: Annotated[int, Field(ge=2, le=4096)] = 48
    """The latest tokens that are read to recommend."""
    epochs: PositiveInt = 1
    """The most passes over the training chats."""
    batch_size: PositiveInt = 32
    """Turns in a step. Small datasets get smaller batches, so that an epoch has enough steps."""
    learning_rate: PositiveFloat = 5e-5
    """AdamW's peak step size for the backbone, in recommending."""
    head_learning_rate: PositiveFloat = 1e-3
    """AdamW's peak step size for the layer that scores the items."""
    clip_norm: PositiveFloat | None = 1.0
    """The largest gradient norm."""
    catch_up_epochs: NonNegativeInt = 0
    """Last passes over the validation chats and as many of the latest training chats."""
    reply_learning_rate: PositiveFloat = 1.5e-4
    """AdamW's peak step size for replies."""


def _published(backbone: str, rate: float, head_rate: float) -> dict[str, object]:
    return {
        "backbone": backbone,
        "context_tokens": 256,
        "reply_context_tokens": 256,
        "reply_vocabulary": "whole",
        "reply_turns": None,
        "decoding": "greedy",
        "targets": "assistant",
        "epochs": 10,
        "patience": 3,
        "batch_size": 8,
        "learning_rate": rate,
        "head_learning_rate": head_rate,
        "reply_learning_rate": rate,
    }


class LanguageModel(PretrainedWriter, NeuralRecommender):
    """Fine-tunes all of a BERT, GPT-2, DialoGPT or BART on the words alone, with no graph."""

    Config: ClassVar[type[LanguageModelConfig]] = LanguageModelConfig
    presets = {  # noqa: RUF012
        "paper": _published("openai-community/gpt2", 1.5e-4, 1.5e-4),
        "bert": _published("google-bert/bert-base-uncased", 1e-5, 1e-3),
        "dialogpt": _published("microsoft/DialoGPT-small", 1.5e-4, 1.5e-4),
        "bart": _published("facebook/bart-base", 3e-5, 1e-3),
    }
    scoring_batch = 32
    config: LanguageModelConfig
    network: Classifier
    _must_reply = False

    def limit_to(self, task: str) -> None:
        super().limit_to(task)
        self._must_reply = task == "reply"

    def fit(self, data: TrainingData, runner: Runner) -> None:
        self._open(Source(self.config.backbone), weights=True)
        if "reply" in self.tasks and self._backbone.kind not in WRITERS:
            lack = f"{self.config.backbone} is an encoder, which writes no replies."
            if self._must_reply:
                raise TalkrecError(f"{lack} Name a GPT-2, DialoGPT or BART backbone.")
            runner.note(lack)
            self.tasks = ("recommend",)
        if "reply" in self.tasks:
            replies, passes = self.choose_replies(data, runner)
            self._use_writer(self.first_slot(self._backbone.network.get_input_embeddings()))
            stage = self.reply_stage(replies, passes, data)
            runner.descend(
                replace(stage, clip_norm=self.config.clip_norm, bfloat16=self.config.bfloat16)
            )
        super().fit(data, runner)

    def pretrain(self, batch: Batch, examples: Indices, runner: Runner) -> None:
        biases = popularity_biases(batch.targets.select(examples).values, self.graph.num_items)
        self.network.items.bias.data.copy_(biases)

    def rebuild(self, weights: dict[str, Tensor]) -> Classifier:
        return Classifier(self._backbone.network, self._backbone.kind, self.graph.num_items).eval()

    def stage(
        self, name: str, network: nn.Module, batch: Batch, examples: Indices, epochs: int
    ) -> GradientStage:
        groups: list[dict[str, Any]] = [
            {"params": self.network.backbone.parameters()},
            {"params": self.network.items.parameters(), "lr": self.config.head_learning_rate},
        ]
        return replace(
            super().stage(name, network, batch, examples, epochs),
            optimizer=lambda _: adam_w(groups, self.config.learning_rate, self.config.amsgrad),
            decay=True,
            warm_up=self.config.warm_up,
            bfloat16=self.config.bfloat16,
            lengths=batch.words.sizes().numpy(),
        )

    def state(self) -> State:
        state = {"backbone": self._backbone.source._asdict()}
        return state | nest("recommend", arrays_of(self.network)) | self.reply_state()

    def restore(self, state: State) -> None:
        self._open(Source(**state["backbone"]), weights=False)
        if own := part("reply", state):
            self.restore_vocabulary(own)
            self._use_writer(torch.from_numpy(own["table.slot"]))
            load_trained(self.writer, tensors_in(own))
        else:
            self.tasks = ("recommend",)
        self.network = self.rebuild({})
        load_trained(self.network, tensors_in(part("recommend", state)))

    @torch.inference_mode()
    def score(self, contexts: Sequence[Context]) -> NDArray[np.float32]:
        batch = self.inputs(contexts, [()] * len(contexts))
        return self.scores_by_length(batch, batch.words.sizes().numpy())

    def entities_in(self, context: Context) -> Sequence[int]:
        return ()

    def words_in(self, context: Context) -> Tokens:
        return self.subwords.opening + self.subwords.of_context(context, self.config.context_tokens)

    def prompt(self, contexts: Sequence[Context]) -> Bags:
        subwords, size = self.subwords, self.config.reply_context_tokens
        cue = subwords.cue[:-1] if self._backbone.kind == "gpt2" else ()
        return Bags.of(subwords.opening + subwords.of_context(own, size) + cue for own in contexts)

    def _open(self, source: Source, *, weights: bool) -> None:
        config = self.config
        self._backbone = backbone = open_backbone(source, "backbone", weights=weights)
        if backbone.kind not in ("encoder", *WRITERS):
            raise TalkrecError(
                f'The backbone {source.name} is of the kind "{backbone.kind}". Name a BERT, '
                "GPT-2, DialoGPT or BART checkpoint."
            )
        longest = max(config.context_tokens, config.reply_context_tokens)
        self.subwords = Subwords(backbone.tokenizer, longest)
        written = config.reply_tokens + len(self.subwords.cue) if backbone.kind == "gpt2" else 0
        backbone.check_room(
            max(config.context_tokens, config.reply_context_tokens + written) + 1,
            "context_tokens, reply_context_tokens and reply_tokens",
        )

    def _use_writer(self, slot: Tensor) -> None:
        network, table = deepcopy(self._backbone.network), ReplyTable(self.reply_tokens, slot)
        self.writer = WRITERS[self._backbone.kind](network, table).eval()
