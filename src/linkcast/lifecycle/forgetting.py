"""Removing nodes and events from a model folder."""

import datetime
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from linkcast import cluster
from linkcast.arrays import Bools, run_starts
from linkcast.data.events import Events
from linkcast.data.nodes import DESTINATION, SOURCE
from linkcast.errors import InputError
from linkcast.index.lookups import ALWAYS
from linkcast.io import columns
from linkcast.io.inputs import NodeList, as_table, is_plain_list, located, node_list, node_table
from linkcast.io.reading import EventLog, ReadOptions, read_more
from linkcast.io.sources.opening import Source, is_location
from linkcast.io.tables import Table
from linkcast.io.times.placeholders import find_placeholders
from linkcast.io.times.ticks import tick_of
from linkcast.lifecycle.fitted import Fitted
from linkcast.lifecycle.repeats.matching import already_held, among, copies_held, rows_of
from linkcast.lifecycle.updating import refuse_unread
from linkcast.progress import counted, some_of
from linkcast.storage import store

_LIVE_WITHIN = datetime.timedelta(days=100)  # A log that ended longer ago is being replayed, and has its own present.


@dataclass(frozen=True)
class Forgetting:
    """What `forget` removed."""

    nodes: int
    events: int
    unknown: list[str] = field(default_factory=list)  # Listed ids that the model did not hold
    missing: list[int] = field(default_factory=list)  # The numbers of listed rows that it did not hold
    copies_left: int = 0  # Events that equal removed ones, but were not listed again
    erased_at: str | float | None = None  # The listed nodes' earlier events stay out of later updates.
    needs_refit: bool = False

    def __str__(self) -> str:
        rows = some_of([str(row) for row in self.missing])
        sentences = [
            f"Removed {counted(self.nodes, 'node')} and {counted(self.events, 'event')}.",
            self.unknown and f"The model did not hold these ids: {some_of(self.unknown)}.",
            self.missing and f"The model did not hold the events in these rows: {rows}.",
            self.copies_left and f"It still holds {counted(self.copies_left, 'equal event')}: a row removes one copy.",
            self.erased_at is not None and f"Updates will leave out the nodes' events from before {self.erased_at}.",
            self.needs_refit and self.nodes and "The weights have no rows for the removed nodes.",
            self.needs_refit and "Shared weights were trained on what was removed: run `linkcast refit` to undo that.",
        ]
        return " ".join(str(sentence) for sentence in sentences if sentence)


def forget(folder: Path | str, nodes: NodeList | None, events: Source | None, **options: Any) -> Forgetting:
    cluster.require_alone("forget")
    given, path = ReadOptions.of(options), Path(folder)
    if nodes is None and events is None:
        raise InputError("Give --nodes or --events, to say what to forget.")
    if events is None:
        refuse_unread(replace(given, encoding=None, sheet=None) if is_location(nodes) else given, "--events")
    if given.bipartite is not None:
        raise InputError("forget cannot change a model's sides. Leave out --bipartite.")
    with store.locked(path):
        store.check_writable(path)
        report = _write_without(path, nodes, events, given)
        store.purge(path)  # Only now is nothing of the old model mapped.
    return report


def _write_without(
    path: Path, nodes: NodeList | None, events: Source | EventLog | None, options: ReadOptions
) -> Forgetting:
    before = fitted = Fitted.from_stored(store.read(path, verify=True))
    report = Forgetting(0, 0)
    if events is not None and (table := as_table(events, options)):
        fitted, report = _without_events(fitted, _read_listed(fitted, table, options))
    if nodes is not None:
        listed = located(nodes, options) if isinstance(nodes, str | os.PathLike) else nodes
        fitted, report = _without_nodes(fitted, listed, before, report)
    if not len(fitted.history):
        raise InputError(f"That would leave {path} without events. Delete the folder instead.")
    if fitted.history is not before.history:
        fitted = replace(fitted, node_parts=(), feature_part=None, removals=fitted.removals + 1)
    # Every blank, so also those whose rows an earlier release left in the weights
    if (is_blank := fitted.history.nodes.hashes == 0).any():
        fitted = replace(fitted, trained=fitted.trained.without_nodes(is_blank))
    store.write(path, *fitted.with_parts().stored())
    return replace(report, events=len(before.history) - len(fitted.history))


def _without_nodes(fitted: Fitted, nodes: NodeList, before: Fitted, report: Forgetting) -> tuple[Fitted, Forgetting]:
    history, time = fitted.history, _present(fitted)
    if before.history.nodes.two_spaces:
        nodes = nodes if is_plain_list(nodes) else node_table(nodes)
        _refuse_unmarked_destinations(nodes, before)
    extended, listed = node_list(nodes, fitted.schema, before.history.nodes, None)
    unknown = extended.ids[len(before.history.nodes) :].to_pylist()
    if not len(listed):
        return fitted, report
    fitted = replace(fitted, erasures=fitted.erasures.adding_nodes(extended, listed, time))
    is_gone = np.zeros(len(history.nodes), bool)
    for side in np.unique(extended.sides[listed]):  # By id, as forgetting events may have changed the numbers.
        found = history.nodes.find(extended.ids.take(listed[extended.sides[listed] == side]), side)
        is_gone[found[found >= 0]] = True
    if count := int(is_gone.sum()):
        fitted = replace(fitted, history=history.forgetting(is_gone), forgotten=fitted.forgotten + count)
    return fitted, replace(
        report,
        nodes=report.nodes + count,
        unknown=unknown,
        erased_at=fitted.schema.clock.show(time),
        needs_refit=report.needs_refit or count > 0,
    )


def _refuse_unmarked_destinations(listed: list[str | int] | Table, fitted: Fitted) -> None:
    """An id with no side is a source's. If only a destination has it, that one would stay, and seem to be erased."""
    table = listed if isinstance(listed, Table) else node_table(list(map(str, listed)))
    place, nodes = columns.find_named(table, "node"), fitted.history.nodes
    if place is None or not len(table) or columns.find_named(table, "side") is not None:
        return
    column = table.column(place).complete()
    extended, numbers = nodes.including(column.ids(), SOURCE)
    is_unknown = (numbers >= len(nodes)) & (fitted.erasures.erased_at(extended, numbers, len(extended)) == ALWAYS)
    if (is_other := is_unknown & (nodes.find(column.ids(), DESTINATION) >= 0)).any():
        raise column.error(
            int(is_other.argmax()),
            "is not a source that the model holds, but a destination, so nothing was forgotten. Add a column 'side' "
            f"with src or dst in each row, or list destinations in a column named {fitted.schema.names[1]!r}.",
        )


def _present(fitted: Fitted) -> int:
    """The time of an erasure. A live log has had events since its last update, which the model has yet to receive."""
    clock, now = fitted.schema.clock, datetime.datetime.now(datetime.UTC)
    if clock.kind == "number" or fitted.until < tick_of(clock, "now", now - _LIVE_WITHIN):
        return fitted.until
    return max(fitted.until, tick_of(clock, "now", now))


def _read_listed(fitted: Fitted, table: Table, options: ReadOptions) -> EventLog:
    """The three columns are enough. Any others tell equal rows apart, and meet the model's condition."""
    schema = replace(fitted.schema, period=[fitted.history.start, fitted.history.end])  # A placeholder may be stored.
    if not options.edge_features and any(columns.find_named(table, name) is None for name in schema.edge_features):
        schema = replace(schema, edge_features=[])
    if len(table.names) <= len(schema.names):
        schema = replace(schema, where=None)
    return read_more(table, options, schema, fitted.history.nodes)


def _without_events(fitted: Fitted, log: EventLog) -> tuple[Fitted, Forgetting]:
    history = fitted.history
    listed = log.events.in_order(log.nodes.hashes, history.undirected)
    is_held = already_held(history.with_nodes(log.nodes), replace(listed, features=listed.features[:, :0]))
    missing = [int(log.place.row_numbers[row]) for row in rows_of(log, listed[~is_held], history.undirected)]
    if not is_held.any():
        return fitted, Forgetting(0, 0, missing=missing)
    stored = history.events()
    is_listed = among(stored, listed)
    gone, kept = stored[is_listed], stored[~is_listed]
    distinct = gone[run_starts(gone.time, gone.src, gone.dst)[:-1]]
    copies_left = int(copies_held(history, distinct).sum()) - len(gone)
    is_orphan, trained_on = _only_in(gone, kept, fitted), int((gone.time < fitted.answers_from).sum())

    erasures = fitted.erasures.adding_events(history.nodes, distinct)
    fitted = replace(fitted, erasures=erasures, forgotten_events=fitted.forgotten_events + trained_on)
    fitted = _holding(_with_times_of(fitted, kept) if len(kept) else fitted, kept, is_orphan)
    return fitted, Forgetting(int(is_orphan.sum()), len(gone), [], missing, copies_left, needs_refit=trained_on > 0)


def _holding(fitted: Fitted, events: Events, is_gone: Bools) -> Fitted:
    """With only these events, and without some nodes and the last classes, which none of the events has."""
    history = replace(fitted.history, nodes=fitted.history.nodes.blanking(is_gone), segments=())
    if fitted.forgotten or fitted.forgotten_events:
        fitted = replace(fitted, forgotten=fitted.forgotten + int(is_gone.sum()))
    else:  # Every node that the weights know still has an event or features, so only later ones change their numbers.
        numbers = np.where(is_gone, -1, np.cumsum(~is_gone) - 1).astype(np.int32)
        nodes, features = history.nodes.take(np.flatnonzero(~is_gone)), history.features.renumbered(numbers)
        history = replace(history, nodes=nodes, features=features)
        events = replace(events, src=numbers[events.src], dst=numbers[events.dst])
    classes = fitted.schema.classes[: max(fitted.trained.task.classes, int(events.labels.max(initial=-1)) + 1)]
    return replace(fitted, schema=replace(fitted.schema, classes=classes), history=history.adding(events))


def _only_in(gone: Events, kept: Events, fitted: Fitted) -> Bools:
    is_orphan = np.zeros(len(fitted.history.nodes), bool)
    is_orphan[gone.src] = is_orphan[gone.dst] = True
    is_orphan[kept.src] = is_orphan[kept.dst] = is_orphan[fitted.history.features.rows] = False
    return is_orphan


def _with_times_of(fitted: Fitted, events: Events) -> Fitted:
    """The default time, the grain and the end of the training period as these events alone would have set them."""
    grain, end = fitted.schema.clock.grain(events.time, fitted.trained.task.window), int(events.time[-1])
    if (grain, end) == (fitted.grain, fitted.history.end):
        return fitted
    least = end if fitted.given_until is None else fitted.given_until
    until = max(fitted.schema.clock.just_after(end, grain), least)
    answers_from = min(fitted.answers_from, max(end + 1, least))
    period = fitted.schema.period and find_placeholders(fitted.schema.clock, events.time, None)[1]
    changed = replace(
        fitted, schema=replace(fitted.schema, period=period), grain=grain, until=until, answers_from=answers_from
    )
    return replace(changed, erasures=fitted.erasures.redated(fitted.until, _present(changed)))
