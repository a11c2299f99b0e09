"""What every model that replies from facts must do. Subclass it and give it a `name`."""

import shutil
from pathlib import Path
from typing import Any

import pytest

import talkrec
from talkrec.assistant.recommender import Recommender
from talkrec.models.base import Responder, Selector
from talkrec.testing.contract import Contract
from talkrec.testing.help_desk import PHONE_NUMBER, facts_about, write_help_desk

FACTS = facts_about(
    {"Joe's Café": ("12 St. Anne's Lane", "de la Cruz"), "iFix": ("Quay Street", "Mr. O'Hara")}
)
CANDIDATES = ["Ask for Mr. O'Hara there.", "It is on Quay Street."]


def asked(text: str, facts: Any = FACTS) -> dict[str, Any]:
    return {
        "messages": [{"role": "user", "content": text}],
        "facts": facts,
        "candidates": CANDIDATES,
    }


class ResponderContract(Contract):
    @pytest.fixture(scope="class")
    @classmethod
    def home(cls, name: str, settings: object, tmp_path_factory: pytest.TempPathFactory) -> Path:
        return write_help_desk(tmp_path_factory.mktemp(name) / "data").parent

    def test_answers_the_kind_of_question_that_was_asked(self, trained: Recommender) -> None:
        assert trained.reply(asked("Where is iFix?")).text.startswith("It is")
        assert trained.reply(asked("Who runs iFix?")).text.startswith("Ask for")

    def test_lists_only_facts_that_it_was_given(self, trained: Recommender) -> None:
        assert set(trained.reply(asked("Where is iFix?")).facts) <= set(FACTS)
        assert trained.reply(asked("Where is iFix?", facts=[])).facts == []

    def test_batch_mates_change_nothing(self, trained: Recommender) -> None:
        chats = [
            asked("Where is iFix?"),
            asked("", []),
            asked("zxqv 你好 [ITEM] " * 200, FACTS[:1]),
        ]
        chats += [asked("Who runs Joe's Café?"), {"messages": [], "candidates": CANDIDATES}]
        together = [(own.text, own.facts) for own in trained.reply_many(chats)]
        assert together == [(own.text, own.facts) for own in map(trained.reply, chats)]
        assert all(text for text, _ in together)

    def test_folder_stands_alone(self, trained: Recommender, home: Path, tmp_path: Path) -> None:
        moved, chat = shutil.copytree(home / "model", tmp_path / "moved"), asked("Where is iFix?")
        assert {path.suffix for path in moved.iterdir()} == {".json", ".safetensors"}
        assert talkrec.load(moved).reply(chat) == trained.reply(chat)

    def test_customers_details_are_not_stored(self, trained: Recommender, home: Path) -> None:
        assert PHONE_NUMBER in (home / "data/chats.jsonl").read_text()
        stored = "".join(path.read_text() for path in (home / "model").glob("*.json"))
        assert f'"{PHONE_NUMBER[-4:]}"' not in stored and PHONE_NUMBER not in stored

    def test_is_scored_and_ranks_no_items(self, trained: Recommender, home: Path) -> None:
        assert isinstance(trained.model, Responder)
        result = talkrec.evaluate(trained, home / "data")
        if isinstance(trained.model, Selector):
            assert result["reply"]["recall@5"] > 0.7  # chance gives .5
        else:
            assert result["reply"]["perplexity"] < 2
        assert sum(own["replies"] for own in result["reply_by_tag"].values()) == 40
        with pytest.raises(talkrec.TalkrecError, match="ranks no items"):
            trained.recommend("Where is iFix?")
