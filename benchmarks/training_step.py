"""Seconds for one training step, against the whole-graph baselines, at equal sizes and batch."""

import statistics
import time

import numpy as np
import torch

from benchmarks.geometric import FastRGCNConv, RGCNConv
from benchmarks.whole_graph import WholeGraphEntities, WholeGraphRecommender, WholeGraphWords
from talkrec.data.context import examples_of
from talkrec.models import model_class
from talkrec.workflows import prepare

DIM, BASES, BATCH = 128, 8, 128


def seconds_a_step(network, optimizer, batch, steps):
    times = []
    for step in range(steps + 1):
        started = time.perf_counter()
        optimizer.zero_grad()
        network(batch.select(np.arange(step * BATCH, (step + 1) * BATCH))).mean().backward()
        optimizer.step()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])  # the first step also makes Adam's state


def training_step(bench):
    dataset = bench.dataset("redial")
    _, data = prepare(dataset)
    examples = examples_of(data.train)
    yield "Model", "talkrec", "`RGCNConv` baseline", "`FastRGCNConv` baseline"
    for name in ("kbrd", "kgsf"):
        kind = model_class(name)
        model = kind(kind.Config(dim=DIM, bases=BASES), dataset.graph, "en")
        if name == "kgsf":
            model.choose_words(data)
        whole_batch = model.batch_of(examples)
        network, batch = model.build(whole_batch, data)
        ours = seconds_a_step(
            network, torch.optim.Adam(network.parameters(), fused=True), batch, 20
        )
        cells = [f"{ours:.3f} s"]
        for layer in (RGCNConv, FastRGCNConv):
            edges = network.entities.edges
            words = WholeGraphWords(network.words.edges, DIM) if name == "kgsf" else None
            entities = WholeGraphEntities(layer, edges, DIM, BASES)
            baseline = WholeGraphRecommender(entities, words, edges.num_nodes, DIM)
            theirs = seconds_a_step(
                baseline, torch.optim.Adam(baseline.parameters()), whole_batch, 3
            )
            cells.append(f"{theirs / ours:.0f} times as long")
        yield f"`{name}`", *cells
