"""The graph as it stood at a few times in training: its super-nodes, and what a graph convolution makes of it."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from linkcast.arrays import Arrays, Bools, Floats, Ints, places_in_runs
from linkcast.features.timelines import NODE_STATISTICS, describe_nodes
from linkcast.index.history import History
from linkcast.index.lookups import ALWAYS
from linkcast.models.asdgt.settings import AsdgtSettings
from linkcast.models.contract import Task
from linkcast.parallel import in_parallel
from linkcast.progress import logger, stage

_MOST_EVENTS = 1_000_000  # The latest before a checkpoint, of which its graph is made


def node_inputs(history: History, vectors: Floats, nodes: Ints, times: Ints) -> Floats:
    """A node's own features: what it has done so far, and those that the user gave."""
    return np.hstack([describe_nodes(history, nodes, times), vectors[nodes]])


@dataclass(frozen=True)
class Checkpoints:
    """Checkpoint 0 is the empty graph, and super-node 0 and the last node stand for "none"."""

    times: Ints  # Each is made from events strictly before its time.
    membership: Ints  # checkpoint, node: its super-node
    nearest: Ints  # For each super-node: itself, then its heaviest neighbours
    sizes: Ints
    inputs: Floats  # The mean of its members' inputs
    convolved: Floats  # checkpoint, node: its row of D^-1/2 (A + I) D^-1/2 X. No columns without a GCN.

    @classmethod
    def fit(cls, history: History, vectors: Floats, task: Task, settings: AsdgtSettings) -> "Checkpoints":
        events, width = history.events().time, len(NODE_STATISTICS) + vectors.shape[1]
        shares = np.arange(1, settings.checkpoints) * len(events) // settings.checkpoints
        times = np.unique([*events[shares][events[shares] > events[0]], task.until])
        coarsens, convolves = settings.coarsening != "none", settings.initial == "gcn"
        times, count = times[: len(times) * (coarsens or convolves)], len(history.nodes) + 1
        membership = np.zeros((len(times) + 1, count), np.int32)
        convolved = np.zeros((len(times) + 1, count, width * convolves), np.float32)
        nearest: list[Ints] = [np.zeros((1, settings.super_nodes * coarsens), np.int32)]
        sizes = [np.zeros(1, np.int64)]
        inputs: list[Floats] = [np.zeros((1, width), np.float32)]

        with stage("Coarsening", len(times)) as advance:
            snapshots = in_parallel(lambda time: _Snapshot(history, vectors, time, settings, task.seed), times.tolist())
            for number, snapshot in enumerate(snapshots, 1):
                if convolves:
                    convolved[number, snapshot.nodes] = snapshot.convolved()
                if coarsens:
                    first = sum(map(len, sizes))
                    membership[number, snapshot.nodes] = first + snapshot.coarse.membership
                    nearest.append(snapshot.nearest(settings.super_nodes, first))
                    sizes.append(np.bincount(snapshot.coarse.membership))
                    inputs.append(snapshot.mean_inputs())
                advance(1)
        if coarsens:
            nodes, left = sizes[-1].sum(), len(sizes[-1])
            logger.info(f"Coarsened {nodes:,} nodes to {left:,}: a rate of {left / nodes:.3g} for {settings.rate:g}.")
        supers = np.concatenate(nearest), np.concatenate(sizes), np.concatenate(inputs)
        return cls(np.append(ALWAYS, times), membership, *supers, convolved)

    @property
    def rate(self) -> float:
        """The share of nodes left by the last coarsening."""
        members = self.membership[-1][self.membership[-1] > 0]
        return len(np.unique(members)) / len(members) if len(members) else 1.0

    def latest(self, times: Ints) -> Ints:
        return np.searchsorted(self.times[1:], times, "right")

    def columns(self, nodes: Ints) -> Ints:
        """Nodes that came after training, and -1, share the last column."""
        return nodes.clip(None, self.membership.shape[1] - 1)

    def without_nodes(self, gone: Bools) -> "Checkpoints":
        """The nodes leave their super-nodes. One that has no other member goes too, as its inputs were theirs."""
        is_kept = np.append(~gone[: self.membership.shape[1] - 1], True)
        membership = self.membership * is_kept
        sizes = np.bincount(membership[membership > 0], minlength=len(self.sizes))
        stays = sizes > 0
        nearest = self.nearest * (stays[:, None] & stays[self.nearest])
        inputs, convolved = np.where(stays[:, None], self.inputs, 0), np.where(is_kept[:, None], self.convolved, 0)
        return Checkpoints(self.times, membership, nearest, sizes, inputs, convolved)

    def to_arrays(self) -> Arrays:
        return {f"checkpoints.{name}": values for name, values in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Checkpoints":
        return cls(*(arrays[f"checkpoints.{field.name}"] for field in fields(cls)))


class _Snapshot:
    """The undirected graph before a time. An edge weighs the logarithm of one more than its number of events."""

    def __init__(self, history: History, vectors: Floats, time: int, settings: AsdgtSettings, seed: int) -> None:
        from scipy import sparse  # Slow to import, and only fitting needs it.

        from linkcast.models.asdgt.coarsening.levels import coarsen

        events = history.events(ALWAYS, time)[-_MOST_EVENTS:]
        known = np.flatnonzero(np.bincount(np.append(events.src, events.dst)))
        self.nodes = known[np.lexsort((history.first_sent[known] < time, history.nodes.hashes[known]))]
        places = np.zeros(len(history.nodes), np.int32)
        places[self.nodes] = np.arange(len(known))
        ends = places[events.src], places[events.dst]
        counts = sparse.csr_array((np.ones(len(events), np.float32), ends), shape=(len(known), len(known)))
        self.adjacency: Any = (counts + counts.T).log1p()
        self.inputs = node_inputs(history, vectors, self.nodes, np.full(len(known), time))
        if settings.coarsening != "none":
            self.coarse = coarsen(self.adjacency, settings.coarsening, settings.rate, np.random.default_rng(seed))

    def convolved(self) -> Floats:
        scale = (self.adjacency.sum(axis=1)[:, None] + 1) ** -0.5
        rows: Floats = scale * (self.adjacency @ (scale * self.inputs) + scale * self.inputs)
        return rows

    def mean_inputs(self) -> Floats:
        from linkcast.models.asdgt.coarsening.levels import means_by

        means: Floats = (means_by(self.coarse.membership) @ self.inputs).astype(np.float32)
        return means

    def nearest(self, count: int, first: int) -> Ints:
        """For each super-node, itself and its heaviest neighbours, numbered from `first`."""
        edges = self.coarse.adjacency.tocoo()
        order, places = np.lexsort((-edges.data, edges.row)), places_in_runs(self.coarse.adjacency.indptr) + 1
        nearest = np.zeros((edges.shape[0], count), np.int32)
        nearest[:, 0] = first + np.arange(len(nearest))
        nearest[edges.row[order][places < count], places[places < count]] = first + edges.col[order][places < count]
        return nearest
