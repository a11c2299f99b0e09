import json
import math
import shutil
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from tiny_backbones import settings_for

import talkrec
from talkrec.data.context import Context, Turn
from talkrec.errors import TalkrecError
from talkrec.models.unicrs.config import UniCRSConfig
from talkrec.models.unicrs.model import UniCRS
from talkrec.models.unicrs.prompts import fused
from talkrec.nn.bags import Bags
from talkrec.nn.losses import binary_cross_entropy
from talkrec.text.backbones import MOVED_TO, Source, open_backbone
from talkrec.text.subwords import SLOT_ID
from talkrec.training import trainer
from talkrec.training.trainer import Trainer
from talkrec.workflows import prepare

REQUEST = "I loved the amber ledger, it was so puzzling"
BRIEF = {"epochs": 1, "reply_turns": 16, "pretrain_turns": 16, "template_turns": 8}


@pytest.fixture(scope="module")
def settings(backbones):
    return settings_for("unicrs", backbones)


@pytest.fixture(scope="module")
def trained(bookshop, settings, tmp_path_factory):
    out = tmp_path_factory.mktemp("unicrs") / "model"
    return talkrec.train(bookshop, out, model="unicrs", settings=settings)


def test_both_fusions_by_hand():
    words = torch.tensor([[[1.0, 0], [0, 2]]])
    entities = torch.tensor([[[1.0, 1], [2, 0], [9, 9]]])
    is_entity = torch.tensor([[True, True, False]])
    affinity = words @ entities.mT  # [[1, 2], [2, 0]] for the real entities
    paper = fused(words, entities, affinity, is_entity, "paper")
    assert paper.tolist() == [[[1 + 1 + 4, 1], [2, 2 + 2]]]
    first, second = 1 / (1 + math.exp(0.5)), 1 / (1 + math.exp(-1))  # after dividing by the width
    expected = [[[1 + first + 2 * (1 - first), first], [second + 2 * (1 - second), 2 + second]]]
    torch.testing.assert_close(
        fused(words, entities, affinity, is_entity, "code"), torch.tensor(expected)
    )


@pytest.mark.parametrize("equations", ["paper", "code"])
def test_with_no_entity_the_words_stay_as_they_are(equations):
    words, padding = torch.randn(1, 2, 3), torch.randn(1, 1, 3)
    result = fused(words, padding, words @ padding.mT, torch.tensor([[False]]), equations)
    assert torch.equal(result, words)


def test_the_papers_loss_by_hand():
    loss = binary_cross_entropy(torch.tensor([[0.5, 0.3, 0.2]]).log(), Bags.of([[1]]))
    assert loss.item() == pytest.approx(-math.log(0.5 * 0.3 * 0.8))


def test_frozen_weights_do_not_move_and_are_not_stored(trained, settings):
    model = trained.model
    for name, own in (
        ("language_model", model.gpt.gpt),
        ("encoder", model.reader.encodings.encoder),
    ):
        fresh = open_backbone(Source(settings[name]), name).network
        torch.testing.assert_close(own.state_dict(), fresh.state_dict(), atol=0, rtol=0)
    assert not [name for name in model.state() if "gpt" in name or "encoder." in name]
    assert not torch.allclose(model.writer.table.slot, model.first_slot(model.gpt.gpt.wte))


def test_padding_changes_no_score_and_no_loss(trained):
    chats = ["", REQUEST, "a fantasy by petrov, like the woven lantern or the silent lantern " * 9]
    contexts = [trained.situation(chat).context for chat in chats]
    replies = [Turn("assistant", text) for text in ("Try it.", "You might like " * 4, "Hi")]
    model = trained.model
    alone = np.concatenate([model.score([own]) for own in contexts])
    np.testing.assert_allclose(model.score(contexts), alone, atol=1e-3)
    alone = [model.losses([c], [reply])[0][0] for c, reply in zip(contexts, replies, strict=True)]
    np.testing.assert_allclose(model.losses(contexts, replies)[0], alone, atol=1e-2)


def test_the_recommendation_prompt_ends_with_the_models_own_template(trained):
    model = trained.model
    [sheet] = model.recommendation_prompts([trained.situation(REQUEST).context])
    subwords = model.subwords
    template = (*subwords.cue, *subwords.of_template("Try [ITEM]."), subwords.end)
    assert SLOT_ID in template and sheet.tokens[-len(template) :] == template


def test_no_true_reply_reaches_the_recommendation_prompt_in_training(
    bookshop, settings, tmp_path, monkeypatch
):
    """The writer never sees the validation chats, so their last replies can change freely."""
    dataset = talkrec.load_dataset(bookshop)
    _, data = prepare(dataset)

    def prompts(name, valid):
        seen = []
        monkeypatch.setattr(UniCRS, "descend", lambda _, batch, *__: seen.extend(batch.sheets))
        config = UniCRSConfig(**settings | {"reply_turns": 480, "template_turns": None})
        (tmp_path / name).mkdir()
        model = UniCRS(config, dataset.graph, "en")
        model.fit(replace(data, valid=valid), Trainer(tmp_path / name, 0))
        return seen

    def reworded(chat):
        *earlier, last = chat.turns
        return chat._replace(turns=(*earlier, replace(last, text="Anything else? " + last.text)))

    first, second = prompts("first", data.valid), prompts("second", list(map(reworded, data.valid)))
    assert first == second and SLOT_ID in first[-1].tokens


@pytest.mark.parametrize("start", ["aligned", "random"])
def test_both_tasks_start_from_pre_training(bookshop, settings, tmp_path, monkeypatch, start):
    before, after, descend = {}, {}, Trainer.descend

    def watched(self, stage):
        before[stage.name] = deepcopy(stage.network.prompts.state_dict())
        descend(self, stage)
        after[stage.name] = deepcopy(stage.network.prompts.state_dict())

    monkeypatch.setattr(Trainer, "descend", watched)
    given = settings | BRIEF | {"start": start}
    talkrec.train(bookshop, tmp_path / "model", model="unicrs", settings=given)
    for name in ("affinity.weight", "nodes.inputs", "prefixes.0.weight"):
        learnt = after["pre-train"][name]
        assert not torch.equal(learnt, before["pre-train"][name])
        assert torch.equal(learnt, before["recommend"][name])
        is_new = start == "aligned" and name.startswith("prefix")
        assert torch.equal(learnt, before["reply"][name]) != is_new


def test_pre_training_reports_no_recall(trained):
    [epoch] = [own for own in trained.trained.record.epochs if own["stage"] == "pre-train"]
    assert set(epoch) == {"stage", "epoch", "loss"}


@pytest.mark.parametrize(
    "changes",
    [
        {"equations": "paper", "learning_rate": 0.002, "epochs": 14},
        {"fusion": False, "soft_tokens": 0},
        {"encode_turns_apart": False, "layers": None, "state_scale": None, "start": "random"},
    ],
)
def test_the_variants_learn_too(bookshop, settings, tmp_path, changes):
    given = settings | {"templates": False, "pretrain_epochs": 0} | changes
    model = talkrec.train(
        bookshop, tmp_path / "m", model="unicrs", task="recommend", settings=given
    )
    assert model.model.tasks == ("recommend",) and len(model.recommend("", top=3)) == 3
    assert talkrec.evaluate(model, bookshop)["recommend"]["new"]["recall@10"] > 0.9


def test_a_stop_and_the_size_of_the_cache_change_nothing(bookshop, settings, tmp_path, monkeypatch):
    def train(name, **more):
        given = settings | BRIEF | more
        return talkrec.train(bookshop, tmp_path / name, model="unicrs", settings=given).model

    whole, step = train("whole"), Trainer._step

    def stop_in_stage_3(self, stage, *rest):
        if stage.name == "recommend" and next(steps) == 5:
            raise KeyboardInterrupt
        return step(self, stage, *rest)

    steps = iter(range(1000))
    monkeypatch.setenv("TALKREC_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr(Trainer, "_step", stop_in_stage_3)
    with pytest.raises(KeyboardInterrupt):
        train("stopped")
    np.testing.assert_equal(train("stopped").state(), whole.state())
    contexts = [Context((Turn("user", REQUEST),))]
    uncached = train("uncached", cache_gb=0)
    np.testing.assert_allclose(uncached.score(contexts), whole.score(contexts), atol=0.01)


@pytest.mark.parametrize("name", ["unicrs", "lm"])
def test_it_learns_in_bfloat16(bookshop, backbones, tmp_path, monkeypatch, name):
    monkeypatch.setattr(trainer, "_has_bfloat16", lambda device: True)
    kinds = set()

    def watch(module, inputs, output):
        kinds.update(own.dtype for own in module.parameters())
        kinds.add(getattr(output, "dtype", None))

    hook = torch.nn.modules.module.register_module_forward_hook(watch)
    given = settings_for(name, backbones) | {"bfloat16": True, "reply_turns": 32}
    with hook:
        model = talkrec.train(bookshop, tmp_path / "model", model=name, settings=given)
    assert torch.bfloat16 in kinds
    assert talkrec.evaluate(model, bookshop)["recommend"]["new"]["recall@10"] > 0.9
    contexts = [Context((Turn("user", REQUEST),))]  # no rounded weight outlasts the training
    loaded = talkrec.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.model.score(contexts), model.model.score(contexts))


def test_a_backbone_that_moved_or_changed(bookshop, backbones, tmp_path, monkeypatch):
    first = shutil.copytree(backbones, tmp_path / "first")
    given = settings_for("unicrs", first) | BRIEF
    model = talkrec.train(bookshop, tmp_path / "model", model="unicrs", settings=given)
    second = first.rename(tmp_path / "second")
    with pytest.raises(TalkrecError, match=f"set {MOVED_TO} to the folder that now holds bert"):
        talkrec.load(tmp_path / "model")
    (second / "gpt/NOTES.txt").write_text("A file that is no part of the checkpoint.")
    monkeypatch.setenv(MOVED_TO, str(second))
    assert talkrec.load(tmp_path / "model").recommend(REQUEST) == model.recommend(REQUEST)
    shutil.copy(second / "bart/model.safetensors", second / "gpt")
    with pytest.raises(TalkrecError, match="not those that this model was trained with"):
        talkrec.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"encoder": "gpt"}, "must be of the BERT kind"),
        ({"language_model": "bart"}, "must have GPT-2's architecture"),
        ({"language_model": "nowhere"}, "no pretrained model's folder at"),
        ({"encoder": "."}, "has no config.json"),
        ({"context_tokens": 200}, "reads at most 128 tokens"),
    ],
)
def test_a_backbone_that_does_not_fit(bookshop, backbones, settings, tmp_path, changes, message):
    given = {k: str(backbones / v) if isinstance(v, str) else v for k, v in changes.items()}
    with pytest.raises(TalkrecError, match=message):
        talkrec.train(bookshop, tmp_path / "model", model="unicrs", settings=settings | given)


def test_a_backbone_without_its_tokenizer(bookshop, backbones, settings, tmp_path):
    bare = shutil.copytree(
        backbones / "gpt", tmp_path / "gpt", ignore=shutil.ignore_patterns("tok*")
    )
    given = settings | {"language_model": str(bare)}
    with pytest.raises(TalkrecError, match="tokenizer"):
        talkrec.train(bookshop, tmp_path / "model", model="unicrs", settings=given)


def test_a_word_of_one_customer_is_never_said(trained, monkeypatch):
    model, contexts = trained.model, [trained.situation(REQUEST).context]
    assert model.write(contexts) == ["Try [ITEM]."] and "ring" not in model.words
    monkeypatch.setattr(model, "words", model.words - {"try", "like"})
    assert model.write(contexts) == [""] and trained.reply(REQUEST).source == "fallback"


def test_a_short_run_on_real_pretrained_weights(needs_hub, bookshop, tmp_path):
    given = {"epochs": 1, "reply_turns": 96, "pretrain_turns": 32, "template_turns": 16}
    talkrec.train(bookshop, tmp_path / "model", model="unicrs", settings=given)
    state = json.loads((tmp_path / "model/state.json").read_text())
    for name in ("encoder", "language_model"):
        assert state[name]["name"] == getattr(UniCRSConfig(), name)
        assert len(state[name]["revision"]) == 40
    reply = talkrec.load(tmp_path / "model").reply(f"{REQUEST}. What should I read next?")
    assert reply.source == "model" and reply.items[0].title.endswith("Ledger")
