"""UniCRS's settings."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from talkrec.models.neural.pretrained_writer import PretrainedReplyConfig
from talkrec.models.neural.recommender import TrainingConfig
from talkrec.text.sentence_encoder import ENGLISH_ENCODER

SoftTokens = Annotated[int, Field(ge=0, le=512)]
TokenCount = Annotated[int, Field(ge=2, le=4096)]


class UniCRSConfig(PretrainedReplyConfig, TrainingConfig):
    encoder: str = ENGLISH_ENCODER
    """The frozen text encoder, of the BERT kind: a hub name or a folder."""
    language_model: str = "distilbert/distilgpt2"
    """The frozen GPT-2 or DialoGPT: a hub name or a folder."""
    equations: Literal["code", "paper"] = "code"
    """The released code's fusion and loss, or those that the paper writes."""
    fusion: bool = True
    """Without it, replies get no entities and recommendations no words in their prompts."""
    layers: PositiveInt | None = 1
    """Recommending reads the language model's state after this many layers. Replies use all."""
    state_scale: PositiveFloat | None = 0.3
    """That state is normalised to this size. Without one, it keeps GPT-2's own last gains."""
    start: Literal["aligned", "random"] = "aligned"
    """The prompts first pass the named entities through to that state, or start at random."""
    context_tokens: TokenCount = 16
    """The latest tokens that the language model reads to recommend."""
    encoder_tokens: TokenCount = 48
    """The latest tokens that the text encoder reads to recommend."""
    encode_turns_apart: bool = True
    """Encodes each turn once and by itself, in place of each context as a whole."""
    cache_gb: NonNegativeFloat = 4
    """The most disk space for the text encoder's states. The rest are computed at each step."""
    entities: Annotated[int, Field(ge=1, le=512)] = 32
    """The latest items and entities that are read."""
    dim: Annotated[int, Field(ge=2, le=4096)] = 128
    """Width of the R-GCN."""
    bases: Annotated[int, Field(ge=1, le=128)] = 4
    """Basis matrices that the relations share."""
    shortcut: bool = True
    """Adds the mean of the named entities to that state, past the language model."""
    item_bias: bool = True
    """Adds a trained number for each item to its score."""
    soft_tokens: SoftTokens = 10
    """Trained rows at the start of the recommendation prompt."""
    reply_soft_tokens: SoftTokens = 20
    """Trained rows at the start of the reply prompt."""
    templates: bool = True
    """Adds the template that the model would write to the recommendation prompt."""
    template_tokens: Annotated[int, Field(ge=2, le=512)] = 16
    """The longest such template."""
    template_turns: PositiveInt | None = 4000
    """Only this many of the latest training turns get a template, which is costly to write."""
    pretrain_epochs: NonNegativeInt = 1
    """Passes of fusion pre-training."""
    pretrain_turns: PositiveInt | None = 4000
    """The most turns that pre-training reads in a pass: the latest."""
    pretrain_learning_rate: PositiveFloat = 1e-3
    """AdamW's peak step size in pre-training."""
    learning_rate: PositiveFloat = 2e-3
    """AdamW's peak step size for recommending."""
    graph_rate_factor: PositiveFloat = 5
    """The nodes' own vectors and the items' biases learn this many times faster than the rest."""
    epochs: PositiveInt = 2
    """The most passes over the training chats."""
    catch_up_epochs: NonNegativeInt = 0
    """Last passes over the validation chats and as many of the latest training chats."""
    batch_size: PositiveInt = 256
    """Turns in a step. Small datasets get smaller batches, so that an epoch has enough steps."""


PAPER = {
    "encoder": "FacebookAI/roberta-base",
    "language_model": "microsoft/DialoGPT-small",
    "layers": None,
    "state_scale": None,
    "start": "random",
    "shortcut": False,
    "item_bias": False,
    "context_tokens": 200,
    "encoder_tokens": 200,
    "reply_context_tokens": 200,
    "encode_turns_apart": False,
    "cache_gb": 32,
    "dim": 384,
    "bases": 8,
    "reply_soft_tokens": 50,
    "template_tokens": 50,
    "template_turns": None,
    "pretrain_epochs": 5,
    "pretrain_turns": None,
    "pretrain_learning_rate": 5e-4,
    "reply_tokens": 50,
    "reply_vocabulary": "whole",
    "reply_turns": None,
    "reply_epochs": 10,
    "reply_batch_size": 8,
    "reply_learning_rate": 1e-4,
    "decoding": "greedy",
    "targets": "assistant",
    "epochs": 5,
    "patience": 5,
    "stop_on": "loss",
    "batch_size": 64,
    "learning_rate": 1e-4,
    "graph_rate_factor": 1,
}
