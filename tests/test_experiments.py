import json
import logging
from pathlib import Path

import pytest

import talkrec
from talkrec.data.context import LinkedConversation, Turn, with_history
from talkrec.data.conversation import Conversation
from talkrec.experiments.controls import with_swapped_histories
from talkrec.experiments.report import as_markdown
from talkrec.experiments.results import verdict_on
from talkrec.experiments.study import SHIPPED, read_study
from talkrec.training.state_files import read_state

RESULTS = Path(__file__).parents[1] / "docs" / "experiments"
STUDY = """
title = "Books <script>"
samples = ["Replies"]
conversations_per_user = true
data.shop.folder = '{folder}'
budgets.quick = {{ seeds = [0, 1], reply_settings = {{ reply_dim = 16, reply_epochs = 1 }} }}

[rows]
"Popular | $x$ <b>" = {{ model = "popularity" }}
KBRD = {{ model = "kbrd", settings = {{ dim = 16, epochs = 2, curve_points = 2 }} }}
Replies = {{ model = "transformer", task = "reply" }}
Greedy = {{ model = "transformer", task = "reply", decoding = {{ decoding = "greedy" }} }}

[[tables]]
title = "Ranking"
rows = ["Popular | $x$ <b>", "KBRD"]
reference = "KBRD"
t_test = true
published.KBRD = {{ "recall@10" = 0.125 }}

[[tables]]
title = "Curves"
rows = ["KBRD"]
plot = "curves"

[[tables]]
title = "Wording"
rows = ["Replies", "Greedy"]
reference = "Greedy"
plot = "line"

[[claims]]
text = "The graph helps."
better = "KBRD"
than = ["Popular | $x$ <b>"]
metrics = ["recall@10"]

[[claims]]
text = "The graph harms."
better = "Popular | $x$ <b>"
than = ["KBRD"]
metrics = ["recall@10"]

[[cases]]
title = "A case"
rows = ["KBRD"]
user = ["I loved the amber ledger", "more"]
"""
SHARING = """
title = "Sharing"
data.shop.folder = '{folder}'
tables = [{{ title = "All", rows = ["KBRD", "Slow"], reference = "Slow", metrics = ["recall@1"] }}]
claims = [{{ text = "Slow is best.", better = "Slow", than = ["KBRD"] }}]

[budgets.quick]
model_settings.kbrd = {{ dim = 8, epochs = 9, reply_epochs = 1 }}
rows.Replies = {{ settings = {{ epochs = 1 }}, note = "One pass.", scored_chats = 3 }}
rows.Slow = {{ run = false, note = "Too slow." }}

[rows]
Replies = {{ model = "kbrd", task = "reply", settings = {{ reply_dim = 16 }} }}
KBRD = {{ model_of = "Replies" }}
Slow = {{ model = "kgsf" }}
"""


@pytest.fixture(scope="module")
def study(bookshop, tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "books.toml"
    path.write_text(STUDY.format(folder=bookshop))
    return path


@pytest.fixture(scope="module")
def results(study):
    return talkrec.experiment(study, study.parent / "out")


def test_its_figures_are_those_of_eval_and_give_the_verdicts(study, results, bookshop):
    figure = results["tables"][0]["rows"]["KBRD"]["recall@1"]
    folders = sorted((study.parent / "out/runs").glob("kbrd-*/model"))
    recalls = [talkrec.evaluate(own, bookshop)["recommend"]["all"]["recall@1"] for own in folders]
    assert figure["seeds"] == recalls and figure["mean"] == pytest.approx(sum(recalls) / 2)
    assert [claim["verdict"] for claim in results["claims"]] == ["held", "did not hold"]
    assert [step for step, _ in results["tables"][1]["curves"]["KBRD"]] == [12, 23, 35, 46]
    assert len(results["samples"]) == 20
    assert results["cases"][0]["conversations"]["KBRD"][0]["inputs"] == {
        "entities": ["The Amber Ledger"]
    }


def test_finished_runs_are_skipped_and_decodings_share_one(study, results, caplog):
    assert len(list((study.parent / "out/runs").iterdir())) == 5
    with caplog.at_level(logging.INFO, "talkrec"):
        assert talkrec.experiment(study, study.parent / "out") == results
    assert not caplog.messages


def test_reports_stand_alone_and_names_in_them_stay_text(study, results):
    page, text = ((study.parent / f"out/books-quick.{own}").read_text() for own in ("html", "md"))
    assert page.count("<svg") == 3 and "KBRD, published" in page and "t-test p" in page
    assert not any(own in page for own in ("<script", "<b>", "src=", "<link"))
    assert "| Popular \\| $x$ \\<b> |" in text and "| KBRD, published |  | .125 |  |" in text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('model = "kbrd"', 'model = "kbdr"', 'rows.KBRD: Unknown model "kbdr"'),
        ("dim = 16, epochs", "dim = 16, epocs", 'Did you mean "epochs"'),
        ('reference = "KBRD"', 'reference = "KBR"', 'table "Ranking": Unknown row "KBR"'),
        ('["recall@10"]', '["bleu"]', 'Unknown metric "bleu"'),
        ('["Replies", "Greedy"]', '["KBRD", "Greedy"]', "must all have the same task"),
        ('{ "recall@10" =', '{ "recal@10" =', 'Unknown published metric "recal@10"'),
        (", curve_points = 2", "", "need the setting curve_points"),
        ('than = ["KBRD"]', 'than = ["Popular | $x$ <b>"]', "with itself"),
        ("t_test", "ttest", 'Unknown setting "tables.0.ttest"'),
        ('samples = ["Replies"]', 'samples = ["KBRD"]', 'Unknown reply row "KBRD"'),
        ('samples = ["Replies"]', 'sheet.rows = ["Replies", "KBRD"]', "sheet: Unknown reply row"),
        (
            'samples = ["Replies"]',
            'sheet = { rows = ["Replies", "Greedy"], criteria = ["good sense"] }',
            "sheet: Each criterion",
        ),
        ('"popularity" }', '"popularity", decoding = { top_k = 3 } }', "writes no replies"),
        (
            'title = "Curves"\nrows = ["KBRD"]',
            'title = "T"\nrows = ["Greedy"]\nview = "new"',
            'no view "new"',
        ),
        ("seeds = [0, 1]", 'preset = "papre"', 'Did you mean "paper"'),
        ("seeds = [0, 1]", "seeds = [1, 1]", "a seed is there twice"),
        ("budgets.quick", "budgets.slow", 'Unknown budget "quick"'),
    ],
)
def test_a_faulty_study_is_refused_before_any_training(study, tmp_path, old, new, message):
    (tmp_path / "s.toml").write_text(study.read_text().replace(old, new))
    with pytest.raises(talkrec.TalkrecError, match=message):
        talkrec.experiment(tmp_path / "s.toml", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("tests", "verdict"),
    [
        ([(True, 0.01), (True, 0.04)], "held"),
        ([(True, 0.01), (False, 0.01)], "held in part"),
        ([(True, 0.06), (True, 0.5)], "ahead, within noise"),
        ([(True, 0.06), (False, 0.5)], "did not hold"),
    ],
)
def test_verdicts(tests, verdict):
    assert verdict_on([{"is_ahead": is_ahead, "p": p} for is_ahead, p in tests]) == verdict


@pytest.mark.parametrize("users", ["abcabcabcabd", "aaaaaaab", "aaaaabb"])
def test_shuffling_gives_nobody_their_own_history(users):
    chats = list(
        with_history(
            LinkedConversation(Conversation(str(n), (), user), (Turn("user", user),))
            for n, user in enumerate(users)
        )
    )
    swapped = with_swapped_histories(chats, seed=0)
    assert all(turns[0].text != own.source.user for own in swapped for turns in own.history)
    if "c" in users:
        assert sorted(id(c.history) for c in swapped) == sorted(id(c.history) for c in chats)


def test_a_budget_sets_and_leaves_out_rows_and_two_rows_share_a_model(bookshop, tmp_path):
    (tmp_path / "shared.toml").write_text(SHARING.format(folder=bookshop))
    results = talkrec.experiment(tmp_path / "shared.toml", tmp_path)
    [manifest] = tmp_path.glob("runs/*/model/model.json")
    config = json.loads(manifest.read_text())["recipe"]["config"]
    assert (config["dim"], config["reply_dim"], config["epochs"]) == (8, 16, 1)
    recall = talkrec.evaluate(manifest.parent, bookshop)["recommend"]["all"]["recall@1"]
    assert results["tables"][0]["rows"]["KBRD"]["recall@1"]["mean"] == pytest.approx(recall)
    report = (tmp_path / "shared-quick.md").read_text()
    assert "| Slow | not run | Too slow. |" in report and "] | One pass. |" in report
    assert results["claims"][0]["verdict"] == "not tested"
    scored = [read_state(folder) for folder in tmp_path.glob("runs/*/scores-*")]
    assert [len(set(own["conversations"])) for own in scored if "templates" in own] == [3]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("dim = 8", "dimm = 8", 'budgets.quick, for the row Replies: Unknown setting "dimm"'),
        ("run = false", "scored_chats = 2", "give KBRD, Slow the same scored_chats"),
        ("rows.Slow", "rows.Slov", 'budgets.quick.rows: Unknown row "Slov"'),
        ('model_of = "Replies"', 'model_of = "KBRD"', "must name a row with a model"),
        ('model_of = "Replies"', 'model_of = "Slow", task = "reply"', "give this row the model"),
    ],
)
def test_a_mistake_in_sharing_names_its_place(bookshop, tmp_path, old, new, message):
    (tmp_path / "shared.toml").write_text(SHARING.format(folder=bookshop).replace(old, new))
    with pytest.raises(talkrec.TalkrecError, match=message):
        read_study(tmp_path / "shared.toml")


@pytest.mark.parametrize("name", [path.stem for path in SHIPPED.glob("*.toml")])
def test_each_row_of_a_shipped_study_is_shown(name):
    study = read_study(name)[0]
    assert {row for table in study.tables for row in table.rows} == set(study.rows)


@pytest.mark.parametrize("name", sorted(path.stem for path in SHIPPED.glob("*.toml")))
def test_the_published_tables_come_from_the_shipped_studies_results(name):
    results = json.loads((RESULTS / f"{name}-quick.json").read_text())
    assert as_markdown(results) == (RESULTS / f"{name}-quick.md").read_text()
    study = read_study(name)[0]
    budget = study.budgets["quick"]
    run = [row for row in study.rows if study.allowance(row, budget).run]
    declared = {row: study.training_of(row, budget)["model"] for row in run}
    assert {key: row["model"] for key, row in results["rows"].items()} == declared
