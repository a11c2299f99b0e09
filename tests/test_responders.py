import json

import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

import talkrec
from talkrec.cli.main import app
from talkrec.evaluation.dataset_report import describe
from talkrec.models import model_class, model_names
from talkrec.models.base import Responder, Response
from talkrec.models.grounded.scenes import Numbering
from talkrec.models.grounded.writer import Written
from talkrec.server.app import create_app
from talkrec.testing.help_desk import facts_about, write_help_desk
from talkrec.testing.responder_contract import CANDIDATES, FACTS, ResponderContract, asked

SMALL = {"dim": 32, "epochs": 3, "learning_rate": 0.02, "dropout": 0}
VARIANTS = [
    *((name, {}) for name in model_names() if issubclass(model_class(name), Responder)),
    ("mem2seq", {"equations": "paper", "pointer": "last", "hops": 1}),
    ("seq2seq", {"attention": "pointer", "cell": "lstm", "fact_tokens": 32}),
    ("seq2seq", {"attention": "none", "layers": 2}),
    ("ccm", {"equations": "paper"}),
    ("nkd", {"variant": "ori", "learning_rate": 0.01}),
    ("nkd", {"variant": "atte", "learning_rate": 0.01}),
    ("tri-lstm", {"network": "memory"}),
]


def run(*arguments, text=None):
    return CliRunner().invoke(app, list(map(str, arguments)), text, catch_exceptions=False).stdout


def small(name):
    if name == "hred":  # a narrow one does not learn to read the question
        return {"epochs": 8}
    slow = {"epochs": 8} if name == "nkd" else {}
    return SMALL | slow | ({} if name == "mem2seq" else {"word_dim": 16})


class TestEveryResponder(ResponderContract):
    @pytest.fixture(scope="class", params=VARIANTS, ids=str)
    @classmethod
    def variant(cls, request):
        return request.param

    @pytest.fixture(scope="class")
    @classmethod
    def name(cls, variant):
        return variant[0]

    @pytest.fixture(scope="class")
    @classmethod
    def settings(cls, variant):
        return small(variant[0]) | variant[1]

    def test_copies_names_that_it_never_saw(self, name, trained, home):
        result = talkrec.evaluate(trained, home / "data")["reply"]
        if name in ("mem2seq", "ccm", "copynet", "gends", "nkd"):
            reply = trained.reply(asked("Where is joe's café?"))
            assert reply.text == "It is on 12 St. Anne's Lane."
            assert reply.facts == [("Joe's Café", "street", "12 St. Anne's Lane")]
            assert result["response_accuracy"] > 0.9 and result["entity_f1"] > 0.9
        else:
            assert result.get("response_accuracy", 0) < 0.7


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    home = write_help_desk(tmp_path_factory.mktemp("desk") / "data").parent
    for name in ("mem2seq", "tri-lstm"):
        talkrec.train(home / "data", home / name, model=name, settings=small(name))
    rows = [f"Shop No {n},{n} Mill Lane,Owner {n}" for n in range(3000)]
    (home / "shops.csv").write_text("\n".join(["name,street,owner", *rows]))
    (home / "replies.txt").write_text("\n".join(CANDIDATES))
    return home


def test_a_file_of_facts_at_the_command_line(desk):
    given = (desk / "mem2seq", "--facts", desk / "shops.csv")
    answer = json.loads(run("reply", *given, "Who runs Shop No 2917?", "--json"))
    assert answer["reply"] == "Ask for Owner 2917 there."
    assert answer["facts"] == [["Shop No 2917", "owner", "Owner 2917"]]
    said = run("chat", *given, text="where is shop no 4?\n")
    assert said == "It is on 4 Mill Lane.\n  [Shop No 4 | street | 4 Mill Lane]\n\n"


def test_a_table_that_fits_the_memory_but_is_far_larger_than_any_in_training(desk):
    facts = facts_about({f"Shop No {n}": (f"{n} Mill Lane", f"Owner {n}") for n in range(120)})
    model = talkrec.load(desk / "mem2seq")
    assert model.reply(asked("Where is Shop No 77?", facts)).text == "It is on 77 Mill Lane."
    assert model.reply(asked("Who runs Shop No 3?", facts)).text == "Ask for Owner 3 there."


@pytest.mark.parametrize("name", ["Mr. Wiggles", "mr wiggles", "Mr Wiggles's"])
def test_a_name_as_people_type_it(name, desk):
    facts = facts_about({"iFix": ("Quay Street", "Ann"), "Mr. Wiggles": ("Elm Road", "Bo")})
    reply = talkrec.load(desk / "mem2seq").reply(asked(f"Where is {name}?", facts))
    assert reply.facts == [("Mr. Wiggles", "street", "Elm Road")]


@pytest.mark.parametrize(
    ("text", "facts"), [("Where is Dumbo?", FACTS), ("Who runs iFix?", [("iFix", "diet", "Hay")])]
)
def test_a_guess_is_not_said(text, facts, desk):
    reply = talkrec.load(desk / "mem2seq").reply(asked(text, facts))
    assert not reply.facts and "Hay" not in reply.text and "Street" not in reply.text


def test_an_unanswered_exchange_is_known_after_a_change_of_language(desk):
    model = talkrec.load(desk / "mem2seq")
    chat = model.chat()
    assert chat.say("小飞象在哪里？", facts=FACTS).source == "fallback"
    chat.say("Where is iFix? I would like to go there today.")
    assert len(model.situation(chat.messages).context.turns) == 2


def test_check_counts_a_tail_only_where_it_is_said_whole(tmp_path):
    facts = [("Shop", "floor", "1"), ("Shop", "street", "Quay Street")]
    chats = [
        {"messages": [*asked("Where?")["messages"], {"role": "assistant", "content": text}]}
        | {"facts": facts}
        for text in ("At 10.", "On floor 1.", "On quay street.", "On the quay.")
    ]
    (tmp_path / "train.jsonl").write_text("\n".join(map(json.dumps, chats)))
    report = "\n".join(describe(talkrec.load_dataset(tmp_path)))
    assert "4 assistant messages, 2 with the tail" in report


def test_the_model_does_not_read_an_exchange_that_had_no_answer(desk):
    model = talkrec.load(desk / "mem2seq")
    chat = model.chat()
    assert chat.say("Where is Dumbo?", facts=FACTS).source == "fallback"
    assert chat.say("Where is iFix?").text == "It is on Quay Street."
    assert [turn.text for turn in model.situation(chat.messages).context.turns] == [
        "Where is iFix?",
        "It is on Quay Street.",
    ]


def test_a_files_relations_are_checked(desk, tmp_path, caplog):
    (tmp_path / "a.csv").write_text(",shop,road\n0,iFix,Elm Road\n")
    with pytest.raises(talkrec.TalkrecError, match=r"knows none of the relations in .*: road"):
        talkrec.load(desk / "mem2seq", facts=tmp_path / "a.csv")
    (tmp_path / "a.csv").write_text("shop,Street,remarks\niFix,Elm Road,new\n")
    talkrec.load(desk / "mem2seq", facts=tmp_path / "a.csv")
    assert "a.csv: remarks." in caplog.text
    with pytest.raises(talkrec.TalkrecError, match=r"\[head, relation, tail\]"):
        talkrec.load(desk / "mem2seq").reply(asked("Where?", [["iFix", "street"]]))


def test_check_lists_the_relations_and_counts_the_copies(desk):
    report = run("check", desk / "data")
    assert "  street: 1,199" in report and "40 assistant messages, 40 with the tail" in report
    assert "aliases" not in report.partition("train:")[2]


def test_approved_replies_are_ranked(desk):
    folder = desk / "tri-lstm"
    reply = talkrec.load(folder, replies=desk / "replies.txt").chat().say("Where is iFix?")
    assert [own.reply for own in reply.candidates] == CANDIDATES[::-1]
    for fails in (lambda model: model.reply("Where is iFix?"), lambda model: model.chat()):
        with pytest.raises(talkrec.TalkrecError, match="--replies"):
            fails(talkrec.load(folder))


def test_a_file_that_a_model_cannot_use_is_refused(desk, kbrd_folder):
    with pytest.raises(talkrec.TalkrecError, match="kbrd reads no facts"):
        talkrec.load(kbrd_folder, facts=desk / "shops.csv")
    with pytest.raises(talkrec.TalkrecError, match="mem2seq ranks no replies"):
        talkrec.load(desk / "mem2seq", replies=desk / "replies.txt")


def test_facts_over_http(desk, tmp_path):
    table = tmp_path / "facts.csv"
    table.write_text("name,street\nOld Shop,Elm Road\n")
    app = create_app(desk / "mem2seq", str(tmp_path / "db"), facts=table)
    with TestClient(app, "http://localhost") as client:
        turn = client.post("/v1/reply", json=asked("Where is iFix?")).json()
        assert turn["facts"] == [["iFix", "street", "Quay Street"]]
        chat = "/v1/conversations/" + client.post("/v1/conversations").json()["id"]
        client.post(f"{chat}/messages", json={"content": "Where is iFix?", "facts": FACTS})
        stored = client.get(chat).json()["messages"]
        assert (len(stored[0]["facts"]), stored[1]["used_facts"]) == (4, turn["facts"])
        table.write_text("name,street\nOld Shop,Long Acre\n")
        app.state.service.model.refresh()
        turn = client.post("/v1/reply", json=asked("Where is Old Shop?", [])).json()
        assert turn["reply"] == "It is on Long Acre."
        assert client.post("/v1/recommend", json=asked("hello")).status_code in (400, 422)


def test_with_a_catalogue_it_names_only_what_may_be_offered(bookshop, tmp_path):
    model = talkrec.train(bookshop, tmp_path / "model", model="mem2seq", settings=SMALL)
    reply = model.reply("I hated the amber orchard. A romance under $10, please")
    assert (reply.template, [item.id for item in reply.items]) == ("Try [ITEM].", ["b21"])
    assert model.reply("I loved the amber ledger, it was so puzzling").items[0].id[:2] == "b1"
    stubborn = Response("Try The Amber Orchard.")
    model.model.respond = lambda contexts, allowed: [[stubborn]]
    assert model.reply("I hated the amber orchard.").source == "fallback"


def test_a_copied_head_of_a_fact_from_an_unread_turn_can_be_spelt(bookshop, tmp_path):
    settings = small("seq2seq") | {"attention": "pointer", "fact_tokens": 32, "vocabulary": 5}
    model = talkrec.train(
        bookshop, tmp_path / "m", model="seq2seq", settings=settings | {"epochs": 1}
    )
    roles, texts = ("user", "assistant", "user"), ("I loved The Amber Ledger", "Good.", "By whom?")
    messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]
    writer = model.model
    scene, numbers = writer.scene(model.situation(messages).context), Numbering(writer.symbols)
    head = Written([numbers["the amber ledger"]], [0])
    assert writer.spelt(scene, numbers, head) == ["the amber ledger"]


STUDY = """
title = "Desk"
data.desk.folder = "data"
budgets.quick.reply_settings = { dim = 16, epochs = 1 }
sheet = { rows = ["Mem2Seq", "Seq2Seq"], criteria = ["appropriateness"], turns = 3 }

[rows]
Mem2Seq = { model = "mem2seq", task = "reply" }
Valid = { model = "mem2seq", task = "reply", split = "valid" }
Seq2Seq = { model = "seq2seq", task = "reply" }

[[tables]]
title = "Streets"
rows = ["Valid"]
view = "tag:street"
metrics = ["entity_recall"]

[[cases]]
title = "Case"
rows = ["Mem2Seq"]
user = ["Where is <b>?"]
facts = [["<b>", "street", "Elm Road"]]
pointer = true
"""


def test_a_study_with_splits_tags_a_heat_map_and_a_sheet(desk):
    (desk / "study.toml").write_text(STUDY)
    results = talkrec.experiment(desk / "study.toml", desk / "out")
    [folder] = desk.glob("out/runs/mem2seq-*/model")
    expected = talkrec.evaluate(folder, desk / "data", split="valid")["reply_by_tag"]["tag:street"]
    [table] = results["tables"]
    assert table["count"] == expected["replies"]
    assert table["rows"]["Valid"]["entity_recall"]["mean"] == expected["entity_recall"]
    chances = results["cases"][0]["pointers"]["Mem2Seq"]["chances"]
    assert list(map(sum, chances)) == pytest.approx([1] * len(chances), abs=1e-4)
    assert "<b>" not in (desk / "out/study-quick.html").read_text()
    assert "reply_b,appropriateness\n" in (desk / "out/study-quick-sheet.csv").read_text()
