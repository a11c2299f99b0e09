import numpy as np
import pytest
import torch
from tiny_backbones import settings_for

import talkrec
from talkrec.data.context import Turn
from talkrec.text.backbones import Source, open_backbone

REQUEST = "I loved the amber ledger, it was so puzzling"


@pytest.fixture(scope="module", params=["bert", "gpt", "bart"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def trained(kind, bookshop, backbones, tmp_path_factory):
    out = tmp_path_factory.mktemp(kind) / "model"
    settings = settings_for("lm", backbones) | {"backbone": str(backbones / kind)}
    talkrec.train(bookshop, out, model="lm", settings=settings)
    return talkrec.load(out)


def test_each_kind_learns_to_recommend_and_all_but_bert_to_reply(kind, trained, bookshop):
    assert talkrec.evaluate(trained, bookshop)["recommend"]["new"]["recall@10"] > 0.9
    reply = trained.reply(REQUEST)
    if kind == "bert":
        assert (trained.model.tasks, reply.source) == (("recommend",), "catalog")
    else:
        assert (reply.source, reply.template) == ("model", "Try “[ITEM]”.")


def test_the_backbone_itself_is_tuned(kind, trained, backbones):
    fresh = open_backbone(Source(str(backbones / kind)), "backbone").network.state_dict()
    tuned = trained.model.network.backbone.state_dict()
    assert not any(torch.equal(own, fresh[name]) for name, own in tuned.items())


def test_padding_changes_nothing(kind, trained):
    model = trained.model
    contexts = [trained.situation(chat).context for chat in ("", REQUEST, "a fantasy " * 40)]
    alone = np.concatenate([model.score([own]) for own in contexts])
    np.testing.assert_allclose(model.score(contexts), alone, atol=1e-3)
    if kind != "bert":
        replies = [Turn("assistant", text) for text in ("Try it.", "You might like " * 4, "Hi")]
        alone = [model.losses([c], [r])[0][0] for c, r in zip(contexts, replies, strict=True)]
        np.testing.assert_allclose(model.losses(contexts, replies)[0], alone, atol=1e-3)
        assert model.write(contexts) == [model.write([own])[0] for own in contexts]


def test_asking_an_encoder_for_replies_is_refused(bookshop, backbones, tmp_path):
    settings = {"backbone": str(backbones / "bert")}
    with pytest.raises(talkrec.TalkrecError, match="writes no replies"):
        talkrec.train(bookshop, tmp_path / "model", model="lm", task="reply", settings=settings)
