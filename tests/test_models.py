import numpy as np
import pytest
from tiny_backbones import settings_for

import talkrec
from talkrec.models import model_class, model_names
from talkrec.models.base import Responder
from talkrec.testing.bookshop import write_bookshop
from talkrec.testing.contract import RankerContract, WriterContract

RANKERS = [name for name in model_names() if not issubclass(model_class(name), Responder)]


def small_writer(name):
    return {"reply_dim": 32, "reply_epochs": 4} if "reply" in model_class(name).tasks else {}


class TestEveryRegisteredModel(RankerContract, WriterContract):
    @pytest.fixture(scope="class", params=RANKERS)
    @classmethod
    def name(cls, request):
        return request.param

    @pytest.fixture(scope="class")
    @classmethod
    def settings(cls, name, backbones):
        if name in ("unicrs", "lm"):
            return settings_for(name, backbones)
        return {"encoder": "none"} if name == "hybrid" else small_writer(name)

    def test_learns_the_planted_pattern(self, name, trained, home):
        if name == "transformer":
            assert "recommend" not in talkrec.evaluate(trained, home / "data")
        elif name == "popularity":
            result = talkrec.evaluate(trained, home / "data")
            assert result["recommend"] == result["popularity"]
        else:
            super().test_learns_the_planted_pattern(trained, home)


@pytest.mark.parametrize("name", model_names())
def test_presets_are_valid_and_settings_are_explained(name):
    kind = model_class(name)
    assert all(kind.Config(**preset) != kind.Config() for preset in kind.presets.values())
    assert all(field.description for field in kind.Config.model_fields.values())


@pytest.mark.parametrize(
    "options",
    [
        {"model": "kgsf", "settings": {"equations": "paper"}},
        {"model": "kgsf", "preset": "paper"},
        {"model": "kbrd", "preset": "paper"},
    ],
)
def test_the_papers_variants_learn_too(bookshop, tmp_path, options):
    model = talkrec.train(bookshop, tmp_path / "model", task="recommend", **options)
    assert talkrec.evaluate(model, bookshop)["recommend"]["new"]["recall@10"] > 0.9


@pytest.mark.parametrize("name", ["kbrd", "kgsf"])
def test_an_entity_that_no_chat_mentions_still_works(bookshop, tmp_path, name):
    model = talkrec.train(bookshop, tmp_path / "model", model=name, task="recommend")
    first, second = (
        model.situation(f"by {author}").context for author in ("Ansa Verlock", "Dara Moyo")
    )
    scores = model.model.score([first, second])
    assert np.argmax(scores[0] - scores[1]) < 8 <= np.argmax(scores[1] - scores[0]) < 16


@pytest.mark.parametrize("has_concepts", [True, False])
def test_kgsf_recommends_from_words_alone(tmp_path, has_concepts):
    data = write_bookshop(tmp_path / "data")
    if not has_concepts:
        (data / "concepts.csv").unlink()
    model = talkrec.train(data, tmp_path / "model", model="kgsf", task="recommend")
    assert {item.id[:2] for item in model.recommend("something magical", top=4)} == {"b3"}


def test_another_package_adds_a_model_by_entry_point(bookshop, tmp_path, monkeypatch):
    (tmp_path / "extra_models.py").write_text(
        "from talkrec.models.popularity import Popularity\n"
        "class Unpopular(Popularity):\n"
        "    def score(self, contexts): return -super().score(contexts)\n"
    )
    info = tmp_path / "extra-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: extra\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[talkrec.models]\nunpopular = extra_models:Unpopular")
    monkeypatch.syspath_prepend(tmp_path)
    talkrec.train(bookshop, tmp_path / "model", model="unpopular")
    assert talkrec.load(tmp_path / "model").recommend("hi")[0].score < 0
