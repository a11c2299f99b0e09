"""A whole pretrained network, fine-tuned to score items or to write replies."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
lazy from transformers import DynamicCache, EncoderDecoderCache

from talkrec.models.neural.pretrained_writer import PretrainedReplyNetwork
from talkrec.models.neural.recommender import Batch, ScoringNetwork
from talkrec.nn.bags import Bags
from talkrec.nn.reply_table import ReplyTable


class Classifier(ScoringNetwork):
    """`z = W h + b`: `h` is an encoder's first state, and otherwise the last real one."""

    def __init__(self, backbone: Any, kind: str, num_items: int) -> None:
        super().__init__()
        self.backbone, self.kind = backbone, kind
        self.items = nn.Linear(backbone.config.hidden_size, num_items)
        # GPT-2's states are far from unit size, so random rows would start with wild scores.
        nn.init.zeros_(self.items.weight)
        nn.init.zeros_(self.items.bias)

    def scores(self, batch: Batch) -> Tensor:
        ids, is_real = batch.words.padded()
        options = {} if self.kind == "encoder" else {"use_cache": False}
        output = self.backbone(input_ids=ids, attention_mask=is_real, **options)
        if self.kind != "encoder":
            rows = torch.arange(len(ids), device=ids.device)
            states = output.last_hidden_state[rows, is_real.sum(1) - 1]
        elif (states := output.get("pooler_output")) is None:  # DistilBERT has no pooler
            states = output.last_hidden_state[:, 0]
        return self.items(states).float()


class Continuation(NamedTuple):
    cache: Any
    is_real: Tensor
    """[replies, tokens so far]"""


class Continuing(PretrainedReplyNetwork):
    """GPT-2 and DialoGPT go on from the context."""

    def __init__(self, backbone: Any, table: ReplyTable) -> None:
        super().__init__()
        self.backbone, self.table = backbone, table

    def start(self, prompt: Bags) -> Any:

        ids, is_real = prompt.padded()
        state = Continuation(DynamicCache(), is_real[:, :0])
        return self._run(self.backbone.get_input_embeddings()(ids), is_real, state)[1]

    def advance(self, numbers: Tensor, is_real: Tensor, state: Any) -> tuple[Tensor, Any]:
        inputs = self.table.inputs(self.backbone.get_input_embeddings(), numbers)
        states, state = self._run(inputs, is_real, state)
        return states[is_real], state

    def output_layer(self, *, whole: bool = False) -> Callable[[Tensor], Tensor]:
        return self.table.output_layer(self.backbone.get_input_embeddings().weight, whole=whole)

    def _run(self, inputs: Tensor, is_real: Tensor, state: Any) -> tuple[Tensor, Any]:
        seen = torch.cat([state.is_real, is_real], 1)
        positions = seen.cumsum(1)[:, -is_real.shape[1] :] - 1  # padding takes up none
        # The cache's keyword differs between the library's versions, and its place does not.
        output = self.backbone(
            None,
            state.cache,
            inputs_embeds=inputs,
            attention_mask=seen,
            position_ids=positions,
            use_cache=True,
        )
        return output.last_hidden_state, Continuation(state.cache, seen)


class Translation(NamedTuple):
    cache: Any
    context: Tensor
    """[replies, tokens, width]"""
    is_real: Tensor


class Answering(Continuing):
    """BART encodes the context, and decodes the reply."""

    def start(self, prompt: Bags) -> Any:

        ids, is_real = prompt.padded()
        context = self.backbone.encoder(input_ids=ids, attention_mask=is_real).last_hidden_state
        return Translation(EncoderDecoderCache(DynamicCache(), DynamicCache()), context, is_real)

    def _run(self, inputs: Tensor, is_real: Tensor, state: Any) -> tuple[Tensor, Any]:
        # A reply's padding comes after it, where none of its tokens looks.
        output = self.backbone.decoder(
            None, None, state.context, state.is_real, state.cache, inputs, use_cache=True
        )
        return output.last_hidden_state, state
