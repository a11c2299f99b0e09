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
    """What one attention reads."""

    keys: Tensor
    """[turns, heads, length, dim / heads], as are the values."""
    values: Tensor
    mask: Tensor
    """Added to the scores: 0, or minus infinity for what may not be read."""


class LayerCache(NamedTuple):
    keys: Tensor
    """Of the tokens decoded so far, as are the values."""
    values: Tensor
    sources: list[Memory]


class Attention(nn.Module):
    """`Sub(x, attention)`. With nothing to attend to, the attention gives 0."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.query = _matrix(shape.dim, shape.dim)
        self.key_and_value = _matrix(2 * shape.dim, shape.dim)
        self.output = _matrix(shape.dim, shape.dim)
        self.norm = nn.LayerNorm(shape.dim)

    def keys_and_values(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        both = F.linear(rows, self.key_and_value).view(*rows.shape[:2], 2, self.shape.heads, -1)
        keys, values = both.permute(2, 0, 3, 1, 4).unbind()
        return keys, values

    def memory(self, source: Source) -> Memory:
        return Memory(*self.keys_and_values(source.rows), _as_mask(source.is_real[:, None, None]))

    def forward(self, states: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
        turns, length, dim = states.shape
        queries = F.linear(states, self.query).view(turns, length, self.shape.heads, -1)
        read = F.scaled_dot_product_attention(queries.transpose(1, 2), keys, values, mask)
        change = F.linear(read.transpose(1, 2).reshape(turns, length, dim), self.output)
        return self.norm(states + _dropped(change, self))


class FeedForward(nn.Module):
    """`Sub(x, FFN)`"""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.widen = nn.Linear(shape.dim, shape.hidden)
        self.narrow = nn.Linear(shape.hidden, shape.dim)
        self.norm = nn.LayerNorm(shape.dim)

    def forward(self, states: Tensor) -> Tensor:
        return self.norm(states + _dropped(self.narrow(self.widen(states).relu()), self))


class EncoderLayer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.attention, self.feed_forward = Attention(shape), FeedForward(shape)

    def forward(self, source: Source) -> Source:
        rows = self.attention(source.rows, *self.attention.memory(source))
        return Source(self.feed_forward(rows), source.is_real)


class DecoderLayer(nn.Module):
    def __init__(self, shape: Shape, sources: int) -> None:
        super().__init__()
        self.attention, self.feed_forward = Attention(shape), FeedForward(shape)
        self.readers = nn.ModuleList(Attention(shape) for _ in range(sources))

    def start(self, sources: Sequence[Source]) -> LayerCache:
        memories = [own.memory(source) for own, source in zip(self.readers, sources, strict=True)]  # type: ignore[operator]
        nothing = memories[0].keys[:, :, :0].detach()
        return LayerCache(nothing, nothing, memories)

    def forward(
        self, states: Tensor, cache: LayerCache, mask: Tensor | None
    ) -> tuple[Tensor, LayerCache]:
        keys, values = self.attention.keys_and_values(states)
        keys, values = torch.cat([cache.keys, keys], 2), torch.cat([cache.values, values], 2)
        states = self.attention(states, keys, values, mask)
        for reader, memory in zip(self.readers, cache.sources, strict=True):
            states = reader(states, *memory)
        return self.feed_forward(states), LayerCache(keys, values, cache.sources)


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
        states, grown = self._embedded(tokens, known), []
        for layer, own in zip(self.decoder, cache, strict=True):
            states, own = layer(states, own, mask)
            grown.append(own)
        return states, grown

    def _embedded(self, tokens: Tensor, first: int) -> Tensor:
        positions = self.positions[first : first + tokens.shape[1]]
        vectors = F.embedding(tokens, self.embeddings)
        return _dropped(positions.add(vectors, alpha=math.sqrt(self.shape.dim)), self)


def sinusoids(length: int, dim: int) -> Tensor:
    """[length, dim]: `sin(t / 10000^(2i / dim))` in column `2i`, and the cosine beside it."""
    angles = torch.arange(length)[:, None] / 10000 ** (torch.arange(0, dim, 2) / dim)
    return torch.stack([angles.sin(), angles.cos()], 2).flatten(1)[:, :dim]


def _matrix(rows: int, columns: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(rows, columns)))


def _as_mask(is_readable: Tensor) -> Tensor:
    return torch.where(is_readable, 0.0, -torch.inf)


def _dropped(states: Tensor, owner: Attention | FeedForward | Transformer) -> Tensor:
    return F.dropout(states, owner.shape.dropout) if owner.training else states
