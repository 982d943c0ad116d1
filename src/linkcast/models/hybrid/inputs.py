"""The rows that the networks read: the table's blocks, and the features of the latest events."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from linkcast.arrays import Arrays, Bools, Floats, Ints
from linkcast.features.blocks import PAIR_BLOCKS, SOURCE_BLOCKS, Layout
from linkcast.features.calendar import Timing
from linkcast.features.describing import Describer
from linkcast.features.edge_features import EdgeScale
from linkcast.features.protocol import Block, named
from linkcast.index.history import History
from linkcast.index.lists import Lists
from linkcast.index.lookups import BOTH, RECEIVING, SENDING
from linkcast.models.contract import Task
from linkcast.retrieval.evidence import (
    CALENDAR,
    EVENT_FEATURES,
    FOLLOWS,
    GOES_WITH,
    OPTIONAL,
    SEQUENCE,
    SOURCE_ACTIVITY,
)
from linkcast.retrieval.plan import RetrievalPlan
from linkcast.retrieval.protocol import SearchLimits
from linkcast.retrieval.tables import Tables
from linkcast.retrieval.vectors import Embedder, Vectors

if TYPE_CHECKING:  # Only a model that has an encoder loads torch to answer.
    from linkcast.models.hybrid.encoder import Encoder

_RANKINGS = {"goes_with": GOES_WITH, "follows": FOLLOWS, "goes_with_lately": GOES_WITH, "met_nearby": GOES_WITH}
_OF_ENCODER = named("encoder", ("chance", "chance_against_best", "has_token"), SEQUENCE)
_NEVER_NEXT = -1e4  # As a logit
_BASKET_EVENTS, _BASKET_SIZE = 100_000, 3
_EDGE_AXES = 8  # More edge features than this are reduced to their main axes, for links.
_SOURCE_EVENTS, _DESTINATION_EVENTS = 8, 4


def silence(history: History, lists: Lists) -> Floats:
    return (lists.time - history.last_active(lists.src, lists.time)).astype(float)


def asks_for_sets(history: History, task: Task) -> bool:
    """Whether a question has many answers: a window, or the next basket. Such questions are fewer, and search more."""

    def has_baskets() -> bool:
        latest = history.events()[-_BASKET_EVENTS:]
        return bool(history.grouped(latest.src, latest.dst, latest.time).sizes.mean() > _BASKET_SIZE)

    return bool(task.horizon) or history.cached("has_baskets", has_baskets)


def learned_without(weights: Arrays, gone: Bools) -> Arrays:
    """The tables and the encoder, if there are any, with nothing left of some nodes."""
    cleared = Tables.from_arrays(weights).without(gone).to_arrays() if "tables.nodes" in weights else {}
    if "encoder.nodes" in weights:
        is_gone = np.append(gone, False)[weights["encoder.nodes"]]
        cleared["encoder.nodes"], rows = np.where(is_gone, -1, weights["encoder.nodes"]), np.append(is_gone, False)
        for name, blank in (("encoder.tokens.weight", 0), ("encoder.biases.weight", _NEVER_NEXT)):
            cleared[name] = np.where(rows[:, None], np.float32(blank), weights[name])
    return cleared


@dataclass(frozen=True)
class Inputs:
    """What is fixed before the ranker is trained."""

    embedder: Embedder
    edges: EdgeScale
    edge_axes: Floats
    link_plan: RetrievalPlan
    node_plan: RetrievalPlan  # For states and embeddings
    timing: Timing
    tables: Tables
    encoder: "Encoder | None" = None

    @classmethod
    def fit(cls, history: History, task: Task) -> "Inputs":
        """Without the learned parts, which `Folds` adds."""
        edges = EdgeScale.fit(history)
        axes = np.eye(len(edges.mean), dtype=np.float32)
        if len(axes) > _EDGE_AXES:
            events = history.events()[:: 1 + len(history) // 20_000]
            sample = edges.of_events(history, events.src, events.dst, events.time)
            axes = np.linalg.eigh(sample.T @ sample)[1][:, -_EDGE_AXES:]
        limits = SearchLimits.usual(1 if asks_for_sets(history, task) else None)._replace(horizon=task.horizon or 0)
        plans = RetrievalPlan(limits), RetrievalPlan(SearchLimits.usual(None))
        inputs = cls(Embedder.fit(history), edges, axes, *plans, Timing(task.calendar, task.horizon), Tables.none())
        return inputs.searching_for(OPTIONAL)

    def searching_for(self, parts: Collection[str]) -> "Inputs":
        rankings = *self.node_plan.rankings, *(name for name, part in _RANKINGS.items() if part in parts)
        return replace(self, link_plan=replace(self.link_plan, rankings=rankings))

    def to_arrays(self) -> Arrays:
        plans = self.link_plan.to_arrays("link_search") | self.node_plan.to_arrays("node_search")
        learned = self.tables.to_arrays() | (self.encoder.to_arrays() if self.encoder else {})
        return self.embedder.to_arrays() | self.edges.to_arrays() | {"edges.axes": self.edge_axes} | plans | learned

    @classmethod
    def from_arrays(cls, arrays: Arrays, task: Task) -> "Inputs":
        link_plan, node_plan = (RetrievalPlan.from_arrays(arrays, prefix) for prefix in ("link_search", "node_search"))
        fixed = Embedder.from_arrays(arrays), EdgeScale.from_arrays(arrays), arrays["edges.axes"], link_plan, node_plan
        inputs = cls(*fixed, Timing(task.calendar, task.horizon), Tables.from_arrays(arrays))
        if "encoder.nodes" not in arrays:
            return inputs
        from linkcast.models.hybrid.encoder import Encoder

        return replace(inputs, encoder=Encoder.from_arrays(arrays))

    def vectors(self, history: History) -> Vectors:
        return self.embedder.vectors(history)._replace(tables=self.tables.arrays)

    def nominees(self, history: History, asked: Lists, parts: Collection[str]) -> Ints:
        """For each source, the rankings of those parts that work outside the search."""
        finders = {CALENDAR: self.timing, SEQUENCE: self.encoder}
        found = [finder.nominees(history, asked) for part, finder in finders.items() if finder and part in parts]
        rankings = np.full((len(asked), len(found), max((one.shape[1] for one in found), default=0)), -1)
        for number, nodes in enumerate(found):
            rankings[:, number, : nodes.shape[1]] = nodes
        return rankings

    def describer(self, plan: RetrievalPlan, used: Collection[str] | None = None) -> Describer:
        """Of all inputs, or of the blocks that hold those `used`."""
        axes = [str(axis) for axis in range(self.edge_axes.shape[1])]
        source = [
            *SOURCE_BLOCKS,
            Block(named("edges.source", axes, SOURCE_ACTIVITY), compute=self._source_edges),
            *self.timing.source_blocks(),
        ]
        pair = [
            *PAIR_BLOCKS,
            Block(named("edges.pair", axes, EVENT_FEATURES), compute=partial(self._pair_edges, False)),
            Block(named("edges.reverse", axes, EVENT_FEATURES), compute=partial(self._pair_edges, True)),
            Block(named("edges.destination", axes, EVENT_FEATURES), compute=self._destination_edges),
            *self.timing.pair_blocks(),
            Block(_OF_ENCODER, compute=self.encoder.inputs if self.encoder else None),
        ]
        if used is None:
            return Describer(plan, Layout.of(source), Layout.of(pair))
        of_source = set(Layout.of(source).names) & set(used)
        return Describer(plan, Layout.of(source, of_source), Layout.of(pair, set(used) - of_source))

    def state_describer(self) -> Describer:
        """Without the optional parts: those that learn have seen what came after a labelled moment."""
        whole = self.describer(self.node_plan)
        used = [one.name for one in whole.source.inputs + whole.pair.inputs if one.evidence not in OPTIONAL]
        return self.describer(self.node_plan, used)

    def _source_edges(self, history: History, lists: Lists) -> Floats:
        return self._on_axes(self._latest(history, lists.src, SENDING, lists.time, _SOURCE_EVENTS).mean(axis=1))

    def _pair_edges(self, is_reversed: bool, history: History, lists: Lists) -> Floats:
        src, dst, time = lists.rows()
        ends = (dst, src) if is_reversed else (src, dst)
        return self._on_axes(self.edges.of_events(history, *ends, history.met(*ends, time).last))

    def _destination_edges(self, history: History, lists: Lists) -> Floats:
        (_, dst, time), roles = lists.rows(), SENDING if history.undirected else RECEIVING
        events = _DESTINATION_EVENTS if len(self.edge_axes) <= _EDGE_AXES else 1
        return self._on_axes(self._latest(history, dst, roles, time, events).mean(axis=1))

    @property
    def own_state_names(self) -> list[str]:
        """The inputs of `of_states` that come from no block."""
        edges = len(self.edge_axes)
        widths = {"last_event": edges, "latest_events": edges, "node_vector": self.embedder.width}
        return [f"{prefix}.{number}" for prefix, width in widths.items() for number in range(width)]

    def state_names(self, describer: Describer) -> list[str]:
        return describer.source.names + describer.pair.names + self.own_state_names

    def of_states(self, describer: Describer, vectors: Vectors, history: History, nodes: Ints, times: Ints) -> Floats:
        """A node as a source, its pair with its latest partner, and its own and its latest events' features."""
        partners = history.walk(nodes, BOTH, times, 1).others
        _, sources, rows = describer.describe(history, vectors, Lists.from_matrix(nodes, times, partners))
        pairs = np.zeros((len(nodes), rows.shape[1]), np.float32)
        pairs[partners[:, 0] >= 0] = rows
        events = self._latest(history, nodes, SENDING, times, _SOURCE_EVENTS)
        return np.hstack([sources, pairs, events[:, 0], events.mean(axis=1), vectors.values[nodes]])

    def _latest(self, history: History, nodes: Ints, roles: int, times: Ints, count: int) -> Floats:
        return self.edges.of_walks(history, nodes, history.walk(nodes, roles, times, count))

    def _on_axes(self, features: Floats) -> Floats:
        rows: Floats = np.einsum("rf,fa->ra", features, self.edge_axes)  # BLAS would round by the number of rows.
        return rows
