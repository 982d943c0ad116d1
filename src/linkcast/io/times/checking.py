"""A column of events' times, read under the user's options and checked for placeholders."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linkcast.arrays import Bools, Ints
from linkcast.data.clock import Clock
from linkcast.data.schema import Period
from linkcast.errors import InputError
from linkcast.io.tables import Column
from linkcast.io.times.placeholders import Spellings, find_placeholders
from linkcast.io.times.ticks import choose_clock, holds_dates, ticks_of
from linkcast.io.times.zone_names import require_in_zone


class Times(NamedTuple):
    """A column's times. The ticks are of use only if no row has a placeholder."""

    clock: Clock
    period: Period | None
    ticks: Ints
    is_placeholder: Bools


def read_times(
    column: Column,
    format: str | None,
    unit: str | None,
    zone: str | None,
    clock: Clock | None = None,
    period: Period | None = None,
) -> Times:
    """The times of a first log or, with its clock and period, of a later file."""
    _refuse_idle_options(column, format, unit)

    def read(part: Column) -> Times:
        own, ticks = (clock, ticks_of(clock, part, format, unit)) if clock else choose_clock(part, format, unit, zone)
        require_in_zone(own, zone)
        is_placeholder, longer = find_placeholders(own, ticks, period)
        return Times(own, longer, ticks, is_placeholder)

    try:
        return read(column)
    except InputError:
        if times := _blame_placeholders(column, read, clock):
            return times
        raise


def _blame_placeholders(column: Column, read: Callable[[Column], Times], clock: Clock | None) -> Times | None:
    """If the column can be read without its placeholders, they were the cause. If not, the other cause is raised."""
    spellings = Spellings.of(column, clock)
    is_suspect = spellings.suspects
    if not is_suspect.any() or (is_suspect.all() and not clock):
        return None
    rows = ~is_suspect[column.codes]
    codes = (np.cumsum(~is_suspect) - 1)[column.codes[rows]]
    times = read(Column(column.table.take(rows), column.name, pc.filter(column.values, ~is_suspect), codes))
    is_placeholder = spellings.outside(times.clock, times.period)[column.codes]
    is_placeholder[rows] = times.is_placeholder
    return times._replace(is_placeholder=is_placeholder) if is_placeholder.any() else None


def _refuse_idle_options(column: Column, format: str | None, unit: str | None) -> None:
    if not len(column.values):
        return
    kind, where = column.values.type, f"{column.table.name}: column {column.name!r}"
    if format and unit:
        raise InputError("--time-format is for dates and --time-unit for numbers. Give only one of them.")
    if pa.types.is_duration(kind) and (format or unit not in (None, "ns")):
        raise InputError(f"{where} holds lengths of time. Leave out {'--time-format' if format else '--time-unit'}.")
    if format and pa.types.is_temporal(kind):
        raise InputError(f"{where} holds dates already, and --time-format is for text. Leave it out.")
    if unit and holds_dates(column):
        raise InputError(f"{where} holds dates, and --time-unit is for numbers. Leave it out.")
