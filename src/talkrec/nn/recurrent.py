"""Recurrent encoders of a turn's tokens, and of a conversation's turns."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn

from talkrec.nn.bags import Bags

PASSES, FEWEST_A_PASS, MOST_A_PASS = 4, 48, 512
Cell = Literal["gru", "lstm"]
CELLS = {"gru": nn.GRU, "lstm": nn.LSTM}


def final_states(layer: nn.RNNBase, vectors: Tensor, runs: Bags) -> Tensor:
    """[runs, hidden]: the last state over the rows of `vectors` that each filled run names.

    Runs of like length go together, padded. On a CPU, gradients pass through that much faster
    than through a packed sequence.
    """
    rows, _ = runs.padded()
    sizes, order = runs.sizes().sort(stable=True)
    finals, together = [], min(max(math.ceil(len(order) / PASSES), FEWEST_A_PASS), MOST_A_PASS)
    for own, lengths in zip(order.split(together), sizes.split(together), strict=True):
        states, _ = layer(nn.functional.embedding(rows[own, : lengths[-1]].T, vectors))
        finals.append(states[lengths - 1, torch.arange(len(own), device=own.device)])
    return torch.cat(finals).index_select(0, order.argsort())


class RunEncoder(nn.Module):
    def __init__(self, cell: Cell, inputs: int, hidden: int) -> None:
        super().__init__()
        self.forwards = CELLS[cell](inputs, hidden)

    def forward(self, vectors: Tensor, runs: Bags) -> Tensor:
        return final_states(self.forwards, vectors, runs)


class BiEncoder(RunEncoder):
    def __init__(self, cell: Cell, inputs: int, hidden: int) -> None:
        super().__init__(cell, inputs, hidden)
        self.backwards = CELLS[cell](inputs, hidden)

    def forward(self, vectors: Tensor, runs: Bags) -> Tensor:
        """[runs, 2 * hidden]: the final state of each direction."""
        ahead = super().forward(vectors, runs)
        return torch.cat([ahead, final_states(self.backwards, vectors, runs.flipped())], 1)


class Recurrent(nn.Module):
    """Layers of GRUs or LSTMs over padded rows. Its state has each layer's `[h]` or `[h, c]`."""

    def __init__(self, cell: Cell, inputs: int, dim: int, layers: int = 1) -> None:
        super().__init__()
        self.is_lstm = cell == "lstm"
        self.layers: Any = nn.ModuleList(
            CELLS[cell](dim if n else inputs, dim, batch_first=True) for n in range(layers)
        )

    def starting_at(self, outputs: Sequence[Tensor]) -> list[list[Tensor]]:
        """The state with these outputs, one for each layer, and empty cells."""
        return [[own, torch.zeros_like(own)] if self.is_lstm else [own] for own in outputs]

    def read(self, rows: Tensor, is_real: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The top layer's outputs, and each layer's at the last real position."""
        last = (torch.arange(len(rows), device=rows.device), is_real.sum(1) - 1)
        finals = []
        for layer in self.layers:
            rows, _ = layer(rows)
            finals.append(rows[last])
        return rows, finals

    def forward(self, rows: Tensor, state: list[list[Tensor]]) -> tuple[Tensor, list[list[Tensor]]]:
        after = []
        for layer, own in zip(self.layers, state, strict=True):
            if rows.shape[1] == 1:  # for one step, the layer spends most of its time setting up
                weights = layer.all_weights[0]
                if self.is_lstm:
                    after.append(list(torch.lstm_cell(rows[:, 0], own, *weights)))
                else:
                    after.append([torch.gru_cell(rows[:, 0], own[0], *weights)])
                rows = after[-1][0][:, None]
            elif self.is_lstm:
                rows, (output, cell) = layer(rows, (own[0][None], own[1][None]))
                after.append([output[0], cell[0]])
            else:
                rows, output = layer(rows, own[0][None])
                after.append([output[0]])
        return rows, after
