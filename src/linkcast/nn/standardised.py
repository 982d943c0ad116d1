"""A linear layer that scales its own inputs."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from linkcast.arrays import Floats
from linkcast.nn.folding import folded


class Standardised(nn.Linear):
    """A linear layer over standardised inputs."""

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

    @torch.no_grad()
    def ignore(self, inputs: Tensor) -> None:
        """From now on, answer as if the marked inputs were zero."""
        self.bias.sub_((self.weight * self.scale * self.mean)[:, inputs].sum(1))
        self.scale[inputs] = 0

    def forward(self, input: Tensor) -> Tensor:
        return functional.linear(input, *folded(self.weight, self.bias, self.mean, self.scale))
