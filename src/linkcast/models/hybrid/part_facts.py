"""The facts behind the optional parts, as sentences."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from linkcast.arrays import Bools, Ints
from linkcast.index.history import History
from linkcast.index.lists import Lists
from linkcast.index.lookups import ALWAYS, BOTH, RECEIVING, SENDING
from linkcast.models.explanations import Wording
from linkcast.models.hybrid.facts import latest_occasions
from linkcast.models.hybrid.inputs import Inputs
from linkcast.progress import counted
from linkcast.retrieval import evidence
from linkcast.retrieval.tables import FOLLOWS, NEARBY, REGRESSION

_SEEDS = 48
_OCCASIONS = 64
_FEWEST, _USUAL_SHARE = 3, 0.6  # "Usually" takes so many occasions, and this share of all.
_USUAL_HORIZONS, _WEEKS = 16, 4
# The standard library's names follow the locale.
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = "January February March April May June July August September October November December"


@dataclass(frozen=True)
class PartFacts:
    history: History
    inputs: Inputs
    src: int
    dst: int
    time: int
    effects: Mapping[str, float]  # A sentence gives the facts that point the same way.

    def sentences(self) -> dict[str, Callable[[Wording], str]]:
        return {
            evidence.GOES_WITH: self._goes_with,
            evidence.FOLLOWS: self._follows,
            evidence.SEQUENCE: self._sequence,
            evidence.CALENDAR: self._calendar,
            evidence.LEVEL: self._level,
        }

    def _goes_with(self, words: Wording) -> str:
        if self.effects[evidence.GOES_WITH] < 0:
            return "counts for less in the tables of what goes together than the source's other candidates"
        told = self._strongest(words, REGRESSION, 0.25) or self._strongest(words, NEARBY, 0.25)
        return f"often goes with {told}" if told else "is not known to go with the source's other recent partners"

    def _follows(self, words: Wording) -> str:
        if self.effects[evidence.FOLLOWS] < 0:
            return "counts for less in the table of what follows than the source's other candidates"
        told = self._strongest(words, FOLLOWS, 1)
        return f"often follows {told}" if told else "is not known to follow the source's other recent partners"

    def _strongest(self, words: Wording, table: int, power: float) -> str | None:
        """The recent partner that adds most in a table."""
        [others], [times], _ = self.history.walk(
            np.array([self.src]), BOTH, self.time, self.inputs.link_plan.limits.depth
        )
        latest = np.sort(np.unique(others[others >= 0], return_index=True)[1])[:_SEEDS]
        weights = np.array([self.inputs.tables.weight(table, node, self.dst) for node in others[latest].tolist()])
        if not (weights > 0).any():
            return None
        best = latest[(weights / np.arange(1, len(weights) + 1) ** power).argmax()]
        return f"{words.node(others[best])}, which the source met {words.duration(self.time - int(times[best]))} ago"

    def _sequence(self, words: Wording) -> str:
        assert self.inputs.encoder
        asked = Lists.empty(np.array([self.src]), np.array([self.time]))
        [[latest]] = self.history.walk(asked.src, SENDING, self.time, 1).others
        [nominees] = self.inputs.encoder.nominees(self.history, asked)
        if latest < 0:
            return "the source has no sequence yet"
        places = np.flatnonzero(nominees == self.dst)
        place = (
            f"is choice number {places[0] + 1}" if len(places) else f"is not among the first {len(nominees)} choices"
        )
        return f"it {place} to continue the source's sequence, which ends with {words.node(latest)}"

    def _calendar(self, words: Wording) -> str:
        times = np.array(latest_occasions(self.history, self.src, self.dst, self.time, _OCCASIONS), np.int64)
        whose = "their last"
        if len(times) < _FEWEST:
            roles = SENDING if self.history.undirected else RECEIVING
            others, instants, _ = self.history.walk(np.array([self.dst]), roles, self.time, _OCCASIONS)
            times, whose = np.unique(instants[others >= 0]), "its last"
        if not len(times):
            return "it has no past to compare with the calendar"
        tests = self._calendar_tests(times)
        name = max(tests, key=lambda name: np.sign(self.effects[evidence.CALENDAR]) * _excess(*tests[name]))
        hits = int(tests[name][0].sum())
        if len(times) == 1:
            return f"its only occasion was {'' if hits else 'not '}{name}"
        told = f"{hits or 'none'} of {whose} {len(times)} occasions"
        if hits >= max(_FEWEST, _USUAL_SHARE * len(times)):
            return f"usually {name}: {told}"
        return f"{told} {'were' if hits > 1 else 'was'} {name}"

    def _calendar_tests(self, times: Ints) -> dict[str, tuple[Bools, float]]:
        """Ways in which past times can be like the question's, with the share that would be so by chance."""
        calendar, cycle, now = self.inputs.timing.calendar, self.inputs.timing.cycle, np.array([self.time])
        assert calendar
        tests: dict[str, tuple[Bools, float]] = {}
        if cycle and cycle.length < calendar.day / 2 and np.ptp(calendar.local(np.append(times, now)) % calendar.day):
            start, length = calendar.local(now) - cycle.lead - cycle.margin, cycle.length + 2 * cycle.margin
            first, last = (int(edge % calendar.day * 1440 // calendar.day) for edge in (start[0], start[0] + length))
            minutes = (calendar.local(times) % calendar.day * 1440 // calendar.day - first) % 1440
            name = f"between {first // 60:02}:{first % 60:02} and {last // 60:02}:{last % 60:02}"
            tests[name] = minutes < (last - first) % 1440, length / calendar.day
        if cycle:
            [weekday] = calendar.weekday(now)
            name = f"on {_WEEKDAYS[weekday]}s" if calendar.zone else "on this day of the week"
            tests[name] = calendar.weekday(times) == weekday, 1 / 7
        else:
            months = calendar.month(np.append(times, now)) % 12
            tests[f"in {_MONTHS.split()[months[-1]]}"] = months[:-1] == months[-1], 1 / 12
        return tests

    def _level(self, words: Wording) -> str:
        assert self.inputs.timing.horizon
        short = words.rounded(self.inputs.timing.horizon)
        long = words.rounded(min(_USUAL_HORIZONS * short, 2**61))
        now, lately, earlier = self.history.count(
            np.array([max(self.time - back, ALWAYS) for back in (0, short, long)])
        )
        told = f"the log had {counted(now - lately, 'event')} in the last {words.duration(short)}"
        told += f" and {now - earlier:,} in the last {words.duration(long)}"
        if not (self.inputs.timing.cycle and (calendar := self.inputs.timing.calendar)):
            return told
        starts = calendar.shifted(np.array(self.time), -7 * np.arange(1, _WEEKS + 1))
        usual = self.history.count(starts + self.inputs.timing.horizon) - self.history.count(starts)
        return f"{told}; this window of the week had {usual.sum():,} in the last {_WEEKS} weeks together"


def _excess(hits: Bools, chance: float) -> float:
    return float(np.log((hits.sum() + 0.5) / (chance * len(hits) + 0.5)))
