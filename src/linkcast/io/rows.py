"""Which rows of a table are read. None is left out without a count."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linkcast.arrays import Bools
from linkcast.data.clock import Clock
from linkcast.errors import InputError
from linkcast.io import columns
from linkcast.io.multiple_ids import split_rows
from linkcast.io.sql.conditions import rows_where
from linkcast.io.tables import Column, Table
from linkcast.progress import counted, logger

MOST_ROWS = 2_000_000_000  # Rows are numbered in 32 bits.

_FIX = "Mend the file, or give --drop-invalid to skip such rows."


def with_whole_rows(table: Table, drop_invalid: bool) -> Table:
    if not drop_invalid:
        table.refuse_broken(_FIX)
    for broken in table.broken:
        logger.warning(f"Skipped {counted(broken.rows, 'broken row')}. The first is {broken.problem}")
    return table


def event_rows(
    table: Table,
    places: list[int],
    where: str | None,
    drop_invalid: bool,
    time_format: str | None,
    remembered: Clock | None = None,
    split_on: str | None = None,
    zone: str | None = None,
) -> tuple[Table, list[Column]]:
    """The rows that meet the condition and have both ids and a time, with those columns."""
    if len(table) > MOST_ROWS:
        raise InputError(f"{table.name} has {len(table):,} rows, and the limit is {MOST_ROWS:,}.")
    found = _event_columns(table, places)
    if (is_header := _repeats_header(table, found, places[2:])).any():  # As when daily files are joined with cat
        logger.info(f"{table.name}: skipped {counted(int(is_header.sum()), 'repeat')} of the header.")
        table = table.take(~is_header)
    if split_on:
        table = split_rows(table, places[1], split_on)
    if where:
        kept = rows_where(table, where, time_format, remembered, zone)
        logger.info(f"{table.name}: --where {where!r} keeps {kept.sum():,} of {counted(len(table), 'row')}.")
        table = table.take(kept)
    if split_on or len(table) < len(found[0].codes):
        found = _event_columns(table, places)

    is_empty = np.array([column.codes < 0 for column in found])
    if (invalid := np.logical_or.reduce(is_empty)).any():
        row = int(invalid.argmax())
        first = table.place(row, found[is_empty[:, row].argmax()].name)
        count = counted(int(invalid.sum()), "row")
        if not drop_invalid:
            raise InputError(f"{first}: the cell is empty. There is no id or no time in {count}. {_FIX}")
        logger.warning(f"Skipped {count} with no id or no time. The first is {first}.")
        table = table.take(~invalid)
        found = _event_columns(table, places)
    return table, found


def without_placeholders(
    table: Table, places: list[int], time: Column, is_placeholder: Bools, drop_invalid: bool
) -> tuple[Table, list[Column]]:
    """The other rows, with their columns as `event_rows` gives them."""
    if not drop_invalid:
        raise placeholder_error(time, is_placeholder, _FIX)
    count, first = counted(int(is_placeholder.sum()), "row"), table.place(int(is_placeholder.argmax()), time.name)
    logger.warning(f"Skipped {count} with a placeholder for a time. The first is {first}.")
    table = table.take(~is_placeholder)
    return table, _event_columns(table, places)


def placeholder_error(time: Column, is_placeholder: Bools, fix: str) -> InputError:
    count = counted(int(is_placeholder.sum()), "row")
    problem = f"is far from the log's times, and is a placeholder for an unknown one ({count} in all). {fix}"
    # Python cannot show a typed date after the year 9999.
    return replace(time, values=time.text()).error(int(time.codes[is_placeholder.argmax()]), problem)


def _event_columns(table: Table, places: list[int]) -> list[Column]:
    if not len(table):
        return [Column(table, table.names[at], pa.array([], pa.large_string()), np.empty(0, np.int32)) for at in places]
    ends = [table.column(place) for place in places[:2]]
    return ends + [columns.time_column(table, place) for place in places[2:]]


def _repeats_header(table: Table, found: list[Column], time_places: list[int]) -> Bools:
    def holds_its_name(column: Column) -> Bools:
        is_name = pc.equal(pc.utf8_ltrim(column.text(), "\ufeff"), pa.scalar(column.name, pa.large_string()))
        rows: Bools = np.append(is_name.to_numpy(zero_copy_only=False), False)[column.codes]
        return rows

    if not (table.has_header and table.separator):
        return np.zeros(len(table), bool)
    repeats = holds_its_name(found[0]) & holds_its_name(found[1])
    for place in time_places if repeats.any() else []:
        repeats &= holds_its_name(table.column(place))
    return repeats
