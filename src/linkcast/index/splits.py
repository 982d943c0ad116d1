"""Where a history is cut in time, and which sources are asked about, in training and in backtests."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from linkcast.arrays import Ints, sample_in_order
from linkcast.data.events import Events
from linkcast.data.lengths import Length
from linkcast.index.history import History
from linkcast.index.lists import Lists

LATEST_EVENTS = 2_000_000
WINDOW_EVENTS = 200_000  # Of a busier window, training reads a sample of the sources.
_SPAN_EVENTS = 2000  # Enough to tell a level of activity
_SPAN_WINDOWS = 336  # Busy windows over which a rhythm evens out: two weeks of hours


def end_of_busy_window(history: History, time: int, window: Length, origin: int) -> int:
    """Of the windows that are in step with `origin`, the end of the latest with events before `time`."""
    return window.after(origin, window.count(origin, history.last_before(time)) + 1)


def latest_busy_windows(history: History, until: int, window: Length, origin: int) -> Iterator[tuple[int, int]]:
    """The starts and ends of the windows that have events both in and before them, latest first.

    They are in step with `origin`, as `until` must be.
    """
    first = history.start
    while until > first:
        number = window.count(origin, history.last_before(until))
        if (start := window.after(origin, number)) <= first:
            return
        # In step with 31 March, February's window starts on the 28th, and so it ends early.
        end = min(window.after(start), until)
        if history.last_before(end) >= start:
            yield start, end
        until = start


def busy_windows(history: History, until: int, window: Length, most: int) -> list[int]:
    """The starts of the last `most` windows, counted back from `until`, that have events both in and before them."""
    return [start for start, _ in islice(latest_busy_windows(history, until, window, until), most)][::-1]


def past_outcomes(
    history: History,
    until: int,
    window: Length | None,
    windows: int,
    most: int,
    rng: np.random.Generator,
    pool: int = 0,
) -> Lists:
    """Sources that were active at past moments, in order of time, each with the partners that it met.

    With a `pool`, next events are drawn from only that many times `most` of the latest.
    """
    if window:
        starts = busy_windows(history, until, window, windows)
        outcomes = Lists.joined([history.partners(start, window.after(start), WINDOW_EVENTS) for start in starts])
    else:
        events = history.events(history.start + 1)[-LATEST_EVENTS:]
        outcomes = history.grouped(events.src, events.dst, events.time)
        outcomes = outcomes.take(np.arange(len(outcomes))[-pool * most :])
    if len(outcomes) <= most:
        return outcomes
    # The later a moment, the more it resembles those that the model will be asked about.
    lateness = np.searchsorted(outcomes.time, outcomes.time, "right") / len(outcomes)
    return outcomes.take(np.sort(np.argpartition(rng.exponential(size=len(outcomes)) / lateness, most)[:most]))


def first_meetings(events: Events) -> Events:
    """The first of these events for each pair."""
    return events[np.sort(np.unique((events.src.astype(np.int64) << 32) | events.dst, return_index=True)[1])]


def known_sources(history: History, time: int, most: int, rng: np.random.Generator) -> Ints:
    """A sample of the sources known at `time`, whether or not they go on to do anything."""
    sources = history.by_hash(np.flatnonzero(history.source_since < time))
    return sources[sample_in_order(len(sources), most, rng)]


def _steady_since(history: History, until: int, window: Length) -> int:
    """The start of the latest windows whose mean is a fair level of activity.

    Where windows are alike a few will do, and they follow the season. Nights and gaps take up to half of the log.
    """
    busy = busy_windows(history, until, window, 2 * _SPAN_WINDOWS)
    busy = busy[len(busy) // 2 :]
    sizes = np.diff(np.searchsorted(history.events(busy[0], until).time, [*busy, until])).astype(float)
    unevenness = -window.count(until, busy[0]) * (sizes**2).sum() / sizes.sum() ** 2 - 1  # Variance over squared mean
    count = max(_SPAN_WINDOWS * unevenness**2, _SPAN_EVENTS / sizes.mean(), 1)
    return busy[-math.ceil(count) :][0]


def sources_in_windows(
    history: History, until: int, window: Length, windows: int, most: int, rng: np.random.Generator
) -> Lists:
    """An even sample, in order of time, of the sources known at the start of each late window, busy or empty.

    It reaches back over at least `windows` busy ones.
    """
    first = min(busy_windows(history, until, window, windows)[0], _steady_since(history, until, window))
    count = -window.count(until, first)
    starts = window.after(until, sample_in_order(count, most, rng) - count)
    sources, since = history.in_order_of(history.source_since)
    ends = np.append(0, np.cumsum(np.searchsorted(since, starts)))
    drawn = sample_in_order(int(ends[-1]), most, rng)
    place = np.searchsorted(ends, drawn, "right") - 1
    return Lists.empty(sources[drawn - ends[place]], starts[place])
