"""The hour, weekday and season of a question against the past of the pair, its two ends and the whole log."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from linkcast.arrays import Floats, Ints
from linkcast.data.calendar import Calendar
from linkcast.features.cycles import DAYS, RATES, WHOLE_LOG, Cycle, cycle_rates
from linkcast.features.protocol import RESOLUTION, Block, named
from linkcast.features.timelines import OF_DESTINATION_RECEIVED, OF_DESTINATION_SENT, OF_PAIR
from linkcast.index.history import History, Spans
from linkcast.index.lists import Lists
from linkcast.index.lookups import ALWAYS, SENDING
from linkcast.retrieval.evidence import CALENDAR, LEVEL

_PAIR_DAYS, _SOURCE_DAYS, _DESTINATION_DAYS, _LOG_DAYS = 182, 84, 28, 42
_YEARS, _SEASON_MARGIN_DAYS, _BEFORE_SEASON_DAYS = 2, 7, 56
_SEASON = ("in_season", "before_season")
_LOOKBACKS = (1, 4, 16, 64)  # In horizons
_TRENDS = tuple(f"trend_{lookback}" for lookback in _LOOKBACKS[:-1])
_LEVEL_NOISE = 0.1
_RECALLED_EVENTS = 8  # Of each earlier window


@dataclass(frozen=True)
class Timing:
    """The inputs that a log's calendar and a horizon allow. Without a calendar there is only the trend."""

    calendar: Calendar | None
    horizon: int | None

    @property
    def cycle(self) -> Cycle | None:
        return Cycle.of(self.calendar, self.horizon)

    @property
    def has_seasons(self) -> bool:
        return bool(self.calendar and self.calendar.zone and (self.horizon or 0) <= 190 * self.calendar.day)

    def source_blocks(self) -> list[Block]:
        level = Block(named("level", self.level_names, LEVEL), compute=lambda log, lists: self.level(log, lists.time))
        return [*self._blocks("source", OF_DESTINATION_SENT, _SOURCE_DAYS, _as_destinations), level]

    def pair_blocks(self) -> list[Block]:
        of_destination = self._blocks("destination", OF_DESTINATION_RECEIVED, _DESTINATION_DAYS)
        return [*self._blocks("pair", OF_PAIR, _PAIR_DAYS), *of_destination]

    def _blocks(
        self, whose: str, timeline: int, days: int, asked: Callable[[Lists], Lists] = lambda x: x
    ) -> list[Block]:
        def block(prefix: str, names: tuple[str, ...], rates: Callable[[History, Lists], Floats]) -> Block:
            inputs = named(f"{prefix}.{whose}", names, CALENDAR)
            return Block(inputs, compute=lambda history, lists: np.log1p(RESOLUTION * rates(history, asked(lists))))

        cycles = [block("cycle", RATES, partial(self._cycle_rates, self.cycle, days, timeline))] if self.cycle else []
        return cycles + [block("season", _SEASON, partial(self._season_rates, timeline))] * self.has_seasons

    def _cycle_rates(self, cycle: Cycle, days: int, timeline: int, history: History, lists: Lists) -> Floats:
        assert self.calendar
        return cycle_rates(history, self.calendar, cycle, days, timeline, lists)

    def season_edges(self, times: Ints, years: int) -> list[Ints]:
        """Some years back: the start of the weeks before the season, the season's start, and its end."""
        assert self.calendar
        day, then = self.calendar.day, self.calendar.shifted(times, months=-12 * years)
        start, end = then - _SEASON_MARGIN_DAYS * day, then + (self.horizon or 0) + _SEASON_MARGIN_DAYS * day
        return [start - _BEFORE_SEASON_DAYS * day, start, end]

    def _season_rates(self, timeline: int, history: History, lists: Lists) -> Floats:
        """Events a week in this season of earlier years, and just before it."""
        assert self.calendar
        (src, dst, _), counts, lengths = lists.rows(), np.zeros((2, len(lists.dst))), np.zeros((2, len(lists)))
        by_timeline: dict[int, Callable[[Ints, Ints], Spans]] = {
            OF_PAIR: partial(history.met, src),
            OF_DESTINATION_SENT: history.sent,
        }
        spans = by_timeline.get(timeline, history.received)
        for years in range(1, _YEARS + 1):
            if lists.time.max(initial=ALWAYS) - history.start < (365 * years - 200) * self.calendar.day:
                break
            edges = np.maximum(self.season_edges(lists.time, years), history.start)
            lengths += np.diff(edges, axis=0)
            if (edges[-1] > history.start).any():
                at = edges[:, lists.owners]
                events = history.count(at) if timeline == WHOLE_LOG else [spans(dst, edge).events for edge in at]
                counts += np.diff(events, axis=0)
        rates: Floats = (counts / (lengths[:, lists.owners] / (7 * self.calendar.day)).clip(1))[::-1].T
        return rates

    @property
    def level_names(self) -> list[str]:
        cycles = [*DAYS, "last_hours", "last_cycle"] if self.cycle else []
        return [*_TRENDS, *cycles, *["season"] * self.has_seasons] if self.horizon else []

    def level(self, history: History, times: Ints) -> Floats:
        """A row of `level_names` for each time: logs of how much busier than usual the log has been, or should be."""
        assert self.horizon
        times, places = np.unique(times, return_inverse=True)
        asked = _as_destinations(Lists.empty(np.zeros(len(times), np.int64), times))

        def lately(length: Ints | int) -> Ints:
            return history.count(times) - history.count(np.maximum(times - length, ALWAYS))

        spans = [np.minimum(min(self.horizon * n, 2**61), (times - history.start).clip(1)) for n in _LOOKBACKS]
        rates = [lately(span) * np.minimum(self.horizon / span, 1) for span in spans]
        ratios = [_log_ratio(rates[number], rates[number + 1]) for number in range(len(_TRENDS))]
        if cycle := self.cycle:
            usual = partial(self._cycle_rates, days=_LOG_DAYS, timeline=WHOLE_LOG, history=history, lists=asked)
            now = usual(cycle)
            ratios += [_log_ratio(rate, now[:, -1] * cycle.length / cycle.step) for rate in now.T[: len(DAYS)]]
            for length in (max(cycle.step // 8, 1), cycle.step):
                ratios.append(_log_ratio(lately(length), usual(Cycle(cycle.step, length, length))[:, 1]))
        if self.has_seasons:
            season, before = self._season_rates(WHOLE_LOG, history, asked).T
            ratios.append(_log_ratio(season, before) * (before > 0))
        return np.column_stack(ratios)[places]

    def nominees(self, history: History, asked: Lists) -> Ints:
        """For each source, what it met in the same window of earlier days, weeks and years, and then -1."""
        if not (self.calendar and (self.cycle or self.has_seasons)):
            return np.empty((len(asked), 0), np.int64)
        cycle = self.cycle or Cycle(0, 0, self.horizon or 0)
        back = [(days, 0) for days in (7, 14, 21, 28) if self.cycle] + [(0, 12)] * self.has_seasons
        days, months = np.array(back + [(1, 0), (2, 0)] * (cycle.step == self.calendar.day)).T
        starts = self.calendar.shifted(asked.time[:, None], -days, -months) - cycle.lead
        ends = np.minimum(starts + cycle.length, asked.time[:, None])
        met = history.walk(np.repeat(asked.src, len(days)), SENDING, ends.ravel(), _RECALLED_EVENTS, starts.ravel())
        return met.others.reshape(len(asked), len(days) * _RECALLED_EVENTS)


def blurred(levels: Floats, rng: np.random.Generator) -> Floats:
    """For training. All examples of a window share one level, by which a model could learn that window by heart."""
    noisy: Floats = levels + _LEVEL_NOISE * rng.standard_normal(levels.shape) * (levels != levels[:1]).any(axis=0)
    return noisy


def _as_destinations(lists: Lists) -> Lists:
    return Lists.from_matrix(lists.src, lists.time, lists.src[:, None])


def _log_ratio(count: Floats | Ints, usual: Floats) -> Floats:
    """Small counts prove little, and none at all is taken as a fiftieth."""
    ratio: Floats = np.log((count + 0.02 * usual + 0.5) / (1.02 * usual + 0.5))
    return ratio
