"""Folders of each released format must open and give the same answers. Never remake them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import talkrec
from talkrec.assistant.chat import Chat
from talkrec.assistant.store import Store
from talkrec.testing.responder_contract import asked

FIRST = Path(__file__).parent / "formats" / "1"


def test_a_dataset_folder_of_format_1():
    dataset = talkrec.load_dataset(FIRST / "data")
    assert (len(dataset.catalog), len(dataset.graph.heads), len(dataset.concepts)) == (32, 64, 4)
    assert [len(split) for split in dataset.splits.values()] == [192, 24, 24]


@pytest.mark.parametrize("name", json.loads((FIRST / "answers.json").read_text()))
def test_a_model_folder_of_format_1(name):
    recommender = talkrec.load(FIRST / name)
    for request, ids in json.loads((FIRST / "answers.json").read_text())[name].items():
        context = recommender.situation(request).context
        unnamed = ~np.isin(np.arange(len(recommender.catalog)), list(context.items))
        [ranking] = recommender.model.rank([context], 3, [unnamed])
        assert [recommender.catalog.ids[item] for item in ranking.items] == ids


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("transformer", "Try “The Amber Lantern”."),
        ("kgsf", "Try “The Silent Ledger”."),
        ("pcr", "Try “The Distant Ledger”."),
        ("redial", "Try “The Hollow Ledger”."),
        ("unicrs", "Try “The Hollow Ledger”."),
        ("lm", "You “The Amber Lantern”."),
    ],
)
def test_a_folder_of_format_1_that_writes_replies(name, text, monkeypatch):
    monkeypatch.setenv("TALKREC_BACKBONES", str(FIRST / "backbones"))
    recommender = talkrec.load(FIRST / f"{name}-replies", decoding={"decoding": "greedy"})
    assert recommender.reply("I loved the amber ledger, it was so puzzling").text == text


@pytest.mark.parametrize(("name", "text"), json.loads((FIRST / "replies.json").read_text()).items())
def test_a_folder_of_format_1_that_replies_from_facts(name, text):
    assert talkrec.load(FIRST / name).reply(asked("Who runs iFix?")).text == text


def test_a_folder_without_reply_weights_still_talks():
    assert talkrec.load(FIRST / "kgsf").reply("I loved the amber ledger").source == "catalog"


def test_a_database_of_format_1(tmp_path):
    store = Store(shutil.copy(FIRST / "chats.db", tmp_path))
    [(conversation, _)] = store.conversations_of("ada")
    chat = Chat(talkrec.load(FIRST / "hybrid"), store, conversation, "ada")
    assert [message["role"] for message in chat.messages] == ["user", "assistant", "user"]
    assert [item["id"] for item in chat.messages[1]["items"]] == ["b12", "b13", "b11"]
    assert {own.key for own in chat.understood} == {"not:romance", "item:b10", "item:b12"}
    kept = {own.key: own.stance for own in chat.memory.list() if own.stance != "offered"}
    assert kept == {"item:b10": "liked", "item:b12": "disliked", "value:romance": "disliked"}
