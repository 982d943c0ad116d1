"""The rows that the networks read: statistics, and the features of the latest events."""

from dataclasses import dataclass

import numpy as np

from linkcast.arrays import Arrays, Floats, Ints
from linkcast.graph.edge_features import EdgeScale
from linkcast.graph.history import History
from linkcast.graph.lists import Lists
from linkcast.graph.lookups import BOTH, RECEIVING, SENDING
from linkcast.graph.shortlisting import describe
from linkcast.graph.statistics import PAIR_STATISTICS, SOURCE_STATISTICS
from linkcast.graph.vectors import Embedder, Vectors
from linkcast.graph.votes import Reach

_EDGE_AXES = 8  # More edge features than this are reduced to their main axes, for links.
_SOURCE_EVENTS, _DESTINATION_EVENTS = 8, 4


def silence(history: History, lists: Lists) -> Floats:
    return (lists.time - history.last_active(lists.src, lists.time)).astype(float)


@dataclass(frozen=True)
class Inputs:
    embedder: Embedder
    edges: EdgeScale
    edge_axes: Floats

    @classmethod
    def fit(cls, history: History) -> "Inputs":
        edges = EdgeScale.fit(history)
        axes = np.eye(len(edges.mean), dtype=np.float32)
        if len(axes) > _EDGE_AXES:
            events = history.events()[:: 1 + len(history) // 20_000]
            sample = edges.of_events(history, events.src, events.dst, events.time)
            axes = np.linalg.eigh(sample.T @ sample)[1][:, -_EDGE_AXES:]
        return cls(Embedder.fit(history), edges, axes)

    def to_arrays(self) -> Arrays:
        return self.embedder.to_arrays() | self.edges.to_arrays() | {"edges.axes": self.edge_axes}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Inputs":
        return cls(Embedder.from_arrays(arrays), EdgeScale.from_arrays(arrays), arrays["edges.axes"])

    @property
    def source_width(self) -> int:
        return len(SOURCE_STATISTICS) + int(self.edge_axes.shape[1])

    @property
    def pair_names(self) -> tuple[str, ...]:
        ends = ("pair", "reverse", "destination")
        return (*PAIR_STATISTICS, *(f"edges.{end}" for end in ends for _ in self.edge_axes.T))

    @property
    def state_width(self) -> int:
        return self.source_width + len(self.pair_names) + 2 * len(self.edge_axes) + self.embedder.width

    def of_lists(self, history: History, vectors: Vectors, reach: Reach, lists: Lists) -> tuple[Floats, Floats]:
        """A row for each source, and one for each destination."""
        return self.with_edges(history, lists, *describe(history, vectors, reach, lists))

    def with_edges(self, history: History, lists: Lists, sources: Floats, pairs: Floats) -> tuple[Floats, Floats]:
        if not self.edge_axes.size:
            return sources, pairs
        src, dst, time = lists.rows()
        found = [
            self.edges.of_events(history, *ends, history.met(*ends, time).last) for ends in ((src, dst), (dst, src))
        ]
        events = _DESTINATION_EVENTS if len(self.edge_axes) <= _EDGE_AXES else 1
        found.append(
            self._latest(history, dst, SENDING if history.undirected else RECEIVING, time, events).mean(axis=1)
        )
        own = self._latest(history, lists.src, SENDING, lists.time, _SOURCE_EVENTS).mean(axis=1)
        return np.hstack([sources, self._on_axes(own)]), np.hstack([pairs, *map(self._on_axes, found)])

    def of_states(self, history: History, vectors: Vectors, reach: Reach, nodes: Ints, times: Ints) -> Floats:
        """A node as a source, its pair with its latest partner, and its own and its latest events' features."""
        partners = history.walk(nodes, BOTH, times, 1).others
        sources, rows = self.of_lists(history, vectors, reach, Lists.from_matrix(nodes, times, partners))
        pairs = np.zeros((len(nodes), rows.shape[1]), np.float32)
        pairs[partners[:, 0] >= 0] = rows
        events = self._latest(history, nodes, SENDING, times, _SOURCE_EVENTS)
        return np.hstack([sources, pairs, events[:, 0], events.mean(axis=1), vectors.values[nodes]])

    def _latest(self, history: History, nodes: Ints, roles: int, times: Ints, count: int) -> Floats:
        return self.edges.of_walks(history, nodes, history.walk(nodes, roles, times, count))

    def _on_axes(self, features: Floats) -> Floats:
        rows: Floats = np.einsum("rf,fa->ra", features, self.edge_axes)  # BLAS would round by the number of rows.
        return rows
