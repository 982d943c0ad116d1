"""What a log's habits mean for forecasting: how much repeats, how much is new, and a horizon to try."""

from typing import Any

import numpy as np
import pandas as pd

from linkcast.arrays import Ints, sampled_by_hash
from linkcast.data.clock import NANOSECONDS, Clock
from linkcast.data.events import Events

_LATE_SHARE = 0.2
_MOST_EVENTS = 1_000_000  # Beyond it, whole sources are sampled.
_WINDOWS = (8, 200)  # Into which a suggested horizon cuts the log
_RETURNING = 0.5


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


def _horizon(clock: Clock, src: Ints, time: Ints) -> str | None:
    """The shortest round length after which half of a window's active sources are active again, or else the longest."""
    span, step = int(time.max() - time.min()), int(np.gcd.reduce(time - time.min()))
    if clock.unit:
        seconds = [1, 60, 600, 3600, 6 * 3600, *(86_400 * days for days in (1, 7, 30, 90, 365))]
        lengths = [length * NANOSECONDS["s"] * 10**clock.digits // NANOSECONDS[clock.unit] for length in seconds]
    else:
        lengths = [first * 10**power for power in range(19) for first in (1, 2, 5)]
    lengths = [length for length in lengths if max(step, 1) <= length <= span / _WINDOWS[0]]
    lengths = [length for length in lengths if length >= span / _WINDOWS[1]] or lengths[-1:]
    for length in lengths:
        back = (time.max() - time) // length
        active = pd.unique((back << 32) | src)
        if np.isin(active[active >> 32 > 0] - (1 << 32), active).mean() >= _RETURNING:
            return clock.show_duration(length)
    return clock.show_duration(lengths[-1]) if lengths else None
