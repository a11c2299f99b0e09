"""Every model trains on a GPU, and its folder answers on the CPU."""

import pytest
import torch
from tiny_backbones import settings_for

import talkrec
from talkrec.models import model_class, model_names
from talkrec.models.base import Responder
from talkrec.testing.help_desk import write_help_desk
from talkrec.testing.responder_contract import asked

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
RESPONDERS = [name for name in model_names() if issubclass(model_class(name), Responder)]


@pytest.mark.parametrize("name", sorted({*model_names()} - {*RESPONDERS, "popularity"}))
def test_a_recommender(name, bookshop, backbones, tmp_path):
    if name in ("unicrs", "lm"):
        settings = settings_for(name, backbones) | {"bfloat16": True}
    elif name == "hybrid":
        settings = {"encoder": "none"}
    else:
        writes = "reply" in model_class(name).tasks
        settings = {"reply_dim": 32, "reply_epochs": 4} if writes else {}
    talkrec.train(bookshop, tmp_path / "model", model=name, settings=settings, device="cuda")
    result = talkrec.evaluate(tmp_path / "model", bookshop)
    if "recommend" in result:
        assert result["recommend"]["new"]["recall@10"] > result["popularity"]["new"]["recall@10"]
    if "reply" in result:
        assert result["reply"]["perplexity"] < 20


@pytest.mark.parametrize("name", RESPONDERS)
def test_a_responder(name, tmp_path):
    data, settings = write_help_desk(tmp_path / "data"), {"dim": 64, "epochs": 12}
    talkrec.train(data, tmp_path / "model", model=name, settings=settings, device="cuda")
    assert talkrec.load(tmp_path / "model").reply(asked("Where is iFix?")).text.startswith("It is")
