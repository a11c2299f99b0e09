import numpy as np
import pytest

import talkrec
from talkrec.data.context import Context, SharedFacts, Turn
from talkrec.data.conversation import Message
from talkrec.data.fact_files import read_facts, read_replies
from talkrec.metrics.grounding import accuracies, entity_ratios
from talkrec.metrics.replies import Replies, reply_figures
from talkrec.text.knowledge import NAME, Knowledge
from talkrec.text.linker import Linker
from talkrec.text.phrases import Phrases, said_in

CONCEPTS = [("dog", "IsA", "pet"), ("bone", "RelatedTo", "dog"), ("dog", "IsA", "the")]
CONCEPTS += [("ice_cream", "IsA", "frozen_dessert"), ("the", "IsA", "article")]


@pytest.fixture(scope="module")
def graph(bookshop):
    return talkrec.load_dataset(bookshop).graph


def facts_for(graph, text, most=64, facts=(), allowed=None):
    context = Context(Linker(graph, "en").link_turns([Message("user", text)]), facts=tuple(facts))
    return Knowledge(graph, CONCEPTS, "en").facts_for(context, most, allowed)


def test_a_name_is_one_token_and_the_longest_wins(graph):
    phrases = Phrases(["Quay Street", "12 Quay Street", "北京路"])
    [turn] = Linker(graph, "en").link_turns(
        [Message("user", "the amber ledger's at 12 quay street 北京路")]
    )
    expected = ["The Amber Ledger", "'s", "at", "12 Quay Street", "北京路"]
    assert said_in(turn, graph, phrases).spellings == expected
    assert said_in(Turn("user", "api_call 12 Quay"), graph, phrases).keys == [
        "api_call",
        "12",
        "quay",
    ]


def test_concepts_are_found_from_either_end_and_stop_words_are_none(graph):
    facts = facts_for(graph, "The dog likes ice cream")
    assert {(f.source, f.name) for f in facts} == {
        ("dog", "pet"),
        ("dog", "bone"),
        ("ice cream", "frozen dessert"),
    }
    assert {fact.source for fact in facts_for(graph, "The dog likes ice cream", 2)} == {
        "dog",
        "ice cream",
    }


@pytest.mark.parametrize("others", [0, 500])
def test_a_conversations_facts_hide_the_shared_ones(graph, others):
    table = [(f"Shop {n}", "street", f"Lane {n}") for n in range(others)]
    table += [("iFix", "street", "Long Acre"), ("iFix", "opens", "nine")]
    own = (("ifix", "Street", "Quay Street"), ("Orla", "opens", "ten"))
    context = Context(
        (Turn("user", "Where is iFix?"),), facts=own, shared=SharedFacts(tuple(table))
    )
    facts = Knowledge(graph, [], "en").facts_for(context, 8)
    assert [fact.name for fact in facts[:5]] == ["ifix", "Quay Street", "nine", "Orla", "ten"]


def test_given_facts_hide_the_graphs_own(graph):
    facts = facts_for(graph, "the amber ledger", facts=[("item:b10", "Price", "1")])
    assert [fact.name for fact in facts if fact.relation == "[price]"] == ["1"]
    assert "[author]" in {fact.relation for fact in facts}


def test_no_fact_leads_to_a_barred_item(graph):
    allowed = np.arange(graph.num_items) % 2 == 0
    given = [("a list", "has", graph.name(1)), ("a list", "has", graph.name(2))]
    items = {fact.item for fact in facts_for(graph, "a fantasy", facts=given, allowed=allowed)}
    assert len(items) > 3 and all(allowed[item] for item in items - {-1})


def test_a_large_table_gives_the_rows_that_are_named(graph):
    table = [(f"Shop {n}", "town", f"Town {n // 2}") for n in range(5000)]
    facts = facts_for(graph, "is shop 77 in town 2000?", 6, table)
    assert [fact.name for fact in facts if fact.relation == NAME] == [
        "Shop 77",
        "Shop 4000",
        "Shop 4001",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "head,relation,tail\nKa,street,Elm Road\nKa,owner,Al\nKa,owner,Bo\n",
        "Our shops\n\nStreet;Name;Owner\nElm Road;Ka;Al | Bo\n",
        "shop,street,owner,phone\nKa,Elm Road,Al|Bo,\n",
    ],
)
def test_a_table_of_facts_in_either_layout(tmp_path, text):
    (tmp_path / "facts.csv").write_text(text)
    expected = (("Ka", "street", "Elm Road"), ("Ka", "owner", "Al"), ("Ka", "owner", "Bo"))
    assert read_facts(tmp_path / "facts.csv") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name\nKa\n", "it has one column"),
        ("name,street\n,Elm Road\n", 'line 2: its "name" is empty'),
        ("head,relation\nKa,street\n", 'no column "tail"'),
        ("name,street\n", "holds no facts"),
    ],
)
def test_a_faulty_table_of_facts(tmp_path, text, message):
    (tmp_path / "facts.csv").write_text(text)
    with pytest.raises(talkrec.TalkrecError, match=message):
        read_facts(tmp_path / "facts.csv")


def test_replies_as_lines_or_as_a_column(tmp_path):
    (tmp_path / "a.txt").write_text("Yes, sure.\r\n\r\nNo.\r\nNo.", "utf-16")
    (tmp_path / "a.csv").write_text('id,Reply\n1,"Yes, sure."\n2,No.\n')
    assert (
        read_replies(tmp_path / "a.txt")
        == read_replies(tmp_path / "a.csv")
        == ("Yes, sure.", "No.")
    )


def test_the_metrics_by_hand():
    conversations = np.array([0, 0, 1])
    said, true = [{"a", "b", "c"}, {"a"}, {"d"}], [{"a"}, set(), {"d", "e"}]
    ratios = entity_ratios(said, true) | accuracies(np.array([True, False, True]), conversations)
    figures = reply_figures(Replies(["x"] * 3, conversations, ratios=ratios))
    assert {name: figures[name][0] for name in ratios} == pytest.approx(
        {"entity_precision": 2 / 5, "entity_recall": 2 / 3, "entity_f1": 1 / 2}
        | {"entity_f1/reply": (1 / 2 + 2 / 3) / 2, "entity_count": 5 / 3}
        | {"response_accuracy": 2 / 3, "dialogue_accuracy": 1 / 2}
    )


@pytest.mark.parametrize("end", ["", ",", ";", "\t"])
def test_a_separator_that_ends_each_line_is_no_part_of_a_reply(end, tmp_path):
    (tmp_path / "a.csv").write_text(f'reply{end}\n"Yes, it is."{end}\nNo.{end}\n')
    assert read_replies(tmp_path / "a.csv") == ("Yes, it is.", "No.")
