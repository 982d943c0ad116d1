"""From a column of times to ticks."""

import math
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from linkcast.arrays import Floats, Ints
from linkcast.data.clock import MOST_TICKS, NANOSECONDS, Clock, Time
from linkcast.errors import InputError, require_choice
from linkcast.io.tables import Column, lone_value
from linkcast.io.times.dates import DAY_NUMBERS, has_date_type, parse_dates, typed_dates
from linkcast.io.times.numeric_times import (
    DIGITS_BELOW,
    UNIX_SECONDS,
    are_all_unix,
    digits_format,
    refuse_day_numbers,
    unix_unit,
)
from linkcast.io.times.zones import has_zones, instants

_FIRST_VALUES = 100_000  # Enough to show how a column writes its numbers


def choose_clock(
    column: Column, format: str | None = None, unit: str | None = None, zone: str | None = None
) -> tuple[Clock, Ints]:
    """Choose the clock that suits a column, and give the column's ticks."""
    if unit is not None:
        require_choice("time unit", unit, NANOSECONDS)
    if pa.types.is_duration(column.values.type):
        return Clock("number", 0, "ns"), _scaled(column, _approximate(column), 0)[column.codes]
    if not (format or holds_dates(column)):
        numbers = _approximate(column)
        format = digits_format(column, numbers, unit)
        if not format:
            unix = unix_unit(column, numbers, unit)
            if not (unix or unit):
                refuse_day_numbers(column, numbers)
            if unix:
                clock = Clock("unix", DIGITS_BELOW[unix], unix, zone=zone)
            else:
                clock = Clock("number", _digits_for(numbers), unit)
            return clock, _scaled(column, numbers, clock.digits)[column.codes]
    dates, format = _dates(column, format, None)
    clock = Clock("date", 9 if dates.min().year > 1850 and dates.max().year < 2100 else 6, "s", format, zone)
    return clock, _date_ticks(clock, column, dates, format)[column.codes]


def ticks_of(clock: Clock, column: Column, format: str | None = None, unit: str | None = None) -> Ints:
    """The ticks of a later file's column, which is read as the first was unless told otherwise."""
    if not len(column.values):
        return np.empty(0, np.int64)
    numeric_dates = not unit and re.fullmatch(f"(%[a-zA-Z])+|{DAY_NUMBERS}", clock.format or "")
    if format or holds_dates(column) or numeric_dates:
        if clock.kind == "number":
            raise column.error(0, "is not a number, and this log's times are numbers.")
        return _date_ticks(clock, column, *_dates(column, format, clock.format))[column.codes]

    numbers, digits = _approximate(column), clock.digits
    if clock.kind == "number":
        if unit not in (None, clock.unit):
            raise InputError(f"--time-unit {unit} differs from the unit that the model was fitted with.")
    else:
        if not unit and (clock.kind == "date" or not are_all_unix(numbers, str(clock.unit))):
            expected = "dates" if clock.kind == "date" else f"Unix times in {clock.unit}"
            odd = np.abs(numbers / 10 ** (9 - clock.digits) - sum(UNIX_SECONDS) / 2).argmax()
            fix = "Write it as an ISO date, or give --time-unit."
            raise column.error(int(odd), f"does not match this log's times, which are {expected}. {fix}")
        require_choice("unit of Unix time", unit or clock.unit, DIGITS_BELOW)
        digits += DIGITS_BELOW[str(unit or clock.unit)] - DIGITS_BELOW[str(clock.unit)]
    return _scaled(column, numbers, digits)[column.codes]


def tick_of(clock: Clock, option: str, time: Time) -> int:
    return int(ticks_of(clock, lone_value(option, time))[0])


def _date_ticks(clock: Clock, column: Column, dates: pd.DatetimeIndex, format: str | None) -> Ints:
    moments = dates.tz_localize(None).to_numpy()
    ends = np.array([moments.argmin(), moments.argmax()])
    seconds = np.abs(moments[ends].astype("datetime64[s]").astype(float))
    if seconds.max() * NANOSECONDS["s"] / NANOSECONDS[clock.resolution] > MOST_TICKS:
        as_text = replace(column, values=column.text())  # Python cannot show a date after the year 9999.
        raise as_text.error(int(ends[seconds.argmax()]), "is too far from this log's other times.")
    ticks = moments.astype(f"datetime64[{clock.resolution}]").view(np.int64)
    if clock.zone and clock.calendar and not has_zones(column, format):
        return instants(clock.calendar, column, ticks)
    return ticks


def holds_dates(column: Column) -> bool:
    """Whether the column has dates rather than numbers. Among text, most values decide, and in a tie the first."""
    if column.is_text:
        is_number = replace(column, values=column.values[:_FIRST_VALUES]).is_number()
        return bool(2 * pc.sum(is_number).as_py() + is_number[0].as_py() <= len(is_number))
    return has_date_type(column)


def _dates(column: Column, given: str | None, remembered: str | None) -> tuple[pd.DatetimeIndex, str | None]:
    if not has_date_type(column):
        return parse_dates(column, given, remembered)
    return typed_dates(column), given


def _approximate(column: Column) -> Floats:
    if pa.types.is_integer(column.values.type):
        numbers: Floats = column.values.to_numpy().astype(float)
    elif (bad := pc.index(column.is_number(), False).as_py()) >= 0:
        raise column.error(bad, "is not a number like the column's other times. Mend or remove the row.")
    else:
        numbers = column.numerals.cast(pa.float64()).to_numpy()
    if (huge := np.abs(numbers) > MOST_TICKS).any():
        raise column.error(int(huge.argmax()), "is too large for a time.")
    return numbers


def _scaled(column: Column, numbers: Floats, digits: int) -> Ints:
    """Numbers times `10 ** digits`, through decimals, so that no digit is lost to floating point."""
    if np.abs(numbers).max() * 10.0**digits > MOST_TICKS:
        raise column.error(int(np.abs(numbers).argmax()), "is too far from this log's other times.")
    if pa.types.is_integer(column.values.type) and 0 <= digits <= 18:
        ticks: Ints = column.values.to_numpy().astype(np.int64) * 10**digits
        return ticks
    decimals = pc.cast(column.numerals, pa.decimal128(38, digits), safe=False)
    chunks = getattr(decimals, "chunks", [decimals])
    return np.concatenate([np.frombuffer(one.buffers()[1], np.int64, 2 * len(one))[::2] for one in chunks if len(one)])


def _digits_for(numbers: Floats) -> int:
    """Nine decimals, or more where they tell times apart; 15 significant digits at most, so times can grow."""
    largest = float(np.abs(numbers).max()) or 1.0
    finest = min(max(14 - math.floor(math.log10(largest)), 0), 30)
    if finest <= 9:
        return finest
    distinct = [len(np.unique(np.trunc(numbers * 10.0**digits))) for digits in (9, finest)]
    return 9 if distinct[0] == distinct[1] else finest
