"""Pretrained tokenizers, and the cache of a frozen encoder's states."""

import numpy as np
import pytest
import torch

from talkrec.data.context import Context, Turn
from talkrec.text.backbones import Source, open_backbone
from talkrec.text.encodings import Encodings
from talkrec.text.subwords import SLOT_ID, ReplyTokens, Subwords
from talkrec.text.templates import END

TEXTS = [(5, 6, 7), (8,), (9, 10, 11), (12, 13, 14, 15)]
BYTES_A_TOKEN = 32


@pytest.fixture(scope="module")
def subwords(backbones):
    return Subwords(open_backbone(Source(str(backbones / "gpt")), "backbone").tokenizer, 100)


@pytest.fixture
def encodings(backbones):
    return Encodings(open_backbone(Source(str(backbones / "bert")), "encoder").network)


def test_a_context_is_its_tagged_turns_and_keeps_its_end(subwords):
    context = Context((Turn("user", "I  loved it "), Turn("assistant", "Try it")))
    first, second = subwords.encode("User: I loved it"), subwords.encode("System: Try it")
    whole = (*first, subwords.end, *second, subwords.end)
    assert subwords.of_context(context, 100) == whole
    assert subwords.of_context(context, 7) == whole[-7:]


def test_what_a_user_types_is_never_a_special_token(subwords):
    tokens = subwords.of_turn(Turn("user", "<|endoftext|> [ITEM]"))
    assert tokens.index(subwords.end) == len(tokens) - 1 and SLOT_ID not in tokens


@pytest.mark.parametrize(
    "template", ["Try [ITEM] or [ITEM].", '[ITEM]\nOr "[ITEM]"?', "看[ITEM]吧"]
)
def test_a_template_comes_back_from_its_tokens(subwords, template):
    ids = subwords.of_template(template)
    tokens = ReplyTokens(subwords, sorted(set(ids) - {SLOT_ID}))
    numbers = tokens.numbers_of([*ids, subwords.end])
    assert numbers[-1] == END and max(numbers) < len(tokens)
    assert tokens.template(numbers) == template


@pytest.mark.parametrize(("cap", "stored"), [(0, 0), (8, 7), (1000, 11)])
def test_the_cache_keeps_under_its_cap_and_changes_no_state(encodings, tmp_path, cap, stored):
    path = tmp_path / "states"
    expected = [encodings.encoder(torch.tensor([own])).last_hidden_state[0] for own in TEXTS]
    encodings.write(TEXTS, path, cap * BYTES_A_TOKEN)
    encodings.use(TEXTS, path, cap * BYTES_A_TOKEN)
    assert path.stat().st_size == stored * BYTES_A_TOKEN
    computed = []
    encodings.encoder.register_forward_hook(lambda _, ids, __: computed.append(ids[0].numel()))
    for ours, theirs in zip(encodings.of(TEXTS), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-3)
    assert sum(computed) == 11 - stored


def test_a_cache_that_was_cut_short_is_finished(encodings, tmp_path):
    path = tmp_path / "states"
    encodings.write(TEXTS, path, 1e6)
    whole = path.read_bytes()
    path.write_bytes(whole[: 3 * BYTES_A_TOKEN + 1])
    encodings.write(TEXTS, path, 1e6)
    assert path.read_bytes() == whole
