"""Users' times and durations as int64 ticks, and back."""

import datetime
import math
import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from linkcast.arrays import Ints
from linkcast.data.calendar import UTC, Calendar, tzinfo_of
from linkcast.data.lengths import Length, most_days
from linkcast.errors import InputError

Time = str | int | float | datetime.date | np.datetime64
Duration = str | int | float | datetime.timedelta | np.timedelta64

MOST_TICKS = 2**62 - 1  # Any two times can then be subtracted.
NANOSECONDS = {
    "w": 604_800 * 10**9,
    "d": 86_400 * 10**9,
    "h": 3_600 * 10**9,
    "m": 60 * 10**9,
    "s": 10**9,
    "ms": 10**6,
    "us": 10**3,
    "ns": 1,
}

_UNIT_WORDS = {"week": "w", "day": "d", "hour": "h", "minute": "m", "min": "m", "second": "s", "sec": "s"}
_MONTHS = {"mo": 1, "month": 1, "y": 12, "yr": 12, "year": 12}
_MOST_MONTHS = 120_000
_GRAIN_MONTH = 31  # Days. A grain of several times as many stands for so many months.
_FIRST_TIMES = 100
_DURATION = re.compile(r"(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?\s*([a-zA-Z]*)")


def show_months(count: int) -> str:
    return f"{count}mo" if count % 12 else f"{count // 12}y"


@dataclass(frozen=True)
class Clock:
    """How a log's times map to ticks: one `unit` is `10 ** digits` ticks."""

    kind: str  # "date", "unix" or "number"
    digits: int
    unit: str | None = None
    format: str | None = None
    zone: str | None = None  # Of the calendar, and of dates that have none. Without one, UTC.

    @property
    def timezone(self) -> str | None:
        """None for plain numbers."""
        return None if self.kind == "number" else self.zone or UTC

    @property
    def calendar(self) -> Calendar | None:
        """None if the times have no unit, or if a day is no whole number of ticks."""
        if not self.unit:
            return None
        day, rest = divmod(NANOSECONDS["d"] * 10**self.digits, NANOSECONDS[self.unit])
        return None if rest or day > MOST_TICKS >> 12 else Calendar(day, self.timezone)

    def length(self, option: str, duration: Duration) -> Length:
        """A positive length of time, such as `7d`, `1mo` or a number in the time column's own unit."""
        if isinstance(duration, datetime.timedelta | np.timedelta64):
            days, rest = divmod(nanoseconds := pd.Timedelta(duration).value, NANOSECONDS["d"])
            duration = f"{nanoseconds}ns" if rest else f"{days}d"
        match = _DURATION.fullmatch(str(duration).strip())
        word = match[3] if match and match[3] == "M" else match[3].lower() if match else "?"
        unit = _UNIT_WORDS.get(word.removesuffix("s"), word)
        months = _MONTHS.get(word.removesuffix("s"))
        if not match or (unit and not months and unit not in NANOSECONDS):
            raise InputError(f"{option} {duration} is not a duration. Write it like 90m, 12h, 7d, 2w, 3mo or 1y.")
        count, given = Fraction(Decimal(match[1] + (match[2] or ""))), f"{option} {duration}"
        if months:
            return self._months(given, count * months)
        in_days = count * NANOSECONDS[unit] / NANOSECONDS["d"] if unit in ("d", "w") else Fraction(0)
        return Length(self._ticks(given, count, unit), int(in_days) * (in_days.denominator == 1), 0, self.calendar)

    def _months(self, given: str, count: Fraction) -> Length:
        if not self.timezone:
            raise InputError(
                f"{given} needs a calendar, and the log's times are plain numbers. "
                "Give a number, or with --time-unit a length such as 30d."
            )
        if count.denominator > 1:
            raise InputError(f"{given} is not a whole number of months. Write it in days, like 45d.")
        days = most_days(min(int(count), _MOST_MONTHS))
        return Length(self._ticks(given, Fraction(days), "d"), 0, int(count), self.calendar)

    def _ticks(self, given: str, count: Fraction, unit: str) -> int:
        length = count * Fraction(10) ** self.digits
        if unit and not self.unit:
            raise InputError(
                f"{given} needs the unit of the log's times, which are plain numbers. "
                f"Give --time-unit, or a plain number for {given.split()[0]}."
            )
        if unit and self.unit:
            length *= Fraction(NANOSECONDS[unit], NANOSECONDS[self.unit])
        elif self.kind == "date":
            raise InputError(f"{given} needs a unit, as the log's times are dates: {given.split()[-1]}d, say.")
        if not 1 <= round(length) < MOST_TICKS:
            raise InputError(f"{given} is too {'short' if length < 1 else 'long'} for this log's times.")
        return round(length)

    def grain(self, ticks: Ints, window: Length | None) -> int:
        """The step from a time to `just_after` it: a day in a log of days, 1 in a log of whole numbers.

        It is months only for windows of months. The grain of two logs together is the gcd of theirs.
        """
        steps = [10**digits for digits in range(self.digits, -1, -1)]
        if self.kind == "date" and (calendar := self.calendar):
            steps = [seconds * steps[0] for seconds in (86_400, 3_600, 60)] + steps
            if not (calendar.local(ticks[:_FIRST_TIMES]) % steps[2]).any():  # Seconds are the same in every zone.
                distinct = pd.unique(ticks)
                ticks, months = calendar.as_written(distinct), calendar.month(distinct)
                firsts = months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64) * calendar.day
                if window and window.months and (ticks == firsts).all():
                    return math.gcd(int(np.gcd.reduce(months)), window.months) * _GRAIN_MONTH * calendar.day
        common = math.gcd(int(np.gcd.reduce(ticks)), window.ticks if window else 0)
        return next((step for step in steps if common % step == 0), 1)

    def just_after(self, tick: int, grain: int) -> int:
        """The next time that a log of this grain could hold."""
        if self.kind != "date" or not (calendar := self.calendar) or grain < calendar.day:
            return tick + grain
        months, days = divmod(grain // calendar.day, _GRAIN_MONTH)
        return Length(grain, days, months, calendar).after(tick)

    def values(self, ticks: Ints) -> Any:
        """Ticks as the user's kind of time: dates in the log's zone, or numbers."""
        is_whole = self.digits <= 18 and not (ticks % 10**self.digits).any()
        if self.kind == "date":
            return self._as_dates(ticks).as_unit("s") if is_whole else self._as_dates(ticks)
        if is_whole:
            return ticks // 10**self.digits
        distinct, codes = np.unique(ticks, return_inverse=True)
        return np.strings.add(distinct.astype(str), f"e-{self.digits}").astype(float)[codes]

    def show(self, tick: int) -> str | int | float:
        """One time for people and JSON: ISO 8601 where it is a moment in history."""
        if self.kind == "number":
            return self.values(np.array([tick]))[0].item()  # type: ignore[no-any-return]
        return self._as_dates(np.array([tick]))[0].isoformat()

    def show_length(self, length: Length) -> str:
        """As `length` reads it."""
        if length.months:
            return show_months(length.months)
        shown = self.show_duration(length.ticks)
        if shown.endswith("d") and not length.days and self.calendar and self.calendar.changes_clocks:
            return f"{24 * length.ticks // self.calendar.day}h"
        return shown

    def show_duration(self, ticks: int) -> str:
        length = Fraction(ticks, 10**self.digits)
        if not self.unit:
            return f"{float(length):.15g}"
        length *= NANOSECONDS[self.unit]
        whole = (unit for unit, size in NANOSECONDS.items() if unit != "w" and length % size == 0)
        unit = next(whole, "ns")
        return f"{float(length / NANOSECONDS[unit]):.15g}{unit}"

    def tell_duration(self, ticks: int) -> str:
        """Roughly, for a sentence: "9 days"; or "2.5 time units" in a log whose times have no unit."""
        count, word, _ = self._told(ticks)
        return f"{count:,f} {word}{'' if count == 1 else 's'}"

    def round_duration(self, ticks: int) -> int:
        """The length that `tell_duration` names."""
        count, _, size = self._told(ticks)
        return max(round(Fraction(count) * size), 1)

    def _told(self, ticks: int) -> tuple[Decimal, str, Fraction]:
        """A count, its unit, and the ticks in one of that."""
        size, word = Fraction(10**self.digits), "time unit"
        if self.unit:
            words = ("day", "hour", "minute", "second")
            sizes = {one: size * NANOSECONDS[one[0]] / NANOSECONDS[self.unit] for one in words}
            word = next((one for one in words if ticks >= 3 * sizes[one] or ticks % sizes[one] == 0), words[-1])
            size = sizes[word]
        count = float(ticks / size)
        return Decimal(round(count) if count >= (3 if self.unit else 10) else f"{count:.2g}"), word, size

    def describe(self) -> str:
        if self.kind == "date":
            return f"dates ({self.format})" if self.format else "dates"
        return {"unix": "Unix times", "number": "numbers"}[self.kind] + (f" in {self.unit}" if self.unit else "")

    @property
    def resolution(self) -> str:
        return "us" if (self.kind, self.digits) == ("date", 6) else "ns"

    def _as_dates(self, ticks: Ints) -> pd.DatetimeIndex:
        dates = pd.DatetimeIndex(ticks.astype(f"datetime64[{self.resolution}]"), tz=UTC)
        return dates.tz_convert(tzinfo_of(self.zone)) if self.zone else dates
