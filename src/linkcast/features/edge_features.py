"""The features of particular events, found by their two ends and their time."""

from typing import NamedTuple

import numpy as np

from linkcast.arrays import Arrays, Floats, Ints, read_only
from linkcast.index.history import History, Walks
from linkcast.index.lists import as_int64
from linkcast.jit.decorators import inlined, kernel
from linkcast.retrieval.vectors import standardised

_MOST_FITTED_ROWS = 100_000


class EdgeScale(NamedTuple):
    """Edge features on a signed log scale, standardised as in training. An absent value is the mean."""

    mean: Floats
    spread: Floats

    @classmethod
    def fit(cls, history: History) -> "EdgeScale":
        features = history.events().features
        values = np.ma.masked_invalid(np.arcsinh(features[:: 1 + len(features) // _MOST_FITTED_ROWS], dtype=float))
        if not values.size:
            return cls(np.zeros(0), np.zeros(0))
        return cls(values.mean(axis=0).filled(0), values.std(axis=0).filled(0))

    def to_arrays(self) -> Arrays:
        return {"edges.mean": self.mean, "edges.spread": self.spread}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "EdgeScale":
        return cls(arrays["edges.mean"], arrays["edges.spread"])

    def of_events(self, history: History, src: Ints, dst: Ints, time: Ints) -> Floats:
        """A row for each (src, dst, time): the mean over the events that are exactly that, or zeros."""
        if not len(self.mean):
            return np.zeros((len(src), 0), np.float32)
        return standardised(self.logarithms(history, src, dst, time), self.mean, self.spread).astype(np.float32)

    def logarithms(self, history: History, src: Ints, dst: Ints, time: Ints) -> Floats:
        """The same before standardising, as inverse hyperbolic sines, and with NaN where there is no value."""
        hashes = history.nodes.hashes
        ends = np.stack([hashes[src], hashes[dst]])
        wanted = as_int64(np.stack([time, *(np.sort(ends, axis=0) if history.undirected else ends)], axis=1))
        sums, counts = np.zeros((2, len(src), len(self.mean)))
        for segment in history.segments:
            held = {name: read_only(column) for name, column in segment.events.to_arrays().items()}
            _add_features(
                held["src"], held["dst"], held["time"], held["features"], history.graph.hashes, wanted, sums, counts
            )
        return np.where(counts > 0, sums / counts.clip(1), np.nan)

    def of_walks(self, history: History, nodes: Ints, walks: Walks) -> Floats:
        """The same for each event of each node's walk."""
        features, present = np.zeros((*walks.others.shape, len(self.mean)), np.float32), walks.others >= 0
        ends = np.where(walks.sent, nodes[:, None], walks.others), np.where(walks.sent, walks.others, nodes[:, None])
        features[present] = self.of_events(history, ends[0][present], ends[1][present], walks.times[present])
        return features


@inlined
def _key(src: Ints, dst: Ints, time: Ints, hashes: Ints, event: int) -> tuple[int, int, int]:
    return time[event], hashes[src[event]], hashes[dst[event]]


@kernel
def _add_features(
    src: Ints, dst: Ints, time: Ints, features: Floats, hashes: Ints, wanted: Ints, sums: Floats, counts: Floats
) -> None:
    for row in range(len(wanted)):
        key, low, high = (wanted[row, 0], wanted[row, 1], wanted[row, 2]), 0, len(time)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if _key(src, dst, time, hashes, middle) < key else (low, middle)
        while low < len(time) and _key(src, dst, time, hashes, low) == key:
            for column in range(features.shape[1]):
                if not np.isnan(features[low, column]):
                    sums[row, column] += np.arcsinh(features[low, column])
                    counts[row, column] += 1
            low += 1
