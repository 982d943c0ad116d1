"""Days, weekdays and months by the clock of one time zone."""

import datetime
import re
from dataclasses import dataclass
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from linkcast.arrays import Bools, Ints

UTC = "UTC"
OFFSET = r"[-+](0\d|1[0-4]):[0-5]\d"  # The name of a zone whose clocks never change
SECONDS_IN_DAY = 86_400

_EPOCH, _SECOND = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC), datetime.timedelta(seconds=1)
_EPOCH_WEEKDAY = 3  # 1970-01-01 was a Thursday.
_PYTHONS_SECONDS = (-62_135_000_000, 253_402_000_000)  # The years 1 to 9999
_FEW = 64  # Times for which pandas takes longer to start than Python to finish


@cache
def tzinfo_of(zone: str) -> datetime.tzinfo:
    if zone == UTC:
        return datetime.UTC
    if re.fullmatch(OFFSET, zone):
        return datetime.timezone(pd.Timedelta(f"{zone}:00").to_pytimedelta())
    return ZoneInfo(zone)


@dataclass(frozen=True)
class Calendar:
    """Times that are plain numbers with a unit have days, but no zone, so no weekends and no months."""

    day: int  # Ticks in 24 hours
    zone: str | None = None

    @property
    def changes_clocks(self) -> bool:
        return isinstance(tzinfo_of(self.zone or UTC), ZoneInfo)

    def local(self, ticks: Ints) -> Ints:
        """What the zone's clocks showed, in ticks from their own 1970-01-01."""
        return ticks + self._offsets(ticks)

    def as_written(self, ticks: Ints) -> Ints:
        """As `local`, but a day starts at midnight even where its clocks skip that hour."""
        local = self.local(ticks)
        if not self.changes_clocks:
            return local
        midnight = local // self.day * self.day
        return np.where(self.local(ticks - 1) < midnight, midnight, local)

    def instant(self, local: Ints) -> Ints:
        """The inverse of `local`. A repeated time means its first pass, and a skipped one moves on by the gap."""
        before, after = (self._offsets(local + shift) for shift in (-self.day, self.day))
        if (before == after).all():
            return local - before
        is_after = (self._offsets(local - before) != before) & (self._offsets(local - after) == after)
        return local - np.where(is_after, after, before)

    def is_repeated(self, ticks: Ints) -> Bools:
        """Whether the clocks are about to go back, and show the same again."""
        lost = self._offsets(ticks) - self._offsets(ticks + self.day)
        is_repeated: Bools = (lost > 0) & (self.local(ticks + lost) == self.local(ticks))
        return is_repeated

    def shifted(self, ticks: Ints, days: Ints | int = 0, months: Ints | int = 0) -> Ints:
        """The same time of day, some days and months on. A day that a month lacks becomes its last."""
        dates, time_of_day = np.divmod(self.as_written(ticks), self.day)
        if np.any(months):
            month = dates.astype("datetime64[D]").astype("datetime64[M]")
            own, first, after = (
                (month + np.asarray(count)).astype("datetime64[D]").astype(np.int64)
                for count in (0, months, months + 1)
            )
            dates = np.minimum(first + dates - own, after - 1)
        furthest = (2**63 - 1) // self.day - 3
        local = np.clip(dates + days, -furthest, furthest).astype(np.int64) * self.day + time_of_day
        return self.instant(local)

    def month(self, ticks: Ints) -> Ints:
        """From 0 for January 1970."""
        months: Ints = (self.local(ticks) // self.day).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
        return months

    def weekday(self, ticks: Ints) -> Ints:
        """From 0 for Monday."""
        return (self.local(ticks) // self.day + _EPOCH_WEEKDAY) % 7

    def _offsets(self, ticks: Ints) -> Ints:
        if self.zone in (None, UTC):
            return np.zeros(np.shape(ticks), np.int64)
        second, zone = self.day // SECONDS_IN_DAY, tzinfo_of(self.zone or UTC)
        seconds = np.minimum(np.maximum(np.ravel(ticks) // second, _PYTHONS_SECONDS[0]), _PYTHONS_SECONDS[1])
        if len(seconds) <= _FEW:
            shown = [(_EPOCH + one * _SECOND).astimezone(zone).replace(tzinfo=datetime.UTC) for one in seconds.tolist()]
            local = np.array([(one - _EPOCH) // _SECOND for one in shown], np.int64)
        else:
            dates = pd.DatetimeIndex(seconds.astype("datetime64[s]"), tz=UTC)
            local = dates.tz_convert(zone).tz_localize(None).to_numpy().view(np.int64)
        offsets: Ints = (local - seconds).reshape(np.shape(ticks)) * second
        return offsets
