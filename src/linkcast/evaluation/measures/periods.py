"""Which windows a backtest holds back: whole ones, enough for a verdict, with their share of empty ones."""

from typing import NamedTuple

import numpy as np

from linkcast.data.lengths import Length
from linkcast.evaluation.measures.figures import FEWEST_CASES, FEWEST_SOURCES
from linkcast.index.history import History
from linkcast.index.splits import busy_windows, end_of_busy_window

MOST_WINDOWS = 1000  # With events
_MOST_POOLED, _MOST_POOLED_SHARE = 200, 1 / 3  # The share is of the windows and of the events. Training gets the rest.
_COMPARED = 28  # The earlier instants, or windows, that show what is usual
_COUNTED_EVENTS = 200_000  # Of a busier window, the cases of a sample of the sources are counted.


class Period(NamedTuple):
    start: int
    end: int


def end_of_whole_windows(history: History, until: int, window: Length, after_last: int) -> int:
    """`until`, or an earlier time if the log stops inside the last window before it."""
    last = history.last_before(until)
    end = end_of_busy_window(history, until, window, until)
    if _is_thin(history, last):
        complete = last
    elif _is_long_silent(history, end, window):
        complete = after_last
    else:
        return end
    # A time that the user chose keeps the windows in step with it.
    end = complete if until == after_last else window.after(until, window.count(until, complete))
    return end_of_busy_window(history, end, window, end) if end > history.start else end


def _is_thin(history: History, last: int) -> bool:
    """Whether the last instant has unusually few events, as a log of whole days has if it is exported mid-morning."""
    instants = [last]
    while len(instants) <= _COMPARED and instants[-1] > history.start:
        instants.append(history.last_before(instants[-1]))
    count, *usual = (len(history.events(time, time + 1)) for time in instants)
    if len(usual) < 3:
        return False
    middle = np.median(usual)
    is_beyond_chance = middle - count > 3 * min(np.sqrt(middle), np.std(usual))
    return bool(is_beyond_chance and count < max(min(usual), middle / 2))


def _is_long_silent(history: History, end: int, window: Length) -> bool:
    """Whether the window's events stop well before those of earlier windows did."""
    ends = [window.after(start) for start in busy_windows(history, end, window, _COMPARED + 1)]
    *usual, silence = [time - history.last_before(time) for time in ends] or [0]
    return bool(usual and silence > np.quantile(usual, 0.9, method="higher") + window.ticks / 50)


def last_windows(history: History, end: int, window: Length, count: int) -> Period | None:
    """The last `count` windows with events, each with the empty ones before it; or None if there are fewer."""
    busy = busy_windows(history, end, window, count) if end > history.start else []
    return Period(end_of_busy_window(history, busy[0], window, end), end) if len(busy) == count else None


def pooled_windows(history: History, end: int, window: Length, fewest: int, new_only: bool) -> Period | None:
    """At least `fewest` windows with events if they are a fifth of all, and more if a verdict needs them."""
    busy = busy_windows(history, end, window, MOST_WINDOWS)[::-1] if end > history.start else []
    if not busy:
        return None
    starts = [end_of_busy_window(history, start, window, end) for start in busy]
    fewest = max(min(fewest, len(busy) // 5), 1)
    most = min(int(len(busy) * _MOST_POOLED_SHARE), _MOST_POOLED)
    while most > fewest and len(history.events(busy[most - 1], end)) > _MOST_POOLED_SHARE * len(history):
        most -= 1
    count = max(_enough_windows(history, busy[: max(most, fewest)], window, new_only), fewest)

    # A test of only a shop's open hours would say nothing true of its probabilities.
    busy_shares = np.arange(1, len(busy) + 1) / -window.count(end, np.array(starts))
    is_typical = np.abs(busy_shares / busy_shares[-1] - 1) < 0.1
    count = next((more for more in range(count, most + 1) if is_typical[more - 1]), count)
    return Period(starts[count - 1], end)


def _enough_windows(history: History, starts: list[int], window: Length, new_only: bool) -> int:
    """How many of these windows give enough cases and sources; failing that, enough cases; failing that, all."""
    cases, sources, with_enough_cases = 0, set[int](), len(starts)
    for count, start in enumerate(starts, 1):
        truth = history.partners(start, window.after(start), _COUNTED_EVENTS)
        if new_only:
            truth = truth.where(history.met(*truth.rows()).events == 0)
        active = truth.src[truth.sizes > 0]
        cases, sources = cases + len(active), sources.union(active[:FEWEST_SOURCES].tolist())
        if cases >= FEWEST_CASES:
            if len(sources) >= FEWEST_SOURCES:
                return count
            with_enough_cases = min(with_enough_cases, count)
    return with_enough_cases
