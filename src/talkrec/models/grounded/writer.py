"""Writes replies with a `Speaker`, and says which facts they used."""

import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from talkrec.data.context import Context, Turn
from talkrec.data.graph import Triple
from talkrec.models.base import Allowed, Losses, Response
from talkrec.models.grounded.batches import Batch, Sheet, known
from talkrec.models.grounded.config import SpeakerConfig
from talkrec.models.grounded.model import GroundedModel
from talkrec.models.grounded.scenes import Numbering, Scene, is_guess
from talkrec.models.grounded.speaker import Outlook, Speaker, by_reply
from talkrec.models.neural.wording_rules import rules_for
from talkrec.models.stages import Place, Runner
from talkrec.nn.decoding import Rules, decode
from talkrec.text.knowledge import NAME
from talkrec.text.templates import END, PADDING, SLOT, finished_text


class Written(NamedTuple):
    tokens: list[int]
    """In the scene's numbers."""
    cells: list[int]
    """The cell that each was copied from. Negative if none."""


class GroundedWriter(GroundedModel):
    config: SpeakerConfig
    network: Speaker
    cells_are_facts = True
    """Whether the first cells are the scene's facts, in order."""

    @torch.inference_mode()
    def respond(
        self, contexts: Sequence[Context], allowed: Sequence[Allowed | None]
    ) -> list[list[Response]]:
        scenes = [self.scene(own, None, mask) for own, mask in zip(contexts, allowed, strict=True)]
        numberings = [Numbering(self.symbols) for _ in scenes]
        sheets = list(map(self.sheet, scenes, numberings, strict=True))
        written = self.written(sheets, list(map(self._barred, numberings, allowed, strict=True)))
        return [[own] for own in map(self._response, scenes, numberings, written, strict=True)]

    @torch.inference_mode()
    def losses(self, contexts: Sequence[Context], replies: Sequence[Turn]) -> Losses:
        sheets = [self.sheet(self.scene(*own)) for own in zip(contexts, replies, strict=True)]
        totals = np.zeros((2, len(sheets)))
        for numbers, batch in self.batches(sheets):
            totals[:, numbers] = [-by_reply(own, batch) for own in self._log_chances(batch)]
        return Losses(totals[0], totals[1], np.array([len(own.reply) for own in sheets]))

    def sheet(self, scene: Scene, numbers: Numbering | None = None) -> Sheet:
        sheet = super().sheet(scene, numbers)
        return sheet if self.config.cues else sheet.without_cues()

    def pretrain(self, sheets: Sequence[Sheet], runner: Runner) -> None:
        if self.config.word_prior:
            tokens = known(
                torch.from_numpy(np.concatenate([own.reply for own in sheets])), self.symbols.words
            )
            counts = tokens.bincount(minlength=self.symbols.words) + 1
            self.network.output.bias.data = (counts / counts.sum()).log()

    def validate(self, sheets: Sequence[Sheet], place: Place) -> float:
        is_by_loss = self.config.stop_on == "loss"
        total = sum(
            float((self._log_chances(own)[0] if is_by_loss else self._hits(own)).sum())
            for own in (place(batch) for _, batch in self.batches(sheets))
        )
        return total / sum(len(own.reply) for own in sheets)

    def written(self, sheets: Sequence[Sheet], barred: Sequence[list[int]]) -> list[Written]:
        """Each reply is kept from its `barred` tokens."""
        size, replies = self.symbols.words, {}
        for numbers, batch in self.batches(sheets):
            state = self.network.start(batch)
            seeds = [zlib.crc32(sheets[n].said.tobytes()) for n in numbers]
            cells = (0, state.emits.shape[1])
            rules = self._rules._replace(
                is_banned=F.pad(self._rules.is_banned, cells),
                may_open=F.pad(self._rules.may_open, cells, value=True),
            )
            tokens = torch.cat([torch.arange(size).expand(len(numbers), -1), state.emits], 1)
            rows = zip(tokens.numpy(), numbers, strict=True)
            is_barred = torch.from_numpy(
                np.stack([np.isin(row, [PADDING, *barred[number]]) for row, number in rows])
            )
            choices = decode(self._step, [state, is_barred], seeds, self.config, rules)
            for number, own, row in zip(numbers, choices, tokens, strict=True):
                replies[number] = Written(row[list(own)].tolist(), [n - size for n in own])
        return [replies[number] for number in range(len(sheets))]

    def spelt(self, scene: Scene, numbers: Numbering, written: Written) -> list[str]:
        """A copy is spelt as its fact has it, or else as it was said."""
        own = {fact.source: fact.source for fact in scene.facts}
        own |= {key: text for said in scene.said for key, text in zip(*said, strict=True)}
        own |= {fact.target: fact.name for fact in scene.facts}
        spellings = self.name_spellings | {n: own[key] for key, n in numbers.items() if key in own}
        targets = {numbers.get(fact.target) for fact in scene.facts if self.reads_facts}
        return [
            self.symbols.spellings[n]
            if n < self.symbols.words and (n not in targets or n not in spellings)
            else spellings[n]
            for n in written.tokens
        ]

    @property
    def name_spellings(self) -> dict[int, str]:
        """Of what the network can copy from outside the scene."""
        return {}

    @cached_property
    def _rules(self) -> Rules:
        rules = rules_for(self.symbols.spellings, self.config.reply_tokens)
        rules.is_banned[self.symbols.numbers[SLOT]] = True
        return rules._replace(may_repeat=self.config.repeats)

    @cached_property
    def _only_copied(self) -> Tensor:
        return torch.tensor(self.symbols.only_copied, dtype=torch.long)

    @cached_property
    def _known_items(self) -> dict[int, list[int]]:
        """The catalogue's rows for each symbol that can be said without being in the scene."""
        named, keys = self.knowledge.items_named, self.symbols.keys
        sayable = (*range(self.symbols.words), *self.name_spellings)
        return {n: named[keys[n]] for n in sayable if " " in keys[n] and keys[n] in named}

    def _barred(self, numbers: Numbering, allowed: Allowed | None) -> list[int]:
        """Titles that may not be said. One of a single word may be an ordinary word, and stays."""
        if allowed is None or allowed.all():
            return []
        named = self.knowledge.items_named
        own = {n: named[key] for key, n in numbers.items() if " " in key and key in named}
        rows = (self._known_items | own).items()
        return [n for n, items in rows if not any(map(allowed.item, items))]

    def _step(self, choices: Tensor, both: Any) -> tuple[Tensor, Any]:
        state, is_barred = both
        tokens = _tokens_of(choices, state.emits, self.symbols.words)
        outlook, state = self.network.advance(tokens[:, None], state)
        flat = Outlook._make(own if own is None else own.squeeze(1) for own in outlook)
        chances = self.network.chances(flat, state.emits)
        if outlook.pointer is not None and self.reads_facts:
            chances.words.index_fill_(1, self._only_copied, -torch.inf)
        return self.network.choices(chances).masked_fill_(is_barred, -torch.inf), [state, is_barred]

    def _log_chances(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Of each true token: over both branches, and within the one that it belongs to.

        For the first, all words outside the vocabulary are one event, as they are for a model
        that copies nothing.
        """
        chances, size = self.network.forced(batch)[0], self.symbols.words
        tokens = batch.replies[batch.replies != PADDING]
        word, is_target = chances.of_word(tokens), chances.emits == tokens[:, None]
        alike = chances.of_cells(known(chances.emits, size) == known(tokens, size)[:, None])
        branch = torch.where(is_target.any(1), chances.of_cells(is_target), word)
        return chances.mixed(word, alike), branch

    def _hits(self, batch: Batch) -> Tensor:
        chances, size = self.network.forced(batch)[0], self.symbols.words
        best = self.network.choices(chances).argmax(1)
        return _tokens_of(best, chances.emits, size) == batch.replies[batch.replies != PADDING]

    def _response(self, scene: Scene, numbers: Numbering, written: Written) -> Response:
        spellings = self.spelt(scene, numbers, written)
        names = {numbers.get(fact.target) for fact in scene.facts} | self.name_spellings.keys()
        is_name = [n in names or n >= self.symbols.words for n in written.tokens]
        # Names stand aside as slots, so that their case and their own marks are left alone.
        tokens = [SLOT if own else text for text, own in zip(spellings, is_name, strict=True)]
        has_end = END in written.tokens
        text = finished_text(
            tokens[: len(tokens) - has_end], has_end=has_end, capitals=self.symbols.has_capitals
        )
        first, *pieces = text.split(SLOT)
        said = [n for n, own in enumerate(is_name) if own][: len(pieces)]
        text = first + "".join(spellings[n] + piece for n, piece in zip(said, pieces, strict=True))
        if not self.reads_facts:
            return Response(text, ())
        key_at = {number: key for key, number in numbers.items()}
        named = [(key_at.get(written.tokens[n]), written.cells[n]) for n in said]
        used = tuple(dict.fromkeys(self._used(scene, named)))
        if self.symbols.may_guess:
            return Response(text, used)
        keys = [key_at[token] for token in written.tokens if token in key_at]
        return Response(text, used, is_guess=bool(is_guess(scene, keys, self.symbols.numbers)))

    def _used(self, scene: Scene, names: list[tuple[str | None, int]]) -> Iterator[Triple]:
        """For each name and its cell, the facts that join it to the reply or to what was said."""
        named = {key for key, _ in names}
        said = named | scene.said_keys
        links = [f for f in scene.facts if f.relation != NAME and {f.source, f.target} <= said]
        for key, cell in names:
            copied = scene.facts[cell : cell + 1] if self.cells_are_facts and cell >= 0 else ()
            ends = [f for f in links if key in (f.source, f.target)]
            ends = [f for f in ends if {f.source, f.target} <= named] or ends
            yield from (own.triple for own in [f for f in copied if f in links] or ends or copied)


def _tokens_of(choices: Tensor, emits: Tensor, words: int) -> Tensor:
    """A choice past the vocabulary is a cell."""
    copies = emits.gather(1, (choices - words).clamp(min=0)[:, None])[:, 0]
    return torch.where(choices < words, choices, copies)
