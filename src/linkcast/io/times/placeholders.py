"""Times that programs write where they have none, such as 1970-01-01 and 9999-12-31."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linkcast.arrays import Bools, Floats, Ints
from linkcast.data.clock import NANOSECONDS, Clock
from linkcast.data.schema import Period
from linkcast.io.tables import Column
from linkcast.io.times.numeric_times import spread, usual_unix_unit

# The zeros and the limits of clocks, databases and spreadsheets, and the round dates that people type for "never"
_DAYS = np.array(
    [
        *("0001-01-01", "0100-01-01", "1000-01-01", "1601-01-01", "1677-09-21", "1753-01-01", "1800-01-01"),
        *("1858-11-17", "1899-12-30", "1900-01-01", "1901-01-01", "1901-12-13", "1904-01-01", "1960-01-01"),
        *("1970-01-01", "1980-01-01", "1980-01-06", "1999-12-31", "2000-01-01", "2001-01-01", "2038-01-19"),
        *("2050-01-01", "2079-06-06", "2099-01-01", "2099-12-31", "2106-02-07", "2199-12-31", "2262-04-11"),
        *("2999-01-01", "2999-12-31", "4712-12-31", "9000-01-01", "9999-01-01", "9999-09-09", "9999-12-31"),
    ],
    "datetime64[D]",
).astype(np.int64)
_DAYS_IN_ANY_ZONE = np.unique(_DAYS[:, None] + [-1, 0, 1])
_NINES = [10**digits - 1 for digits in range(3, 19)]
_NUMBERS = [0, -1, -9, -99, *(-nines for nines in _NINES), *_NINES[1:], -(2**31), 2**31 - 1, 2**32 - 1]
_FEWEST_NUMBERS = 10  # To tell what lies apart from them
_LEAST_DAYS_APART = 400

_NEVER_A_DATE = "|".join(
    [
        r"^(-?0+|-1|-?9+|-?214748364[78]|4294967295|-?922337203685477\d{4})([.,]0+)?$",
        r"^-?infinity$",
        r"^0+[-/.]0+[-/.]0+|^1900-01-00|^0?[01][/.]0?0[/.]1900|^0?0[/.]0?1[/.]1900",
        r"^(0000|0001|9999)[-/.]\d\d?[-/.]|^\w+[-/. ]\w+,?[-/. ](0000|0001|9999)\b",
        r"^(0{0,3}10101|99991231)(\d{4}|\d{6})?(\.0)?$",
    ]
)
_YEAR_FIRST = r"^(?:(\d{4})[-/.](\d\d)[-/.](\d\d)(?:[T ].*)?|(\d{4})(\d\d)(\d\d)(?:0000|000000)?)$"
_YEAR_LAST = r"^(\d\d)[-/.](\d\d)[-/.](\d{4})(?:,? .*)?$"
_AS_DIGITS = [(_YEAR_FIRST, r"\1\2\3\4\5\6"), (_YEAR_LAST, r"\3\1\2"), (_YEAR_LAST, r"\3\2\1")]


@dataclass(frozen=True)
class Spellings:
    """For a column that cannot be read: which of its distinct values are spelt as placeholders are."""

    column: Column
    is_never_a_date: Bools
    days: Floats  # NaN where the value is not one of the placeholders' days

    @classmethod
    def of(cls, column: Column, clock: Clock | None) -> "Spellings":
        text = column.text()
        # A typed column may hold a database's "infinity", which has no year of four digits.
        pattern = _NEVER_A_DATE + (r"|^(\D|\d{5})" if pa.types.is_temporal(column.values.type) else "")
        never = pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)
        days = _unix_days(column, clock)
        days[~np.isin(days, _DAYS_IN_ANY_ZONE)] = np.nan
        spelt = np.strings.replace(_DAYS_IN_ANY_ZONE.astype("datetime64[D]").astype(str), "-", "")
        padded = pc.replace_substring_regex(text, r"\b(\d[-/.])", r"0\1")
        for pattern, order in _AS_DIGITS:
            digits = pc.replace_substring_regex(padded, pattern, order)
            places = pc.index_in(digits, pa.array(spelt, text.type)).fill_null(-1).to_numpy()
            days[places >= 0] = _DAYS_IN_ANY_ZONE[places[places >= 0]]
        return cls(column, never, days)

    @property
    def suspects(self) -> Bools:
        return self.is_never_a_date | ~np.isnan(self.days)

    def outside(self, clock: Clock, period: Period | None) -> Bools:
        """The suspects that cannot be times of a log with this period."""
        if clock.kind == "number":
            ticks = _numbers(self.column) * 10.0**clock.digits
            is_certain = np.isnan(ticks)
        else:
            ticks, is_certain = self.days * float(clock.length("a day", "1d").ticks), self.is_never_a_date
        first, last = map(float, period or (-np.inf, np.inf))
        is_outside: Bools = is_certain | (ticks < first) | (ticks > last)
        return self.suspects & is_outside


def _numbers(column: Column) -> Floats:
    numbers = pc.if_else(column.is_number(), column.numerals, None).cast(pa.float64())
    return np.array(numbers.to_numpy(zero_copy_only=False))


def _unix_days(column: Column, clock: Clock | None) -> Floats:
    numbers = _numbers(column)
    unit = usual_unix_unit(column, numbers) if clock is None else clock.unit if clock.kind == "unix" else None
    days: Floats = np.floor(numbers * (NANOSECONDS[unit] / NANOSECONDS["d"] if unit else np.nan))
    return days


def find_placeholders(clock: Clock, ticks: Ints, held: Period | None) -> tuple[Bools, Period | None]:
    """The rows with a placeholder outside the log's period, and that period. `held` is that of the earlier events."""
    is_suspect = _are_suspect(clock, ticks)
    ordinary = ticks[~is_suspect] if is_suspect.any() else ticks
    periods = [period for period in (held, _period(clock, ordinary)) if period]
    if not periods:
        return np.zeros(len(ticks), bool), None
    first, last = min(period[0] for period in periods), max(period[1] for period in periods)
    if clock.kind == "number" and len(ordinary):  # A batch may be too small to have a period of its own.
        first, last = min(first, int(ordinary.min())), max(last, int(ordinary.max()))
    suspects = ticks[is_suspect]
    is_suspect[is_suspect] = (suspects < first) | (suspects > last)
    return is_suspect, [first, last]


def _are_suspect(clock: Clock, ticks: Ints) -> Bools:
    """The times are looked at one by one only if a placeholder lies between their ends."""
    if len(ticks):
        first, last = int(ticks.min()), int(ticks.max())
        if clock.kind == "number":
            scaled = (number * 10**clock.digits for number in _NUMBERS)
            return np.isin(ticks, [tick for tick in scaled if first <= tick <= last])
        day = clock.length("a day", "1d").ticks
        if len(days := _DAYS_IN_ANY_ZONE[(first // day <= _DAYS_IN_ANY_ZONE) & (last // day >= _DAYS_IN_ANY_ZONE)]):
            return np.isin(ticks // day, days)
    return np.zeros(len(ticks), bool)


def _period(clock: Clock, ticks: Ints) -> Period | None:
    """Dates reach out by ten of their usual gaps and over a year. Numbers have no years, and reach out by ten spans."""
    if not len(ticks):
        return None
    first, last = int(ticks.min()), int(ticks.max())
    if clock.kind == "number":
        if len(np.unique(spread(ticks))) < _FEWEST_NUMBERS:
            return None
        reach = 10 * (last - first)
    else:
        day = clock.length("a day", "1d").ticks
        gaps = np.diff(np.unique(spread(ticks) // day))
        reach = day * max(10 * int(np.quantile(gaps, 0.5, method="lower")) if len(gaps) else 0, _LEAST_DAYS_APART)
    return [first - reach, last + reach]
