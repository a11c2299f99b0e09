"""The hybrid model's settings."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from talkrec.options import Options

Group = Literal["network", "popularity", "chats", "ratings", "graph", "words", "meaning", "year"]


def _listed(value: object) -> object:
    return value.split(",") if isinstance(value, str) else value


class HybridConfig(Options):
    encoder: str = "auto"
    """A sentence encoder's hub name or folder; auto picks one by language; none does without."""
    encoded_items: Annotated[int, Field(ge=1, le=20_000)] = 2000
    """How many item texts the encoder reads, for the word vectors to learn from."""
    dim: Annotated[int, Field(ge=1, le=4096)] = 256
    """Width of the taste network."""
    epochs: PositiveInt = 4
    """The taste network's passes over the chats."""
    reranker_chats: NonNegativeInt = 4000
    """The reranker learns from this many of the latest chats."""
    trees: NonNegativeInt = 300
    """The most boosted trees; 0 leaves the reranker linear."""
    candidates: Annotated[int, Field(ge=10, le=5000)] = 200
    """How many items are reranked."""
    requests_first: bool = True
    """Put items that meet the user's latest request before the rest."""
    without: Annotated[tuple[Group, ...], BeforeValidator(_listed)] = ()
    """Signals to leave out: network, popularity, chats, ratings, graph, words, meaning, year."""
