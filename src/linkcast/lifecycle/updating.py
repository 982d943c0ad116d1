"""Adding events and nodes to a fitted model."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linkcast.arrays import Bools, Ints
from linkcast.data.events import Events
from linkcast.data.nodes import DESTINATION, SOURCE
from linkcast.errors import ConflictError, InputError, require_choice
from linkcast.index.history import History
from linkcast.index.lookups import ALWAYS, NEVER
from linkcast.io.inputs import FeatureTables, add_features, as_table
from linkcast.io.reading import OVERLAP_QUESTION, EventLog, ReadOptions, read_more
from linkcast.io.sources.opening import Source, is_location
from linkcast.lifecycle.fitted import Fitted
from linkcast.lifecycle.repeats.matching import already_held, count_differing, is_coincidence
from linkcast.lifecycle.repeats.resaved import refuse_resaved
from linkcast.lifecycle.strays import refuse_strays
from linkcast.options import OPTIONS
from linkcast.progress import counted, logger
from linkcast.spelling import in_python


@dataclass(frozen=True)
class Update:
    """What an update did."""

    events: int
    nodes: int
    late: int = 0  # Added events from before the model's latest
    skipped: int = 0  # Events that the model held already
    already_added: bool = False
    forgotten: int = 0  # Events left out because they, or their nodes, were forgotten
    forgotten_nodes: int = 0  # Forgotten nodes whose features were left out

    def __str__(self) -> str:
        return in_python(self.message)

    @property
    def message(self) -> str:
        """With options as the command line writes them."""
        late = f" ({self.late:,} late)" if self.late else ""
        sentences = [f"Added {counted(self.events, 'event')}{late} and {counted(self.nodes, 'node')}."]
        if self.already_added:
            again = "If its events really happened again, give --overlap keep and a new --key."
            sentences = [f"This batch was added before, so it was not added again. {again}"] + sentences * bool(
                self.nodes
            )
        elif self.skipped:
            sentences.append(f"Skipped {self.skipped:,} that the model held already.")
        if self.forgotten:
            sentences.append(f"Left out {counted(self.forgotten, 'event')} that the model was made to forget.")
        if self.forgotten_nodes:
            sentences.append(f"Left out the features of {counted(self.forgotten_nodes, 'forgotten node')}.")
        return " ".join(sentences)


def updated(
    fitted: Fitted,
    events: Source | None,
    node_features: FeatureTables,
    overlap: str | None,
    allow_gap: bool,
    key: str | None,
    **reading: Any,
) -> tuple[Fitted, Update]:
    options, is_file = ReadOptions.of(reading), _comes_from_files(events)
    table = None if events is None else as_table(events, options)
    if isinstance(events, EventLog) and events.schema.where and options.where is None:
        options = replace(options, where="")  # Its own condition has taken the place of the model's.
    if overlap is not None:
        require_choice("overlap", overlap, OPTIONS["overlap"].choices)
    if key == "":
        raise InputError("The --key is empty. Give the batch a name, or leave the key out.")
    if table is None:
        refuse_unread(replace(options, bipartite=None), "events", overlap=overlap, allow_gap=allow_gap, key=key)
    fitted = _with_sides_settled(fitted, options.bipartite)
    known_nodes, report = len(fitted.history.nodes), Update(0, 0)
    if table and (log := read_more(table, options, fitted.schema, fitted.history.nodes)):
        # A data frame or a request has no identity beyond its rows, so "keep" can only mean that they are real repeats.
        only_once = overlap != "restore" and (is_file or overlap != "keep")
        fitted, report = _with_batch(fitted, log, overlap, key, only_once, allow_gap)
    fitted, left_out = _with_features(fitted, node_features)
    return fitted, replace(report, nodes=len(fitted.history.nodes) - known_nodes, forgotten_nodes=left_out)


def _comes_from_files(events: Source | EventLog | None) -> bool:
    if isinstance(events, EventLog):
        return events.layout != "data frame"
    return is_location(events) or (isinstance(events, list | tuple) and all(map(is_location, events)))


def refuse_unread(options: ReadOptions, missing: str, **others: object) -> None:
    """Options that are about events mean nothing where there are none."""
    for flag in options.given() + [OPTIONS[name].flag_for(name) for name, value in others.items() if value]:
        raise InputError(f"{flag} is about events. Give {missing} too, or leave it out.")


def _with_batch(
    fitted: Fitted, log: EventLog, overlap: str | None, key: str | None, only_once: bool, allow_gap: bool
) -> tuple[Fitted, Update]:
    history, erasures = fitted.history.with_nodes(log.nodes), fitted.erasures
    events = log.events.in_order(log.nodes.hashes, history.undirected)
    fingerprint = events.fingerprint(log.nodes.hashes)
    earlier = fitted.batches.events_under(key) if key else None
    if earlier not in (None, fingerprint):
        raise ConflictError(f"The key {key!r} was used for other events. Give each batch a key of its own.")

    held = already_held(history, events)
    known = len(fitted.history.nodes)
    is_out, is_listed = erasures.has_erased_end(log.nodes, events, known), erasures.has_events(log.nodes, events)
    if overlap != "restore":
        is_out |= is_listed
    elif is_listed.any():
        erasures = erasures.without_events(log.nodes, events[is_listed])
    is_out &= ~held
    forgotten = int(is_out.sum())
    if earlier or (only_once and not key and fitted.batches.has_events(fingerprint)):
        return fitted, Update(0, 0, skipped=len(events) - forgotten, already_added=True, forgotten=forgotten)

    is_new = ~(held | is_out)
    new = events if is_new.all() else events[is_new]
    if overlap != "keep":
        refuse_resaved(history, log, new, known)
    if len(new) and not allow_gap:
        refuse_strays(log, new, "give --allow-gap", [segment.events.time for segment in history.segments])
    if fitted.schema.bipartite is None:
        _refuse_mixed_sides(history, log)
    if overlap is None and held.any():
        _require_coincidence(history, log, events, held)
    is_skipped = held & (overlap in ("skip", "restore"))
    added = new if is_skipped.sum() == held.sum() else events[~is_out]
    if differing := count_differing(history, events[is_skipped]):
        logger.warning(
            f"{log.name}: the model holds {counted(differing, 'skipped row')} with other features or labels, and keeps "
            "those. To replace them, give the rows to `linkcast forget --events`, then add them with --overlap restore."
        )
    report = Update(len(added), 0, int((added.time < history.end).sum()), int(is_skipped.sum()), forgotten=forgotten)
    fitted = replace(fitted, batches=fitted.batches.adding(fingerprint, key), erasures=erasures)
    return _with_events(fitted, log, added) if len(added) else fitted, report


def _require_coincidence(history: History, log: EventLog, events: Events, held: Bools) -> None:
    equal = f"{log.name}: {held.sum():,} of {len(held):,} rows equal events that the model holds"
    if not is_coincidence(history, events, held):
        raise ConflictError(
            f"{equal}. Give --overlap skip if the file repeats an earlier export, or --overlap keep if they really "
            "happened again."
        )
    logger.info(f"{equal}. This log repeats rows as often by itself, so they are added as real repeats.")


def _with_events(fitted: Fitted, log: EventLog, events: Events) -> Fitted:
    """With some of a log's events, and only those of its new nodes and classes that they use."""
    nodes, schema = log.nodes, log.schema
    if len(events) < len(log):
        is_used = _in_use(len(fitted.history.nodes), len(nodes), events.src, events.dst)
        if not is_used.all():
            numbers = (np.cumsum(is_used) - 1).astype(np.int32)
            nodes = nodes.take(np.flatnonzero(is_used))
            events = replace(events, src=numbers[events.src], dst=numbers[events.dst])
        is_used = _in_use(len(fitted.schema.classes), len(schema.classes), events.labels[events.labels >= 0])
        schema = replace(schema, classes=[name for name, used in zip(schema.classes, is_used, strict=True) if used])
        events = replace(events, labels=np.append(np.cumsum(is_used) - 1, -1).astype(np.int32)[events.labels])
    grain = math.gcd(fitted.grain, schema.clock.grain(events.time, fitted.trained.task.window))
    until = max(fitted.until, schema.clock.just_after(int(events.time[-1]), grain))
    history = fitted.history.with_nodes(nodes).adding(events)
    return replace(fitted, schema=schema, history=history, until=until, grain=grain)


def _in_use(known: int, count: int, *columns: Ints) -> Bools:
    is_used = np.arange(count) < known
    for numbers in columns:
        is_used[numbers] = True
    return is_used


def _with_features(fitted: Fitted, tables: FeatureTables) -> tuple[Fitted, int]:
    """A forgotten node's features stay out until a later event brings the node back."""
    history = fitted.history
    nodes, features = add_features(tables, fitted.schema, history.nodes, history.features, may_add_columns=False)
    if features is history.features:
        return fitted, 0
    is_out, known = np.zeros(len(nodes), bool), len(history.nodes)
    is_out[known:] = fitted.erasures.erased_at(nodes, np.arange(known, len(nodes)), known) > ALWAYS
    if is_out.any():
        nodes = nodes.take(np.flatnonzero(~is_out))
        features = features.renumbered(np.where(is_out, -1, np.cumsum(~is_out) - 1))
    history = replace(history, nodes=nodes, features=features)
    return replace(fitted, history=history, feature_part=None), int(is_out.sum())


def _refuse_mixed_sides(history: History, log: EventLog) -> None:
    src, dst = log.events.src, log.events.dst
    mixed_src = history.received(src, NEVER).events > 0
    mixed = mixed_src | (history.sent(dst, NEVER).events > 0) | np.isin(dst, src)
    if mixed.any():
        row = int(mixed.argmax())
        node, column = (src[row], 0) if mixed_src[row] else (dst[row], 1)
        place = log.place(row, log.columns[column])
        raise InputError(f"{place}: {log.nodes.ids[node].as_py()!r} is now on both sides. {OVERLAP_QUESTION}")


def _with_sides_settled(fitted: Fitted, bipartite: bool | None) -> Fitted:
    if bipartite in (None, fitted.schema.bipartite):
        return fitted
    if fitted.schema.bipartite is not None:
        has = "two id spaces" if fitted.schema.bipartite else "one id space"
        raise InputError(f"This model has {has}, and an update cannot change that. Fit it again.")
    fitted = replace(fitted, schema=replace(fitted.schema, bipartite=bipartite))
    if not bipartite:
        return fitted
    history = fitted.history
    is_destination = history.first_received < NEVER
    is_destination[history.features.rows[history.features.offered]] = True
    sides = np.where(is_destination & (history.first_sent == NEVER), DESTINATION, SOURCE).astype(np.int8)
    return replace(
        fitted, history=history.with_nodes(replace(history.nodes, two_spaces=True, sides=sides)), node_parts=()
    )
