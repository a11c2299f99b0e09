"""KGSF's reply speed against the plain way, and how often the assistant falls back.

The baseline has the same weights and sizes. It encodes both whole graphs at every call with
PyTorch Geometric's layers, without gradients. In training it pads each context to 256 tokens and
each reply to 30, and makes logits for every position. In decoding it has no cache.
"""

import random
import statistics
import time
from collections import Counter
from functools import partial

import numpy as np
import torch
from torch.nn import functional as F

import talkrec
from benchmarks.geometric import FastRGCNConv, RGCNConv
from benchmarks.whole_graph import WholeGraphEntities, WholeGraphWords
from benchmarks.workbench import share
from talkrec.data.context import replies_of
from talkrec.nn.decoding import decode
from talkrec.text.templates import END, START
from talkrec.workflows import prepare

PADDED_CONTEXT, TOKENS = 256, 30


def median_seconds(call, inputs):
    times = []
    for own in inputs:
        started = time.perf_counter()
        call(own)
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def graph_encoding(model, data, layer):
    edges = model.entity_encoder(model.inputs([]).entities)[0].edges
    entities = WholeGraphEntities(layer, edges, model.config.dim, model.config.bases)
    words = WholeGraphWords(model.word_edges(data), model.config.dim)
    return torch.no_grad()(lambda: (entities(), words()))


def training(model, data, encodings):
    stage, network = model.reply_stage(data), model.writer.train()
    optimizer, size = stage.optimizer(network.parameters()), stage.batch_size
    order = np.random.default_rng(0).permutation(stage.examples)[: 40 * size]

    def step(loss_of, examples):
        optimizer.zero_grad()
        loss_of(stage.batch(examples)).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), stage.clip_norm)
        optimizer.step()

    def padded(bags, length):
        return [F.pad(own, (0, length - own.shape[1])) for own in bags.padded()]

    def plain_loss(encode_graphs, batch):
        encode_graphs()
        tokens, is_real = padded(batch.replies, TOKENS)
        state, head = network.start(batch.prompt)
        states, state = network.advance(F.pad(tokens[:, :-1], (1, 0), value=START), state)
        owners = torch.arange(len(tokens)).repeat_interleave(TOKENS)
        logits = head(states.flatten(0, 1), owners, state)
        return F.cross_entropy(logits, tokens.masked_fill(~is_real, -100).flatten())

    def ours(batches):
        for examples in batches:
            step(lambda batch: network(batch).mean(), examples)

    by_length = np.split(order[stage.lengths[order].argsort()], 40)
    fast = len(order) / median_seconds(ours, [by_length[:2], by_length, by_length])
    encoder = network.transformer
    encoder.positions = F.pad(encoder.positions, (0, 0, 0, PADDED_CONTEXT))
    network.encoded = lambda prompt: encoder.encode(*padded(prompt.tokens, PADDED_CONTEXT))
    steps = (partial(step, partial(plain_loss, own)) for own in encodings)
    return fast, [size / median_seconds(own, np.split(order, 40)[:4]) for own in steps]


@torch.inference_mode()
def writing(model, contexts, encodings):
    """Greedy, and with no end allowed, so that each reply is one pass of 30 tokens."""
    model.config = model.config.model_copy(update={"decoding": "greedy"})
    is_banned = model.rules.is_banned.index_fill(0, torch.tensor([END]), True)
    model.rules = model.rules._replace(is_banned=is_banned, max_tokens=TOKENS)
    network = model.writer

    def plain(encode_graphs, context):
        encode_graphs()
        first, head = network.start(model.prompt([context]))

        def step(tokens, so_far):
            so_far = torch.cat([so_far, tokens[:, None]], 1)
            states, state = network.advance(so_far, first)
            return head(states[:, -1], torch.zeros(1, dtype=torch.int64), state), so_far

        decode(step, torch.zeros(1, 0, dtype=torch.int64), [0], model.config, model.rules)

    fast = median_seconds(lambda context: model.write([context]), contexts)
    return fast, [median_seconds(partial(plain, own), contexts[:4]) for own in encodings]


def training_times(bench):
    yield "Model", "`--task recommend`", "All stages"
    yield "`kgsf`", bench.on_redial("kgsf", "--task=recommend").cost, bench.on_redial("kgsf").cost
    yield "`kbrd`", bench.on_redial("kbrd", "--task=recommend").cost, ""
    scores = talkrec.evaluate(bench.on_redial("kgsf").folder, bench.data("redial"))["reply"]
    distinct = " / ".join(share(scores[f"distinct-{n}/reply"]) for n in (2, 3, 4))
    yield f"That `kgsf` has a perplexity of {scores['perplexity']:.1f}, a BLEU of"
    yield f"{scores['bleu']:.1f}, and a Distinct-2/3/4 per reply of {distinct}."


def speed(bench):
    model = talkrec.load(bench.on_redial("kgsf").folder).model
    _, data = prepare(bench.dataset("redial"))
    encodings = [graph_encoding(model, data, layer) for layer in (RGCNConv, FastRGCNConv)]
    contexts = [own.context for own in random.Random(0).sample(replies_of(data.valid), 200)]
    yield "`kgsf`", "talkrec", "`RGCNConv` baseline", "`FastRGCNConv` baseline"
    fast, slow = writing(model, contexts, encodings)
    cells = (f"{own / fast:.1f} times as long" for own in slow)
    yield "A 30-token reply, greedy", f"{1000 * fast:.1f} ms", *cells
    fast, slow = training(model, data, encodings)
    cells = (f"{fast / own:.1f} times fewer" for own in slow)
    yield "Reply training, examples a second", f"{fast:.0f}", *cells


def cut_chats(dataset):
    """Each test conversation is cut at random, after a turn of the user's."""
    generator, chats = random.Random(0), []
    for chat in dataset.split("test"):
        roles = [message.role for message in chat.messages]
        ends = [n for n in range(1, len(roles)) if roles[n - 1 : n + 1] == ["user", "assistant"]]
        if ends:
            said = chat.messages[: generator.choice(ends)]
            messages = [{"role": m.role, "content": m.content, "facts": m.facts} for m in said]
            chats.append({"messages": messages, "facts": chat.facts})
    return chats


def wording(bench):
    chats, sources = cut_chats(bench.dataset("redial")), ("model", "fallback", "catalog")
    yield "Model", *(f"`{own}`" for own in sources), "With a placeholder"
    for model in ("transformer", "redial", "kbrd", "kgsf", "pcr"):
        replies = list(talkrec.load(bench.on_redial(model).folder).reply_many(chats))
        counts = Counter(reply.source for reply in replies)
        shown = sum("[ITEM]" in reply.text or "[UNKNOWN]" in reply.text for reply in replies)
        yield f"`{model}`", *(f"{counts[own] / len(chats):.1%}" for own in sources), shown
