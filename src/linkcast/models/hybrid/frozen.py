"""The trained networks as they answer. They need no torch, which takes longer to import than a forecast to make."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from linkcast.arrays import Arrays, Floats, Ints
from linkcast.features.blocks import rearranged, require_width
from linkcast.features.describing import Describer
from linkcast.nn.folding import folded
from linkcast.nn.perceptron import Layer, Perceptron

SOURCE_INPUTS, PAIR_INPUTS, STATE_INPUTS = "inputs.source", "inputs.pair", "inputs.state"
RARITY = "rarity"  # From log-odds to the log of "likelier than a random destination". Format version 1 has none.


@dataclass(frozen=True)
class Weights:
    """The networks' arrays. Their first layers' columns are known by the names stored beside them."""

    arrays: Arrays

    def members(self, group: str) -> list[str]:
        """The prefix of each network of a list."""
        count = sum(name.startswith(group) and name.endswith("head.last.bias") for name in self.arrays)
        return [f"{group}.{number}." for number in range(count)]

    def used(self, inputs: str, layers: Sequence[str]) -> set[str]:
        """The inputs that any of these layers reads. One that never varied in training has no weight."""
        names, scales = self.arrays[inputs], [self.arrays[f"{layer}.scale"] for layer in layers]
        for scale in scales:
            require_width(scale, names.tolist())
        return {name for scale in scales for name in names[scale != 0].tolist()}

    def link_inputs(self) -> set[str]:
        rankers = self.members("rankers")
        of_sources = self.used(SOURCE_INPUTS, ["activity.source", *(f"{name}source" for name in rankers)])
        return of_sources | self.used(PAIR_INPUTS, [f"{name}pair" for name in rankers])

    def state_inputs(self) -> set[str]:
        return self.used(STATE_INPUTS, [f"{name}source" for name in self.members("classifiers")])

    def mean(self, layer: str, inputs: str, names: Sequence[str]) -> Floats:
        """Of the layer's inputs in training."""
        return rearranged(self.arrays[f"{layer}.mean"], self.arrays[inputs].tolist(), names)

    def first_layer(self, layer: str, inputs: str, names: Sequence[str]) -> tuple[Floats, Floats]:
        weight, bias = folded(*(self.arrays[f"{layer}.{part}"] for part in ("weight", "bias", "mean", "scale")))
        return rearranged(weight, self.arrays[inputs].tolist(), names), bias

    def perceptron(self, network: str, first: str, inputs: str, names: Sequence[str]) -> Perceptron:
        """It reads rows whose columns are `names`."""
        middle, last = (f"{network}head.{layer}" for layer in ("middle", "last"))
        head = ((self.arrays[f"{layer}.weight"], self.arrays[f"{layer}.bias"]) for layer in (middle, last))
        return Perceptron.of(self.first_layer(network + first, inputs, names), *head)

    def rankers(self, describer: Describer) -> list["FrozenRanker"]:
        return [
            FrozenRanker(
                Layer.of(*self.first_layer(f"{name}source", SOURCE_INPUTS, describer.source.names)),
                self.perceptron(name, "pair", PAIR_INPUTS, describer.pair.names),
            )
            for name in self.members("rankers")
        ]

    def classifiers(self, names: Sequence[str]) -> list[Perceptron]:
        return [self.perceptron(name, "source", STATE_INPUTS, names) for name in self.members("classifiers")]


class FrozenRanker(NamedTuple):
    source: Layer
    pair: Perceptron


def mean_logits(rankers: list[FrozenRanker], sources: Floats, owners: Ints, pairs: Floats) -> Floats:
    logits: Floats = np.mean([one.pair(pairs, one.source(sources), owners)[:, 0] for one in rankers], 0, dtype=float)
    return logits


def softplus(values: Floats) -> Floats:
    """Several times as quick as `np.logaddexp`."""
    result: Floats = np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))
    return result


def discounted(logits: Any, activity: Any, softplus: Callable[[Any], Any] = softplus) -> Any:
    """Rises with the logit at a slope of at least 0.1, so one source's destinations keep their order."""
    return logits - softplus(activity[..., 0] + 0.9 * math.e ** -softplus(-activity[..., 1]) * logits)
