"""The frozen language model behind its prompts, for each of the two tasks."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from talkrec.models.neural.pretrained_writer import PretrainedReplyNetwork
from talkrec.models.neural.recommender import ScoringNetwork, popularity_biases
from talkrec.models.unicrs.prompts import Prompts, Reading
from talkrec.nn.frozen_gpt import FrozenGPT, Past
from talkrec.nn.losses import binary_cross_entropy, cross_entropy
from talkrec.nn.reply_table import ReplyTable, embedded


class Recommending(ScoringNetwork):
    """`softmax(H h)` after `[P_rec; E~; C; S]`, or in pre-training after `[E~; C; R]`."""

    slot: Tensor

    def __init__(
        self, gpt: FrozenGPT, prompts: Prompts, slot: Tensor, num_items: int, is_binary: bool
    ) -> None:
        super().__init__()
        self.gpt, self.prompts, self.is_binary = gpt, prompts, is_binary
        self.item_bias = nn.Parameter(torch.zeros(num_items), prompts.config.item_bias)
        self.register_buffer("slot", slot.detach().clone())

    def start_from(self, pretrained: Recommending, targets: Sequence[int]) -> None:
        self.prompts.start_from(pretrained.prompts)
        if self.prompts.config.item_bias:
            self.item_bias.data.copy_(popularity_biases(torch.tensor(targets), len(self.item_bias)))

    def scores(self, batch: Reading) -> Tensor:  # type: ignore[override]
        return self._scores(batch, len(self.item_bias))

    def forward(self, batch: Reading) -> Tensor:  # type: ignore[override]
        if self.is_binary:
            return binary_cross_entropy(self.scores(batch), batch.targets)
        targets = batch.targets._replace(values=self.prompts.nodes.rows_of(batch.targets.values))
        return cross_entropy(self._scores(batch, None), targets)

    def _scores(self, batch: Reading, count: int | None) -> Tensor:
        """Of the first `count` nodes. Items come first."""
        nodes = self.prompts.nodes()
        inputs = embedded(self.gpt.gpt.wte, batch.tokens.values, self.slot)
        past = self.prompts.past(nodes, batch, "entities")
        states, _ = self.gpt(inputs, batch.tokens.padded()[1], past, "last")
        if scale := self.prompts.config.state_scale:
            # GPT-2's last gains make a few dimensions many times the size of the rest.
            states = (states - self.gpt.gpt.ln_f.bias) * (scale / self.gpt.gpt.ln_f.weight)
        if self.prompts.config.shortcut:
            entities, is_entity = self.prompts.entities(nodes, batch)
            share = is_entity / is_entity.sum(1, keepdim=True).clamp(min=1)
            states = states + (share[..., None] * entities).sum(1)
        scores = self.prompts.scores(nodes[:count], states)
        return scores + F.pad(self.item_bias, (0, scores.shape[1] - len(self.item_bias)))


class Replying(PretrainedReplyNetwork):
    """Continues `[P_gen; T~; C]`."""

    def __init__(self, gpt: FrozenGPT, prompts: Prompts, table: ReplyTable) -> None:
        super().__init__()
        self.gpt, self.prompts, self.table = gpt, prompts, table

    def start(self, prompt: Reading) -> Past:
        past = self.prompts.past(self.prompts.nodes(), prompt, "words")
        inputs = self.gpt.gpt.wte(prompt.tokens.values)
        return self.gpt(inputs, prompt.tokens.padded()[1], past, "none")[1]

    def advance(self, numbers: Tensor, is_real: Tensor, state: Past) -> tuple[Tensor, Past]:
        inputs = self.table.inputs(self.gpt.gpt.wte, numbers[is_real])
        return self.gpt(inputs, is_real, state, "all")

    def output_layer(self, *, whole: bool = False) -> Callable[[Tensor], Tensor]:
        return self.table.output_layer(self.gpt.gpt.wte.weight, whole=whole)
