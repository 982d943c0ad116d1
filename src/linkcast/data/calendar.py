"""Days, weekdays and months by the clock of one time zone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from linkcast.arrays import Ints

_SECONDS = 86_400
_EPOCH_WEEKDAY = 3  # 1970-01-01 was a Thursday.


@dataclass(frozen=True)
class Calendar:
    """Times that are plain numbers with a unit have days, but no zone, so no weekends and no months."""

    day: int  # Ticks in 24 hours
    zone: str | None = None

    def local(self, ticks: Ints) -> Ints:
        """What the zone's clocks showed, in ticks from their own 1970-01-01."""
        return ticks + self._offsets(ticks)

    def instant(self, local: Ints) -> Ints:
        """The inverse of `local`. A repeated time means its first pass, and a skipped one moves on by the gap."""
        before, after = (self._offsets(local + shift) for shift in (-self.day, self.day))
        if (before == after).all():
            return local - before
        is_after = (self._offsets(local - before) != before) & (self._offsets(local - after) == after)
        return local - np.where(is_after, after, before)

    def shifted(self, ticks: Ints, days: Ints | int = 0, months: Ints | int = 0) -> Ints:
        """The same time of day, some days and months on. A day that a month lacks becomes its last."""
        dates, time_of_day = np.divmod(self.local(ticks), self.day)
        if np.any(months):
            month = dates.astype("datetime64[D]").astype("datetime64[M]")
            own, first, after = (
                (month + np.asarray(count)).astype("datetime64[D]").astype(np.int64)
                for count in (0, months, months + 1)
            )
            dates = np.minimum(first + dates - own, after - 1)
        return self.instant((dates + days) * self.day + time_of_day)

    def weekday(self, ticks: Ints) -> Ints:
        """From 0 for Monday."""
        return (self.local(ticks) // self.day + _EPOCH_WEEKDAY) % 7

    def _offsets(self, ticks: Ints) -> Ints:
        if self.zone in (None, "UTC"):
            return np.zeros(np.shape(ticks), np.int64)
        second = self.day // _SECONDS
        seconds = np.ravel(ticks) // second
        shown = pd.DatetimeIndex(seconds.astype("datetime64[s]"), tz="UTC").tz_convert(self.zone).tz_localize(None)
        offsets: Ints = (shown.to_numpy().view(np.int64) - seconds).reshape(np.shape(ticks)) * second
        return offsets
