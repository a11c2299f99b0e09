"""What every writer keeps to: which replies it learns from, and which tokens it may say."""

from collections.abc import Sequence

import torch

from talkrec.data.context import LinkedConversation, ReplyExample, replies_of
from talkrec.errors import TalkrecError
from talkrec.nn.decoding import Rules
from talkrec.text.personal_details import MASK
from talkrec.text.templates import END, ITEM, START, has_slot_and_number, template_of


def reusable_replies(
    chats: Sequence[LinkedConversation], *, is_needed: bool = False
) -> list[ReplyExample]:
    """Not with one customer's details, nor with a number that is true of one item alone."""
    replies = [
        own
        for own in replies_of(chats)
        if MASK not in own.reply.text and not has_slot_and_number(template_of(own.reply))
    ]
    if is_needed and not replies:
        raise TalkrecError(
            "The chats have no assistant turn to learn replies from: each one opens its "
            "conversation, holds a personal detail, or has a number beside an item. "
            "Pass --task recommend."
        )
    return replies


def rules_for(spellings: Sequence[str], most_tokens: int) -> Rules:
    numbers = torch.arange(len(spellings))
    has_letters = torch.tensor([any(map(str.isalnum, own)) for own in spellings])
    is_banned = (numbers < ITEM) & (numbers != END)
    return Rules(START, END, most_tokens, is_banned, has_letters & (numbers >= ITEM))
