import math

import pytest
import torch

import talkrec
from talkrec.data.writing import write_catalog, write_json_lines
from talkrec.models.neural.recommender import Batch
from talkrec.models.pcr import PCRConfig, PCRNetwork
from talkrec.nn.bags import Bags
from talkrec.nn.graph_encoders import FixedVectors
from talkrec.testing.bookshop import BOOKS, SHELVES

ENTITIES = [[5, 1, 7], [], [2], [], [6, 0]]
HISTORY = [[0, 3], [1, 2, 4], [], [], [4]]


def plain_taste(network, nodes, entities, history):
    """The paper's equations for one turn."""
    score, pooling = network.config.score, network.config.pooling

    def pool(rows):
        weights = (torch.tanh(rows @ network.pool.projection) @ network.pool.query).softmax(0)
        return (weights * rows).sum(0)

    now, before = nodes[entities], nodes[history]
    mapped = network.map or (lambda rows: rows)
    if pooling == "history" or not entities:
        return mapped(pool(before))
    if not history:
        return pool(now[:0] if pooling == "attended_history" else now)
    logits = {
        "bilinear": network.bilinear(now) @ before.T,
        "dot": now @ before.T,
        "scaled_dot": now @ before.T / math.sqrt(4),
        "cosine": torch.cosine_similarity(now[:, None], before[None], dim=2),
    }[score]
    attended = logits.softmax(1) @ before
    if pooling == "attended_history":
        return pool(attended)
    return pool(torch.cat([mapped(attended if pooling == "flat" else pool(attended)[None]), now]))


@pytest.mark.parametrize("score", ["bilinear", "dot", "scaled_dot", "cosine"])
@pytest.mark.parametrize("pooling", ["hierarchical", "flat", "attended_history", "history"])
@pytest.mark.parametrize("has_map", [False, True])
def test_a_batch_gives_the_plain_equations(score, pooling, has_map):
    torch.manual_seed(0)
    nodes = torch.randn(8, 4)
    config = PCRConfig(dim=4, score=score, pooling=pooling, history_map=has_map)
    network = PCRNetwork(FixedVectors(nodes), config, 5)
    if network.map:
        torch.nn.init.normal_(network.map.weight)
    batch = Batch(Bags.of(ENTITIES), Bags.of([]), Bags.of([]), Bags.of(HISTORY))
    expected = [plain_taste(network, nodes, *own) for own in zip(ENTITIES, HISTORY, strict=True)]
    torch.testing.assert_close(network.taste(nodes, batch), torch.stack(expected))


def test_it_learns_a_taste_that_only_the_history_shows(tmp_path):
    chats = []
    for number in range(400):
        user, visit = number % 40, number // 40
        shelf = [book for book in BOOKS if book["genre"] == list(SHELVES)[user % 4]]
        offer = f"Try {shelf[(user // 4 + visit) % 8]['title']}."
        messages = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": offer}]
        chats.append({"user": f"u{user}", "time": number, "messages": messages})
    (data := tmp_path / "data").mkdir()
    write_catalog(data, BOOKS)
    write_json_lines(data / "chats.jsonl", chats)
    model = talkrec.train(data, tmp_path / "model", model="pcr", task="recommend")
    assert talkrec.evaluate(model, data, history=True)["recommend"]["all"]["recall@10"] > 0.95
    assert talkrec.evaluate(model, data)["recommend"]["all"]["recall@10"] < 0.5

    model.chat("ada").say("I loved The Amber Lantern and The Woven Lantern")
    assert all("Lantern" in item.title for item in model.chat("ada").say("surprise me").items)
