"""The fast pass behind a prefix, against the transformers library's own."""

import numpy as np
import pytest
import torch
from transformers import DynamicCache

from benchmarks.geometric import RGCNConv
from talkrec.nn.frozen_gpt import FrozenGPT, Past
from talkrec.nn.graph_encoders import DenseRelationalEncoder, Edges
from talkrec.text.backbones import Source, open_backbone

IDS = torch.tensor([[5, 9, 33, 70, 8], [41, 7, 0, 0, 0], [12, 90, 91, 0, 0]])
IS_REAL = IDS > 0
IS_PREFIX = torch.tensor([[1, 1, 0], [0, 0, 0], [1, 1, 1]]).bool()


@pytest.fixture(scope="module")
def gpt(backbones):
    return FrozenGPT(open_backbone(Source(str(backbones / "gpt")), "language_model").network)


@pytest.fixture
def prefix(gpt):
    torch.manual_seed(0)
    return [torch.randn(3, 3, 2 * gpt.width, requires_grad=True) for _ in gpt.gpt.h]


def fast(gpt, past, read, columns=slice(None)):
    ids, is_real = IDS[:, columns], IS_REAL[:, columns]
    return gpt(gpt.gpt.wte(ids[is_real]), is_real, past, read)


def library(gpt, prefix, row):
    """One row alone, with no padding, and with the prefix as the library's cache."""
    cache, ids = DynamicCache(), IDS[row][IS_REAL[row]]
    for number, layer in enumerate(prefix if IS_PREFIX[row].any() else ()):
        keys, values = layer[row][IS_PREFIX[row]].unflatten(1, (2, 2, -1)).permute(1, 2, 0, 3)
        cache.update(keys[None], values[None], number)
    positions = torch.arange(len(ids))[None]
    return gpt.gpt(ids[None], cache, position_ids=positions).last_hidden_state[0]


@pytest.mark.parametrize("read", ["all", "last"])
def test_states_and_gradients_are_the_librarys(gpt, prefix, read):
    rows = [library(gpt, prefix, row) for row in range(3)]
    expected = torch.cat(rows if read == "all" else [own[-1:] for own in rows])
    states, _ = fast(gpt, Past.of_prefix(prefix, IS_PREFIX), read)
    torch.testing.assert_close(states, expected, atol=1e-4, rtol=0)
    direction = torch.randn_like(states)
    ours, theirs = (torch.autograd.grad(own, prefix, direction) for own in (states, expected))
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    assert not ours[0][~IS_PREFIX].any() and ours[0][IS_PREFIX].any()


def test_a_token_at_a_time_from_the_cache_gives_the_same_as_one_pass(gpt, prefix):
    start = Past.of_prefix(prefix, IS_PREFIX)
    whole = torch.zeros(3, 5, gpt.width)
    whole[IS_REAL] = fast(gpt, start, "all")[0]
    _, past = fast(gpt, start, "none", slice(2))
    for column in range(2, 5):
        states, past = fast(gpt, past, "all", slice(column, column + 1))
        torch.testing.assert_close(states, whole[IS_REAL[:, column], column], atol=1e-4, rtol=0)


def test_a_shorter_prefix_runs_only_the_first_layers(gpt):
    nothing = Past.of_prefix([torch.zeros(3, 0, 2 * gpt.width)], IS_PREFIX[:, :0])
    first = gpt.gpt(IDS[:1], output_hidden_states=True).hidden_states[1][0, -1]
    torch.testing.assert_close(fast(gpt, nothing, "last")[0][0], gpt.gpt.ln_f(first))


def test_the_dense_r_gcn_is_pytorch_geometrics():
    heads, kinds, tails = np.random.default_rng(0).integers([[12], [3], [12]], size=(3, 30))
    edges, targets = Edges.undirected(heads, kinds, tails, 14), np.array([0, 2, 5, 13])
    encoder, layer = DenseRelationalEncoder(edges, targets, 6, 2), RGCNConv(6, 6, 3, num_bases=2)
    inputs = torch.zeros(14, 6).index_copy(0, torch.from_numpy(encoder.sources), encoder.inputs)
    layer.weight.data, layer.comp.data = encoder.bases.data, encoder.coefficients.data[:, :3].T
    layer.root.data, layer.bias.data = encoder.root.weight.data.T, encoder.root.bias.data
    senders, receivers, relations = torch.from_numpy(np.stack(edges[:3])[:, edges.relations < 3])
    expected = (layer(inputs, torch.stack([senders, receivers]), relations) + inputs)[targets]
    torch.testing.assert_close(encoder(), expected)
    ours, theirs = (
        torch.autograd.grad(own.square().sum(), encoder.inputs) for own in (encoder(), expected)
    )
    torch.testing.assert_close(ours, theirs)
