"""The output that every writing network shares: a word of the vocabulary, or a copy of a cell."""

from abc import abstractmethod
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from talkrec.models.grounded.batches import Batch, known
from talkrec.models.grounded.config import SpeakerConfig
from talkrec.models.grounded.scenes import Symbols
from talkrec.nn.attention import NEVER
from talkrec.nn.linear import linear
from talkrec.text.templates import PADDING, START


class Outlook(NamedTuple):
    """[replies, steps, ...] each."""

    hidden: Tensor
    """What the word is chosen from."""
    pointer: Tensor | None = None
    """A score for each cell."""
    gate: Tensor | None = None
    """The logit of copying. Without it, words and cells share one softmax."""


class Chances(NamedTuple):
    """Log probabilities, with a row for each token that is predicted."""

    words: Tensor
    """[tokens, vocabulary], if nothing is copied."""
    pointer: Tensor
    """[tokens, cells], if something is."""
    gate: Tensor
    """[tokens]: the logit of copying."""
    emits: Tensor
    """[tokens, cells]: what each cell gives."""

    def of_word(self, tokens: Tensor) -> Tensor:
        return self.words.gather(1, known(tokens, self.words.shape[1])[:, None])[:, 0]

    def of_cells(self, is_chosen: Tensor) -> Tensor:
        return self.pointer.masked_fill(~is_chosen, NEVER).logsumexp(1)

    def mixed(self, word: Tensor, cells: Tensor) -> Tensor:
        return torch.logaddexp(word + F.logsigmoid(-self.gate), cells + F.logsigmoid(self.gate))


class Speaker(nn.Module):
    """Called on a batch, it gives each reply's loss, summed over its tokens.

    Its state is a named tuple with a row for each reply. Its field `emits` [replies, cells] holds
    the token that copying each cell gives, or the padding.
    """

    loss: Literal["mixture", "branch", "both"] = "mixture"
    """Of the summed chance; of the true branch and again of the gate; or of word and pointer."""
    points_at_last = False
    """Of the cells that give the true token, only the last is a target."""
    gate_decides = False
    """The gate first chooses the branch. Otherwise the likeliest token over both is said."""

    adds_word_scores = False
    """A cell's score gains that of the word which it gives."""

    def __init__(self, config: SpeakerConfig, symbols: Symbols, width: int) -> None:
        super().__init__()
        self.dropout, self.output = nn.Dropout(config.dropout), nn.Linear(width, symbols.words)

    @abstractmethod
    def start(self, batch: Batch) -> Any:
        """The state before a reply's first token."""

    @abstractmethod
    def advance(self, tokens: Tensor, state: Any) -> tuple[Outlook, Any]:
        """After each of these tokens [replies, steps]."""

    def extra_losses(self, batch: Batch, hidden: Tensor, state: Any) -> Tensor | float:
        """[replies]. `hidden` has the rows of the replies' real tokens."""
        return 0.0

    def forward(self, batch: Batch) -> Tensor:
        chances, hidden, state = self.forced(batch)
        tokens = batch.replies[batch.replies != PADDING]
        is_target = chances.emits == tokens[:, None]
        is_copied = is_target.any(1)
        if self.points_at_last:
            is_target &= is_target.cumsum(1) == is_target.sum(1, keepdim=True)
        word, cells = chances.of_word(tokens), chances.of_cells(is_target)
        gate = F.logsigmoid(torch.where(is_copied, chances.gate, -chances.gate))
        if self.loss == "both":
            logs = word + cells * is_copied + gate
        elif self.loss == "branch":
            logs = torch.where(is_copied, cells, word) + 2 * gate
        else:  # saying the unknown token earns nothing where the word itself can be copied
            is_unknown = tokens >= chances.words.shape[1]
            logs = chances.mixed(word.masked_fill(is_copied & is_unknown, NEVER), cells)
        return self.extra_losses(batch, hidden, state) - by_reply(logs, batch)

    def forced(self, batch: Batch) -> tuple[Chances, Tensor, Any]:
        """The chances at each token of the true replies, the states there, and the last state."""
        is_real = batch.replies != PADDING
        before = F.pad(batch.replies[:, :-1], (1, 0), value=START)
        outlook, state = self.advance(before, self.start(batch))
        flat = Outlook._make(own if own is None else own[is_real] for own in outlook)
        return self.chances(flat, state.emits[is_real.nonzero()[:, 0]]), flat.hidden, state

    def chances(self, outlook: Outlook, emits: Tensor) -> Chances:
        """Of an outlook with no axis for the steps."""
        logits = linear(self.dropout(outlook.hidden), self.output.weight, self.output.bias)
        is_cell = emits != PADDING
        scores = is_cell.float() if outlook.pointer is None else outlook.pointer
        if self.adds_word_scores:
            own = logits.gather(1, known(emits, logits.shape[1]))
            scores = scores + torch.where(emits < logits.shape[1], own, logits.mean(1, True))
        scores, gate = scores.masked_fill(~is_cell, NEVER), outlook.gate
        if gate is None:
            gate = scores.logsumexp(1) - (0 if outlook.pointer is None else logits.logsumexp(1))
        gate = gate.masked_fill(~is_cell.any(1), NEVER)
        return Chances(logits.log_softmax(1), scores.log_softmax(1), gate, emits)

    def choices(self, chances: Chances) -> Tensor:
        """[tokens, vocabulary + cells]: scores, of which greedy decoding takes the highest."""
        words, pointer, gate, emits = chances
        keep, copy = F.logsigmoid(-gate)[:, None], F.logsigmoid(gate)[:, None]
        if self.gate_decides:
            cells = copy + self.cell_scores(pointer)
            return torch.cat([keep + words - words.amax(1, keepdim=True), cells], 1)
        # The likeliest cell that gives a token gets the token's whole chance.
        words, size = words + keep, words.shape[1]
        copies = (pointer + copy).exp()
        tokens, places = emits.unique(return_inverse=True)
        empty = copies.new_zeros(len(emits), len(tokens))
        totals = empty.scatter_add(1, places, copies).gather(1, places)
        is_best = copies >= empty.scatter_reduce(1, places, copies, "amax").gather(1, places)
        as_words = words.gather(1, known(emits, size)).exp() * (emits < size)
        cells = (totals + as_words).log().masked_fill(~is_best | (totals == 0), -torch.inf)
        taken = torch.where((totals > 0) & (emits < size), -torch.inf, 0.0)
        return torch.cat([words.scatter_add_(1, known(emits, size), taken), cells], 1)

    def cell_scores(self, pointer: Tensor) -> Tensor:
        """Where the gate decides: with the best at 0, the gate alone does."""
        return pointer - pointer.amax(1, keepdim=True)


def by_reply(values: Tensor, batch: Batch) -> Tensor:
    """Sums a value for each real token into one for each reply."""
    is_real = batch.replies != PADDING
    return values.new_zeros(is_real.shape).masked_scatter(is_real, values).sum(1)


def no_cells(batch: Batch) -> Tensor:
    """The `emits` of a network that copies nothing."""
    return torch.zeros_like(batch.words[:, :1])
