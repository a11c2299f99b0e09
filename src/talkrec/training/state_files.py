"""Stores a model's state as safetensors and JSON, neither of which runs code when read."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from talkrec.models.stages import State

ARRAYS, VALUES = "weights.safetensors", "state.json"


def write_state(folder: Path, state: State) -> None:
    # safetensors writes an array's memory as it lies, so it must lie in row order.
    arrays = {k: np.asarray(v, order="C") for k, v in state.items() if isinstance(v, np.ndarray)}
    write_json(folder / VALUES, {k: v for k, v in state.items() if k not in arrays})
    # Its own `save_file` makes the file private, and does not report a full disk as an OSError.
    (folder / ARRAYS).write_bytes(save(arrays))


def read_state(folder: Path) -> State:
    return {**load_file(folder / ARRAYS), **json.loads((folder / VALUES).read_bytes())}


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, separators=(",", ":")), "utf-8")
