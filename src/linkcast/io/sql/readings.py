"""A column as numbers, dates, truth values or text, and which of these its cells look like."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from linkcast.data.calendar import tzinfo_of
from linkcast.data.clock import Clock
from linkcast.errors import InputError
from linkcast.io.sql.engine import Node
from linkcast.io.tables import Column, lone_value
from linkcast.io.times.dates import has_date_type, parse_dates, typed_dates
from linkcast.io.times.ticks import choose_clock
from linkcast.io.times.zones import has_zones


class Kind(Enum):
    """With an SQL type that stands for it."""

    TEXT = "varchar"
    NUMBER = "integer"
    DATE = "date"
    HOUR = "time"
    TRUTH = "boolean"
    OTHER = ""  # As the source typed it


_DAY, _MONTH, _YEAR = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])", r"([12]\d{3}|9999)"
_HOUR = r"((T|,? |:)\d\d?(:.*)?)?$"
_NAMED = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"


def _numeric_day(year: str) -> str:
    return f"{year}[-/.年]{_MONTH}[-/.月]{_DAY}日?|({_DAY}[-/.]{_MONTH}|{_MONTH}[-/.]{_DAY})[-/.]{year}"


# With a two-digit year and no month's name, as in 12-11-10, text may as well be a code.
SURE_DATE = rf"(?i)^(({_numeric_day(_YEAR)}){_HOUR}|([a-z]+,? )?({_DAY}[-/ ]{_NAMED}[-/ ]|{_NAMED} +{_DAY},? )\d\d)"
POSSIBLE_DATE = SURE_DATE + "|^(" + _numeric_day(r"\d\d") + ")" + _HOUR

_TRUE, _FALSE = ["true", "t", "yes", "y", "1"], ["false", "f", "no", "n", "0"]
_ZERO_FRACTION = r"^\+?(-?\d+)(\.0*)?$"


@dataclass(frozen=True)
class Calendar:
    """What is known of how a log writes its times. Its other columns of dates may be written in another way."""

    given: str | None
    remembered: Clock | None
    zone: str | None

    def dates(self, column: Column) -> tuple[pd.DatetimeIndex, str | None]:
        """The column's distinct values by the zone's clocks, and their format."""
        dates, format = self._as_written(column)
        is_unix = not (format or has_date_type(column))
        if self.zone and (is_unix or has_zones(column, format)):
            dates = dates.tz_convert(tzinfo_of(self.zone)).tz_localize(None).tz_localize("UTC")
        return dates, format

    def _as_written(self, column: Column) -> tuple[pd.DatetimeIndex, str | None]:
        if has_date_type(column):
            return typed_dates(column), None
        usual = self.given or (self.remembered.format if self.remembered else None)
        if usual:
            with suppress(InputError):
                return parse_dates(column, usual, None)
        if not pc.all(column.is_number()).as_py():
            return parse_dates(column, None, usual)
        clock, ticks = choose_clock(column)
        if clock.kind == "number":
            raise column.error(0, "is not a date, so --where cannot compare it with one.")
        by_value = np.empty(len(column.values), np.int64)
        by_value[column.codes[column.codes >= 0]] = ticks[column.codes >= 0]
        unit = "us" if (clock.kind, clock.digits) == ("date", 6) else "ns"
        return pd.DatetimeIndex(by_value.astype(f"datetime64[{unit}]"), tz="UTC"), clock.format

    def moment(self, text: str, format: str | None) -> pd.Timestamp:
        """A date in the condition, which is written as ISO's are or as its column's."""
        try:
            return replace(self, given=format or self.given).dates(lone_value("--where", text))[0][0]
        except InputError:
            raise InputError(f"--where: {text[:60]!r} is not clearly a date. Write it like '2024-01-31'.") from None


class Cells:
    """One column that a condition names."""

    def __init__(self, column: Column, calendar: Calendar) -> None:
        self.column, self.calendar = column, calendar
        self.readings: dict[Kind, Node] = {}  # What stands for it in the condition

    @cached_property
    def filled(self) -> Column:
        return self.column.without_placeholders()

    @cached_property
    def own_kind(self) -> Kind:
        kind = self.column.values.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            return Kind.NUMBER
        if has_date_type(self.column):
            return Kind.DATE
        return Kind.TRUTH if pa.types.is_boolean(kind) else Kind.TEXT if self.column.is_text else Kind.OTHER

    @cached_property
    def holds_numbers(self) -> bool:
        if self.own_kind is not Kind.TEXT:
            return self.own_kind is Kind.NUMBER
        return not pc.any(pc.invert(self.filled.is_number())).as_py()

    @cached_property
    def has_sure_date(self) -> bool:
        return self.has(SURE_DATE)

    @cached_property
    def has_possible_date(self) -> bool:
        return self.has(POSSIBLE_DATE)

    @cached_property
    def holds_truths(self) -> bool:
        return not pc.any(pc.is_null(self._truths())).as_py()

    @cached_property
    def dates(self) -> tuple[pd.DatetimeIndex, str | None]:
        return self.calendar.dates(self.filled) if len(self.filled.values) else (pd.DatetimeIndex([], tz="UTC"), None)

    def has(self, pattern: str) -> bool:
        return self.column.is_text and bool(pc.any(pc.match_substring_regex(self.column.values, pattern)).as_py())

    def word_or_missing(self) -> InputError:
        """For a column of nothing but NA and the like."""
        name = self.column.name
        fix = f'In --where, write "{name}"::double if it is for numbers, or "{name}"::text if it is for words.'
        return self.column.error(0, f"may be a word or a missing value, and its column holds nothing else. {fix}")

    def can_be(self, kind: Kind) -> bool:
        try:
            self._distinct(kind)
        except InputError:
            return False
        return True

    def read(self, kind: Kind) -> pa.Array:
        """A value for each row. NA and the like are empty, except in text."""
        values = self._distinct(kind)
        return (self.column if kind is Kind.TEXT else self.filled).by_row(values)

    def only(self, kind: Kind) -> Column:
        """The column of text without the cells that do not look like this kind."""
        column = self.filled
        if kind is Kind.DATE:
            fits = pc.match_substring_regex(column.values, POSSIBLE_DATE)
        else:
            fits = column.is_number() if kind is Kind.NUMBER else pc.is_valid(self._truths())
        return column.with_values(pc.if_else(fits, column.values, None))

    def _distinct(self, kind: Kind) -> pa.Array:
        if kind is Kind.TEXT:
            return self.column.text()
        if kind is Kind.NUMBER:
            return self._numbers()
        if kind is Kind.DATE:
            return self._moments()
        if kind in (Kind.HOUR, Kind.OTHER):
            return self.filled.values
        truths = self._truths()
        if (bad := pc.index(pc.is_null(truths), True).as_py()) >= 0:
            raise self.filled.error(bad, "is not true or false, yes or no, Y or N, 1 or 0.")
        return truths

    def _truths(self) -> pa.Array:
        words = pc.replace_substring_regex(pc.utf8_lower(self.filled.text()), r"^([01])[.,]0+$", r"\1")
        return pc.less(pc.index_in(words, pa.array(_TRUE + _FALSE, words.type)), len(_TRUE))

    def _numbers(self) -> pa.Array:
        """Whole numbers stay exact, since they may be ids."""
        column, kind = self.filled, self.filled.values.type
        if pa.types.is_signed_integer(kind):
            return column.values.cast(pa.int64())
        if kind in (pa.float32(), pa.float64()) or pa.types.is_decimal(kind):
            return column.values
        floats = column.floats()
        if pa.types.is_boolean(kind):
            return floats.cast(pa.int64())
        is_whole = pc.match_substring_regex(column.numerals, _ZERO_FRACTION)
        if pc.all(is_whole, min_count=0).as_py():
            for exact in (pa.int64(), pa.decimal128(38, 0)):
                with suppress(pa.ArrowInvalid):
                    return pc.replace_substring_regex(column.numerals, _ZERO_FRACTION, r"\1").cast(exact)
        if (long := pc.index(pc.and_(is_whole, pc.greater_equal(pc.abs(floats), 2.0**53)), True).as_py()) >= 0:
            raise column.error(long, f'has too many digits to be exact here. Compare "{column.name}"::text instead.')
        return floats

    def _moments(self) -> pa.Array:
        """Dates if they are written without an hour. SQL's timestamps have nanoseconds only where they need them."""
        dates, format = self.dates
        moments = dates.tz_localize(None)
        moments = moments if moments.nanosecond.any() else moments.as_unit("us")
        is_timed = pa.types.is_timestamp(self.filled.values.type) or self.has(":")
        is_timed |= self.own_kind is not Kind.DATE and len(dates) > 0 and (not format or bool(re.search("%H", format)))
        return pa.array(moments) if is_timed or not moments.is_normalized else pa.array(moments).cast(pa.date32())
