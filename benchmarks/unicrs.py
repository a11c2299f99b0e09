"""UniCRS's training speed against the plain way, and the time of a chat turn."""

import random
import statistics
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

import talkrec
from benchmarks.plain_unicrs import PlainUniCRS
from benchmarks.replies import cut_chats
from talkrec.data.context import examples_of, replies_of
from talkrec.models.unicrs.config import PAPER, UniCRSConfig
from talkrec.models.unicrs.model import UniCRS
from talkrec.training.trainer import Trainer, batches_of
from talkrec.workflows import prepare

CHATS, STEPS, TURNS = 120, 4, 100
SHAPES = (
    "layers",
    "context_tokens",
    "encoder_tokens",
    "reply_context_tokens",
    "encode_turns_apart",
)
SIZES = {
    "Default sizes": {"batch_size": 64},
    "The paper's lengths, all layers": {name: PAPER[name] for name in SHAPES} | {"batch_size": 32},
}


def seconds_of(network, losses):
    """Of an update for each of these losses, after a first one that warms up."""
    optimizer = torch.optim.AdamW([w for w in network.parameters() if w.requires_grad], fused=True)
    for number, loss in enumerate(losses):
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if not number:
            started = time.perf_counter()
    return time.perf_counter() - started


class Stopwatch(Trainer):
    """Times a few steps of each stage, in place of training."""

    def __init__(self, work, sizes):
        super().__init__(work, 0, "cpu")
        self.sizes, self.rates = sizes, {}

    def descend(self, stage):
        stage = replace(stage, batch_size=self.sizes[stage.name])
        count = len(stage.examples) // stage.batch_size
        chosen = batches_of(stage, count, np.random.default_rng(0))[: 2 * STEPS + 1]
        batches = []

        def losses():
            for examples in chosen:
                batches.append(stage.batch(examples))
                yield stage.network(batches[-1]).mean()

        seconds = seconds_of(stage.network, losses())
        sizes = (
            len(b.prompt.is_word if stage.name == "reply" else b.targets.values)
            for b in batches[1:]
        )
        self.rates[stage.name] = sum(sizes) / seconds


def plain_rates(model, data, sizes):
    config, reader, generator = model.config, model.reader, random.Random(0)
    pairs = {
        "recommend": [
            (reader.for_recommending(example.context), target)
            for example in examples_of(data.train, ("assistant", "user"))
            for target in example.targets
        ],
        "reply": [
            (reader.for_replying(own.context), tuple(max(n, 1) for n in model.ids_of(own.reply)))
            for own in replies_of(data.train)
        ],
    }
    rates = {}
    for name, layers, soft in (
        ("recommend", config.layers, config.soft_tokens),
        ("reply", None, config.reply_soft_tokens),
    ):
        plain = PlainUniCRS(config, model.graph, layers, soft)
        loss = plain.reply_loss if name == "reply" else plain.recommendation_loss
        batches = (generator.sample(pairs[name], sizes[name]) for _ in range(STEPS + 1))
        losses = (loss(*zip(*batch, strict=True)) for batch in batches)
        rates[name] = STEPS * sizes[name] / seconds_of(plain, losses)
    return rates


def steps(bench):
    dataset = bench.dataset("redial")
    _, data = prepare(dataset)
    data = replace(data, train=data.train[-CHATS:], valid=[])
    yield "Sizes", "Stage", "talkrec, examples a second", "Plain", "Ratio"
    for title, settings in SIZES.items():
        config = UniCRSConfig(**settings, templates=False, pretrain_epochs=0, catch_up_epochs=0)
        sizes = {"recommend": config.batch_size, "reply": config.reply_batch_size}
        model = UniCRS(config, dataset.graph, "en")
        with tempfile.TemporaryDirectory() as work:
            stopwatch = Stopwatch(Path(work), sizes)
            model.fit(data, stopwatch)
        for name, slow in plain_rates(model, data, sizes).items():
            fast = stopwatch.rates[name]
            yield title, name, f"{fast:.1f}", f"{slow:.1f}", f"{fast / slow:.1f}"


def turns(bench):
    trained = bench.trained(bench.data("inspired"), "unicrs")
    recommender, times, sources = talkrec.load(trained.folder), [], Counter()
    recommender.reply("Hello")
    for chat in cut_chats(bench.dataset("inspired"))[:TURNS]:
        started = time.perf_counter()
        sources[recommender.reply(chat).source] += 1
        times.append(time.perf_counter() - started)
    figures = (statistics.median(times), np.quantile(times, 0.95), max(times))
    yield "`train` command", "A turn: median", "95th percentile", "Slowest", "Fallbacks"
    fallbacks = f"{sources['fallback'] / len(times):.0%}"
    yield trained.cost, *(f"{own:.2f} s" for own in figures), fallbacks
