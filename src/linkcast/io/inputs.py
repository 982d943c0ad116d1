"""Reading what users pass in: logs, lists of nodes and tables of features."""

import numbers
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeGuard

import pandas as pd
import pyarrow as pa

from linkcast.arrays import Ints
from linkcast.data.node_features import NodeFeatures
from linkcast.data.nodes import SOURCE, Nodes
from linkcast.data.schema import Schema
from linkcast.errors import InputError
from linkcast.io.columns import find_named
from linkcast.io.node_tables import note_other_side, read_node_features, read_node_rows
from linkcast.io.reading import EventLog, ReadOptions, read_log
from linkcast.io.rows import with_whole_rows
from linkcast.io.sources.objects import is_table, read_frame
from linkcast.io.sources.opening import File, Source, is_location, open_table
from linkcast.io.tables import Table

NodeList = Source | Iterable[str | int]
FeatureTables = Source | Sequence[Source] | None

_READ_ALREADY = "linkcast.read has read these events already"


def located(source: Source, options: ReadOptions) -> Source:
    """A path with the options that say how to open it."""
    is_several = isinstance(source, list | tuple) and all(isinstance(one, str | os.PathLike) for one in source)
    if (options.encoding or options.sheet) and (is_several or isinstance(source, str | os.PathLike)):
        return File(source, options.encoding, options.sheet)
    ReadOptions(encoding=options.encoding, sheet=options.sheet).refuse("it is for a path, and a File has its own")
    return source


def as_log(events: Source, options: ReadOptions, undirected: bool = False) -> EventLog:
    if isinstance(events, EventLog):
        options.refuse(_READ_ALREADY)
        return events
    one_space = undirected and options.bipartite is None
    log = read_log(as_table(events, options), replace(options, bipartite=False) if one_space else options)
    pa.default_memory_pool().release_unused()  # Arrow would keep the table's memory, which the index needs.
    return log


def as_table(events: Source, options: ReadOptions) -> Table:
    """A log that was read on its own has its own numbering and clock, so a model reads it afresh."""
    if not isinstance(events, EventLog):
        return with_whole_rows(open_table(located(events, options)), options.drop_invalid)
    replace(options, where=None, bipartite=None, drop_invalid=False).refuse(_READ_ALREADY)
    frame = events.to_frame()
    if events.is_zoneless:
        frame["time"] = frame["time"].dt.tz_localize(None)
    return replace(open_table(frame), name=f"{events.name} (as linkcast.read kept it)")


def is_plain_list(listed: NodeList) -> TypeGuard[list[str | int]]:
    """Such a list needs no table, which takes longer to read than a short request to answer."""
    return isinstance(listed, list) and all(type(one) in (str, int) and one != "" for one in listed)


def nodes_of_ids(listed: list[str | int], nodes: Nodes, side: int) -> tuple[Nodes, Ints]:
    """The number of each id, and the nodes with any new ones added."""
    places = {id: place for place, id in enumerate(dict.fromkeys(map(str, listed)))}
    extended, found = nodes.including(pa.array(places, pa.large_string()), side)
    note_other_side(extended, len(nodes))
    return extended, found[[places[str(id)] for id in listed]]


def node_list(
    listed: NodeList, schema: Schema, nodes: Nodes, side: int | None, for_all: str | None = None
) -> tuple[Nodes, Ints]:
    """The distinct nodes of a list, in its order. `for_all` names an option that holds for all sources and times."""
    if is_plain_list(listed):
        nodes, numbers = nodes_of_ids(listed, nodes, side or SOURCE)
    else:
        table = node_table(listed)
        nodes, numbers, key = read_node_rows(table, schema, nodes, side)
        for name in ("src", "time", schema.names[0], schema.names[2]) if for_all else ():
            if find_named(table, name) not in (None, key):
                raise InputError(f"{for_all} holds for every list, so its column {name!r} cannot be used. Remove it.")
    return nodes, pd.unique(numbers)


def node_table(listed: NodeList) -> Table:
    if listed is None:
        raise InputError("There are no nodes. Give a file, a data frame or a list of ids.")
    if isinstance(listed, numbers.Number) or (
        isinstance(listed, str) and listed != "-" and not Path(listed).suffix and not Path(listed).exists()
    ):
        raise InputError(f"{listed} is not a file. Give a file, a data frame or a list of ids, such as [{listed!r}].")
    if isinstance(listed, pd.Series) and _has_times(listed.index):
        listed = listed.to_frame("node")
    elif not (is_location(listed) or is_table(listed) or isinstance(listed, Table)):
        ids = list(
            listed.to_pylist()
            if hasattr(listed, "to_pylist")
            else listed.tolist()
            if hasattr(listed, "tolist")
            else listed
        )
        if any(isinstance(one, tuple) for one in ids):
            raise InputError("The list holds tuples, not ids. For nodes with times, give a data frame of node, time.")
        listed = read_frame(pd.DataFrame({"node": pd.Series(ids, dtype=object)}), "the list")
    return open_table(listed, needs_header=True).refuse_broken()


def _has_times(index: "pd.Index[Any]") -> bool:
    return isinstance(index, pd.DatetimeIndex) or "time" in index.names


def add_features(
    tables: FeatureTables, schema: Schema, nodes: Nodes, held: NodeFeatures, may_add_columns: bool
) -> tuple[Nodes, NodeFeatures]:
    for source in tables if isinstance(tables, list | tuple) else [] if tables is None else [tables]:
        table = open_table(source, needs_header=True).refuse_broken()
        nodes, held = read_node_features(table, schema, nodes, held, may_add_columns)
    return nodes, held
