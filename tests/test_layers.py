"""The fast layers against the plain equations, and against PyTorch Geometric's."""

import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from benchmarks.geometric import FastRGCNConv, RGCNConv
from benchmarks.whole_graph import WholeGraphEntities, WholeGraphWords
from talkrec.models.kgsf.model import KGSFConfig, KGSFNetwork, MutualInformation
from talkrec.models.neural.recommender import Batch
from talkrec.nn.bags import Bags
from talkrec.nn.graph_encoders import Edges, FixedVectors, RelationalEncoder, WordEncoder
from talkrec.nn.linear import linear
from talkrec.nn.losses import binary_cross_entropy, cross_entropy
from talkrec.nn.pooling import AttentionPool, rows_in

NODES, DIM, BASES = 60, 8, 3
TARGETS = np.arange(0, NODES, 5)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def random_edges(relations):
    generator = np.random.default_rng(0)
    heads = generator.integers(NODES, size=90)
    tails = (heads + generator.integers(1, NODES, size=90)) % NODES
    return Edges.undirected(heads, generator.integers(relations, size=90), tails, NODES)


def backward_both(ours, theirs):
    weights = torch.randn_like(ours)
    assert_close(ours, theirs)
    (ours * weights).sum().backward()
    (theirs * weights).sum().backward()


@pytest.mark.parametrize("layer", [RGCNConv, FastRGCNConv])
@pytest.mark.parametrize("aggregation", ["mean", "sum"])
def test_relational_encoder_has_the_outputs_and_gradients_of_rgcn(layer, aggregation):
    edges = random_edges(4)
    ours = RelationalEncoder(edges, TARGETS, DIM, BASES, mean=aggregation == "mean")
    theirs = WholeGraphEntities(layer, edges, DIM, BASES, aggregation)
    conv = theirs.conv
    assert len(ours.sources) < NODES

    def whole(bases, root):
        all_bases, all_roots = torch.zeros(BASES, NODES, DIM), torch.zeros(NODES, DIM)
        all_bases[:, ours.sources] = bases.view(-1, BASES, DIM).transpose(0, 1)
        all_roots[TARGETS] = root
        return all_bases, all_roots

    conv.weight.data, conv.root.data = whole(ours.bases.data, ours.root.data)
    conv.comp.data, conv.bias.data = ours.coefficients.data, ours.bias.data.normal_()
    assert_close(ours.all_nodes()[TARGETS], ours())
    backward_both(ours(), theirs()[TARGETS])
    assert_close(whole(ours.bases.grad, ours.root.grad), (conv.weight.grad, conv.root.grad))
    assert_close((ours.coefficients.grad, ours.bias.grad), (conv.comp.grad, conv.bias.grad))


def test_word_encoder_has_the_outputs_and_gradients_of_gcn():
    edges = random_edges(1)
    ours, theirs = WordEncoder(edges, TARGETS, DIM, relu=False), WholeGraphWords(edges, DIM)
    theirs.embeddings.data.zero_()[ours.sources] = ours.embeddings.data
    theirs.conv.lin.weight.data = ours.linear.weight.data
    theirs.conv.bias.data = ours.linear.bias.data.normal_()
    assert_close(ours.all_nodes(), theirs())
    backward_both(ours(torch.arange(len(TARGETS))), theirs()[TARGETS])
    assert_close(ours.embeddings.grad, theirs.embeddings.grad[ours.sources])
    assert_close(ours.linear.weight.grad, theirs.conv.lin.weight.grad)


def test_the_papers_word_encoder_by_hand():
    edges = Edges.undirected(*np.array([[0], [0], [1]]), num_nodes=3)
    encoder = WordEncoder(edges, np.arange(3), 1, relu=True)
    encoder.embeddings.data = torch.tensor([[1.0], [3.0], [-5.0]])
    encoder.linear.weight.data.fill_(2)
    assert encoder(torch.arange(3)).flatten().tolist() == [
        4,
        4,
        0,
    ]  # 2 * (1 + 3) / 2, and relu(-10)


def test_pooling_is_the_plain_equation_and_zero_for_nothing():
    pool, table, lists = AttentionPool(DIM), torch.randn(9, DIM), [[1, 4, 7], [], [4], []]
    plain = [
        (torch.tanh(table[rows] @ pool.projection) @ pool.query).softmax(0).T @ table[rows]
        for rows in lists
    ]
    assert_close(pool(rows_in(table), Bags.of(lists)), torch.cat(plain))
    assert_close(
        pool(rows_in(table), Bags.of(lists).select(np.array([2, 0]))), torch.cat(plain)[[2, 0]]
    )


def alignment(equations, transform):
    layer = MutualInformation(KGSFConfig(dim=1, equations=equations), 3, mean_entities=2)
    layer.transform.weight.data.fill_(transform)
    return layer


def test_the_codes_mutual_information_loss_by_hand():
    layer = alignment("code", 2)
    layer.transform.bias.data.fill_(-1)
    layer.node_bias.data = torch.tensor([0.0, 1, 0])
    losses = layer(torch.tensor([[1.0], [2], [-1]]), torch.ones(2, 1), Bags.of([[0, 1], []]))
    assert losses.tolist() == [(0 + 2**2 + 1) / 2, 0]  # s = (1, 3, -1) and y = (1, 1, 0)


def test_the_papers_mutual_information_loss_by_hand():
    nodes = torch.tensor([[1.0], [0], [-1]])  # g = (3/4, 1/2, 1/4)
    losses = alignment("paper", math.log(3))(nodes, torch.ones(2, 1), Bags.of([[0], []]))
    assert losses.tolist() == pytest.approx([-(3 / 4 - (1 / 2 + 1 / 4) / 2), 0])


def test_both_recommendation_losses_by_hand():
    scores, targets = torch.tensor([[2.0, 1, 1]]).log(), Bags.of([[0, 1]])
    assert cross_entropy(scores, targets).item() == pytest.approx(-math.log(1 / 2 * 1 / 4))
    both = (1 / 2 * 3 / 4 * 3 / 4) * (1 / 2 * 1 / 4 * 3 / 4)
    assert binary_cross_entropy(scores, targets).item() == pytest.approx(-math.log(both))


def test_the_gate_by_hand():
    entities, words = (FixedVectors(torch.tensor(v)) for v in ([[1.0], [2], [4]], [[8.0]]))
    network = KGSFNetwork(entities, words, KGSFConfig(dim=1), num_items=2)
    network.gate.weight.data.zero_()
    network.gate.bias.data.fill_(math.log(3))
    scores = network.scores(Batch(Bags.of([[2]]), Bags.of([[0]]), Bags.of([]), Bags.of([])))
    assert scores[0].tolist() == pytest.approx([7, 14])  # the taste is 3/4 * 8 + 1/4 * 4


@pytest.mark.parametrize("rows", [1, 4, 100])
@pytest.mark.parametrize("outputs", [1000, 1001])
def test_a_linear_map_is_the_same_for_any_number_of_rows(rows, outputs):
    inputs, weight, bias = torch.randn(rows, 256), torch.randn(outputs, 256), torch.randn(outputs)
    assert_close(linear(inputs, weight, bias), inputs @ weight.T + bias, atol=1e-4, rtol=0)
