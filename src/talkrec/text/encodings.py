"""A frozen text encoder's states. Those that training reads again and again are kept on disk."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from talkrec.data.folders import flush_to_disk
from talkrec.text.subwords import Tokens

States = NDArray[np.float16]
"""[tokens, width]. Always rounded to half precision, so that the cache changes no result."""

TOKENS_A_BATCH = 2048
TOKENS_REMEMBERED = 32_768


class Encodings:
    def __init__(self, encoder: Any) -> None:
        self.encoder = encoder.requires_grad_(False)
        self.width: int = encoder.config.hidden_size
        self._stored: dict[Tokens, States] = {}
        self._recent: dict[Tokens, States] = {}

    def of(self, texts: Sequence[Tokens]) -> list[States]:
        recent = self._recent
        found = {text: self._stored.get(text, recent.get(text)) for text in texts}
        known = {text: own for text, own in found.items() if own is not None}
        if missing := found.keys() - known.keys():
            for batch in _batches(missing):
                known.update(zip(batch, self._encoded(batch), strict=True))
            has_room = sum(map(len, recent)) < TOKENS_REMEMBERED
            self._recent = (recent if has_room else {}) | {text: known[text] for text in missing}
        return [known[text] for text in texts]

    def write(self, texts: Iterable[Tokens], path: Path, most_bytes: float) -> int:
        """Gives the file's size. It carries on where a stopped call left the file."""
        with path.open("ab") as stream:
            done, size = stream.tell(), 0
            for batch in self._within(texts, most_bytes):
                start, size = size, size + self._bytes_of(batch)
                if size > done:
                    stream.truncate(start)
                    stream.write(self._encoded(batch).tobytes())
                    stream.flush()
        flush_to_disk(path)
        return size

    def use(self, texts: Iterable[Tokens], path: Path, most_bytes: float) -> None:
        """Reads from the file that `write` made of the same arguments."""
        self._stored, start = {}, 0
        if batches := list(self._within(texts, most_bytes)):
            rows = np.asarray(np.memmap(path, np.float16, "r")).reshape(-1, self.width)
            for text in (text for batch in batches for text in batch):
                self._stored[text] = rows[start : start + len(text)]
                start += len(text)

    def forget(self) -> None:
        self._stored, self._recent = {}, {}

    def _within(self, texts: Iterable[Tokens], most_bytes: float) -> Iterator[list[Tokens]]:
        for batch in _batches(texts):
            most_bytes -= self._bytes_of(batch)
            if most_bytes < 0:
                return
            yield batch

    def _bytes_of(self, batch: Sequence[Tokens]) -> int:
        return len(batch) * len(batch[0]) * self.width * np.dtype(np.float16).itemsize

    @torch.inference_mode()
    def _encoded(self, batch: Sequence[Tokens]) -> States:
        ids = torch.tensor(batch, device=self.encoder.device)
        return self.encoder(ids).last_hidden_state.half().cpu().numpy()


def _batches(texts: Iterable[Tokens]) -> Iterator[list[Tokens]]:
    """The distinct texts. A batch has those of one length, so nothing is padded."""
    for length, own in groupby(sorted(set(texts), key=lambda text: (len(text), text)), key=len):
        yield from map(list, batched(own, TOKENS_A_BATCH // length + 1, strict=False))
