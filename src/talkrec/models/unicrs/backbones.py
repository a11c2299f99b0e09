"""Opens UniCRS's two frozen networks, and checks that they fit its settings."""

from typing import NamedTuple

from talkrec.errors import TalkrecError
from talkrec.models.unicrs.config import UniCRSConfig
from talkrec.models.unicrs.reader import Reader
from talkrec.nn.frozen_gpt import FrozenGPT
from talkrec.text.backbones import Backbone, Source, open_backbone
from talkrec.text.encodings import Encodings
from talkrec.text.subwords import Subwords

SETTINGS = ("encoder", "language_model")


class Backbones(NamedTuple):
    sources: dict[str, Source]
    """By the setting that names each."""
    gpt: FrozenGPT
    reader: Reader


def open_backbones(config: UniCRSConfig, sources: dict[str, Source]) -> Backbones:
    opened = {name: open_backbone(sources[name], name) for name in SETTINGS}
    encoder, writer = opened.values()
    _check_kinds(encoder, writer)
    encoded = max(config.encoder_tokens, config.reply_context_tokens)
    read = max(config.context_tokens, config.reply_context_tokens)
    tokens, words = Subwords(writer.tokenizer, read), Subwords(encoder.tokenizer, encoded)
    written = len(tokens.cue) + max(config.reply_tokens, config.template_tokens + 1)
    encoder.check_room(encoded + len(words.opening), "encoder_tokens and reply_context_tokens")
    writer.check_room(read + written, "context_tokens, reply_context_tokens and reply_tokens")
    return Backbones(
        {name: own.source for name, own in opened.items()},
        FrozenGPT(writer.network),
        Reader(config, tokens, words, Encodings(encoder.network)),
    )


def _check_kinds(encoder: Backbone, writer: Backbone) -> None:
    if encoder.kind != "encoder":
        raise TalkrecError(
            f"The encoder {encoder.source.name} must be of the BERT kind, such as RoBERTa."
        )
    if writer.kind != "gpt2" or not FrozenGPT.can_run(writer.network.config):
        raise TalkrecError(
            f"The language_model {writer.source.name} must have GPT-2's architecture, "
            "as DialoGPT and distilgpt2 do."
        )
