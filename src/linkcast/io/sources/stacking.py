"""Several files as one table."""

from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa

from linkcast.arrays import Ints
from linkcast.errors import InputError
from linkcast.io.columns import find_named, plain
from linkcast.io.tables import Table, holds_lists


def stacked(name: str, tables: list[Table]) -> Table:
    """Columns are matched by name, in any order and case. One that a file lacks is empty there."""
    broken = tuple(problem for table in tables for problem in table.broken)
    tables = [table for table in tables if len(table)] or tables[:1]
    first = tables[0]
    for table in tables:
        if table.has_header != first.has_header or (table.separator == ";") != (first.separator == ";"):
            raise InputError(f"{first.name} is {first.layout}, but {table.name} is {table.layout}. Make them alike.")
    names = list({plain(name): name for table in reversed(tables) for name in table.names if name}.values())
    names.sort(key=lambda name: first.names.index(name) if name in first.names else len(first.names))

    def fetch(position: int) -> pa.ChunkedArray:
        places = [find_named(table, names[position]) for table in tables]
        own = [replace(table, fetch=cache(table.fetch)) for table in tables]
        given = [pa.nulls(len(t)) if place is None else t.fetch(place) for t, place in zip(own, places, strict=True)]
        if any(map(holds_lists, given)) and all(holds_lists(part) or part.null_count == len(part) for part in given):
            return _stacked_lists(given)
        columns = [None if place is None else t.column(place) for t, place in zip(own, places, strict=True)]
        types = {column.values.type for column in columns if column and len(column.values)}
        kind = types.pop() if len(types) == 1 else None
        cells = [
            column.cells(as_text=kind is None) if column and len(column.values) else pa.nulls(len(table))
            for table, column in zip(tables, columns, strict=True)
        ]
        return pa.chunked_array([part.cast(kind or pa.large_string()) for part in cells])

    return replace(
        first,
        name=name,
        names=names,
        row_numbers=np.concatenate([np.asarray(table.row_numbers) for table in tables]),
        fetch=fetch,
        layout=f"{len(tables):,} files, {first.layout}",
        broken=broken,
        files=_origins(tables),
        is_cleaned=True,
    )


def _stacked_lists(parts: list[pa.Array | pa.ChunkedArray]) -> pa.ChunkedArray:
    kind = pa.large_list(pa.large_string())
    return pa.chunked_array([part.cast(kind) if holds_lists(part) else pa.nulls(len(part), kind) for part in parts])


def _origins(tables: list[Table]) -> tuple[Ints, list[str]]:
    """The file or sheet of each row, and their names."""
    numbers: list[Ints] = []
    names: list[str] = []
    for table in tables:
        own_numbers, own_names = table.files or (np.zeros(len(table), np.int32), [table.name])
        numbers.append(own_numbers + len(names))
        names += own_names
    return np.concatenate(numbers), names
