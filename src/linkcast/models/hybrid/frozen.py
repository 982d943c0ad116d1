"""The trained networks as they answer. They need no torch, which takes longer to import than a forecast to make."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from linkcast.arrays import Arrays, Floats, Ints
from linkcast.graph.products import Layer, Perceptron
from linkcast.nn.folding import folded


class FrozenRanker(NamedTuple):
    source: Layer
    pair: Perceptron

    @classmethod
    def all_in(cls, weights: Arrays) -> list["FrozenRanker"]:
        return [
            cls(Layer.of(*_folded(weights, f"{name}source")), perceptron(weights, name, "pair"))
            for name in members(weights, "rankers")
        ]


def mean_logits(rankers: list[FrozenRanker], sources: Floats, owners: Ints, pairs: Floats) -> Floats:
    logits: Floats = np.mean([one.pair(pairs, one.source(sources), owners)[:, 0] for one in rankers], 0, dtype=float)
    return logits


def members(weights: Arrays, group: str) -> list[str]:
    """The prefix of each network of a list."""
    count = sum(name.startswith(group) and name.endswith("head.last.bias") for name in weights)
    return [f"{group}.{number}." for number in range(count)]


def perceptron(weights: Arrays, prefix: str, first: str = "source") -> Perceptron:
    head = ([weights[f"{prefix}head.{layer}.{part}"] for part in ("weight", "bias")] for layer in ("middle", "last"))
    return Perceptron.of(_folded(weights, prefix + first), *map(tuple, head))  # type: ignore[arg-type]


def _folded(weights: Arrays, layer: str) -> tuple[Floats, Floats]:
    return folded(*(weights[f"{layer}.{part}"] for part in ("weight", "bias", "mean", "scale")))


def softplus(values: Floats) -> Floats:
    """Several times as quick as `np.logaddexp`."""
    result: Floats = np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))
    return result


def discounted(logits: Any, activity: Any, softplus: Callable[[Any], Any] = softplus) -> Any:
    """Rises with the logit at a slope of at least 0.1, so one source's destinations keep their order."""
    return logits - softplus(activity[..., 0] + 0.9 * math.e ** -softplus(-activity[..., 1]) * logits)
