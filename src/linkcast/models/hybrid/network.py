"""The small network that turns statistics into log-odds."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from linkcast.arrays import Floats, Ints
from linkcast.training import single_threaded

_SOURCE_BLOCK, _PAIR_BLOCK = 256, 1024


class Standardised(nn.Linear):
    """A linear layer over standardised inputs. The scaling is folded into the weights, so inputs are read once."""

    mean: Tensor
    scale: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("scale", torch.ones(inputs))

    def adapt(self, sample: Floats) -> None:
        """An input that never varies in training is ignored from then on."""
        spread = sample.std(axis=0, dtype=float)
        self.mean.copy_(torch.from_numpy(sample.mean(axis=0, dtype=float)))
        self.scale.copy_(torch.from_numpy(np.where(spread > 1e-5, 1 / (spread + 0.1), 0)))

    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight * self.scale
        return functional.linear(input, weight, self.bias - weight @ self.mean)


class Head(nn.Module):
    """The layers after the first."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.middle, self.last = nn.Linear(hidden, hidden // 2), nn.Linear(hidden // 2, 1)

    def start_at(self, odds: float) -> None:
        nn.init.constant_(self.last.bias, math.log(odds))

    def forward(self, first: Tensor) -> Tensor:
        logits: Tensor = self.last(self.middle(first.relu_()).relu_())
        return logits.squeeze(-1)


class Ranker(nn.Module):
    """Two hidden layers over a pair's statistics and its source's. The source's part is computed once for its list."""

    def __init__(self, source_inputs: int, pair_inputs: int, hidden: int) -> None:
        super().__init__()
        self.source, self.pair = Standardised(source_inputs, hidden), Standardised(pair_inputs, hidden)
        self.head = Head(hidden)

    def forward(self, source_part: Tensor, pairs: Tensor) -> Tensor:
        return self.head.forward(self.pair(pairs).add_(source_part))

    def logits(self, sources: Floats, owners: Ints, pairs: Floats) -> Floats:
        return _in_blocks(self, _PAIR_BLOCK, _in_blocks(self.source, _SOURCE_BLOCK, sources)[owners], pairs)


class Activity(nn.Module):
    """The log-odds that a source does anything at all in the window."""

    longest_silence: Tensor  # Of any source in training, in ticks

    def __init__(self, source_inputs: int, hidden: int) -> None:
        super().__init__()
        self.source, self.head = Standardised(source_inputs, hidden), Head(hidden)
        self.register_buffer("longest_silence", torch.ones(1, dtype=torch.float64))

    def forward(self, sources: Tensor) -> Tensor:
        return self.head.forward(self.source(sources))

    def logits(self, sources: Floats) -> Floats:
        return _in_blocks(self, _SOURCE_BLOCK, sources)


def _in_blocks(network: nn.Module, block: int, *inputs: Floats) -> Floats:
    """Apply a network row by row, in blocks of one size: the rounding of a matrix product depends on its shape."""
    rows, outputs = len(inputs[0]), []
    with single_threaded(), torch.inference_mode():
        for start in range(0, max(rows, 1), block):
            blocks = [torch.from_numpy(values[start : start + block]) for values in inputs]
            if start + block > rows:
                blocks = [functional.pad(short, (0, 0, 0, block - len(short))) for short in blocks]
            outputs.append(network(*blocks).numpy())
    return np.concatenate(outputs)[:rows]
