"""A network's weights as the arrays that a model's state holds, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def trained_weights(network: nn.Module) -> dict[str, Tensor]:
    """Without those of a frozen backbone, which come from its own checkpoint."""
    weights = network.state_dict(keep_vars=True).items()
    return {
        name: own.detach()
        for name, own in weights
        if own.requires_grad or not isinstance(own, nn.Parameter)
    }


def load_trained(network: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """Undoes `trained_weights`. A weight that is missing or has another shape is an error."""
    wanted = {name: weights[name] for name in trained_weights(network)}
    network.load_state_dict(wanted, strict=False)


def arrays_of(network: nn.Module) -> dict[str, Any]:
    return {name: weights.numpy() for name, weights in trained_weights(network).items()}


def tensors_in(state: Mapping[str, Any]) -> dict[str, Tensor]:
    return {k: torch.from_numpy(v) for k, v in state.items() if isinstance(v, np.ndarray)}
