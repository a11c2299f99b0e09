"""A pretrained sentence encoder, used only in training, to distil word vectors from."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from talkrec.text.backbones import BackboneUnavailableError, Source, open_backbone

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MAX_TOKENS = 64
TOKENS_A_BATCH = 2048


def encoder_for(language: str) -> str:
    return ENGLISH_ENCODER if language == "en" else MULTILINGUAL_ENCODER


class SentenceEncoder:
    def __init__(self, name: str) -> None:
        try:
            _, self.model, self.tokenizer = open_backbone(Source(name), "encoder")
        except BackboneUnavailableError as error:
            advice = "Or train without one, with --set encoder=none."
            raise BackboneUnavailableError(f"{error} {advice}") from error

    @torch.inference_mode()
    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """[texts, width]: the mean of the top layer. Texts of one length share a batch."""
        tokens = self.tokenizer(list(texts), truncation=True, max_length=MAX_TOKENS)["input_ids"]
        by_length = defaultdict(list)
        for row, ids in enumerate(tokens):
            by_length[len(ids)].append(row)
        vectors = np.zeros((len(texts), self.model.config.hidden_size), dtype=np.float32)
        for length, rows in by_length.items():
            for batch in np.array_split(rows, len(rows) * length // TOKENS_A_BATCH + 1):
                states = self.model(torch.tensor([tokens[row] for row in batch])).last_hidden_state
                vectors[batch] = states.mean(1).float().numpy()
        return vectors

    @torch.inference_mode()
    def look_up(self, words: Sequence[str]) -> NDArray[np.float32]:
        """[words, width]: the mean of each word's input embeddings, which costs next to nothing."""
        tokens = self.tokenizer(list(words), add_special_tokens=False)["input_ids"]
        return torch.nn.functional.embedding_bag(
            torch.tensor([token for ids in tokens for token in ids]),
            self.model.get_input_embeddings().weight.float(),
            torch.tensor([0, *map(len, tokens[:-1])]).cumsum(0),
        ).numpy()
