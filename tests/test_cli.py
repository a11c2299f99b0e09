import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import talkrec
from talkrec.cli.main import app


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_help_imports_nothing_heavy():
    code = "import sys, talkrec.cli.main; print({'torch', 'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_bad_input_gives_one_message_and_no_traceback(folder_of):
    data = folder_of(catalog_csv="id,title\n1,A\n1,B\n")
    arguments = [sys.executable, "-m", "talkrec", "check", data]
    result = subprocess.run(arguments, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("Cannot read")
    assert len(result.stderr.splitlines()) == 2


def test_check_shows_settings_links_targets_and_misses(bookshop, tmp_path):
    data = shutil.copytree(bookshop, tmp_path / "data")
    (data / "rating.csv").touch()
    with (data / "chats.jsonl").open("a") as log:
        log.write(json.dumps({"messages": [{"role": "user", "content": "got Moby Dick?"}]}))
    report = run("check", data)
    for expected in ("32 items", 'title = "title"', "test: 30 conversations", '" -> The '):
        assert expected in report
    assert "Moby Dick (1)" in report
    assert "no such file name: rating.csv" in report


def test_set_beats_the_config_file_which_beats_the_preset(bookshop, tmp_path):
    (tmp_path / "c.toml").write_text("dim = 4\nepochs = 1")
    options = ("--preset", "paper", "--config", tmp_path / "c.toml", "--set", "dim=6", "--seed", 3)
    run(
        "train",
        bookshop,
        "--model",
        "kbrd",
        "--task",
        "recommend",
        "--out",
        tmp_path / "m",
        *options,
    )
    recipe = talkrec.load(tmp_path / "m").trained.recipe
    assert [recipe.config[key] for key in ("dim", "epochs", "bases")] == [6, 1, 8]
    assert recipe.seed == 3


def test_recommend_answers_each_conversation_in_order(bookshop, kbrd_folder):
    lines = run("recommend", kbrd_folder, "--chats", bookshop / "chats.jsonl", "--top", 2)
    answers = [json.loads(line) for line in lines.splitlines()]
    assert [answer["id"] for answer in answers] == [f"c{n}" for n in range(300)]
    assert {"id", "title", "score", "reason"} <= answers[0]["items"][1].keys()
    single = json.loads(run("recommend", kbrd_folder, "loved the amber ledger", "--json"))
    assert single["items"][0]["id"].startswith("b1")
    with pytest.raises(talkrec.TalkrecError, match="either"):
        run("recommend", kbrd_folder)


def test_eval_prints_figures_and_saves_predictions(bookshop, kbrd_folder):
    result = json.loads(run("eval", kbrd_folder, bookshop, "--json"))
    assert result["recommend"]["new"]["targets"] == 60
    assert "(popularity)" in run("eval", kbrd_folder, bookshop)
    saved = kbrd_folder.with_name("model.test.predictions.jsonl")
    assert len(saved.read_text().splitlines()) == 60


def test_names_in_a_report_stay_text(bookshop, kbrd_folder, tmp_path):
    model = shutil.copytree(kbrd_folder, tmp_path / "<script>")
    assert "p=" in run("compare", bookshop, model, "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_the_demo_carries_on_offline(tmp_path):
    environment = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    arguments = [sys.executable, "-m", "talkrec", "demo"]
    result = subprocess.run(
        arguments, input="", capture_output=True, text=True, check=True, env=environment
    )
    assert "goes on without it" in result.stderr
    assert result.stdout.count("\n3. “") == 2
    assert "director: " in result.stdout


def test_update_reports_its_changes(bookshop, kbrd_folder, tmp_path):
    (tmp_path / "prices.csv").write_text("id,title,price\nb00,The Amber Compass,$2")
    model = shutil.copytree(kbrd_folder, tmp_path / "model")
    report = run("update", model, "--catalog", tmp_path / "prices.csv", "--partial")
    assert report == "0 added, 1 edited, 0 withdrawn.\n"


def test_models_lists_settings():
    assert "equations=code" in run("models")


def test_the_docs_study_runs_and_its_replies_can_be_rated(bookshop, tmp_path):
    page = (Path(__file__).parents[1] / "docs/experiments.md").read_text()
    (tmp_path / "shop.toml").write_text(page.split("```toml")[1].split("```")[0])
    data, out = shutil.copytree(bookshop, tmp_path / "my-data"), tmp_path / "out"
    printed = run("experiment", tmp_path / "shop.toml", "--out", out)
    assert "| KBRD beats Popularity. | held |" in printed
    assert printed == (out / "shop-quick.md").read_text()

    [model] = out.glob("runs/kgsf-*/model")
    assert "distinct-2/ngram" in run("eval", model, data, "--set", "decoding=beam")
    assert len(model.with_name("model.test.replies.jsonl").read_text().splitlines()) == 60
    run("sheet", data, model, "--out", tmp_path / "sheet.csv", "--turns", 5)
    (tmp_path / "ann.csv").write_text(
        (tmp_path / "sheet.csv").read_text().replace(",,\n", ",2,1\n")
    )
    scores = run("score-sheets", tmp_path / "sheet.key.json", tmp_path / "ann.csv")
    assert "2.000 [2.000, 2.000]" in scores and "Informativeness" in scores
