"""Conversations and templates in a pretrained tokenizer's pieces."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from talkrec.data.context import Context, Turn
from talkrec.errors import TalkrecError
from talkrec.text.personal_details import readable
from talkrec.text.templates import END, ITEM, SLOT, SPECIAL, finished_text, tokens_of

Tokens = tuple[int, ...]

TAGS = {"user": "User:", "assistant": "System:"}
SLOT_ID = -1
"""Stands for `[ITEM]` among a tokenizer's own ids."""
CHARACTERS_A_TOKEN = 16
SPACES = re.compile(r"[^\S\n]+")


class Subwords:
    """What people type stays text, even if it spells a special token."""

    def __init__(self, tokenizer: Any, longest: int) -> None:
        """Of a turn, only the last `longest` tokens are ever read."""
        ends = (tokenizer.sep_token_id, tokenizer.eos_token_id)
        # Where a folder lacks the tokenizer's files, the library makes one with no vocabulary.
        is_empty = len(tokenizer) <= len(tokenizer.all_special_ids)
        if is_empty or ends == (None, None) or not hasattr(tokenizer, "backend_tokenizer"):
            raise TalkrecError(
                f"{tokenizer.name_or_path} needs a tokenizer.json, with a token that ends a text."
            )
        self._backend, self._longest = tokenizer.backend_tokenizer, longest
        self._backend.no_truncation()
        self._backend.no_padding()
        self._backend.encode_special_tokens = True
        self.end: int = next(own for own in ends if own is not None)
        self.opening: Tokens = () if tokenizer.cls_token_id is None else (tokenizer.cls_token_id,)
        self.cue = self.encode(TAGS["assistant"])
        """What comes just before a reply."""
        self.size: int = len(tokenizer)
        self.of_turn = lru_cache(4096)(self._of_turn)

    def encode(self, text: str) -> Tokens:
        return tuple(self._backend.encode(SPACES.sub(" ", text), add_special_tokens=False).ids)

    def decode(self, ids: Sequence[int]) -> str:
        return self._backend.decode(list(ids))

    def of_context(self, context: Context, size: int) -> Tokens:
        """Its last `size` tokens."""
        return sum(self.latest_turns(context, size), ())[-size:]

    def latest_turns(self, context: Context, size: int) -> list[Tokens]:
        """As many whole turns as hold its last `size` tokens."""
        turns: list[Tokens] = []
        for turn in reversed(context.turns or (Turn("user", ""),)):
            if size <= 0:
                break
            turns.append(self.of_turn(turn))
            size -= len(turns[-1])
        return turns[::-1]

    def of_template(self, template: str) -> Tokens:
        """The slot takes in the space before it, as a word's token does."""
        first, *rest = f" {readable(template).strip()}".split(SLOT)
        ids = self.encode(first.rstrip(" "))
        for piece in rest:
            ids += (SLOT_ID, *self.encode(piece.rstrip(" ")))
        return ids

    def _of_turn(self, turn: Turn) -> Tokens:
        text = readable(turn.text[-self._longest * CHARACTERS_A_TOKEN :]).strip()
        return (*self.encode(f"{TAGS[turn.role]} {text}".rstrip()), self.end)[-self._longest :]


class ReplyTokens:
    """Numbers a tokenizer's ids: first `SPECIAL`, then those that replies may use, then the rest.

    The output layer can then stop after the first `len(self)` rows.
    """

    def __init__(self, subwords: Subwords, usable: Sequence[int]) -> None:
        self.subwords, self.usable = subwords, list(usable)
        rest = sorted({*range(subwords.size)} - {*usable, subwords.end})
        specials = [subwords.cue[-1]] * len(SPECIAL)  # the cue's last token starts a reply
        specials[END], specials[ITEM] = subwords.end, SLOT_ID
        self.ids = [*specials, *usable, *rest]
        self._numbers = {own: number for number, own in enumerate(self.ids)}

    def __len__(self) -> int:
        return len(SPECIAL) + len(self.usable)

    def numbers_of(self, ids: Iterable[int]) -> list[int]:
        return list(map(self._numbers.__getitem__, ids))

    def spellings(self) -> Iterator[str]:
        yield from SPECIAL
        yield from (self.subwords.decode([own]) for own in self.usable)

    def template(self, numbers: Sequence[int]) -> str:
        pieces: list[list[int]] = [[]]
        for number in numbers:
            if number == ITEM:
                pieces.append([])
            elif number != END:
                pieces[-1].append(self.ids[number])
        text = SLOT.join(map(self.subwords.decode, pieces))
        return finished_text(tokens_of(text), has_end=END in numbers)
