"""The networks that reply from facts, against their equations written out plainly."""

import math

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from talkrec.models.grounded.batches import Batch, Sheet
from talkrec.models.grounded.ccm import CCMConfig, CCMNetwork, FlatNetwork, TripleConfig
from talkrec.models.grounded.config import SpeakerConfig
from talkrec.models.grounded.gends import GenDSConfig, GenDSNetwork
from talkrec.models.grounded.mem2seq import Mem2SeqConfig, Mem2SeqNetwork
from talkrec.models.grounded.nkd import NKDConfig, NKDNetwork
from talkrec.models.grounded.scenes import Symbols
from talkrec.models.grounded.seq2seq import HREDConfig, HREDNetwork, Seq2SeqConfig, Seq2SeqNetwork
from talkrec.models.grounded.speaker import Chances, Speaker
from talkrec.models.grounded.transe import TransE
from talkrec.models.grounded.tri_lstm import SelectorConfig, SelectorNetwork
from talkrec.text.knowledge import NAME
from talkrec.text.templates import ASSISTANT, END, SPECIAL, START, USER

WORDS = [*SPECIAL, *"abcde"]
SYMBOLS = Symbols(
    {"words": WORDS, "spellings": WORDS, "relations": [NAME, "[r]"], "names": ["x", "y"]}
    | {"only_copied": [], "has_capitals": False, "may_guess": True}
)
A, B, C, D, E, _, R, X, Y, NEW = range(len(SPECIAL), len(SYMBOLS) + 1)
SIZES = {"dim": 6, "word_dim": 4, "dropout": 0}


def sheet(turns, facts, reply):
    said = [
        (word, speaker, len(turns) - 1 - n)
        for n, turn in enumerate(turns)
        for speaker in [ASSISTANT if n % 2 else USER]
        for word in (speaker, *turn)
    ]
    rows = np.array([(*fact, 0, 0, 1, 0, 0, 0) for fact in facts]).reshape(-1, 9)
    return Sheet(np.array(said), rows, np.array([*reply, END]))


SHEETS = [
    sheet([[A, B]], [(A, R, C), (B, R, NEW), (A, R, X)], [D, NEW, C]),
    sheet([[A], [E, E, D], [C, B, A, NEW]], [], [A]),
    sheet([[B]], [(B, R, A)] * 5, [Y, A, B, C, D, E]),
]
ONE = Batch.of(SHEETS[:1])


def built(kind, *arguments, **options):
    torch.manual_seed(0)
    network = kind(*arguments, **options).eval().requires_grad_(False)
    if hasattr(network, "entities"):
        network.entities.normal_()
    return network


def speakers():
    for attention, cell in (("none", "gru"), ("additive", "lstm"), ("pointer", "gru")):
        config = Seq2SeqConfig(**SIZES, attention=attention, cell=cell, layers=2)
        yield built(Seq2SeqNetwork, config, SYMBOLS)
    yield built(HREDNetwork, HREDConfig(**SIZES), SYMBOLS)
    yield built(GenDSNetwork, GenDSConfig(**SIZES), SYMBOLS)
    for copies in (False, True):
        yield built(FlatNetwork, TripleConfig(**SIZES), SYMBOLS, copies=copies)
    for equations in ("code", "paper"):
        yield built(CCMNetwork, CCMConfig(**SIZES, equations=equations), SYMBOLS)
        yield built(Mem2SeqNetwork, Mem2SeqConfig(dim=6, equations=equations), SYMBOLS)
    for variant in ("ori", "gated", "atte"):
        yield built(NKDNetwork, NKDConfig(**SIZES, variant=variant, similar=2), SYMBOLS, [X, Y, A])


@pytest.mark.parametrize("network", list(speakers()), ids=lambda own: type(own).__name__)
class TestEverySpeaker:
    def test_padding_changes_no_loss(self, network):
        alone = torch.cat([network(Batch.of([own])) for own in SHEETS])
        assert torch.allclose(network(Batch.of(SHEETS)), alone, rtol=1e-4)
        assert alone.max() < 100

    def test_step_by_step_is_the_whole_pass(self, network):
        batch = Batch.of(SHEETS)
        tokens = F.pad(batch.replies[:, :-1], (1, 0), value=START)
        whole, state = network.advance(tokens, network.start(batch))[0], network.start(batch)
        for step in range(tokens.shape[1]):
            outlook, state = network.advance(tokens[:, step : step + 1], state)
            for ours, theirs in zip(outlook, whole, strict=True):
                assert ours is None or torch.allclose(ours[:, 0], theirs[:, step], atol=1e-4)


@pytest.mark.parametrize(
    ("loss", "at_last", "chance"),
    [
        ("mixture", False, 0.75 * 0.1 + 0.25 * 0.7),
        ("branch", False, 0.7 * 0.25 * 0.25),
        ("both", False, 0.1 * 0.7 * 0.25),
        ("both", True, 0.1 * 0.2 * 0.25),
    ],
)
def test_the_losses_by_hand(loss, at_last, chance):
    speaker = Speaker(SpeakerConfig(), SYMBOLS, 1)
    speaker.loss, speaker.points_at_last = loss, at_last
    chances = Chances(
        torch.full((1, len(WORDS)), 0.1).log(),
        torch.tensor([[0.5, 0.3, 0.2]]).log(),
        torch.tensor([0.25]).logit(),
        torch.tensor([[A, B, A]]),
    )
    speaker.forced = lambda batch: (chances, None, None)
    batch = ONE._replace(replies=torch.tensor([[A]]))
    assert speaker(batch).item() == pytest.approx(-math.log(chance))


def test_a_tokens_cells_and_its_word_add_up_in_decoding():
    words = torch.zeros(1, len(WORDS)).index_put(
        (torch.tensor(0), torch.tensor([A, C])), torch.tensor([0.2, 0.8])
    )
    pointer, emits = torch.tensor([[0.3, 0.2, 0.5]]), torch.tensor([[A, NEW, A]])
    chances = Chances(words.log(), pointer.log(), torch.zeros(1), emits)
    [scores] = Speaker(SpeakerConfig(), SYMBOLS, 1).choices(chances).exp().tolist()
    assert [scores[A], scores[C], *scores[len(WORDS) :]] == pytest.approx([0, 0.4, 0, 0.1, 0.5])


@pytest.mark.parametrize("hops", [1, 3])
@pytest.mark.parametrize("equations", ["code", "paper"])
def test_mem2seq_is_its_equations(equations, hops):
    network = built(Mem2SeqNetwork, Mem2SeqConfig(dim=6, hops=hops, equations=equations), SYMBOLS)
    for table in (*network.encoder_tables, *network.decoder_tables):
        table.mul_(5)
    [cells] = network.cells(ONE, torch.zeros(1, len(SYMBOLS), dtype=torch.bool))

    def vectors(table, bags):
        return torch.stack([table[bag[bag > 0]].sum(0) for bag in bags])

    read = cells[3:] if equations == "paper" else cells
    tables = [torch.ones(len(read), 6), *(vectors(own, read) for own in network.encoder_tables)]
    query = torch.zeros(6)
    for hop in range(hops):
        output = (tables[hop] @ query).softmax(0) @ tables[hop + 1]
        query = query + output
    first = output if equations == "paper" else query
    hidden = network.decoder.layers[0](network.decoder_tables[0][START][None], first[None])[0][0]
    tables, query, outputs = [vectors(own, cells) for own in network.decoder_tables], hidden, []
    for hop in range(hops):
        pointer = (tables[hop] @ query).softmax(0)
        outputs.append(pointer @ tables[min(hop + 1, len(tables) - 1)])
        query = query + outputs[-1]
    words = network.output(torch.cat([hidden, outputs[0]])).log_softmax(0)

    chances = network.forced(ONE)[0]
    assert torch.allclose(chances.words[0], words, atol=1e-4)
    pointer[3] = 0  # the speaker's own token is read, and never copied
    pointer /= pointer.sum()
    assert torch.allclose(
        (chances.pointer[0].exp() * chances.gate[0].sigmoid())[:-1], pointer[:-1], atol=1e-4
    )


@pytest.mark.parametrize("equations", ["code", "paper"])
def test_ccms_graph_attention_is_its_equations(equations):
    network = built(CCMNetwork, CCMConfig(**SIZES, entity_dim=3, equations=equations), SYMBOLS)
    state, hidden = network.start(ONE), torch.randn(6)
    graphs, triples = [[0, 2], [1]], state.triples[0]
    heads, relations, tails = triples.chunk(3, 1)
    ends = torch.cat([heads, tails], 1)
    scores = (network.of_relation(relations) * network.of_ends(ends).tanh()).sum(1)
    vectors = torch.stack([scores[own].softmax(0) @ ends[own] for own in graphs])
    inputs = network.interpreted(ONE, state.triples)[0][0, :, -6:]
    assert torch.allclose(inputs, torch.cat([network.no_graph[None], vectors]), atol=1e-5)

    if equations == "paper":
        attention = network.graph_attention
        outer = attention.weigh((attention.queries(hidden) + attention.keys(vectors)).tanh())[:, 0]
    else:
        outer = vectors @ network.graph_query(hidden)
    pointer = torch.zeros(3)
    for own, share in zip(graphs, outer.softmax(0), strict=True):
        pointer[own] = share * (triples[own] @ network.triple_query(hidden)).softmax(0)
    read, logs = network.consulted(hidden[None, None], state)
    assert torch.allclose(logs.exp()[0, 0], pointer, atol=1e-5)
    assert torch.allclose(
        read[0, 0], torch.cat([outer.softmax(0) @ vectors, pointer @ triples]), atol=1e-5
    )


def test_transes_distance_by_hand():
    transe = TransE(3, 2)
    transe.table.data = torch.tensor([[2.0, 0], [2, 5], [0, 3]])
    assert transe.distances(torch.tensor([[0, 1, 2]])).item() == pytest.approx(5)


def test_nkd_diffuses_to_unsaid_entities_and_sees_the_reply_only_in_training():
    network = built(NKDNetwork, NKDConfig(**SIZES, facts=5, similar=1), SYMBOLS, [X, Y, B])
    batches = [Batch.of([sheet([[B]], [(B, R, A)], [own])]) for own in (X, Y)]
    first, second = (network.start(batch).emits[0, -1] for batch in batches)
    assert first == second != B
    assert [network.train().start(batch).emits[0, -1] for batch in batches] == [X, Y]


def test_nkds_mask_stops_an_item_once_it_is_said():
    network = built(NKDNetwork, NKDConfig(**SIZES), SYMBOLS, [])
    before = network.start(ONE)
    after = network.advance(torch.tensor([[START, NEW]]), before)[1]
    assert (before.tracker[0, :3] > 0).all()
    assert after.tracker[0, :3].tolist() == [before.tracker[0, 0], 0, before.tracker[0, 2]]


@pytest.mark.parametrize("kind", ["lstm", "memory"])
def test_the_selectors_are_their_equations(kind):
    network = built(
        SelectorNetwork, SelectorConfig(**SIZES, network=kind), SYMBOLS, reads_facts=True
    )
    triples = torch.stack([ONE.sources, ONE.relations, ONE.targets], 2)[0]
    [message], [reply] = network.text(ONE.words), network.text(ONE.replies)
    if kind == "lstm":
        states = network.assertion_encoder.layers[0](network.words(triples))[0][:, -1]
        matches = network.of_assertion(states) @ reply
        expected = network.of_message(message) @ reply + matches.max()
    else:
        assertions = network.words(triples).sum(1) / 3**0.5
        matches = assertions @ message
        expected = (message + matches.softmax(0) @ assertions) @ reply
    logits, winners = network.scores(network.encoded(ONE), reply[None, None])
    assert (logits.item(), winners.item()) == (pytest.approx(expected.item()), matches.argmax())
