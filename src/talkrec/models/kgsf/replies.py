"""KGSF's decoder: attention over both graphs, and a copy head in its paper's or its code's form."""

from functools import partial
from typing import Any, Literal, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from talkrec.models.neural.reply_network import Head, Prompt
from talkrec.models.transformer import (
    DecoderState,
    TransformerConfig,
    TransformerNetwork,
    biased_logits,
    plain_logits,
)
from talkrec.nn.bags import Bags
from talkrec.nn.transformer import Source


class KGSFReplyConfig(TransformerConfig):
    equations: Literal["code", "paper"] = "code"
    """The released code's word encoder, losses and decoder, or the paper's."""
    graph_attention: bool = True
    """The decoder attends to the context's words and entities."""
    copy_head: bool = True
    """The decoder can copy from the graphs."""


class Nodes(NamedTuple):
    vectors: Tensor
    """[nodes, dim], frozen."""
    tokens: Tensor
    """[nodes]: the token that says each one; 0 where none does."""


class GraphSource(nn.Module):
    """The context's nodes of one graph, mapped to the decoder's width."""

    vectors: Tensor
    tokens: Tensor

    def __init__(self, nodes: Nodes, dim: int) -> None:
        super().__init__()
        self.register_buffer("vectors", nodes.vectors, persistent=False)
        self.register_buffer("tokens", nodes.tokens, persistent=False)
        self.widen = nn.Linear(nodes.vectors.shape[1], dim)

    def forward(self, named: Bags) -> tuple[Source, Tensor]:
        nodes, is_real = named.padded(keep_empty=True)
        rows = self.widen(F.embedding(nodes, self.vectors))
        return Source(rows, is_real), self.tokens[nodes] * is_real


class KeywordCopy(nn.Module):
    """The code's: `logits = Emb o_t + m * (W_c k_t + b_c)`, with `k_t = W_k [v; n; o_t] + b_k`."""

    is_keyword: Tensor

    def __init__(self, is_keyword: Tensor, graph_dim: int, dim: int) -> None:
        super().__init__()
        self.register_buffer("is_keyword", is_keyword.float(), persistent=False)
        # Two linear maps in a row are one, so the code's `W_v` and `W_n` are part of `W_k`.
        self.from_context = nn.Linear(2 * graph_dim, dim)
        self.from_state = nn.Parameter(nn.init.xavier_uniform_(torch.empty(dim, dim)))
        self.output = nn.Linear(dim, len(is_keyword))
        self._table: Tensor | None = None

    def forward(self, embeddings: Tensor, pooled: Tensor) -> tuple[list[Tensor], Head]:
        """`k_t` is linear in `o_t`, so both terms fold into one table and one bias a reply."""
        bias = self.output(self.from_context(pooled)) * self.is_keyword
        if (table := self._table) is None:
            weight = self.output.weight * self.is_keyword[:, None]
            table = torch.addmm(embeddings, weight, self.from_state)
            if not (self.training or torch.is_grad_enabled()):
                self._table = table = table.T.contiguous().T  # the faster layout for one row
        return [bias], partial(biased_logits, table)

    def train(self, mode: bool = True) -> Self:
        self._table = None  # the weights change only between two changes of mode
        return super().train(mode)


def copying_logits(table: Tensor, states: Tensor, owners: Tensor, state: DecoderState) -> Tensor:
    """The paper's `P_1 + P_2`: tokens and the context's nodes share one softmax, as in CopyNet."""
    keys, tokens = (own.index_select(0, owners) for own in state.constants)
    logits = F.linear(states, table)
    scores = (keys * states[:, None]).sum(2).masked_fill(tokens == 0, -torch.inf)
    # Each node's token gets `log(exp(logit) + sum of exp(score))` over the nodes that say it.
    own_logits = logits.gather(1, tokens)[:, :, None]
    is_same = tokens[:, :, None] == tokens[:, None]  # [positions, nodes, nodes]
    terms = torch.cat([own_logits, scores[:, None].masked_fill(~is_same, -torch.inf)], 2)
    gains = (terms.logsumexp(2) - own_logits[:, :, 0]) / is_same.sum(2)
    return logits.scatter_add(1, tokens, gains)


class KGSFReplyNetwork(TransformerNetwork):
    def __init__(
        self, config: KGSFReplyConfig, num_tokens: int, words: Nodes, entities: Nodes
    ) -> None:
        super().__init__(config, num_tokens, sources=3 if config.graph_attention else 1)
        self.config, dim = config, config.reply_dim
        self.copies_nodes = config.copy_head and config.equations == "paper"
        graphs = (words, entities) if config.graph_attention or self.copies_nodes else ()
        self.graphs = nn.ModuleList(GraphSource(nodes, dim) for nodes in graphs)
        self.copy: nn.Module | None = None
        if self.copies_nodes:
            self.copy = nn.Linear(dim, dim)
        elif config.copy_head:
            said = torch.cat([words.tokens, entities.tokens])
            is_keyword = torch.isin(torch.arange(num_tokens), said[said > 0])
            self.copy = KeywordCopy(is_keyword, words.vectors.shape[1], dim)

    def start(self, prompt: Prompt) -> tuple[Any, Head]:
        *named, pooled = prompt.knowledge
        graphs = [graph(own) for graph, own in zip(self.graphs, named, strict=False)]
        sources = [source for source, _ in graphs] if self.config.graph_attention else []
        if self.config.equations == "code":
            sources.reverse()  # entities before words
        cache = self.transformer.start([*sources, self.encoded(prompt)])
        table = self.transformer.embeddings
        if self.copy is None:
            return DecoderState(cache, []), partial(plain_logits, table)
        if self.copies_nodes:
            keys = self.copy(torch.cat([source.rows for source, _ in graphs], 1)).tanh()
            tokens = torch.cat([tokens for _, tokens in graphs], 1)
            return DecoderState(cache, [keys, tokens]), partial(copying_logits, table)
        constants, head = self.copy(table, pooled)
        return DecoderState(cache, constants), head
