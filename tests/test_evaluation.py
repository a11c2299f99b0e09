import json
import shutil

import pytest

import talkrec

CATALOG = "id,title\na,Ashgrove\nb,Bexworth\nc,Cindervale\nd,Dunmarrow\n"


def chat(*texts, **keys):
    messages = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]
    return json.dumps({"messages": messages, **keys}) + "\n"


def test_each_view_by_hand(folder_of, tmp_path):
    train = chat("hi", "Ashgrove, Bexworth, Cindervale", "more", "Ashgrove or Bexworth")
    test = chat("I liked Ashgrove", "Ashgrove or Bexworth", id="x", tags=["web"])
    data = folder_of(
        catalog_csv=CATALOG, train_jsonl=train, test_jsonl=test + chat("yo", "Dunmarrow")
    )
    model = talkrec.train(data, tmp_path / "model", model="popularity")  # ranks a, b, c, d
    views = talkrec.evaluate(model, data, predictions=tmp_path / "turns.jsonl")["recommend"]
    assert {view: (figures["targets"], figures["mrr@10"]) for view, figures in views.items()} == {
        "linked": (0, None),
        "all": (3, pytest.approx((1 + 1 / 2 + 1 / 4) / 3)),
        "new": (2, (1 + 1 / 4) / 2),  # with Ashgrove masked, Bexworth is first
        "cold_start": (1, 1 / 4),
        "unmentioned": (1, 1 / 4),
        "tag:web": (1, 1),
    }
    saved = json.loads((tmp_path / "turns.jsonl").read_text().splitlines()[0])
    assert (saved["id"], saved["targets"], saved["new_ranking"]) == ("x", ["a", "b"], list("bcd"))


def test_compare_tests_each_model_against_the_first(bookshop, kbrd_folder, tmp_path):
    twin = shutil.copytree(kbrd_folder, tmp_path / "twin")
    differences = talkrec.compare(bookshop, [kbrd_folder, twin])["differences"]
    same, worse = (differences[name]["new"]["recall@10"] for name in (str(twin), "(popularity)"))
    assert (same["difference"], same["p"]) == (0, 1)
    assert worse["interval"][1] < 0
    assert worse["p"] < 0.01


def test_the_order_of_the_catalogues_rows_changes_no_figure(bookshop, kbrd_folder, tmp_path):
    path = shutil.copytree(bookshop, tmp_path / "data") / "catalog.csv"
    header, *rows = path.read_text().splitlines()
    path.write_text("\n".join([header, *reversed(rows)]))
    first, second = (talkrec.evaluate(kbrd_folder, data) for data in (bookshop, path.parent))
    assert first["recommend"] == second["recommend"]


def test_scoring_on_chats_that_were_learnt_is_flagged(bookshop, kbrd_folder, caplog):
    talkrec.evaluate(kbrd_folder, bookshop, split="valid")
    assert "learnt from 30 of these 30" in caplog.text


def test_another_datasets_model_and_a_missing_split_are_refused(folder_of, kbrd_folder):
    data = folder_of(catalog_csv=CATALOG, train_jsonl=chat("hi", "Ashgrove"))
    with pytest.raises(talkrec.TalkrecError, match=r'Unknown split "test".*Choose from: train'):
        talkrec.evaluate(kbrd_folder, data)
    with pytest.raises(talkrec.TalkrecError, match="knows none of the item ids"):
        talkrec.evaluate(kbrd_folder, data, split="train")
