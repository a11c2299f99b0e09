"""Each network's fast path against its plain equations."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from talkrec.data.context import Context, Mention, Turn
from talkrec.models.autorec import AutoRecNetwork
from talkrec.models.kbrd import KBRDConfig, VocabularyBias
from talkrec.models.kgsf.replies import KGSFReplyConfig, KGSFReplyNetwork, Nodes
from talkrec.models.neural.recommender import Batch
from talkrec.models.neural.reply_network import Prompt, ReplyBatch
from talkrec.models.redial.model import Denoising, SwitchingDecoder
from talkrec.models.redial.sentiment import Sentiment
from talkrec.models.transformer import TransformerConfig, TransformerNetwork
from talkrec.nn.bags import Bags
from talkrec.nn.recurrent import BiEncoder
from talkrec.text.templates import ASSISTANT, END, ITEM, SPECIAL, START, USER, Vocabulary

SIZE, SMALL = 12, {"reply_dim": 8, "reply_hidden": 8}
TOKENS = [[USER, 7, 8, ASSISTANT, 9, USER, 10], [8, USER, 11], [USER, ITEM]]
REPLIES = [[7, END], [9, ITEM, 8, 10, END], [ITEM, 11, END]]
WORDS, ENTITIES = [[1, 2, 3], [], [2]], [[0, 1, 2], [2], []]
WORD_TOKENS, ENTITY_TOKENS = torch.tensor([0, 7, 9, 0]), torch.tensor([ITEM, ITEM, 9])


def kgsf(**settings):
    words, entities = Nodes(torch.randn(4, 6), WORD_TOKENS), Nodes(torch.randn(3, 6), ENTITY_TOKENS)
    network = KGSFReplyNetwork(KGSFReplyConfig(**SMALL, **settings), SIZE, words, entities)
    return network, [Bags.of(WORDS), Bags.of(ENTITIES), torch.randn(3, 12)]


NETWORKS = {
    "transformer": lambda: (TransformerNetwork(TransformerConfig(**SMALL), SIZE), []),
    "kbrd": lambda: (VocabularyBias(KBRDConfig(dim=6, **SMALL), SIZE), [torch.randn(3, 6)]),
    "redial": lambda: (SwitchingDecoder(SIZE, 8), []),
    "kgsf": kgsf,
    "kgsf paper": lambda: kgsf(equations="paper"),
    "kgsf paper, copy alone": lambda: kgsf(equations="paper", graph_attention=False),
    "kgsf no attention": lambda: kgsf(graph_attention=False),
    "kgsf no copy": lambda: kgsf(copy_head=False),
}


def built(name):
    torch.manual_seed(0)
    network, knowledge = NETWORKS[name]()
    return network, ReplyBatch(Prompt(Bags.of(TOKENS), knowledge), Bags.of(REPLIES))


def first_step(network, prompt):
    """The top states and the chances of each reply's first token."""
    state, head = network.start(prompt)
    states, state = network.advance(torch.full((3, 1), START), state)
    return states[:, 0], head(states[:, 0], torch.arange(3), state).softmax(1)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_padded_batch_gives_the_losses_of_single_steps_alone(name):
    network, batch = built(name)
    expected = []
    for number, reply in enumerate(REPLIES):
        state, head = network.start(batch.select(torch.tensor([number]).numpy()).prompt)
        loss = 0
        for before, token in zip([START, *reply], reply, strict=False):
            states, state = network.advance(torch.tensor([[before]]), state)
            loss -= head(states[:, 0], torch.tensor([0]), state).log_softmax(1)[0, token]
        expected.append(loss)
    torch.testing.assert_close(network(batch), torch.stack(expected))


@pytest.mark.parametrize("name", NETWORKS)
def test_the_loss_reaches_every_weight_the_copy_heads_included(name):
    network, batch = built(name)
    network(batch).sum().backward()
    for key, weights in network.named_parameters():
        assert weights.grad.isfinite().all() and weights.grad.any(), key


def test_kbrds_bias_is_added_to_the_logits():
    network, batch = built("kbrd")
    states, chances = first_step(network, batch.prompt)
    first, _, second = network.bias
    bias = second(first(batch.prompt.knowledge[0]).relu())
    torch.testing.assert_close(
        chances, (states @ network.transformer.embeddings.T + bias).softmax(1)
    )


def test_the_codes_copy_head_adds_logits_to_keywords_alone():
    network, batch = built("kgsf")
    states, chances = first_step(network, batch.prompt)
    copy, mask = network.copy, torch.zeros(SIZE)
    mask[[ITEM, 7, 9]] = 1
    key = copy.from_context(batch.prompt.knowledge[2]) + states @ copy.from_state.T
    logits = states @ network.transformer.embeddings.T + mask * copy.output(key)
    torch.testing.assert_close(chances, logits.softmax(1))


def test_the_codes_copy_head_follows_its_weights_after_more_training():
    network, batch = built("kgsf")
    with torch.no_grad():
        before = network.eval()(batch)
        network.train().copy.from_state.mul_(3)
        after = network(batch)
        torch.testing.assert_close(network.eval()(batch), after)
    assert not torch.allclose(before, after)


def test_the_papers_copy_head_adds_the_chances_of_the_nodes():
    network, batch = built("kgsf paper")
    states, chances = first_step(network, batch.prompt)
    for turn, state in enumerate(states):
        odds = (network.transformer.embeddings @ state).exp()
        for graph, nodes in zip(network.graphs, (WORDS[turn], ENTITIES[turn]), strict=True):
            for node in nodes:
                if token := graph.tokens[node]:
                    odds[token] += (
                        network.copy(graph.widen(graph.vectors[node])).tanh() @ state
                    ).exp()
        torch.testing.assert_close(chances[turn], odds / odds.sum())


def test_the_switch_shares_the_chances_between_words_and_the_slot():
    network, batch = built("redial")
    states, chances = first_step(network, batch.prompt)
    context = network.start(batch.prompt)[0].context
    switch = network.switch(torch.cat([context, states], 1)).sigmoid()
    is_word = torch.arange(SIZE) != ITEM
    torch.testing.assert_close(chances[:, ITEM], 1 - switch[:, 0])
    torch.testing.assert_close(
        chances[:, is_word], switch * network.words(states)[:, is_word].softmax(1)
    )


def test_the_utterance_encoder_is_pytorchs_bidirectional_gru():
    ours, theirs, vectors = (
        BiEncoder("gru", 5, 3),
        nn.GRU(5, 3, bidirectional=True),
        torch.randn(SIZE, 5),
    )
    backwards = {f"{key}_reverse": own for key, own in ours.backwards.state_dict().items()}
    theirs.load_state_dict(ours.forwards.state_dict() | backwards)
    expected = torch.stack([theirs(vectors[own])[1].flatten() for own in TOKENS])
    torch.testing.assert_close(ours(vectors, Bags.of(TOKENS)), expected)


def test_sentiment_reads_no_later_turn_and_tells_items_apart():
    torch.manual_seed(0)
    sentiment = Sentiment(Vocabulary([*SPECIAL, "good", "bad"]), 4)
    turns = (
        Turn("user", "A good B bad", (Mention(3, 0, 1), Mention(5, 7, 8)), (3, 5)),
        Turn("assistant", "C good", (Mention(4, 0, 1),), (4,)),
        Turn("user", "bad"),
    )
    contexts = [Context(turns[:end]) for end in range(4)]
    together = sentiment.likings(contexts)
    assert together == [pytest.approx(sentiment.likings([own])[0], abs=1e-6) for own in contexts]
    assert [set(own) for own in together] == [set(), {3, 5}, {3, 4, 5}, {3, 4, 5}]
    assert len({together[1][3], together[1][5], together[3][3]}) == 3


def test_denoising_shows_some_ratings_and_scores_all():
    network, shown = AutoRecNetwork(4, 6), []
    network.items.register_forward_pre_hook(lambda _, inputs: shown.append(inputs[2]))
    items = Bags.of([[0, 1, 2, 3]] * 200)
    batch = Batch(items, items, items, items, items._replace(values=torch.ones(800)))
    losses = Denoising(network)(batch)
    assert set(shown[0].view(200, 4).sum(1).tolist()) == {1, 2, 3}
    rebuilt = network.output(torch.full((4,), 0.5))[:4].sigmoid()  # the input rows start at zero
    torch.testing.assert_close(losses[0], F.mse_loss(rebuilt, torch.ones(4), reduction="sum"))
