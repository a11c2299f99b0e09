import csv
import json

import pytest

import talkrec
from talkrec.data.writing import write_catalog, write_json_lines
from talkrec.testing.bookshop import BOOKS

OPENINGS = {"polite": "Please read", "curt": "Read"}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Two models that can be told apart by their first word, and the first one's data."""
    folders = []
    for name, opening in OPENINGS.items():
        data = tmp_path_factory.mktemp(name)
        write_catalog(data, [{**book, "title": f"={book['title']}"} for book in BOOKS])
        said = {"user": "=1+1, ring 555 019 9321", "assistant": f"{opening} The Amber Ledger"}
        chat = {"messages": [{"role": role, "content": text} for role, text in said.items()]}
        write_json_lines(data / "chats.jsonl", [chat] * 200)
        settings = {"reply_dim": 16, "reply_epochs": 3, "decoding": "greedy"}
        folders.append(
            talkrec.train(data, data / name, model="transformer", settings=settings).folder
        )
    return folders


def written(models, path, **options):
    key = talkrec.write_sheet(models[0].parent, models, path, turns=12, **options)
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return key, list(csv.DictReader(stream))


def filled(path, rows, rate, delimiter=",", encoding="utf-8"):
    with path.open("w", encoding=encoding, newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(row | {"fluency": rate(row)} for row in rows)
    return path


def test_a_sheet_is_blind_shuffled_and_holds_only_text(models, tmp_path):
    _, rows = written(models, tmp_path / "sheet.csv")
    order = [row["reply"].startswith("Please") for row in rows]
    assert sum(order) == 12 and order not in (sorted(order), sorted(order)[::-1], order[:2] * 12)
    assert {row["conversation"] for row in rows} == {"User: =1+1, ring [masked]"}
    assert not any(own in str(rows) for own in ("polite", "curt", "[ITEM]"))
    with pytest.raises(talkrec.TalkrecError, match="exists"):
        written(models, tmp_path / "sheet.csv")


def test_a_reply_that_starts_like_a_formula_stays_text(models, tmp_path, monkeypatch):
    kind = type(talkrec.load(models[0]).model)
    monkeypatch.setattr(kind, "write", lambda _, contexts: ["[ITEM]"] * len(contexts))
    _, rows = written(models, tmp_path / "sheet.csv")
    assert {row["reply"] for row in rows} == {"'=The Amber Ledger"}


def test_scores_go_to_the_right_models(models, tmp_path):
    key, rows = written(models, tmp_path / "sheet.csv")
    first = filled(tmp_path / "1.csv", rows, lambda row: 2 * ("Please" in row["reply"]))
    second = filled(
        tmp_path / "2.csv",
        rows[::-1],
        lambda row: f"{1 + ('Please' in row['reply'])},0",
        ";",
        "utf-16",
    )
    result = talkrec.score_sheets(key, [first, second])["criteria"]
    polite, curt = result["fluency"]["models"].values()
    assert list(result) == ["fluency"] and (polite["mean"], curt["mean"]) == (2, 0.5)
    assert polite["p"] is None and curt["p"] < 0.01
    # 24 units, half of them (0, 1); the 48 ratings have a sum of squares of 33.
    assert result["fluency"]["agreement"] == pytest.approx(1 - 24 / (2 * 48 * 33 / 47))


def test_a_pairwise_sheet_hides_the_sides_and_counts_wins(models, tmp_path):
    key, rows = written(models, tmp_path / "sheet.csv", pairwise=True)
    assert len(rows) == 12 and {row["reply_a"].split()[0] for row in rows} == {"Please", "Read"}
    sheet = filled(
        tmp_path / "1.csv", rows, lambda row: "Ａ" if "Please" in row["reply_a"] else "b"
    )
    ties = filled(tmp_path / "2.csv", rows, lambda row: "Tie")
    scores = talkrec.score_sheets(key, [sheet, ties])["criteria"]["fluency"]
    assert scores["models"][str(models[1])]["mean"] == 0.75 and scores["agreement"] < 0


def test_no_rating_is_made_up(models, tmp_path):
    key, rows = written(models, tmp_path / "sheet.csv")
    other, _ = written(models, tmp_path / "other.csv", seed=1)
    good = filled(tmp_path / "good.csv", rows, lambda row: 1)
    faults = {
        "holds no rating": (key, [tmp_path / "sheet.csv"]),
        'fluency of row .* is "5"': (key, [filled(tmp_path / "5.csv", rows, lambda row: 5)]),
        "none of the key's rows": (other, [good]),
        "named twice": (key, [good, good]),
        "not a sheet's key": (good, [good]),
    }
    for message, arguments in faults.items():
        with pytest.raises(talkrec.TalkrecError, match=message):
            talkrec.score_sheets(*arguments)
    assert json.dumps(talkrec.score_sheets(key, [good])).count('"agreement": null') == 1
