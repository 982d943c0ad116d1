"""How often a timeline had events at the question's time of day, and on its sort of day."""

from typing import NamedTuple

import numpy as np

from linkcast.arrays import Floats, Ints
from linkcast.data.calendar import Calendar
from linkcast.features.timelines import timeline_key
from linkcast.index.history import History
from linkcast.index.lists import Lists, as_int64
from linkcast.index.lookups import NEVER, Graph, first_from, timeline_times
from linkcast.jit.decorators import helper, kernel
from linkcast.jit.primitives import int64_at

WHOLE_LOG = -1  # As a timeline
DAYS = ("any_day", "same_sort_of_day", "same_weekday")
# Events in the question's window moved back by whole cycles; in or near it; and in the whole cycle.
RATES = (*(f"{stretch}.{days}" for stretch in ("in_window", "near_window") for days in DAYS), "whole_cycle")
_IN, _NEAR, _WHOLE = 0, len(DAYS), 2 * len(DAYS)
_HALF_LIFE_DAYS = 56


class Cycle(NamedTuple):
    """A day or a week, and the stretch of it that is asked about."""

    step: int
    lead: int  # From the start of the window to the time of the question
    length: int

    @classmethod
    def of(cls, calendar: Calendar | None, horizon: int | None) -> "Cycle | None":
        """The shortest that holds the window. The next event is compared with the hour around it."""
        if not calendar or (horizon or 0) >= 7 * calendar.day:
            return None
        if not horizon:
            return cls(calendar.day, calendar.day // 48, max(calendar.day // 24, 1))
        return cls(calendar.day * (1 if horizon <= calendar.day else 7), 0, horizon)

    @property
    def margin(self) -> int:
        return min(self.step // 24, (self.step - self.length) // 2)


class _Past(NamedTuple):
    cycle: Cycle
    margin: int
    day: int
    first_day: int
    offsets: Ints  # Of the zone, at noon of each day from the first
    weights: Floats  # Of each earlier cycle, for each of `DAYS`, by the question's weekday
    totals: Floats  # Their running sums


def cycle_rates(history: History, calendar: Calendar, cycle: Cycle, days: int, timeline: int, lists: Lists) -> Floats:
    """A row of `RATES` for each destination: events in a cycle, over the last `days`, later ones counting more."""
    out = np.zeros((len(lists.dst), len(RATES)))
    if not len(out):
        return out
    day, repeats = calendar.day, days * calendar.day // cycle.step
    # Only days with events matter, and a question may be centuries away from them.
    first, last = np.clip([lists.time.min() - (days + 9) * day, lists.time.max()], history.start, history.end) // day
    noons = np.arange(first, last + 1) * day + day // 2
    weights = _weights(repeats, cycle.step // day, calendar.zone is not None)
    past = _Past(cycle, cycle.margin, day, int(first), calendar.local(noons) - noons, weights, weights.cumsum(axis=1))
    log = np.array([(one.events.time.ctypes.data, len(one.events)) for one in history.segments], np.int64)
    origins, weekdays = calendar.local(lists.time) - cycle.lead - cycle.margin, calendar.weekday(lists.time)
    asked = lists.src, lists.time, as_int64(origins), as_int64(weekdays), lists.starts, lists.dst
    _rates(history.graph, log, timeline, past, *asked, out)
    return out


def _weights(repeats: int, step_days: int, has_weekends: bool) -> Floats:
    back, weekday = np.arange(repeats + 1) * step_days, np.arange(7)[:, None]
    then, decay = (weekday - back) % 7, 0.5 ** (back / _HALF_LIFE_DAYS) * (back > 0)
    is_same_sort = (then >= 5) == (weekday >= 5) if has_weekends else then == weekday
    weights: Floats = np.stack([np.ones_like(is_same_sort), is_same_sort, then == weekday], axis=-1) * decay[:, None]
    return weights


@helper
def _tally(address: int, start: int, stop: int, origin: int, past: _Past, weights: Floats, out: Floats) -> None:
    """Add up sorted times from the latest back, a stretch of the cycle at a time, so a hub costs little more."""
    times, step, margin = int64_at(address), past.cycle.step, past.margin
    window_end = margin + past.cycle.length
    while stop > start:
        time = times[stop - 1]
        day = time // past.day
        if day < past.first_day:
            return
        since_origin = time + past.offsets[day - past.first_day] - origin
        back = -(since_origin // step)
        if back >= len(weights):
            return
        phase = since_origin + back * step
        is_in, is_near = margin <= phase < window_end, phase < window_end + margin
        edge = margin if is_in else 0 if phase < margin else window_end if is_near else window_end + margin
        since, reach = max(time - phase + edge, day * past.day), 2
        while stop - reach > start and times[stop - reach] >= since:
            reach *= 4
        first = first_from(times, max(stop - reach, start), stop, since)
        if back > 0:
            for days in range(_NEAR if is_near else 0):
                out[_IN + days] += (stop - first) * is_in * weights[back, days]
                out[_NEAR + days] += (stop - first) * weights[back, days]
            out[_WHOLE] += (stop - first) * weights[back, 0]
        stop = first


@kernel
def _rates(
    graph: Graph,
    log: Ints,
    timeline: int,
    past: _Past,
    sources: Ints,
    times: Ints,
    origins: Ints,
    weekdays: Ints,
    starts: Ints,
    dst: Ints,
    out: Floats,
) -> None:
    for query in range(len(sources)):
        time, weights, totals = times[query], past.weights[weekdays[query]], past.totals[weekdays[query]]
        for row in range(starts[query], starts[query + 1]):
            key, first = timeline_key(timeline, sources[query], dst[row], graph.undirected), NEVER
            for segment in range(len(log)):
                if timeline == WHOLE_LOG:
                    address, start = log[segment, 0], 0
                    stop = first_from(int64_at(address), 0, log[segment, 1], time)
                else:
                    address, start, stop = timeline_times(graph.segments, segment, key, time)
                if stop > start:
                    first = min(first, int64_at(address)[start])
                    _tally(address, start, stop, origins[query], past, weights, out[row])
            if first < NEVER:  # One imagined cycle without events, so that a short history proves less.
                lived = min((time - first) // past.cycle.step + 1, len(totals) - 1)
                for column in range(out.shape[1]):
                    out[row, column] /= totals[lived, column % _NEAR] + 1
