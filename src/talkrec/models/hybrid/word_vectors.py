"""Word vectors whose sum over a text is close to a sentence encoder's vector for that text.

A sum takes microseconds where the encoder takes milliseconds, so catalogues of any size, new
items and live messages all take this path, and the model folder needs no encoder.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
lazy from scipy import linalg

from talkrec.models.hybrid.rows import count_matrix, unit
from talkrec.models.stages import State
from talkrec.nn.lists import Floats
from talkrec.text.terms import Analyser
lazy from talkrec.text.sentence_encoder import SentenceEncoder

DIM = 128
MAX_DATASET_WORDS = 40_000
EVERYDAY_WORDS = 20_000
WORDS_ENCODED = 2500
HALF_WEIGHT_FREQUENCY = 3e-4
RIDGE = 0.5


class WordVectors:
    def __init__(self, terms: Sequence[str], vectors: Floats, meanings: Floats) -> None:
        self.numbers = {term: number for number, term in enumerate(terms)}
        self.vectors = vectors.astype(np.float32)
        """[terms, dim]: to be summed over a text."""
        self.meanings = meanings.astype(np.float32)
        """[terms, dim], of unit length: to compare one word with another."""

    def numbers_of(self, terms: Iterable[str]) -> list[int]:
        return [self.numbers[term] for term in dict.fromkeys(terms) if term in self.numbers]


def without_encoder() -> State:
    nothing = np.zeros((0, 1), dtype=np.float16)
    return {"terms": [], "vectors": nothing, "meanings": nothing}


def distil(
    encoder: SentenceEncoder, analyser: Analyser, lessons: Sequence[str], texts: Iterable[str]
) -> State:
    """Fits vectors for the words of `texts` and of everyday speech. `lessons` are encoded whole."""
    frequencies = analyser.lexicon.frequencies
    own = Counter(word for text in texts for word in analyser.words(text))
    everyday = islice(
        sorted(frequencies, key=frequencies.__getitem__, reverse=True), EVERYDAY_WORDS
    )
    spellings = analyser.spellings([*(w for w, _ in own.most_common(MAX_DATASET_WORDS)), *everyday])
    words = list(spellings.values())

    # A word's vector is linear enough in its input embeddings to learn the map from a sample.
    inputs = unit(encoder.look_up(words))
    inputs -= inputs.mean(0)
    step = len(words) // WORDS_ENCODED + 1
    outputs = unit(encoder.encode(words[::step]))
    meanings = unit(inputs @ _ridge(inputs[::step], outputs - outputs.mean(0), 1.0))

    # Common words weigh less (Arora et al., 2017). The lessons then correct what sums get wrong.
    rates = np.array([frequencies.get(word, 0) for word in words], dtype=np.float32)
    weights = HALF_WEIGHT_FREQUENCY / (HALF_WEIGHT_FREQUENCY + rates)
    numbers = {term: number for number, term in enumerate(spellings)}
    bags = count_matrix(
        ([numbers[t] for t in set(analyser.terms(text)) if t in numbers] for text in lessons),
        len(words),
    ).multiply(weights)
    bags = bags.multiply(
        1 / np.maximum(np.linalg.norm(bags @ meanings, axis=1), 1e-6)[:, None]
    ).tocsr()
    wanted = unit(encoder.encode(lessons))
    wanted = unit(wanted - wanted.mean(0))
    overlaps = (bags @ bags.T).toarray() + RIDGE * np.eye(len(lessons), dtype=np.float32)
    correction = bags.T @ linalg.solve(overlaps, wanted - bags @ meanings, assume_a="pos")
    vectors = (meanings + correction) * weights[:, None]

    main_axes = _main_axes(np.concatenate([wanted, 0.1 * meanings[::step]]))
    return {
        "terms": list(spellings),
        "vectors": (vectors @ main_axes).astype(np.float16),
        "meanings": unit(inputs @ _main_axes(inputs[::step])).astype(np.float16),
    }


def _ridge(inputs: Floats, outputs: Floats, penalty: float) -> Floats:
    gram = inputs.T @ inputs + penalty * np.eye(inputs.shape[1], dtype=np.float32)
    return linalg.solve(gram, inputs.T @ outputs, assume_a="pos")


def _main_axes(vectors: Floats) -> Floats:
    return linalg.eigh(vectors.T @ vectors)[1][:, ::-1][:, :DIM]
