"""A sampled softmax, so that a training step does not grow with the vocabulary."""

from typing import Any, NamedTuple

import numpy as np

from linkcast.arrays import Ints

_COMMONEST, _DRAWN = 1024, 1024


class Subset(NamedTuple):
    """Tokens in rising order, each with the logarithm of the number that it stands for."""

    tokens: Any
    log_weights: Any

    @classmethod
    def draw(cls, targets: Ints, count: int, rng: np.random.Generator) -> "Subset":
        """The targets, the first tokens, and one from each stretch of the rest. Weighted sums are unbiased."""
        edges = np.unique(np.linspace(min(_COMMONEST, count), count, _DRAWN + 1).astype(np.int64))
        whole, drawn = np.append(np.arange(edges[0]), targets), rng.integers(edges[:-1], edges[1:])
        tokens, first = np.unique(np.append(whole, drawn), return_index=True)
        return cls(tokens, np.log(np.append(np.ones(len(whole)), np.diff(edges))[first], dtype=np.float32))
