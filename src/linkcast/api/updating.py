"""Adding events and nodes to a fitted model."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from linkcast.api.inputs import FeatureTables, add_features
from linkcast.api.state import State
from linkcast.arrays import Bools, places_in_runs, run_starts
from linkcast.data.events import Events
from linkcast.data.nodes import DESTINATION, SOURCE
from linkcast.data.reading import OVERLAP_QUESTION, EventLog, ReadOptions, read_more
from linkcast.data.strays import refuse_strays
from linkcast.data.tables import Table
from linkcast.errors import ConflictError, InputError, require_choice
from linkcast.graph.history import History
from linkcast.graph.lookups import NEVER
from linkcast.progress import counted


@dataclass(frozen=True)
class Update:
    """What an update did."""

    events: int
    nodes: int
    late: int = 0  # Added events from before the model's latest
    skipped: int = 0  # Events that the model held already
    already_added: bool = False

    def __str__(self) -> str:
        if self.already_added:
            return "This batch was added before, so it was not added again."
        late = f" ({self.late:,} late)" if self.late else ""
        skipped = f" Skipped {self.skipped:,} that the model held already." if self.skipped else ""
        return f"Added {counted(self.events, 'event')}{late} and {counted(self.nodes, 'node')}.{skipped}"


def updated(
    state: State,
    table: Table | None,
    options: ReadOptions,
    overlap: str | None,
    features: FeatureTables,
    is_file: bool,
    allow_gap: bool,
    key: str | None,
) -> tuple[State, Update]:
    if overlap is not None:
        require_choice("overlap", overlap, ("skip", "keep"))
    state = _with_sides_settled(state, options.bipartite)
    known_nodes, report = len(state.history.nodes), Update(0, 0)
    if table and (log := read_more(table, options, state.schema, state.history.nodes)):
        if not allow_gap:
            refuse_strays(log, "give --allow-gap.", (len(state.history), state.history.start, state.history.end))
        # A data frame has no identity beyond its rows, so "keep" can only mean that they are real repeats.
        state, report = _with_events(state, log, overlap, key, only_once=is_file or overlap != "keep")

    history = state.history
    nodes, held = add_features(features, state.schema, history.nodes, history.features, may_add_columns=False)
    if held is not history.features:
        state = replace(state, history=replace(history, nodes=nodes, features=held), feature_part=None)
    return state, replace(report, nodes=len(nodes) - known_nodes)


def _with_events(
    state: State, log: EventLog, overlap: str | None, key: str | None, only_once: bool
) -> tuple[State, Update]:
    history = state.history.with_nodes(log.nodes)
    if state.schema.bipartite is None:
        _refuse_mixed_sides(history, log)
    events = log.events.in_order(log.nodes.hashes, history.undirected)
    fingerprint = events.fingerprint(log.nodes.hashes)
    earlier = state.batches.events_under(key) if key else None
    if earlier not in (None, fingerprint):
        raise ConflictError(f"The key {key!r} was used for other events. Give each batch a key of its own.")
    if earlier or (only_once and not key and state.batches.has_events(fingerprint)):
        return state, Update(0, 0, skipped=len(events), already_added=True)

    held = _already_held(history, events)
    if overlap is None and held.any():
        raise ConflictError(
            f"{log.name}: {held.sum():,} of {len(held):,} rows equal events that the model holds. Give --overlap skip "
            "if the file repeats an earlier export, or --overlap keep if they really happened again."
        )
    added = events[~held] if overlap == "skip" else events
    report = Update(len(added), 0, int((added.time < history.end).sum()), len(events) - len(added))
    grain = min(state.grain, log.schema.clock.grain(events.time, None))
    until = max(state.until, int(events.time[-1]) + grain)
    batches = state.batches.adding(fingerprint, key)
    return replace(
        state, schema=log.schema, history=history.adding(added), until=until, grain=grain, batches=batches
    ), report


def _already_held(history: History, events: Events) -> Bools:
    """If the history has a row twice and the batch has it three times, two of the three are held."""
    src, dst, time = events.src, events.dst, events.time
    copies = history.met(src, dst, time + 1).events - history.met(src, dst, time).events
    starts = run_starts(time, src, dst)
    held = places_in_runs(starts) < copies
    is_split = ~held & (copies > 0)
    if events.features.size and is_split.any():  # The held ones are those with the stored features.
        stored = Events.joined([history.events(at, at + 1) for at in np.unique(time[is_split])])
        keys = _row_keys(events)
        is_stored = keys.groupby(keys).cumcount() < keys.map(_row_keys(stored).value_counts()).fillna(0)
        held[np.lexsort((~is_stored, np.repeat(starts[:-1], np.diff(starts))))] = held.copy()
    return held


def _row_keys(events: Events) -> "pd.Series[int]":
    rows = pd.DataFrame(events.features).assign(src=events.src, dst=events.dst, time=events.time)
    return pd.util.hash_pandas_object(rows, index=False)


def _refuse_mixed_sides(history: History, log: EventLog) -> None:
    src, dst = log.events.src, log.events.dst
    mixed_src = history.received(src, NEVER).events > 0
    mixed = mixed_src | (history.sent(dst, NEVER).events > 0) | np.isin(dst, src)
    if mixed.any():
        row = int(mixed.argmax())
        node, column = (src[row], 0) if mixed_src[row] else (dst[row], 1)
        place = log.place(row, log.schema.names[column])
        raise InputError(f"{place}: {log.nodes.ids[node].as_py()!r} is now on both sides. {OVERLAP_QUESTION}")


def _with_sides_settled(state: State, bipartite: bool | None) -> State:
    if bipartite in (None, state.schema.bipartite):
        return state
    if state.schema.bipartite is not None:
        has = "two id spaces" if state.schema.bipartite else "one id space"
        raise InputError(f"This model has {has}, and an update cannot change that. Fit it again.")
    state = replace(state, schema=replace(state.schema, bipartite=bipartite))
    if not bipartite:
        return state
    history = state.history
    is_destination = history.first_received < NEVER
    is_destination[history.features.rows[history.features.offered]] = True
    sides = np.where(is_destination & (history.first_sent == NEVER), DESTINATION, SOURCE).astype(np.int8)
    return replace(
        state, history=history.with_nodes(replace(history.nodes, two_spaces=True, sides=sides)), node_parts=()
    )
