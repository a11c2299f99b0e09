import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import talkrec
from talkrec import TalkrecError
from talkrec.data.folders import atomic_folder, beside, sole_writer
from talkrec.models.stages import GradientStage
from talkrec.training.trainer import Trainer

KGSF = ["--model", "kgsf", "--set", "dim=16", "--device", "cpu"]
KGSF += ["--set", "reply_dim=16", "--set", "reply_epochs=1"]


def command(data, out, options=KGSF):
    return [sys.executable, "-m", "talkrec", "train", str(data), "--out", str(out), *options]


def weights(folder):
    return load_file(folder / "weights.safetensors")


@pytest.fixture(scope="module")
def unbroken(bookshop, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken") / "model"
    subprocess.run(command(bookshop, out), check=True)
    return weights(out)


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(bookshop, unbroken, tmp_path):
    out = tmp_path / "model"
    environment = {**os.environ, "TALKREC_CHECKPOINT_SECONDS": "0"}
    for stage in ("stage-2.pt", "stage-4.pt"):
        with subprocess.Popen(command(bookshop, out), env=environment) as process:
            while not (beside(out, "partial") / stage).exists():
                assert process.poll() is None
                time.sleep(0.002)
            process.kill()
        with pytest.raises(TalkrecError, match="has not finished"):
            talkrec.load(out)
    last = subprocess.run(command(bookshop, out), check=True, capture_output=True, text=True)
    assert "reply: resuming after step" in last.stderr
    np.testing.assert_equal(weights(out), unbroken)
    assert not beside(out, "partial").exists()


def in_two_processes(data, out, options=KGSF):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    python, *arguments = command(data, out, options)
    launcher = [Path(python).with_name("accelerate"), "launch", "--multi_gpu", "--num_processes=2"]
    launcher += ["--mixed_precision=bf16", "--gradient_accumulation_steps=4"]  # to be overruled
    subprocess.run([*launcher, f"--main_process_port={port}", *arguments], check=True)
    return weights(out)


def test_two_processes_give_the_result_of_one(bookshop, unbroken, tmp_path):
    for name, array in in_two_processes(bookshop, tmp_path / "model").items():
        np.testing.assert_allclose(array, unbroken[name], atol=2e-3, err_msg=name)


def test_two_processes_give_the_default_model_of_one(films_folder, tmp_path):
    options = ["--set", "encoder=none", "--device", "cpu"]
    both, one = in_two_processes(talkrec.SAMPLE, tmp_path / "model", options), weights(films_folder)
    assert "taste.network.item_bias" in both and both.keys() == one.keys()
    for name, array in both.items():
        np.testing.assert_allclose(array, one[name], atol=2e-3, err_msg=name)


def test_batches_of_like_length_hold_each_example_once_and_the_rate_warms_up(tmp_path):
    lengths, seen, network = np.random.default_rng(0).integers(0, 8, 400), [], Drift()
    stage = GradientStage(
        name="drift",
        network=network,
        examples=np.arange(400),
        batch=lambda examples: seen.append(examples) or torch.from_numpy(examples),
        optimizer=lambda weights: torch.optim.SGD(weights, lr=1),
        epochs=1,
        batch_size=10,
        warm_up=0.1,
        lengths=lengths,
    )
    Trainer(tmp_path, 0).descend(stage)
    assert sorted(np.concatenate(seen)) == list(range(400))
    assert max(np.ptp(lengths[own]) for own in seen) <= 1
    assert (firsts := [lengths[own[0]] for own in seen]) != sorted(firsts)
    assert network.weight.item() == pytest.approx(1 / 4 + 2 / 4 + 3 / 4 + 37)


class Drift(torch.nn.Module):
    """Under SGD at rate 1, its weight rises by one at every step."""

    def __init__(self, slope=-1.0):
        super().__init__()
        self.slope, self.weight = slope, torch.nn.Parameter(torch.zeros(()))

    def forward(self, batch):
        return self.slope * self.weight.expand(len(batch))


def descend(folder, network, **more):
    trainer = Trainer(folder, seed=0, device="cpu")
    trainer.descend(
        GradientStage("drift", network, np.arange(4), torch.tensor, torch.optim.SGD, 10, 4, **more)
    )
    return trainer.epochs


def test_early_stopping_keeps_the_best_epoch(tmp_path):
    network = Drift(-1000)  # SGD's default rate is 0.001
    epochs = descend(
        tmp_path, network, validate=lambda _: -abs(network.weight.item() - 3), patience=2
    )
    assert (len(epochs), network.weight.item()) == (5, pytest.approx(3))


def test_a_loss_that_is_not_finite_stops_the_run(tmp_path):
    with pytest.raises(TalkrecError, match="Lower its learning rate"):
        descend(tmp_path, Drift(float("nan")))


def test_a_finished_one_shot_stage_is_replayed(tmp_path):
    Trainer(tmp_path, 0).once("fit", lambda: {"table": np.eye(3)[:, 1:], "words": ["a"]})
    replayed = Trainer(tmp_path, 0).once("fit", pytest.fail)
    np.testing.assert_equal(replayed, {"table": np.eye(3)[:, 1:], "words": ["a"]})


def test_nothing_is_overwritten_unless_asked(bookshop, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(TalkrecError, match="not empty"):
        talkrec.train(bookshop, tmp_path, model="popularity")
    with pytest.raises(TalkrecError, match="would delete"):
        talkrec.train(bookshop, bookshop.parent, model="popularity", overwrite=True)
    assert (tmp_path / "notes.txt").read_text() == "mine"
    talkrec.train(bookshop, tmp_path, model="popularity", overwrite=True)
    assert talkrec.load(tmp_path).recommend("hi")


def test_a_failed_write_leaves_the_earlier_folder(tmp_path):
    (tmp_path / "kept").touch()
    with pytest.raises(OSError, match="disk full"), atomic_folder(tmp_path) as draft:
        (draft / "half").touch()
        raise OSError("disk full")
    assert [path.name for path in tmp_path.iterdir()] == ["kept"]


def test_a_model_survives_a_stop_between_the_two_renames(kbrd_folder, tmp_path):
    out = tmp_path / "model"
    shutil.copytree(kbrd_folder, beside(out, "old"))
    assert talkrec.load(out).recommend("hi")
    with sole_writer(out):
        assert (out / "model.json").exists()


def test_two_runs_cannot_share_an_output(bookshop, tmp_path):
    with sole_writer(tmp_path), pytest.raises(TalkrecError, match="Another talkrec process"):
        talkrec.train(bookshop, tmp_path, model="popularity")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "kgfs"}, 'Did you mean "kgsf"'),
        ({"model": "kgsf", "settings": {"epocs": 1}}, 'Did you mean "epochs"'),
        ({"model": "kgsf", "settings": {"dim": "wide"}}, "dim: Input should be a valid integer"),
        ({"model": "kgsf", "preset": "fast"}, "Choose from: paper"),
        ({"model": "popularity", "task": "reply"}, "It can: recommend"),
        ({"model": "kgsf", "device": "abacus"}, "not available"),
    ],
)
def test_bad_settings_fail_before_the_data_is_read(tmp_path, options, message):
    with pytest.raises(TalkrecError, match=message):
        talkrec.train(tmp_path / "absent", tmp_path / "model", **options)


def test_a_model_that_needs_chats_says_so(folder_of, tmp_path):
    with pytest.raises(TalkrecError, match="talkrec check"):
        talkrec.train(folder_of(catalog_csv="title\nMoon\n"), tmp_path / "model", model="kbrd")


@pytest.mark.parametrize("name", ["model.json", "knowledge.json", "weights.safetensors"])
def test_a_damaged_model_folder_names_the_file(kbrd_folder, tmp_path, name):
    path = shutil.copytree(kbrd_folder, tmp_path / "model") / name
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(TalkrecError, match=f"damaged: {name}"):
        talkrec.load(path.parent)
    path.unlink()
    with pytest.raises(TalkrecError, match=name):
        talkrec.load(path.parent)


def test_a_later_format_is_refused(kbrd_folder, tmp_path):
    path = shutil.copytree(kbrd_folder, tmp_path / "model") / "model.json"
    path.write_text(json.dumps({"format": 99}))
    with pytest.raises(TalkrecError, match="Upgrade talkrec"):
        talkrec.load(path.parent)
