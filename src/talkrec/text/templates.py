"""Replies as templates: their words and marks, with a slot wherever an item is named."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import pairwise

import regex

from talkrec.data.context import LinkedConversation, Turn, shared_words
from talkrec.text.personal_details import MASK
from talkrec.text.words import UNSPACED

SLOT = "[ITEM]"
SPECIAL = ("[PAD]", "[START]", "[END]", "[UNKNOWN]", "[USER]", "[ASSISTANT]", SLOT)
PADDING, START, END, UNKNOWN, USER, ASSISTANT, ITEM = range(len(SPECIAL))

_LETTERS = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+"
TOKEN = regex.compile(
    r"\[ITEM\]|(?:https?://|www\.|[\w.+-]{1,64}@)[\w./?=&%#~+-]*[\w/]|"  # an address stays whole
    rf"\d+(?:[.,:]\d+)+|(?:^|(?<=\]))'s\b|{_LETTERS}(?:['_-]{_LETTERS})*|[:;]-?[()]|\n"
    rf"|{MASK}+|\.+|!+|\?+|\S",
    regex.V1,
)
SENTENCE_END = regex.compile(r"[.!?。！？\n]+")
_FULL_WIDTH = rf"[{UNSPACED}\u3000-\u303f\uff00-\uffef]"
NO_SPACE_BEFORE = regex.compile(rf"[.,!?%)\]\n/]|[:;]$|'s$|{_FULL_WIDTH}")
NO_SPACE_AFTER = regex.compile(rf"[(\[$£€#\n/]|{_FULL_WIDTH}")


def template_of(turn: Turn) -> str:
    return SLOT.join(turn.text_around_items)


def has_slot_and_number(template: str) -> bool:
    return SLOT in template and any(map(str.isdigit, template))


def tokens_of(template: str) -> list[str]:
    return TOKEN.findall(template.strip().replace("’", "'"))


def text_of(tokens: Sequence[str], *, capitals: bool = True) -> str:
    """Joins tokens as people write: marks touch their words, and sentences start in capitals."""
    text, previous, is_quoting = "", "\n", False
    for token in tokens:
        touches_quote = is_quoting and '"' in (previous, token)
        touches = (
            touches_quote or NO_SPACE_BEFORE.match(token) or NO_SPACE_AFTER.fullmatch(previous)
        )
        is_quoting ^= token == '"'
        starts_sentence = (
            capitals
            and SENTENCE_END.fullmatch(previous)
            and token.islower()
            and token.replace("'", "").isalpha()
        )
        text += " " * (not touches) + (token[0].upper() + token[1:] if starts_sentence else token)
        previous = token
    return text.strip()


def finished_text(tokens: Sequence[str], *, has_end: bool, capitals: bool = True) -> str:
    """A reply with no end loses its unfinished sentence, if it can do without it."""
    ends = [n for n, token in enumerate(tokens, start=1) if SENTENCE_END.fullmatch(token)]
    if not has_end and ends and (SLOT in tokens[: ends[-1]] or SLOT not in tokens):
        tokens = tokens[: ends[-1]]
    return text_of(tokens, capitals=capitals)


def _tokens_in(turn: Turn) -> list[str]:
    return tokens_of(template_of(turn))


def shared_tokens(
    conversations: Sequence[LinkedConversation], tokens_in: Callable[[Turn], list[str]] = _tokens_in
) -> list[str]:
    """Those that more than one person used outside a title: in lower case, commonest first."""
    shared = shared_words(conversations, lambda turn: map(str.lower, tokens_in(turn)))
    return [token for token in shared if token != SLOT.lower() and MASK not in token]


class Vocabulary:
    """Tokens by number, whatever their case, each with its usual spelling."""

    def __init__(self, spellings: Sequence[str]) -> None:
        self.spellings = list(spellings)
        self.numbers = {token.lower(): number for number, token in enumerate(spellings)}

    @classmethod
    def learnt(cls, conversations: Sequence[LinkedConversation], size: int) -> Vocabulary:
        """The commonest tokens among those that more than one person used."""
        tokens_in = cache(_tokens_in)
        kept = shared_tokens(conversations, tokens_in)[:size]
        usual = usual_spellings(tokens_in(turn) for chat in conversations for turn in chat.turns)
        return cls([*SPECIAL, *(usual.get(token, token) for token in kept)])

    def __len__(self) -> int:
        return len(self.spellings)

    def numbers_of(self, turn: Turn) -> list[int]:
        return [self.numbers.get(token.lower(), UNKNOWN) for token in _tokens_in(turn)]

    def template(self, numbers: Sequence[int]) -> str:
        tokens = [self.spellings[number] for number in numbers if number != END]
        return finished_text(tokens, has_end=END in numbers)


def usual_spellings(turns: Iterable[list[str]]) -> dict[str, str]:
    """Counted within sentences, where a capital means something."""
    pairs = Counter(pair for tokens in turns for pair in pairwise(tokens))
    counts: Counter[str] = Counter()
    for (before, token), count in pairs.items():
        counts[token] += 0 if SENTENCE_END.fullmatch(before) else count
    return {token.lower(): token for token, count in reversed(counts.most_common()) if count}
