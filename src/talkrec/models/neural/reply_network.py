"""What a network that writes replies is given, what it must provide, and its loss."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from torch import Tensor, nn
from torch.nn import functional as F

from talkrec.nn.bags import Bags
from talkrec.nn.lists import Indices
from talkrec.text.templates import START


class Prompt(NamedTuple):
    """What a reply is written from."""

    tokens: Bags
    """The latest turns, each after its speaker's token."""
    knowledge: Sequence[Bags | Tensor] = ()
    """What the frozen recommender makes of each context."""


class ReplyBatch(NamedTuple):
    prompt: Prompt
    replies: Bags

    def select(self, examples: Indices) -> ReplyBatch:
        knowledge = [
            own.select(examples) if isinstance(own, Bags) else own[examples]
            for own in self.prompt.knowledge
        ]
        prompt = Prompt(self.prompt.tokens.select(examples), knowledge)
        return ReplyBatch(prompt, self.replies.select(examples))


Head = Callable[[Tensor, Tensor, Any], Tensor]
"""From states [positions, dim], the reply that each is in, and the decoder's state: the logits."""


class ReplyNetwork(nn.Module):
    """Called on a batch, it gives each reply's loss, summed over its tokens."""

    @abstractmethod
    def start(self, prompt: Prompt) -> tuple[Any, Head]:
        """The decoder's first state, and its output layer."""

    @abstractmethod
    def advance(self, tokens: Tensor, state: Any) -> tuple[Tensor, Any]:
        """The states [turns, length, dim] after each of these tokens, and the decoder's state."""

    def forward(self, batch: ReplyBatch) -> Tensor:
        replies = batch.replies
        tokens, is_real = replies.padded()
        state, head = self.start(batch.prompt)
        states, state = self.advance(F.pad(tokens[:, :-1], (1, 0), value=START), state)
        real = states.flatten(0, 1).index_select(0, is_real.flatten().nonzero()[:, 0])
        logits = head(real, replies.owners, state)
        return replies.total(F.cross_entropy(logits, replies.values, reduction="none"))
