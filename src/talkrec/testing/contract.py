"""What every model that ranks items must do. Subclass `RankerContract` and give it a `name`.

For a model that writes replies, subclass `WriterContract` too.
"""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import talkrec
from talkrec.assistant.recommender import Recommender
from talkrec.data.context import Context
from talkrec.data.conversation import Message
from talkrec.data.writing import write_catalog
from talkrec.evaluation.predictions import set_exam, sit_exam
from talkrec.models.base import Writer
from talkrec.testing.bookshop import BOOKS, PHONE_NUMBER, write_bookshop

REQUEST = "I loved the amber ledger, it was so puzzling"


class Contract:
    """Trains the model once, on the folder `data` in `home`."""

    @pytest.fixture(scope="class")
    @classmethod
    def name(cls) -> str:
        raise NotImplementedError("Override this fixture with the model's registered name.")

    @pytest.fixture(scope="class")
    @classmethod
    def settings(cls) -> Mapping[str, object]:
        return {}

    @pytest.fixture(scope="class")
    @classmethod
    def trained(cls, name: str, settings: Mapping[str, object], home: Path) -> Recommender:
        return talkrec.train(home / "data", home / "model", model=name, settings=settings)


class RankerContract(Contract):
    @pytest.fixture(scope="class")
    @classmethod
    def home(cls, name: str, tmp_path_factory: pytest.TempPathFactory) -> Path:
        return write_bookshop(tmp_path_factory.mktemp(name) / "data").parent

    def test_offers_distinct_real_items_best_first(self, trained: Recommender) -> None:
        items = trained.recommend(REQUEST, top=100)
        scores = [item.score for item in items]
        assert sorted(item.id for item in items) == [b["id"] for b in BOOKS if b["id"] != "b10"]
        assert scores == sorted(scores, reverse=True)
        assert np.isfinite(scores).all()
        assert all(item.reason for item in items)

    @pytest.mark.parametrize("chat", ["", "zxqv blorp", "你好", []])
    def test_answers_when_nothing_is_understood(self, trained: Recommender, chat: str) -> None:
        assert len(trained.recommend(chat, top=3)) == 3

    @pytest.mark.parametrize("rows", [[], [30], [1, 9, 17]])
    def test_ranks_only_allowed_items(self, trained: Recommender, rows: list[int]) -> None:
        allowed = np.isin(np.arange(len(BOOKS)), rows)
        [ranking] = trained.model.rank([trained.situation(REQUEST).context], 10, [allowed])
        assert sorted(ranking.items) == rows

    def test_batch_mates_change_nothing(self, trained: Recommender) -> None:
        contexts = [
            Context(),
            trained.situation(REQUEST).context,
            trained.situation("a fantasy by petrov").context,
        ]
        allowed = [np.ones(len(BOOKS), dtype=bool)]
        together = trained.model.rank(contexts, 5, allowed * 3)
        for context, ranking in zip(contexts, together, strict=True):
            [alone] = trained.model.rank([context], 5, allowed)
            assert alone.scores == pytest.approx(ranking.scores, abs=1e-3)

    def test_folder_stands_alone(self, trained: Recommender, home: Path, tmp_path: Path) -> None:
        moved = shutil.copytree(home / "model", tmp_path / "moved")
        assert {path.suffix for path in moved.iterdir()} == {".json", ".safetensors"}
        assert talkrec.load(moved).recommend(REQUEST) == trained.recommend(REQUEST)

    def test_one_customers_details_are_not_stored(self, trained: Recommender, home: Path) -> None:
        assert PHONE_NUMBER in (home / "data/chats.jsonl").read_text()
        assert all(PHONE_NUMBER not in path.read_text() for path in (home / "model").glob("*.json"))

    def test_same_seed_gives_the_same_model(
        self, trained: Recommender, name: str, settings: Mapping[str, object], home: Path
    ) -> None:
        again = talkrec.train(home / "data", home / "again", model=name, settings=settings)
        assert again.recommend(REQUEST) == trained.recommend(REQUEST)

    def test_target_and_later_turns_change_no_ranking(
        self, trained: Recommender, home: Path
    ) -> None:
        dataset = talkrec.load_dataset(home / "data")
        other_ending = (Message("assistant", "Read The Woven Lantern, a fantasy by Hana Petrov."),)
        changed = [
            replace(c, messages=c.messages[:1] + other_ending) for c in dataset.split("test")
        ]
        exam = set_exam(dataset, "test")
        other = set_exam(replace(dataset, splits={**dataset.splits, "test": changed}), "test")
        assert [e.targets for e in exam.examples[::2]] != [e.targets for e in other.examples]
        assert sit_exam(trained, exam)[::2] == sit_exam(trained, other)

    def test_update_withdraws_and_edits(
        self, trained: Recommender, home: Path, tmp_path: Path
    ) -> None:
        best = trained.recommend(REQUEST)[0].id
        books = [
            {**book, "price": "3", "author": "Ivo Newcomb"} for book in BOOKS if book["id"] != best
        ]
        write_catalog(tmp_path, books[::-1])
        folder = shutil.copytree(home / "model", tmp_path / "model")
        assert talkrec.update(folder, tmp_path / "catalog.csv").withdrawn == [best]
        updated = talkrec.load(folder)
        offered = updated.recommend(f"{REQUEST}. Anything by Ivo Newcomb?", top=100)
        assert {item.id for item in offered} == {book["id"] for book in books} - {"b10"}
        assert updated.catalog.numbers["price"][updated.catalog.row_of["b10"]] == 3

    def test_learns_the_planted_pattern(self, trained: Recommender, home: Path) -> None:
        result = talkrec.evaluate(trained, home / "data")
        # Seven books share the shelf of the one named, so a top 10 can hold them all.
        assert result["recommend"]["new"]["recall@10"] > 0.95, "it misses the planted pattern"
        assert result["popularity"]["new"]["recall@10"] < 0.6


class WriterContract:
    """Uses the fixtures of `RankerContract`."""

    @pytest.fixture
    def writer(self, trained: Recommender) -> Writer:
        if not isinstance(trained.model, Writer):
            pytest.skip("this model writes no replies")
        return trained.model

    def test_words_the_turn_as_the_chats_do(self, trained: Recommender, writer: Writer) -> None:
        first = trained.reply(REQUEST)
        texts = {"user": REQUEST, "assistant": first.text}
        messages = [{"role": role, "content": text} for role, text in texts.items()]
        second = trained.reply([*messages, {"role": "user", "content": "Anything else?"}])
        assert (first.source, first.template) == ("model", "Try “[ITEM]”.")
        assert (second.source, second.template) == ("model", "You might like “[ITEM]”.")
        assert first.items[0].title in first.text and second.items != first.items

    def test_slots_obey_the_limits(self, trained: Recommender, writer: Writer) -> None:
        reply = trained.reply("I hated the amber orchard. A romance under $10, please")
        assert (reply.source, [item.id for item in reply.items]) == ("model", ["b21"])

    def test_batch_mates_change_no_reply(self, trained: Recommender, writer: Writer) -> None:
        chats = [REQUEST, "", "zxqv " * 500, "a fantasy by petrov"]
        contexts = [Context(), *(trained.situation(chat).context for chat in chats)]
        templates = writer.write(contexts)
        assert all(templates) and templates == [writer.write([own])[0] for own in contexts]

    def test_a_saved_model_writes_the_same(
        self, trained: Recommender, writer: Writer, home: Path
    ) -> None:
        chats = [REQUEST, "hello", "zxqv"]
        assert [*talkrec.load(home / "model").reply_many(chats)] == [*trained.reply_many(chats)]
