"""Node features as short unit vectors, whose dot product is the similarity of two nodes."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from linkcast.arrays import Arrays, Floats, Ints
from linkcast.data.node_features import NodeFeatures
from linkcast.index.history import History
from linkcast.index.lookups import NEVER
from linkcast.retrieval.tables import TableArrays, Tables
from linkcast.retrieval.term_vectors import TermEmbedder, hash_signs

_NUMBER_DIMENSIONS = 64
_CATEGORY_DIMENSIONS = 64  # One for each bit of a category's hash.
_MOST_FITTED_ROWS = 50_000
_ARRAYS = ("mean", "spread", "projection", "category_weights")
_NO_TABLES = Tables.none().arrays


class Vectors(NamedTuple):
    """What kernels know of nodes beyond their events. Each list of nodes is `History.in_order_of` its times."""

    values: Floats  # A row for each node, zero where it has no features; no columns if none has.
    senders: Ints
    senders_since: Ints
    featured_senders: Ints
    featured_senders_since: Ints
    featured_destinations: Ints
    featured_destinations_since: Ints
    tables: TableArrays = _NO_TABLES

    @classmethod
    def none(cls, nodes: int = 0) -> "Vectors":
        return cls(np.zeros((nodes, 0), np.float32), *np.empty((6, 0), np.int64))


@dataclass(frozen=True, eq=False)
class Embedder:
    """Numbers are standardised and projected; a category stands for a fixed random direction, so new ones work."""

    mean: Floats
    spread: Floats
    projection: Floats
    category_weights: Floats
    terms: TermEmbedder | None = None

    @classmethod
    def fit(cls, history: History) -> "Embedder":
        features = history.features
        sample = np.lexsort((features.offered, history.nodes.hashes[features.rows]))[:_MOST_FITTED_ROWS]
        numbers = np.ma.masked_invalid(features.numbers[sample].astype(float))
        mean = spread = np.zeros(0)
        projection = np.zeros((0, 0))
        if numbers.size:
            mean, spread = numbers.mean(axis=0).filled(0), numbers.std(axis=0).filled(0)
            standard = standardised(features.numbers[sample], mean, spread)
            variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
            variances, axes = variances[::-1][:_NUMBER_DIMENSIONS], axes[:, ::-1][:, :_NUMBER_DIMENSIONS]
            # Half-way to whitening, so that a few broad directions do not drown the rest.
            scales = (variances.clip(0) + 1e-2) ** -0.25
            projection = axes * scales * np.sqrt(len(scales) / max((variances * scales**2).sum(), 1e-9))
        # A column in which hardly any two nodes agree, such as a name, could only add noise.
        agreeing = [_share_agreeing(column) for column in features.categories[sample].T]
        terms = TermEmbedder.fit(features.terms, features.rows[sample]) if features.terms.splits else None
        return cls(mean, spread, projection, np.array(agreeing, float), terms)

    def to_arrays(self) -> Arrays:
        own = {f"features.{name}": getattr(self, name) for name in _ARRAYS}
        return own | (self.terms.to_arrays() if self.terms else {})

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Embedder":
        mean, spread, projection, category_weights = (arrays[f"features.{name}"] for name in _ARRAYS)
        return cls(mean, spread, projection, category_weights, TermEmbedder.from_arrays(arrays))

    @property
    def width(self) -> int:
        numbers = self.projection.shape[1] + 1 if self.mean.size else 0
        terms = self.terms.width if self.terms else 0
        return int(numbers + _CATEGORY_DIMENSIONS * bool(self.category_weights.size) + terms)

    def values(self, history: History) -> Floats:
        def work() -> Floats:
            values = np.zeros((len(history.nodes), self.width), np.float32)
            values[history.features.rows] = self._embed(history.features)
            return values

        rows: Floats = history.for_each_node((self, "values"), work, 0)
        return rows

    def vectors(self, history: History) -> Vectors:
        values = self.values(history)

        def orders() -> list[Ints]:
            featured = values.any(axis=1)
            with_features = (np.where(featured, at, NEVER) for at in (history.first_sent, history.suggestible_since))
            return [column for at in (history.first_sent, *with_features) for column in history.in_order_of(at)]

        return Vectors._make([values, *history.cached((self, "orders"), orders), _NO_TABLES])

    def _embed(self, features: NodeFeatures) -> Floats:
        blocks: list[Any] = [np.empty((len(features), 0), np.float32)]
        if self.mean.size:
            standard = standardised(features.numbers, self.mean, self.spread)
            # The constant keeps a cosine meaningful when there are only one or two numbers.
            has_any = np.isfinite(features.numbers).any(axis=1, keepdims=True)
            blocks += [(standard @ self.projection).astype(np.float32), has_any.astype(np.float32)]
        if self.category_weights.size:
            directions = np.zeros((len(features), _CATEGORY_DIMENSIONS), np.float32)
            for number, (column, weight) in enumerate(zip(features.categories.T, self.category_weights, strict=True)):
                salted = column * np.int64(2 * number + 1)  # The same word in two columns is two categories.
                directions += hash_signs(salted) * (column != 0)[:, None] * np.float32(weight / 4)
            blocks.append(directions)
        if self.terms:
            blocks.append(self.terms.embed(features.terms, features.rows))
        vectors = np.hstack(blocks)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.float32(1e-9))
        return vectors


def standardised(numbers: Floats, mean: Floats, spread: Floats) -> Floats:
    return np.nan_to_num((numbers - mean) / np.where(spread > 0, spread, np.inf)).clip(-5, 5)


def _share_agreeing(hashes: Ints) -> float:
    counts = np.unique(hashes[hashes != 0], return_counts=True)[1]
    return float(counts[counts > 1].sum() / max(counts.sum(), 1))
