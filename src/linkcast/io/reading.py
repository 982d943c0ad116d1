"""From a table to events, and the record of how it was read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from linkcast.arrays import Floats, Ints
from linkcast.data.clock import Clock
from linkcast.data.events import Events
from linkcast.data.nodes import DESTINATION, SOURCE, Nodes
from linkcast.data.schema import Period, Schema
from linkcast.errors import InputError
from linkcast.io import columns
from linkcast.io.columns import ColumnChoice
from linkcast.io.multiple_ids import refuse_lists
from linkcast.io.rows import event_rows, placeholder_error, without_placeholders
from linkcast.io.tables import Column, Place, Table
from linkcast.io.times.checking import Times, read_times
from linkcast.io.times.zone_names import own_zone, require_in_zone, zone_named
from linkcast.io.times.zones import has_offsets, has_zones, require_zones
from linkcast.options import OPTIONS
from linkcast.progress import logger

MOST_CLASSES = 1000
MOST_EDGE_FEATURES = 1024
OVERLAP_QUESTION = (
    "Give --bipartite if the two columns name different things, such as users and items, "
    "or --no-bipartite if the same id is the same node."
)

_ZERO_FRACTION = r"\.0+$"


@dataclass(frozen=True)
class ReadOptions:
    """What the user said about a table of events."""

    src: ColumnChoice = None
    dst: ColumnChoice = None
    time: ColumnChoice = None
    time_format: str | None = None
    time_unit: str | None = None
    timezone: str | None = None
    bipartite: bool | None = None
    edge_features: Sequence[str] = ()
    label: ColumnChoice = None
    where: str | None = None
    drop_invalid: bool = False
    encoding: str | None = None
    sheet: str | Sequence[str] | None = None
    split_on: str | None = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "ReadOptions":
        """From the keywords that a function had no other use for."""
        if unknown := keywords.keys() - {option.name for option in fields(cls)}:
            raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
        return cls(**keywords)

    @classmethod
    def of_question(cls, keywords: Mapping[str, Any], clock: Clock) -> "ReadOptions":
        """A question may name the model's zone, which holds anyway, whether or not it has a column of times."""
        options = cls.of(keywords)
        require_in_zone(clock, options.timezone)
        return replace(options, timezone=None)

    def given(self) -> list[str]:
        """The flags of the options that are not at their defaults."""
        names = (one.name for one in fields(self) if getattr(self, one.name) not in (one.default, []))
        return [OPTIONS[name].flag_for(name) for name in names]

    def refuse(self, reason: str) -> None:
        """Where none of these options can be used."""
        for flag in self.given():
            raise InputError(f"{flag} cannot be used, as {reason}. Leave it out.")

    def __post_init__(self) -> None:
        if isinstance(self.edge_features, str):
            object.__setattr__(self, "edge_features", [name.strip() for name in self.edge_features.split(",")])
        if self.timezone is not None:
            object.__setattr__(self, "timezone", zone_named(self.timezone))


@dataclass(frozen=True, repr=False)
class EventLog:
    """A table of events, checked and numbered, in the order of its rows."""

    place: Place
    layout: str
    schema: Schema
    nodes: Nodes
    events: Events
    columns: list[str]  # Of the source, destination and time. A later table's may differ from the schema's.
    is_undirected: bool = False  # Whether the source itself says so
    is_zoneless: bool = False  # Whether its dates are in UTC only because nothing gave them a zone

    @property
    def name(self) -> str:
        return self.place.table

    def __len__(self) -> int:
        return len(self.events)

    def __repr__(self) -> str:
        return f"<EventLog of {len(self):,} events and {len(self.nodes):,} nodes from {self.name}>"

    def before(self, time: int) -> "EventLog":
        """The log as it stood at a time, without the nodes and classes that came later."""
        events = self.events[self.events.time < time]
        kept, numbers = np.unique(np.stack([events.src, events.dst]), return_inverse=True)
        src, dst = numbers.astype(np.int32)
        place = self.place.take(self.events.time < time)
        seen = np.unique(events.labels[events.labels >= 0])
        labels = np.where(events.labels >= 0, np.searchsorted(seen, events.labels), -1).astype(np.int32)
        schema = replace(self.schema, classes=[self.schema.classes[label] for label in seen])
        events = replace(events, src=src, dst=dst, labels=labels)
        return replace(self, place=place, schema=schema, nodes=self.nodes.take(kept), events=events)

    def to_frame(self) -> pd.DataFrame:
        """The events as they were understood: `src, dst, time`, then any edge features and label."""
        schema, events = self.schema, self.events
        more: dict[str, Any] = dict(zip(schema.edge_features, events.features.T, strict=True))
        if schema.label:
            more[schema.label] = pd.Categorical.from_codes(events.labels[:, 0], pd.Index(schema.classes))
        return schema.event_frame(self.nodes, events.src, events.dst, events.time, more)


def read_log(table: Table, options: ReadOptions) -> EventLog:
    if not len(table):
        raise InputError(f"{table.name} holds no events.")
    table = columns.keeping_times(table) if options.time is None else table
    places = columns.find_event_columns(table, (options.src, options.dst, options.time))
    zone = options.timezone
    if options.where and not zone:  # The condition reads its dates in the zone.
        zone = own_zone(columns.time_column(table, places[2]))
    table, found = event_rows(
        table, places, options.where, options.drop_invalid, options.time_format, split_on=options.split_on, zone=zone
    )
    if not len(table):
        raise InputError(f"No row of {table.name} is left to read.")
    if not (options.where or zone):
        zone = own_zone(found[2])
    table, (src, dst, time), times = _with_times(table, places, found, replace(options, timezone=zone))
    if options.split_on is None:
        refuse_lists(dst, src.text(), Nodes(False).ids)

    bipartite = options.bipartite
    if bipartite is None:
        bipartite = columns.two_spaces_by_name(table, places[0], places[1])
    if bipartite is None and (shared := pc.index(pc.is_in(dst.text(), src.text()), True).as_py()) >= 0:
        raise dst.error(shared, f"is also in column {src.name!r}. {OVERLAP_QUESTION}")

    features = columns.find_matching(table, options.edge_features, "--edge-features")
    if len(features) > MOST_EDGE_FEATURES:
        raise InputError(f"--edge-features names {len(features):,} columns, and the limit is {MOST_EDGE_FEATURES:,}.")
    label = None if options.label is None else columns.find_chosen(table, options.label, "--label")
    _refuse_label_as_input(label, [*places, *features])
    schema = Schema(
        [table.names[place] for place in places],
        places,
        times.clock,
        bipartite,
        [column.holds_integers or pa.types.is_integer(column.values.type) for column in (src, dst)],
        [table.names[place] for place in features],
        None if label is None else table.names[label],
        where=options.where or None,
        split_on=options.split_on,
        period=times.period,
        has_offsets=not options.timezone and has_offsets(time),
    )
    log = _number(table, schema, Nodes(bool(bipartite)), (src, dst, time), times.ticks, features, label)
    return replace(log, is_zoneless=times.clock.kind == "date" and not (zone or has_zones(time, times.clock.format)))


def read_more(table: Table, options: ReadOptions, schema: Schema, nodes: Nodes) -> EventLog:
    """Read further events of a log. The result's nodes begin with `nodes`."""
    places = columns.find_event_columns(table, (options.src, options.dst, options.time), schema.names, schema.positions)
    where = schema.where if options.where is None else options.where
    if where and options.where is None:
        logger.info('The model was fitted with --where, so it applies here too. Give --where "" for all rows.')
    features, label = _later_features(table, options, schema), _later_label(table, options, schema)
    _refuse_label_as_input(label, [*places, *features])
    try:
        table, found = _later_rows(table, places, replace(options, where=where), schema, nodes)
    except InputError as error:
        if where and options.where is None and "--where" in error.message:
            raise _blaming_stored_condition(error, where) from None
        raise
    table, (src, dst, time), times = _with_times(table, places, found, options, schema.clock, schema.period)
    if schema.has_offsets and not options.timezone:
        require_zones(time, options.time_format, str(schema.clock.timezone))
    # A model with no period would take that of one batch for the whole log's.
    schema = replace(schema, period=schema.period and times.period)
    return _number(table, schema, nodes, (src, dst, time), times.ticks, features, label)


def _blaming_stored_condition(error: InputError, where: str) -> InputError:
    """Whoever sends a batch gave no condition, and may not know that there is one."""
    problem = re.sub(r" \(from --where[^)]*\)", "", error.message)
    return InputError(
        f"The model was fitted with the condition {where[:200]!r}, which holds here too: {problem} "
        'Give the columns that it needs. Outside the service, --where "" sets it aside.'
    )


def pair_rows(table: Table, options: ReadOptions, schema: Schema, nodes: Nodes) -> tuple[Table, list[Column]]:
    """The rows of a table of pairs to ask a model about, with their sources, destinations and, if given, times."""
    chosen = (options.src, options.dst, options.time)
    places = columns.find_event_columns(table, chosen, schema.names, needs_time=False)
    table, found = _later_rows(table, places, options, schema, nodes)
    if len(found) == 3 and options.drop_invalid:
        table, found, _ = _with_times(table, places, found, options, schema.clock, schema.period)
    return table, found


def asked_ticks(column: Column, options: ReadOptions, schema: Schema) -> Ints:
    """The times in a column of questions to a model."""
    times = read_times(column, options.time_format, options.time_unit, options.timezone, schema.clock, schema.period)
    if times.is_placeholder.any():
        raise placeholder_error(column, times.is_placeholder, "Mend or remove such rows.")
    return times.ticks


def _later_rows(
    table: Table, places: list[int], options: ReadOptions, schema: Schema, nodes: Nodes
) -> tuple[Table, list[Column]]:
    split_on = schema.split_on if options.split_on is None else options.split_on
    table, found = event_rows(
        table,
        places,
        options.where,
        options.drop_invalid,
        options.time_format,
        schema.clock,
        split_on,
        schema.clock.zone,
    )
    if split_on is None:
        refuse_lists(found[1], found[0].text(), nodes.ids)
    return table, found


def _with_times(
    table: Table,
    places: list[int],
    found: list[Column],
    options: ReadOptions,
    clock: Clock | None = None,
    period: Period | None = None,
) -> tuple[Table, list[Column], Times]:
    """What is left after placeholders is read again, so that they leave no trace in the clock."""
    how = options.time_format, options.time_unit, options.timezone
    while (times := read_times(found[2], *how, clock, period)).is_placeholder.any():
        table, found = without_placeholders(table, places, found[2], times.is_placeholder, options.drop_invalid)
    return table, found, times


def _later_features(table: Table, options: ReadOptions, schema: Schema) -> list[int]:
    """The model's edge features, under their own names or under others that are given in the same order."""
    if not options.edge_features:
        return [columns.find_chosen(table, name, "the model's edge features") for name in schema.edge_features]
    given = columns.find_matching(table, options.edge_features, "--edge-features")
    own = [columns.find_named(table, name) for name in schema.edge_features]
    if len(given) == len(own) and set(given) == set(own):
        return sorted(given, key=own.index)
    if len(given) != len(own) or any(place in own and place != own[at] for at, place in enumerate(given)):
        has = f"the edge features {', '.join(schema.edge_features)[:200]}" if own else "no edge features"
        raise InputError(f"This model has {has}, and an update cannot change that. Leave out --edge-features.")
    return given


def _later_label(table: Table, options: ReadOptions, schema: Schema) -> int | None:
    if options.label is None:
        return columns.find_named(table, schema.label) if schema.label else None
    place = columns.find_chosen(table, options.label, "--label")
    if schema.label is None:
        raise InputError("This model has no label, and an update cannot add one. Fit it again with --label.")
    return place


def _refuse_label_as_input(label: int | None, inputs: list[int]) -> None:
    if label in inputs:
        raise InputError("The --label column cannot be an id, the time or an edge feature: a label is never an input.")


def number_ids(nodes: Nodes, column: Column, side: int) -> tuple[Nodes, Ints]:
    """The node number of each row of a column of ids, and the nodes with any new ids added."""
    extended, numbers = nodes.including(column.ids(), side)
    _refuse_float_ids(column, side, extended, len(nodes))
    return extended, numbers[column.codes]


def _refuse_float_ids(column: Column, side: int, nodes: Nodes, known: int) -> None:
    """A column of floats or decimals saves 7 as 7.0, which would make two nodes of one. `nodes` has the column's."""
    if column.is_text and len(column.values) and pc.all(pc.ends_with(column.values, "0")).as_py():
        if not pc.all(pc.match_substring_regex(column.values, _ZERO_FRACTION)).as_py():
            return
        has_twin = nodes.find(pc.replace_substring_regex(column.values, _ZERO_FRACTION, ""), side) >= 0
        if has_twin.any() and (nodes.find(column.values, side) >= known).all():
            problem = "ends in .0, as all in its column do, and is also an id without that. Save them as whole numbers."
            raise column.error(int(has_twin.argmax()), problem)


def _number(
    table: Table,
    schema: Schema,
    nodes: Nodes,
    found: tuple[Column, Column, Column],
    ticks: Ints,
    feature_places: list[int],
    label_place: int | None,
) -> EventLog:
    known = len(nodes)
    nodes, src = number_ids(nodes, found[0], SOURCE)
    nodes, dst = number_ids(nodes, found[1], DESTINATION)
    _refuse_float_ids(found[0], SOURCE, nodes, known)  # Its twins may be among the destinations.
    features: Floats = np.empty((len(table), len(feature_places)), np.float32)
    for number, place in enumerate(feature_places):
        features[:, number] = table.numbers(place)
    labels = np.full((len(table), int(schema.label is not None)), -1, np.int32)
    if label_place is not None:
        column = table.column(label_place)
        if column.is_text:  # A column of whole numbers with gaps is saved as 0.0 and 1.0.
            column = column.with_values(pc.replace_substring_regex(column.values, r"^(-?\d+)[.,]0+$", r"\1"))
        if pc.all(column.is_number_or_blank()).as_py():  # Among words, NA or none may be a class.
            column = column.without_placeholders()
        classes = schema.classes + sorted(set(column.text().to_pylist()) - set(schema.classes))
        if len(classes) > MOST_CLASSES:
            raise InputError(
                f"{table.name}: the label column {column.name!r} has {len(classes):,} different values, and the limit "
                f"is {MOST_CLASSES:,}. A label is a class, not an amount or an id."
            )
        codes = pc.index_in(column.text(), pa.array(classes, pa.large_string())).to_numpy()
        labels[:, 0] = np.append(codes, -1)[column.codes]
        schema = replace(schema, classes=classes)
    events, names = Events(src, dst, ticks, labels, features), [one.name for one in found]
    return EventLog(table.place, table.layout, schema, nodes, events, names, table.is_undirected)
