"""The one Transformer (Vaswani et al., 2017). Its decoder attends to any number of sources."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Shape(NamedTuple):
    dim: int
    layers: int
    heads: int
    hidden: int
    dropout: float


class Source(NamedTuple):
    rows: Tensor
    """[turns, length, dim]"""
    is_real: Tensor
    """[turns, length]"""


class Memory(NamedTuple):
    """What one reader reads."""

    keys: Tensor
    values: Tensor
    mask: Tensor
    """Added to the scores: 0, or far below for what may not be read."""


class LayerCache(NamedTuple):
    keys: Tensor
    """Of the tokens decoded so far, as are the values."""
    values: Tensor
    sources: list[Memory]


class Sublayer(nn.Module):
    """`Sub(x, f) = LayerNorm(x + dropout(f(x)))`

    Small modules are applied as functions, as the cost of a decoding step is mostly that of its
    calls. For the same reason, states are flat where they can be: [turns * length, dim].
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.norm = nn.LayerNorm(shape.dim)

    def added(self, states: Tensor, change: Tensor) -> Tensor:
        norm = self.norm
        change = F.dropout(change, self.shape.dropout) if self.training else change
        return torch.layer_norm(states + change, norm.normalized_shape, norm.weight, norm.bias)


class Attention(Sublayer):
    """Keys and values are [turns, heads, length, dim / heads]."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.query = _matrix(shape.dim, shape.dim)
        self.key_and_value = _matrix(2 * shape.dim, shape.dim)
        self.output = _matrix(shape.dim, shape.dim)

    def keys_and_values(self, rows: Tensor, turns: int) -> tuple[Tensor, Tensor]:
        heads = self.shape.heads
        keys, values = _by_head(F.linear(rows, self.key_and_value), turns, 2 * heads).split(
            heads, 1
        )
        return keys, values

    def attend(self, states: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
        turns, heads, _, _ = keys.shape
        queries = _by_head(F.linear(states, self.query), turns, heads)
        read = F.scaled_dot_product_attention(queries, keys, values, mask)
        read = read if read.shape[2] == 1 else read.transpose(1, 2)
        return self.added(states, F.linear(read.reshape(states.shape), self.output))


class Reader(Attention):
    """Attention over a source that stays the same for a whole reply. An empty one gives 0.

    `(x W_q) K^T = x (K W_q^T)^T`, and likewise for the output. With both maps folded into the
    memory, a decoding step needs two small products and reads none of the weights.
    """

    def folded(self, source: Source) -> Memory:
        """Keys [turns, dim, heads * rows], and values [turns, heads * rows, dim]."""
        keys, values = self.keys_and_values(source.rows.flatten(0, 1), len(source.rows))
        heads, width = self.shape.heads, keys.shape[3]
        keys = torch.einsum("thsw,hwd->thsd", keys, self.query.view(heads, width, -1) / width**0.5)
        values = torch.einsum("thsw,dhw->thsd", values, self.output.view(-1, heads, width))
        # Padding has zero values and a finite mask, so a source with no row gives 0 and not NaN.
        is_real = source.is_real.repeat(1, heads)[:, None]
        mask = torch.where(is_real, 0.0, -1e9)
        return Memory(keys.flatten(1, 2).mT, values.flatten(1, 2) * is_real.mT, mask)

    def read(self, states: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
        scores = torch.baddbmm(mask, states, keys)  # [turns, length, heads * rows]
        weights = scores.view(-1, keys.shape[2] // self.shape.heads).softmax(1).view_as(scores)
        return self.added(states, torch.bmm(weights, values))


class FeedForward(Sublayer):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.widen = nn.Linear(shape.dim, shape.hidden)
        self.narrow = nn.Linear(shape.hidden, shape.dim)

    def transform(self, states: Tensor) -> Tensor:
        widen, narrow = self.widen, self.narrow
        inner = F.linear(states, widen.weight, widen.bias).relu_()
        return self.added(states, F.linear(inner, narrow.weight, narrow.bias))


class EncoderLayer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.attention, self.feed_forward = Attention(shape), FeedForward(shape)

    def forward(self, source: Source) -> Source:
        rows, mask = source.rows.flatten(0, 1), _as_mask(source.is_real[:, None, None])
        rows = self.attention.attend(rows, *self.attention.keys_and_values(rows, len(mask)), mask)
        return Source(self.feed_forward.transform(rows).view_as(source.rows), source.is_real)


class DecoderLayer(nn.Module):
    def __init__(self, shape: Shape, sources: int) -> None:
        super().__init__()
        self.attention, self.feed_forward = Attention(shape), FeedForward(shape)
        self.in_order = [Reader(shape) for _ in range(sources)]
        self.readers = nn.ModuleList(self.in_order)

    def start(self, sources: Sequence[Source]) -> LayerCache:
        memories = [own.folded(source) for own, source in zip(self.in_order, sources, strict=True)]
        dim, _, heads, *_ = self.attention.shape
        nothing = sources[0].rows.new_zeros(len(sources[0].rows), heads, 0, dim // heads)
        return LayerCache(nothing, nothing, memories)

    def forward(
        self, states: Tensor, cache: LayerCache, mask: Tensor | None
    ) -> tuple[Tensor, LayerCache]:
        attention = self.attention
        keys, values = attention.keys_and_values(states, cache.keys.shape[0])
        keys, values = torch.cat([cache.keys, keys], 2), torch.cat([cache.values, values], 2)
        states = attention.attend(states, keys, values, mask).view(
            keys.shape[0], -1, states.shape[1]
        )
        for reader, memory in zip(self.in_order, cache.sources, strict=True):
            states = reader.read(states, *memory)
        return self.feed_forward.transform(states.flatten(0, 1)), LayerCache(
            keys, values, cache.sources
        )


class Transformer(nn.Module):
    positions: Tensor

    def __init__(self, shape: Shape, num_tokens: int, max_length: int, sources: int = 1) -> None:
        super().__init__()
        self.shape = shape
        self.embeddings = nn.Parameter(torch.randn(num_tokens, shape.dim) * shape.dim**-0.5)
        self.encoder = nn.ModuleList(EncoderLayer(shape) for _ in range(shape.layers))
        self.decoder = nn.ModuleList(DecoderLayer(shape, sources) for _ in range(shape.layers))
        self.register_buffer("positions", sinusoids(max_length, shape.dim), persistent=False)

    def encode(self, tokens: Tensor, is_real: Tensor) -> Source:
        source = Source(self._embedded(tokens, 0), is_real)
        for layer in self.encoder:
            source = layer(source)
        return source

    def start(self, sources: Sequence[Source]) -> list[LayerCache]:
        """Projects each source's keys and values, once for the whole reply."""
        return [layer.start(sources) for layer in self.decoder]  # type: ignore[operator]

    def advance(self, tokens: Tensor, cache: list[LayerCache]) -> tuple[Tensor, list[LayerCache]]:
        """The top states of further `tokens` [turns, length]: a whole reply, or its next token."""
        known, length = cache[0].keys.shape[2], tokens.shape[1]
        mask = None
        if length > 1:
            mask = _as_mask(tokens.new_ones(length, known + length, dtype=torch.bool).tril(known))
        states, grown = self._embedded(tokens, known).flatten(0, 1), []
        for layer, own in zip(self.decoder, cache, strict=True):
            states, own = layer(states, own, mask)
            grown.append(own)
        return states.view(*tokens.shape, -1), grown

    def _embedded(self, tokens: Tensor, first: int) -> Tensor:
        positions = self.positions[first : first + tokens.shape[1]]
        vectors = positions.add(
            F.embedding(tokens, self.embeddings), alpha=math.sqrt(self.shape.dim)
        )
        return F.dropout(vectors, self.shape.dropout) if self.training else vectors


def sinusoids(length: int, dim: int) -> Tensor:
    """[length, dim]: `sin(t / 10000^(2i / dim))` in column `2i`, and the cosine beside it."""
    angles = torch.arange(length)[:, None] / 10000 ** (torch.arange(0, dim, 2) / dim)
    return torch.stack([angles.sin(), angles.cos()], 2).flatten(1)[:, :dim]


def _matrix(rows: int, columns: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(rows, columns)))


def _as_mask(is_readable: Tensor) -> Tensor:
    return torch.where(is_readable, 0.0, -torch.inf)


def _by_head(rows: Tensor, turns: int, heads: int) -> Tensor:
    """From [turns * length, heads * width] to [turns, heads, length, width]."""
    count, dim = rows.shape
    if count == turns:
        return rows.view(turns, heads, 1, dim // heads)
    return rows.view(turns, -1, heads, dim // heads).transpose(1, 2)
