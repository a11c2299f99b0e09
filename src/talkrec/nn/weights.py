"""A network's weights as the arrays that a model's state holds, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def arrays_of(network: nn.Module) -> dict[str, Any]:
    return {name: weights.numpy() for name, weights in network.state_dict().items()}


def tensors_in(state: Mapping[str, Any]) -> dict[str, Tensor]:
    return {k: torch.from_numpy(v) for k, v in state.items() if isinstance(v, np.ndarray)}
