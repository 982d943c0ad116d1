"""Backtests: fit on the earlier part of a log, and measure on the later part beside the simple rules."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from linkcast.arrays import Ints, sample_in_order
from linkcast.data.nodes import DESTINATION
from linkcast.errors import InputError, whole_number
from linkcast.evaluation.contenders import BuiltIn, Contenders
from linkcast.evaluation.measures.figures import ALL
from linkcast.evaluation.measures.listed import ListedCases
from linkcast.evaluation.measures.next_events import MOST_SCORED_EVENTS, EventCases
from linkcast.evaluation.measures.outside_cases import Questions
from linkcast.evaluation.measures.periods import (
    MOST_WINDOWS,
    Period,
    end_of_whole_windows,
    last_windows,
    pooled_windows,
)
from linkcast.evaluation.measures.states import backtest_states
from linkcast.evaluation.measures.trial import Cases, Trial
from linkcast.evaluation.measures.windows import WindowCases
from linkcast.evaluation.outcomes import Outcome
from linkcast.evaluation.outside import write_cases
from linkcast.evaluation.record import record_of
from linkcast.index.lookups import NEVER
from linkcast.io.reading import ReadOptions, read_log
from linkcast.io.sources.tgb import TgbSet
from linkcast.lifecycle.problem import Problem
from linkcast.models.contract import Model
from linkcast.models.registry import RULES
from linkcast.progress import logger

MOST_K = 1000
_USUAL_WINDOWS = 3
_WINDOW_QUERIES, _EVENT_QUERIES = (100, 10_000), (100, 2000)
# Where every destination is scored, these numbers of pairs set the number of queries between those bounds.
_RANKED_PAIRS, _OUTSIDE_PAIRS = 20_000_000, 6_000_000


@dataclass(frozen=True)
class Backtest:
    contenders: Contenders
    k: int
    split: str | int | None
    negatives: Sequence[str]
    validation: bool = False
    queries: int | None = None
    frozen: bool = False
    cases_path: Path | None = None
    in_full: bool = True
    new_only: bool = False

    @classmethod
    def brief(cls, models: Contenders, k: int | None, problem: Problem, new_only: bool) -> "Backtest":
        """The main figures, on as few windows as give a verdict, or on the last 15% of events."""
        split = None if problem.task.horizon else "85/0/15"
        return cls(models, min(k or 10, MOST_K), split, [ALL], in_full=False, new_only=new_only)

    def run(self, problem: Problem) -> Outcome:
        return self.over(problem, *(self._windows(problem) if problem.task.horizon else self._next_events(problem)))

    def over(self, problem: Problem, cut: int, period: Period) -> Outcome:
        """Train until the cut, and judge the period's windows or events."""
        earlier, trial = self._trial(problem, cut, period.start)
        most = self.queries or self._default_queries(trial)
        cases: Cases
        if problem.task.horizon:
            cases = WindowCases.draw(trial, period, most)
        else:
            cases = EventCases.draw(trial, problem.events.between(*period), self.negatives, most)
        return replace(self, queries=most)._judge(problem, earlier, cases, period)

    def run_tgb(self, tgb: TgbSet, options: Mapping[str, Any]) -> Outcome:
        """TGB's own split and negatives. As its rules allow, later events join the history but not the training."""
        reading: dict[str, Any] = {key: value for key, value in options.items() if key in ReadOptions.__annotations__}
        log = read_log(tgb.table(), ReadOptions.of(reading))
        rest: dict[str, Any] = {key: value for key, value in options.items() if key not in reading}
        problem, (validation, test) = Problem.read(log, None, **rest), tgb.parts()
        cut, rows = int(log.events.time[validation].min()), validation if self.validation else test
        times = log.events.time[rows]
        period = Period(int(times.min()), log.schema.clock.just_after(int(times.max()), problem.grain))
        rows = rows[sample_in_order(len(rows), self.queries or len(rows), np.random.default_rng(problem.task.seed))]
        earlier, trial = self._trial(problem, cut, period.start)
        # A negative may be any number up to the largest id, even one that has no events.
        every_id = np.arange(max(int(id) for id in log.nodes.ids.to_pylist()) + 1)
        nodes, numbers = problem.nodes.including(pa.array(every_id).cast(pa.large_string()), DESTINATION)

        def negatives(some: Ints) -> list[Ints]:
            return [numbers[ids] for ids in tgb.negatives(rows[some], self.validation)]

        trial = replace(trial, history=trial.history.with_nodes(nodes), seen=trial.seen.with_nodes(nodes))
        cases = ListedCases(trial, log.events[rows], negatives, "tgb")
        return replace(self, negatives=["tgb"])._judge(problem, earlier, cases, period)

    def _windows(self, problem: Problem) -> tuple[int, Period]:
        history, window, until = problem.history, problem.task.window, problem.task.until
        assert window
        option = "With a horizon, --split is the number of test windows, and"
        count = None if self.split is None else whole_number(option, self.split, 1, MOST_WINDOWS)

        def held_back(end: int) -> Period:
            if count:
                period = last_windows(history, end, window, count)
            else:
                period = pooled_windows(history, end, window, _USUAL_WINDOWS if self.in_full else 1, self.new_only)
            if not period:
                raise problem.too_short(f"to hold {(count or 1) * (1 + self.validation)} of its windows back")
            return period

        after_last = problem.schema.clock.just_after(history.last_before(until), problem.grain)
        end = end_of_whole_windows(history, until, window, after_last)
        if end < until:
            shown = problem.schema.clock.show(end)
            logger.info(f"The log seems to stop before the end of its last window, so the backtest ends at {shown}.")
        test = held_back(end)
        period = held_back(test.start) if self.validation else test
        return period.start, period

    def _next_events(self, problem: Problem) -> tuple[int, Period]:
        times, split = problem.events.time, "70/15/15" if self.split is None else str(self.split)
        cuts = [int(times[int(share * len(times))]) for share in _cumulative_shares(split)]
        period = Period(*cuts) if self.validation else Period(cuts[1], problem.task.until)
        if not len(problem.events.between(*period)):
            raise InputError("The validation part of this --split has no events.")
        return cuts[0], period

    def _trial(self, problem: Problem, cut: int, start: int) -> tuple[Problem, Trial]:
        """The problem to train on, and the histories for a test from `start` on."""
        earlier = problem.before(cut)
        if not earlier.is_long_enough():
            raise problem.too_short("for a backtest")
        history = earlier.history.adding(problem.events.between(cut, NEVER))
        seen = earlier.history.adding(problem.events.between(cut, start)) if self.frozen else history
        return earlier, Trial(history, seen, earlier.task, RULES, self.k, self.in_full, self.new_only)

    @property
    def _asks_outside(self) -> bool:
        return bool(self.cases_path) or not all(isinstance(one, BuiltIn) for one in self.contenders.values())

    def _default_queries(self, trial: Trial) -> int:
        if ALL not in self.negatives:
            return MOST_SCORED_EVENTS
        bounds = _WINDOW_QUERIES if trial.task.horizon else _EVENT_QUERIES
        if trial.task.horizon and not self._asks_outside:
            return bounds[1]
        pairs = _OUTSIDE_PAIRS if self._asks_outside else _RANKED_PAIRS if self.in_full else _RANKED_PAIRS // 4
        return int(np.clip(pairs // (trial.history.first_received < NEVER).sum(), *bounds))

    def _judge(self, problem: Problem, earlier: Problem, cases: Cases, period: Period) -> Outcome:
        models, settings = self._models(earlier, cases)
        figures = list(cases.figures(models))
        if problem.task.classes:
            trained = {name: model for name, model in models.items() if name in self._built_in and model.task.classes}
            if trained:
                figures += backtest_states(
                    trained, cases.trial.seen, problem.events.between(*period), problem.task.seed
                )
            else:
                logger.warning("States are not measured: these models learn none, or the training part has no labels.")
        options = {name: getattr(self, name) for name in ("k", "queries", "validation", "frozen", "new_only")}
        options |= {"split": self.split and str(self.split), "negatives": list(self.negatives)}
        record = record_of(problem, earlier.task.until, period, options) | {"settings": settings}
        return Outcome(problem, models, cases, period, figures, record)

    @property
    def _built_in(self) -> dict[str, BuiltIn]:
        return {name: one for name, one in self.contenders.items() if isinstance(one, BuiltIn)}

    def _models(self, earlier: Problem, cases: Cases) -> tuple[dict[str, Model], dict[str, dict[str, Any]]]:
        """Each model, and what it was. Those from outside come first, so that a fault in one wastes no training."""
        found: dict[str, tuple[Model, dict[str, Any]]] = {}
        for kind, _ in self._built_in.values():
            earlier.require_enough_for(kind)
        if self._asks_outside:
            questions = Questions.of(cases.trial.seen, cases.pairs())
            if self.cases_path:
                write_cases(self.cases_path, earlier, cases.trial, questions)
            for name, one in self.contenders.items():
                if not isinstance(one, BuiltIn):
                    found[name] = one.answer(earlier, cases.trial, questions)
        for name, (kind, settings) in self._built_in.items():
            found[name] = earlier.solve(kind, settings), {"model": kind.name, **asdict(settings)}
        return {name: found[name][0] for name in self.contenders}, {name: found[name][1] for name in self.contenders}


def _cumulative_shares(split: str) -> tuple[float, float]:
    shares = [float(share) for share in split.split("/")] if re.fullmatch(r"(\d*\.?\d+/){2}\d*\.?\d+", split) else [0]
    if not (shares[0] and shares[-1]):
        raise InputError(f"--split {split} is not three shares, for training, validation and test, as in 70/15/15.")
    return shares[0] / sum(shares), (shares[0] + shares[1]) / sum(shares)
