"""Stored rows that come back in another form, as from a spreadsheet, match nothing and would be added twice.

A real late batch matches nothing either. So a batch is refused only if some other reading of its ids or times turns its
rows into stored events far more often than chance would.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linkcast.arrays import Bools, Ints, run_starts
from linkcast.data.calendar import Calendar
from linkcast.data.events import Events
from linkcast.data.nodes import DESTINATION, SOURCE
from linkcast.errors import ConflictError
from linkcast.index.history import History
from linkcast.io.reading import EventLog
from linkcast.lifecycle.repeats import twins
from linkcast.lifecycle.repeats.matching import copies_held, rows_of, stored_sample
from linkcast.lifecycle.strays import ticks_in_day

_SAMPLE = 300
_ODDS_RATIO = 30  # Of matching, against chance
_SURPRISE = 14  # Nats: once in a million batches
_SOME, _NEARLY_ALL = 0.3, 0.9  # Shares of the rows. Two offsets of one zone, or real late rows, leave only some.
_HABIT = 0.5  # Where more events than this recur after a shift, a copy cannot be told from more of the same.
_MANY = 20  # Occasions or instants, where a few could be alike by design
_CONTROLS = np.array([-7, -3, 3, 7])  # Times a reading's own shift or width: where it should match only by chance
_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_WIDEST_ZONE = 14 * _HOUR
_ZONES = np.setdiff1d(np.arange(-_WIDEST_ZONE, _WIDEST_ZONE + 1, 15 * _MINUTE), 0)


class _Window(NamedTuple):
    """A row at `t` is taken for a stored event in `[t + shift + low, t + shift + high)`."""

    shift: int = 0
    low: int = 0
    high: int = 1

    @property
    def is_wide(self) -> bool:
        return self.high - self.low > 1


class _Finding(NamedTuple):
    cause: str
    column: int  # Source, destination or time
    given: Events  # The rows that match, as they came
    read: Events  # The same rows, as they match
    window: _Window


def refuse_resaved(history: History, log: EventLog, rows: Events, known: int) -> None:
    """`rows` are those of a log that the history lacks, in order. Node numbers from `known` on are new."""
    found = next(_Inquiry(history, log, rows, known).findings(), None) if len(rows) else None
    if found is None:
        return
    read, window = found.read[:1], found.window
    time = int(history.met(read.src, read.dst, read.time + window.shift + window.high).last[0])
    event = f"{log.nodes.ids[read.src[0]]}, {log.nodes.ids[read.dst[0]]}, {log.schema.clock.show(time)}"
    place = log.place(int(rows_of(log, found.given[:1], history.undirected)[0]), log.columns[found.column])
    raise ConflictError(
        f"{place}: this is the stored event ({event}) {found.cause}. Such rows would be added a second time. "
        "Export them again in the form that the model was given, or give --overlap keep if they are other events."
    )


@dataclass(frozen=True)
class _Inquiry:
    """Tries one reading after another on a sample of the rows."""

    history: History
    log: EventLog
    rows: Events
    known: int

    def findings(self) -> Iterator[_Finding]:
        if len(self._inside):
            yield from self._other_spellings()
            yield from self._other_times(self._inside)
            yield from self._swapped_ends()
            yield from self._other_ids()
        ahead = self.rows.between(self.history.end + 1, self.history.end + self._day + 1)
        if len(run_starts(ahead.time)) > _MANY:  # A short export may be moved past the end whole.
            yield from self._other_times(ahead)
        if self.log.schema.clock.kind == "date" and _occasions(self.rows) > 1:
            yield from self._swapped_days()

    def _other_spellings(self) -> Iterator[_Finding]:
        given = self._with_new_ids
        if not len(given):
            return
        reach = max(self._step(given), self._stored_step, self._day if _occasions(given) > 2 else 0)
        stored = self._stored(given.time[0] - reach, given.time[-1] + reach + 1)
        read = twins.by_spelling(given, stored, self.log.nodes, self.known)
        sample = _sample(np.flatnonzero((read.src != given.src) | (read.dst != given.dst)))
        given, read = given[sample], read[sample]
        for window in self._windows(read) if len(given) else []:
            hits, share = self._hits(read, window)
            if (share >= _NEARLY_ALL and window.shift == 0) or self._is_beyond_chance(read, window, share):
                yield _with_other_id(given[hits], read[hits], window)

    def _other_ids(self) -> Iterator[_Finding]:
        given = self._with_new_ids
        if _occasions(given) < _MANY:
            return
        first, last = self._inside.time[[0, -1]]
        for window in self._roundings(given) or [_Window()]:
            stored = self._stored(first + window.low, last + window.high)
            read = twins.by_events(*self._rounded_alike(given, stored, window), self.log.events, self.known)
            read = replace(read, time=given.time)
            hits, share = self._hits(read, window)
            if share >= _NEARLY_ALL:
                yield _with_other_id(given[hits], read[hits], window)

    def _rounded_alike(self, given: Events, stored: Events, window: _Window) -> tuple[Events, Events]:
        """With the finer times cut or rounded, as the window takes the coarser ones to be."""
        if (step := self._step(given)) > self._stored_step:
            return given, replace(stored, time=self._cut(stored.time - window.low, step))
        return replace(given, time=self._cut(given.time + window.high - 1, self._stored_step)), stored

    def _other_times(self, rows: Events) -> Iterator[_Finding]:
        rows = rows[_sample(np.arange(len(rows)))]
        for window in self._windows(rows) if _occasions(rows) > 1 else []:
            hits, share = self._hits(rows, window)
            if self._is_beyond_chance(rows, window, share):
                moved = f"moved by {self.log.schema.clock.show_duration(abs(window.shift))}, as by another zone"
                cause = f"with its time {moved}" if window.shift else "with its time rounded in another way"
                yield _Finding(cause, 2, rows[hits], rows[hits], window)

    def _swapped_ends(self) -> Iterator[_Finding]:
        given, nodes = self._inside[_sample(np.arange(len(self._inside)))], self.log.nodes
        if self.history.undirected or _occasions(given) < 2:
            return

        def on_side(numbers: Ints, side: int) -> Ints:
            distinct, codes = np.unique(numbers, return_inverse=True)
            found = nodes.find(nodes.ids.take(distinct), side)[codes] if nodes.two_spaces else numbers
            return np.where(found >= 0, found, numbers)

        def swapped(events: Events) -> Events:
            return replace(events, src=on_side(events.dst, SOURCE), dst=on_side(events.src, DESTINATION))

        read = swapped(given)
        for window in (_Window(), *self._roundings(given)):
            hits, share = self._hits(read, window)
            if share >= _NEARLY_ALL and self._is_beyond_chance(read, window, share, swapped(self._peers)):
                yield _Finding("with its source and destination swapped", 0, given[hits], read[hits], window)

    def _swapped_days(self) -> Iterator[_Finding]:
        def swapped(events: Events) -> Events:
            days = (self._calendar.local(events.time) // self._day).astype("datetime64[D]")
            months, years = days.astype("datetime64[M]"), days.astype("datetime64[Y]")
            day, month = (days - months).astype(int), (months - years).astype(int)
            moved = (years.astype("datetime64[M]") + day).astype("datetime64[D]") + month
            return replace(
                events, time=self._calendar.shifted(events.time, np.where(day < 12, (moved - days).astype(int), 0))
            )

        def movable(events: Events) -> Events:
            times = swapped(events).time
            return events[(times != events.time) & self._is_stored_period(times, _Window())]

        given = movable(self.rows[_sample(np.arange(len(self.rows)), 10 * _SAMPLE)])
        for window in (_Window(), *self._roundings(given)) if len(given) else []:
            hits, share = self._hits(read := swapped(given), window)
            if share >= _SOME and self._is_beyond_chance(read, window, share, swapped(movable(self._peers))):
                yield _Finding("with its day and month swapped", 2, given[hits], read[hits], window)

    def _windows(self, rows: Events) -> Iterator[_Window]:
        """Of the shifts by a zone or a day, only the one that matches the most rows."""
        exact_or_rounded = [_Window(), *self._roundings(rows)]
        yield from exact_or_rounded
        in_days = self._step(rows) == self._stored_step == self._day
        # In a shorter history, a day that comes again cannot be told from a daily schedule.
        days = [-_DAY, _DAY] if in_days or self.history.end - self.history.start > 2 * self._day else []
        shifts = np.array(days if in_days else [*_ZONES, *days]) * (self._day // _DAY)
        for window in exact_or_rounded if self._day and _occasions(rows) > 2 else []:
            src, dst = np.tile(rows.src, len(shifts)), np.tile(rows.dst, len(shifts))
            matches = self._count(src, dst, (shifts[:, None] + rows.time).ravel(), window).reshape(len(shifts), -1)
            yield window._replace(shift=int(shifts[(matches > 0).sum(axis=1).argmax()]))

    def _roundings(self, rows: Events) -> list[_Window]:
        """For times that are cut or rounded to a coarser step on one side than on the other."""
        given, stored = self._step(rows), self._stored_step
        if given > stored:
            return [_Window(0, 0, given), _Window(0, -given // 2, given // 2 + 1)]
        return [_Window(0, 1 - stored, 1), _Window(0, -stored // 2, stored // 2 + 1)] if given < stored else []

    def _is_beyond_chance(self, rows: Events, window: _Window, share: float, peers: Events | None = None) -> bool:
        """Chance is how often the stored events match one another in this way, or the rows do at other times."""
        if share < _SOME:
            return False
        unit = max(abs(window.shift), window.high - window.low, self._stored_step)
        controls = (window._replace(shift=window.shift + int(times) * unit) for times in _CONTROLS)
        chance = max(self._share_among_stored(rows, window, peers), *(self._hits(rows, one)[1] for one in controls))
        if chance > _HABIT and (window.shift or peers is not None):
            return False
        count = _occasions(rows[self._is_stored_period(rows.time, window)])
        share = min(share, 1 - 0.5 / (len(rows) + 1))
        if share * (1 - chance) < _ODDS_RATIO * chance * (1 - share):
            return False
        surprise = share * math.log(share / chance) + (1 - share) * math.log((1 - share) / (1 - chance))
        return count * surprise >= _SURPRISE + (math.log(len(_ZONES)) if window.shift else 0)

    def _share_among_stored(self, rows: Events, window: _Window, changed: Events | None) -> float:
        """Of stored events that match another one, once they are `changed` and rounded as the rows are taken to be."""
        peers, step = self._peers if changed is None else changed, self._step(rows)
        is_coarser = window.is_wide and step > self._stored_step
        times = (peers.time - window.low) // step * step if is_coarser else peers.time
        others = self._count(peers.src, peers.dst, times, window)
        if changed is None:  # Exact copies are no rivals for rows that are known to have none.
            offsets = peers.time - times - window.shift
            own = copies_held(self.history, peers) if is_coarser else 1
            others -= own * ((window.low <= offsets) & (offsets < window.high))
        is_judged = self._is_stored_period(times, window)
        return float((np.sum(others[is_judged] > 0) + 0.5) / (is_judged.sum() + 1))

    def _hits(self, rows: Events, window: _Window) -> tuple[Bools, float]:
        """Which rows match, and their share of those that could."""
        hits = self._count(rows.src, rows.dst, rows.time, window) > 0
        return hits, float(hits.sum() / max(self._is_stored_period(rows.time, window).sum(), 1))

    def _count(self, src: Ints, dst: Ints, times: Ints, window: _Window) -> Ints:
        low, high = (self.history.met(src, dst, times + window.shift + edge) for edge in (window.low, window.high))
        return high.events - low.events

    def _is_stored_period(self, times: Ints, window: _Window) -> Bools:
        times = times + window.shift
        return (times + window.high > self.history.start) & (times + window.low <= self.history.end)

    def _stored(self, start: int, end: int) -> Events:
        """Their ends and times, in no order."""
        parts = (segment.events.between(start, end) for segment in self.history.segments)
        return Events.joined([replace(part, features=part.features[:, :0]) for part in parts])

    def _step(self, events: Events) -> int:
        clock, common = self.log.schema.clock, int(np.gcd.reduce(self._calendar.as_written(events.time)))
        steps = [self._day * seconds // _DAY for seconds in (_DAY, _HOUR, _MINUTE) if self._day]
        return next(step for step in (*steps, *(10**n for n in range(clock.digits, -1, -1))) if common % step == 0)

    def _cut(self, times: Ints, step: int) -> Ints:
        """As the zone's clocks would be: days start at its own midnight."""
        local = self._calendar.local(times)
        return self._calendar.instant(local // step * step) if step == self._day else times - local % step

    @property
    def _calendar(self) -> Calendar:
        return self.log.schema.clock.calendar or Calendar(1)

    @cached_property
    def _stored_step(self) -> int:
        return self._step(self._peers)

    @cached_property
    def _peers(self) -> Events:
        return stored_sample(self.history, int(self.rows.time[0]), int(self.rows.time[-1]))

    @cached_property
    def _inside(self) -> Events:
        """The rows in the stored period. Its last step may have been stored in part, so it counts only on its own."""
        start, end = self.history.start - self._day, self.history.end
        rows = self.rows.between(start, end + max(self._day, 1))
        if not len(rows):
            return rows
        step = max(self._step(rows), self._stored_step)
        earlier = rows.between(start, int(self._cut(np.array(end), step)))
        return earlier if _occasions(earlier) >= _MANY else self.rows.between(start, end + self._stored_step)

    @cached_property
    def _with_new_ids(self) -> Events:
        return self._inside[np.maximum(self._inside.src, self._inside.dst) >= self.known]

    @cached_property
    def _day(self) -> int:
        """In ticks, or 0 where times are plain numbers."""
        clock = self.log.schema.clock
        return 0 if clock.kind == "number" else ticks_in_day(clock)


def _with_other_id(given: Events, read: Events, window: _Window) -> _Finding:
    return _Finding("with an id written in another way", int(given.src[0] == read.src[0]), given, read, window)


def _occasions(events: Events) -> int:
    """The rows of one basket match or miss together."""
    return len(run_starts(events.time, events.src)) - 1


def _sample(positions: Ints, most: int = _SAMPLE) -> Ints:
    return positions[:: len(positions) // most + 1]
