"""Lengths of time that the calendar may stretch: a month, or a day on which the clocks change."""

from dataclasses import dataclass
from typing import overload

import numpy as np

from linkcast.arrays import Ints
from linkcast.data.calendar import Calendar


@dataclass(frozen=True)
class Length:
    """Some `months` or `days` of a calendar; with neither, exactly `ticks`."""

    ticks: int  # Nominal, for ages. A day counts as 24 hours, and months as their longest run of days.
    days: int = 0
    months: int = 0
    calendar: Calendar | None = None

    @overload
    def after(self, times: int, count: int = 1) -> int: ...
    @overload
    def after(self, times: Ints, count: Ints | int = 1) -> Ints: ...
    @overload
    def after(self, times: int, count: Ints) -> Ints: ...
    def after(self, times: Ints | int, count: Ints | int = 1) -> Ints | int:
        """`count` lengths on, or back if it is negative.

        Step from one origin, and never from step to step: a month before 31 March is 28 February, but a month
        before that is not 31 January.
        """
        if not (calendar := self._uneven_calendar):
            return times + count * self.ticks
        moved = calendar.shifted(np.asarray(times), count * self.days, count * self.months)
        moved = np.where(count == 0, times, moved)  # The second pass of a repeated hour stays the second.
        return moved if moved.ndim else int(moved)

    @overload
    def count(self, origin: int, times: int) -> int: ...
    @overload
    def count(self, origin: int, times: Ints) -> Ints: ...
    def count(self, origin: int, times: Ints | int) -> Ints | int:
        """The number of the window that holds each time, where window 0 starts at `origin` and -1 ends there."""
        if not (calendar := self._uneven_calendar):
            return (times - origin) // self.ticks
        if self.months:
            guess = (calendar.month(np.asarray(times)) - calendar.month(np.asarray(origin))) // self.months
        else:
            guess = (calendar.local(np.asarray(times)) - calendar.local(np.asarray(origin))) // self.ticks
        counts = guess - (self.after(origin, guess) > times) + (self.after(origin, guess + 1) <= times)
        return counts if counts.ndim else int(counts)

    @property
    def _uneven_calendar(self) -> Calendar | None:
        """None where every such length is the same."""
        is_uneven = self.months or (self.days and self.calendar and self.calendar.changes_clocks)
        return self.calendar if is_uneven else None


def most_days(months: int) -> int:
    """The days in the longest run of so many months. Looking back that far always reaches the window before."""
    starts = np.arange(48).astype("datetime64[M]")
    return int(((starts + months).astype("datetime64[D]") - starts.astype("datetime64[D]")).astype(np.int64).max())
