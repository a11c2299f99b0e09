import itertools
import math
from collections import Counter

import pytest
import torch
from torch import nn

from talkrec.nn.decoding import DecodingOptions, Rules, decode, repeats
from talkrec.nn.transformer import Reader, Shape, Source, Transformer, sinusoids

START, END, TOKENS = 0, 1, 12
SHAPE = Shape(dim=8, layers=2, heads=2, hidden=16, dropout=0.0)


def rules(size=TOKENS, max_tokens=9):
    numbers = torch.arange(size)
    return Rules(START, END, max_tokens, numbers == START, numbers != END)


def markov(chances):
    """A step whose next token depends on the last alone."""
    table = torch.tensor(chances).log()
    return lambda tokens, state: (table[tokens], state)


def decoded(step, count=1, size=4, max_tokens=9, **options):
    own = rules(size, max_tokens)
    return decode(step, torch.zeros(count), range(count), DecodingOptions(**options), own)


@pytest.fixture
def transformer():
    torch.manual_seed(0)
    return Transformer(SHAPE, TOKENS, 16).eval().requires_grad_(False)


@pytest.fixture
def contexts():
    generator = torch.Generator().manual_seed(0)
    tokens = torch.randint(2, TOKENS, (5, 7), generator=generator)
    return tokens, torch.arange(7) < torch.tensor([7, 1, 4, 6, 2])[:, None]


def copy_attention(ours, theirs):
    theirs.in_proj_weight.copy_(torch.cat([ours.query, ours.key_and_value]))
    theirs.out_proj.weight.copy_(ours.output)


@torch.no_grad()
def test_the_layers_are_pytorchs_own(transformer, contexts):
    tokens, is_real = contexts
    reply = tokens[:, :4]
    sizes = {"d_model": 8, "nhead": 2, "dim_feedforward": 16, "dropout": 0, "batch_first": True}
    source, states = (
        math.sqrt(8) * transformer.embeddings[own] + sinusoids(own.shape[1], 8)
        for own in (tokens, reply)
    )
    for ours in transformer.encoder:
        theirs = nn.TransformerEncoderLayer(**sizes)
        copy_attention(ours.attention, theirs.self_attn)
        theirs.linear1, theirs.linear2 = ours.feed_forward.widen, ours.feed_forward.narrow
        source = theirs(source, src_key_padding_mask=~is_real)
    for ours in transformer.decoder:
        theirs = nn.TransformerDecoderLayer(**sizes)
        copy_attention(ours.attention, theirs.self_attn)
        copy_attention(ours.readers[0], theirs.multihead_attn)
        theirs.linear1, theirs.linear2 = ours.feed_forward.widen, ours.feed_forward.narrow
        causal = nn.Transformer.generate_square_subsequent_mask(4)
        states = theirs(states, source, causal, memory_key_padding_mask=~is_real)
    cache = transformer.start([transformer.encode(tokens, is_real)])
    torch.testing.assert_close(transformer.advance(reply, cache)[0], states)


def test_sinusoids_by_hand():
    expected = [math.sin(3), math.cos(3), math.sin(0.03), math.cos(0.03)]
    assert sinusoids(4, 4)[3].tolist() == pytest.approx(expected)


def test_attention_over_nothing_adds_nothing():
    attention, states = Reader(SHAPE), torch.randn(2, 3, 8, requires_grad=True)
    source = Source(torch.randn(2, 2, 8), torch.tensor([[False, False], [True, False]]))
    result = attention.read(states, *attention.folded(source))
    torch.testing.assert_close(result[0], attention.norm(states[0]))
    assert not torch.allclose(result[1], attention.norm(states[1]))
    result.square().sum().backward()
    assert states.grad.isfinite().all() and attention.key_and_value.grad.isfinite().all()


@pytest.mark.parametrize("decoding", ["greedy", "beam", "sampling"])
def test_cached_batches_give_what_uncached_decoding_gives_alone(transformer, contexts, decoding):
    options = DecodingOptions(decoding=decoding, temperature=1)

    def cached(tokens, cache):
        states, cache = transformer.advance(tokens[:, None], cache)
        return states[:, 0] @ transformer.embeddings.T, cache

    def uncached(tokens, state):
        context, so_far = state[0], torch.cat([state[1], tokens[:, None]], 1)
        cache = transformer.start([transformer.encode(context, context >= 0)])
        states, _ = transformer.advance(so_far, cache)
        return states[:, -1] @ transformer.embeddings.T, [context, so_far]

    cache = transformer.start([transformer.encode(*contexts)])
    together = decode(cached, cache, range(5), options, rules())
    for seed, (tokens, is_real) in enumerate(zip(*contexts, strict=True)):
        state = [tokens[is_real][None], tokens[None, :0]]
        assert decode(uncached, state, [seed], options, rules()) == [together[seed]]
    assert len(set(together)) > 1


def test_beam_search_finds_the_reply_that_greedy_decoding_misses():
    step = markov([[0, 0, 0.6, 0.4], [0] * 4, [0, 0.4, 0.3, 0.3], [0, 0.9, 0.05, 0.05]])
    assert decoded(step, decoding="greedy") == [(2, END)]  # .6 x .4
    assert decoded(step, decoding="beam", beam_width=2) == [(3, END)]  # .4 x .9


def test_sampling_follows_the_top_tokens_at_its_temperature():
    step = markov([[0, 0, 0.6, 0.3, 0.1], *[[0, 1, 0, 0, 0]] * 4])
    drawn = Counter(own[0] for own in decoded(step, 2000, size=5, top_k=2, temperature=0.5))
    assert set(drawn) == {2, 3} and drawn[2] / 2000 == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize("decoding", ["greedy", "beam", "sampling"])
def test_no_reply_is_empty_or_repeats(decoding):
    eager_to_stop = markov([[0.3, 0.69, 0.005, 0.005]] * 4)
    assert all(own[0] > END for own in decoded(eager_to_stop, 5, decoding=decoding))
    loops = markov([[0, 1e-6, 0.6, 0.4]] * 4)
    for tokens in decoded(loops, 5, decoding=decoding):
        trigrams = [tokens[n : n + 3] for n in range(len(tokens) - 2)]
        assert len(set(trigrams)) == len(trigrams) > 1
        assert all(first != second for first, second in itertools.pairwise(tokens))


def test_repeats_by_hand():
    assert sorted(repeats([5, 6, 7, 5, 6, 8, 5, 6])) == [6, 7, 8]


def test_a_wanted_token_is_said_once_it_is_likely_enough_and_before_the_end():
    step = markov([[0, 0, 0.99, 0.01], [0.25] * 4, [0, 0.98, 0.01, 0.01], [0, 1, 0, 0]])
    greedy = DecodingOptions(decoding="greedy")
    assert decode(step, torch.zeros(1), [0], greedy, rules(4)) == [(2, END)]
    assert decode(step, torch.zeros(1), [0], greedy, rules(4)._replace(wanted=3)) == [(2, 3, END)]


def test_repeats_can_be_allowed():
    step = markov([[0, 0, 1, 0], [0.25] * 4, [0, 0.4, 0.6, 0], [0.25] * 4])
    greedy, strict = DecodingOptions(decoding="greedy"), rules(4, max_tokens=3)
    assert decode(step, torch.zeros(1), [0], greedy, strict) == [(2, END)]
    assert decode(step, torch.zeros(1), [0], greedy, strict._replace(may_repeat=True)) == [
        (2, 2, 2)
    ]
