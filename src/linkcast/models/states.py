"""Labelled moments to learn node states from. Rare classes are drawn more often, and the answers corrected for it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linkcast.arrays import Floats, Ints, in_pieces, places_in_runs, run_starts
from linkcast.index.history import History

_LABELS_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Labelled:
    """A node, a time and its state then, sorted by state. What a model may see of it is strictly earlier."""

    nodes: Ints
    times: Ints
    labels: Ints
    totals: Ints  # Of each class in the whole history

    @classmethod
    def of(cls, history: History, classes: int, most: int, rng: np.random.Generator) -> "Labelled":
        """About `most` examples at most, shared evenly among the classes."""
        events = history.events()
        pieces = in_pieces(events.labels[:, 0], _LABELS_AT_ONCE)
        totals = np.sum([np.bincount(piece + 1, minlength=classes + 1)[1:] for piece in pieces], axis=0)
        kept_shares = np.append(_LABELS_AT_ONCE / classes / totals.clip(1), 0)  # The last is for no label.
        rows = rng.permutation(np.flatnonzero(np.concatenate([rng.random(len(p)) < kept_shares[p] for p in pieces])))
        rows = rows[np.argsort(events.labels[rows, 0], kind="stable")]
        labels = events.labels[rows, 0].astype(np.int64)
        kept = places_in_runs(run_starts(labels)) < max(most // classes, 1)
        return cls(events.src[rows[kept]], events.time[rows[kept]], labels[kept], totals)

    def take(self, rows: Ints) -> "Labelled":
        """Some of the examples, by ascending row. A class that has none of them counts as never seen."""
        labels = self.labels[rows]
        is_present = np.bincount(labels, minlength=len(self.totals)) > 0
        return Labelled(self.nodes[rows], self.times[rows], labels, self.totals * is_present)

    @property
    def weights(self) -> Floats:
        """How many labels of the whole history each example stands for."""
        weights: Floats = (self.totals / np.bincount(self.labels, minlength=len(self.totals)).clip(1))[self.labels]
        return weights

    @property
    def shares(self) -> Floats:
        """Of each class in a batch: half-way from its true share to an even one, on a log scale."""
        roots: Floats = np.sqrt(self.totals)
        return roots / float(roots.sum())

    @property
    def offsets(self) -> Floats:
        """Added to logits learnt from `batches`, these give the true chances. A class never seen gets almost none."""
        return np.where(self.totals > 0, np.log(self.totals.clip(1)) / 2, -20.0)

    def matching_offsets(self, logits: Floats) -> Floats:
        """Added to the logits of these examples, these make each class's mean chance equal its true share."""
        weights, offsets = self.weights, self.offsets
        for _ in range(20):
            expected = weights @ chances_of(logits + offsets)
            offsets = offsets + np.where(self.totals > 0, np.log(self.totals.clip(1) / expected.clip(1e-300)), 0)
        return offsets

    def steps(self, batch: int, passes: float) -> int:
        """The number of batches in which an example of the second commonest class is seen `passes` times."""
        sizes = np.bincount(self.labels, minlength=len(self.totals))
        rival = np.argsort(-self.totals, kind="stable")[min(1, int((self.totals > 0).sum()) - 1)]
        return int(passes * sizes[rival] / self.shares[rival] / batch)

    def batches(self, batch: int, rng: np.random.Generator) -> Iterator[Ints]:
        starts = np.searchsorted(self.labels, np.arange(len(self.totals) + 1))
        while True:
            classes = rng.choice(len(self.totals), batch, p=self.shares)
            yield rng.integers(starts[classes], starts[classes + 1])


def chances_of(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=float)
    chances: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return chances
