"""Recurrent encoders of a turn's tokens, and of a conversation's turns."""

import torch
from torch import Tensor, nn

from talkrec.nn.bags import Bags

ROWS_A_PASS = 512


def final_states(gru: nn.GRU, vectors: Tensor, runs: Bags) -> Tensor:
    """[runs, hidden]: the last state over the rows of `vectors` that each filled run names.

    Runs of like length go together, padded. On a CPU, gradients pass through that much faster
    than through a packed sequence.
    """
    rows, _ = runs.padded()
    sizes, order = runs.sizes().sort(stable=True)
    finals = []
    for own, lengths in zip(order.split(ROWS_A_PASS), sizes.split(ROWS_A_PASS), strict=True):
        states, _ = gru(nn.functional.embedding(rows[own, : lengths[-1]].T, vectors))
        finals.append(states[lengths - 1, torch.arange(len(own), device=own.device)])
    return torch.cat(finals).index_select(0, order.argsort())


class BiGRU(nn.Module):
    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.forwards, self.backwards = nn.GRU(inputs, hidden), nn.GRU(inputs, hidden)

    def forward(self, vectors: Tensor, runs: Bags) -> Tensor:
        """[runs, 2 * hidden]: the final state of each direction."""
        ahead = final_states(self.forwards, vectors, runs)
        return torch.cat([ahead, final_states(self.backwards, vectors, runs.flipped())], 1)
