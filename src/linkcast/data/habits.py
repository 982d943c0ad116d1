"""What a log's habits mean for forecasting: how much repeats, how much is new, and a horizon to try."""

from typing import Any

import numpy as np
import pandas as pd

from linkcast.arrays import Ints, sampled_by_hash
from linkcast.data.clock import NANOSECONDS, Clock, show_months
from linkcast.data.events import Events

_LATE_SHARE = 0.2
_MOST_EVENTS = 1_000_000  # Beyond it, whole sources are sampled.
_WINDOWS = (8, 200)  # Into which a suggested horizon cuts the log
_RETURNING = 0.5
_MONTHS = (3, 12)
_FEWEST_MONTHS = 3
_FIRST_TIMES = 1000


def describe_habits(clock: Clock, events: Events, hashes: Ints) -> dict[str, Any]:
    """The shares are of the last fifth of the events, as that is most like what will be forecast."""
    cut = np.quantile(events.time, 1 - _LATE_SHARE, method="higher")
    is_old = np.zeros(len(hashes), bool)
    is_old[events.src[events.time < cut]] = is_old[events.dst[events.time < cut]] = True
    has_new_end = ~(is_old[events.src] & is_old[events.dst])[events.time >= cut]

    sampled = events[sampled_by_hash(hashes, events.src, _MOST_EVENTS / len(events))]
    src, dst, time = sampled.src, sampled.dst, sampled.time
    first_met = pd.Series(time).groupby((src.astype(np.int64) << 32) | dst).transform("min").to_numpy()
    repeats = (first_met < time)[time >= min(cut, time.max())]
    return {
        "repeated_pairs": round(float(repeats.mean()), 4),
        "new_nodes": round(float(has_new_end.mean()), 4),
        "suggested_horizon": _horizon(clock, src, time),
    }


def is_monthly(clock: Clock, times: Ints) -> bool:
    """Whether all the times fall on one day of their months, or all on the last."""
    if not clock.timezone or not (calendar := clock.calendar):
        return False
    for some in (times[:_FIRST_TIMES], times):
        dates = pd.DatetimeIndex(pd.unique(calendar.local(pd.unique(some)) // calendar.day).astype("datetime64[D]"))
        if dates.day.nunique() > 1 and not dates.is_month_end.all():
            return False
    return len(dates) >= _FEWEST_MONTHS


def _horizon(clock: Clock, src: Ints, time: Ints) -> str | None:
    calendar = clock.calendar
    if calendar and is_monthly(clock, time):
        months = calendar.month(time)
        step = int(np.gcd.reduce(months - months.min()))
        count = _shortest_returning(src, months, [step, *(more for more in _MONTHS if more > step and not more % step)])
        return show_months(count or step)
    if clock.unit:
        seconds = [1, 60, 600, 3600, 6 * 3600, *(86_400 * days for days in (1, 7, 30, 90, 365))]
        lengths = [length * NANOSECONDS["s"] * 10**clock.digits // NANOSECONDS[clock.unit] for length in seconds]
    else:
        lengths = [first * 10**power for power in range(19) for first in (1, 2, 5)]
    length = _shortest_returning(src, calendar.as_written(time) if calendar else time, lengths)
    return clock.show_duration(length) if length else None


def _shortest_returning(src: Ints, time: Ints, lengths: list[int]) -> int | None:
    """The shortest length after which half of a window's active sources are active again, or else the longest."""
    span, step = int(time.max() - time.min()), int(np.gcd.reduce(time - time.min()))
    lengths = [length for length in lengths if max(step, 1) <= length <= span / _WINDOWS[0]]
    lengths = [length for length in lengths if length >= span / _WINDOWS[1]] or lengths[-1:]
    for length in lengths:
        back = (time.max() - time) // length
        active = pd.unique((back << 32) | src)
        if np.isin(active[active >> 32 > 0] - (1 << 32), active).mean() >= _RETURNING:
            return length
    return lengths[-1] if lengths else None
