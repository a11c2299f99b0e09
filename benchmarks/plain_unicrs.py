"""UniCRS written the plain way, on the libraries' own layers. It is not the authors' code.

Like theirs, it runs the text encoder and the whole graph at every step, pads random batches to
their longest, has one example for each target, and projects every position onto the vocabulary.
"""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModel, AutoModelForCausalLM, DynamicCache

from benchmarks.geometric import RGCNConv
from talkrec.models.unicrs.prompts import Residual, fused
from talkrec.nn.graph_encoders import Edges


def padded(lists, side="right"):
    rows = [torch.tensor(own, dtype=torch.long) for own in lists]
    ids = pad_sequence(rows, batch_first=True, padding_value=-1, padding_side=side)
    return ids.clamp(min=0), ids >= 0


class PlainUniCRS(nn.Module):
    def __init__(self, config, graph, layers, soft_tokens):
        super().__init__()
        self.encoder = AutoModel.from_pretrained(config.encoder).requires_grad_(False)
        depth = {"n_layer": layers} if layers else {}
        self.gpt = AutoModelForCausalLM.from_pretrained(config.language_model, **depth)
        self.gpt.requires_grad_(False)
        edges = Edges.undirected(graph.heads, graph.kinds, graph.tails, graph.num_nodes)
        triples = np.stack(edges[:3])[:, edges.relations < edges.num_relations - 1]
        self.edges, self.relations = torch.from_numpy(triples[:2]), torch.from_numpy(triples[2])
        dim, words, width = config.dim, self.encoder.config.hidden_size, self.gpt.config.n_embd
        self.inputs = nn.Parameter(nn.init.xavier_uniform_(torch.empty(graph.num_nodes, dim)))
        self.conv = RGCNConv(dim, dim, edges.num_relations - 1, config.bases)
        self.entities = nn.Sequential(Residual(dim), nn.Linear(dim, width))
        self.words = nn.Sequential(Residual(words), nn.Linear(words, width))
        self.affinity = nn.Linear(width, width, bias=False)
        self.soft, self.soft_block = nn.Parameter(torch.randn(soft_tokens, width)), Residual(width)
        self.prefix = nn.Sequential(
            Residual(width), nn.Linear(width, self.gpt.config.n_layer * 2 * width)
        )

    def prompted(self, sheets, side):
        """All nodes' vectors, and the prefix as a cache with its mask."""
        nodes = self.entities(self.conv(self.inputs, self.edges, self.relations) + self.inputs)
        ids, is_word = padded(sum(own.texts, ())[-own.words :] for own in sheets)
        words = self.words(self.encoder(ids, attention_mask=is_word).last_hidden_state)
        named, is_entity = padded(own.entities for own in sheets)
        entities = nodes[named]
        affinity = self.affinity(words) @ entities.mT
        if side == "words":
            rows, is_row = fused(words, entities, affinity, is_entity, "code"), is_word
        else:
            rows, is_row = fused(entities, words, affinity.mT, is_word, "code"), is_entity
        rows = torch.cat([self.soft_block(self.soft).expand(len(rows), -1, -1), rows], 1)
        shape, cache = (self.gpt.config.n_layer, 2, self.gpt.config.n_head, -1), DynamicCache()
        for number, layer in enumerate(
            self.prefix(rows).unflatten(2, shape).permute(2, 3, 0, 4, 1, 5)
        ):
            cache.update(*layer, number)
        return nodes, cache, F.pad(is_row, (len(self.soft), 0), value=True)

    def run(self, ids, is_real, cache, is_prefix):
        return self.gpt(
            ids,
            cache,
            attention_mask=torch.cat([is_prefix, is_real], 1),
            position_ids=torch.arange(ids.shape[1])[None],
            output_hidden_states=True,
        )

    def recommendation_loss(self, sheets, targets):
        nodes, cache, is_prefix = self.prompted(sheets, "entities")
        ids, is_real = padded(own.tokens for own in sheets)
        states = self.run(ids, is_real, cache, is_prefix).hidden_states[-1]
        last = states[torch.arange(len(ids)), is_real.sum(1) - 1]
        return F.cross_entropy(last @ nodes.T, torch.tensor(targets))

    def reply_loss(self, sheets, replies):
        _, cache, is_prefix = self.prompted(sheets, "words")
        ids, is_real = padded(
            own.tokens + reply for own, reply in zip(sheets, replies, strict=True)
        )
        logits = self.run(ids, is_real, cache, is_prefix).logits[:, :-1]
        labels = ids.masked_fill(~is_real, -100)[:, 1:]
        return F.cross_entropy(logits.flatten(0, 1), labels.flatten())
