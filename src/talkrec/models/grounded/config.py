"""The settings that all these models share."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from talkrec.nn.decoding import DecodingOptions
from talkrec.options import Options

Size = Annotated[int, Field(ge=1, le=4096)]
Words = Annotated[int, Field(ge=1, le=200_000)]
Share = Annotated[float, Field(ge=0, lt=1)]
Layers = Annotated[int, Field(ge=1, le=8)]
Decoding = Literal["sampling", "greedy", "beam"]
StopOn = Literal["loss", "accuracy"]


class GroundedConfig(Options):
    vocabulary: Words = 5000
    """The most words, marks and names that replies are made of, besides what is copied."""
    names: NonNegativeInt = 2000
    """The most names, found only in facts, that get a vector of their own."""
    context_turns: Size = 1
    """The latest turns that are read."""
    context_tokens: Size = 64
    """The most tokens of those turns, counted from the end."""
    reply_tokens: Size = 40
    """The longest reply. Longer ones in the chats keep their beginning."""
    facts: Size = 64
    """The most facts that are read for a reply."""
    dim: Size = 256
    """Width of the recurrent layers."""
    dropout: Share = 0.2
    """Of the word vectors, and of what the next word is chosen from."""
    epochs: PositiveInt = 20
    """The most passes over the training replies."""
    turns: PositiveInt | None = 70_000
    """The most replies that training reads, over all passes."""
    patience: PositiveInt = 3
    """Passes with a validation score below the best before training stops."""
    batch_size: PositiveInt = 64
    """Replies in a step. Small datasets get smaller batches."""
    learning_rate: PositiveFloat = 3e-3
    """Adam's peak step size. It rises over the first 3% of the steps, then falls to zero."""
    clip_norm: PositiveFloat = 10.0
    """The largest gradient norm of a reply's summed loss."""


class EmbeddingConfig(GroundedConfig):
    word_dim: Size = 128
    """Width of the word vectors."""


class SpeakerConfig(DecodingOptions, GroundedConfig):
    decoding: Decoding = "greedy"
    cues: bool = True
    """Marks each fact with how long ago its parts were said, which holds for unknown names too."""
    repeats: bool = False
    """Lets a reply say a token twice in a row, or a run of three tokens again."""
    word_prior: bool = True
    """Each word's bias starts at its frequency, which would otherwise take many steps to learn."""
    stop_on: StopOn = "loss"
    """The validation score: the true tokens' mean log probability, or the share that rank first."""


class RecurrentConfig(SpeakerConfig, EmbeddingConfig):
    """Of the writers that read text with recurrent layers."""
