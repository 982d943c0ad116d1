"""Backtests: fit on the earlier part of a log, and measure on the later part beside the simple rules."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from linkcast.api.inputs import LogOptions
from linkcast.api.problem import Problem, ProblemOptions, whole_number
from linkcast.api.registry import RULES, model_type
from linkcast.arrays import Ints, sample_in_order
from linkcast.data.nodes import DESTINATION
from linkcast.data.reading import ReadOptions, read_log
from linkcast.data.sources.tgb import TgbSet
from linkcast.errors import InputError, require_choice
from linkcast.evaluation.figures import ALL, LEAD, Figure
from linkcast.evaluation.listed import backtest_listed
from linkcast.evaluation.next_events import backtest_next_events
from linkcast.evaluation.states import backtest_states
from linkcast.evaluation.windows import backtest_windows
from linkcast.graph.history import History
from linkcast.graph.lookups import NEVER
from linkcast.models.contract import Model, Settings
from linkcast.progress import counted, logger
from linkcast.report.notebook import charted
from linkcast.splits import busy_windows

Contenders = list[tuple[type[Model], Settings]]

MOST_K = 1000
_WINDOW_QUERIES = 10_000
_EVENT_QUERIES = (100, 2000)
_RANKED_PAIRS = 20_000_000  # Sets the number of ranked events between those bounds.


def contenders(names: Sequence[str], preset: str | None, settings: Mapping[str, object] | None) -> Contenders:
    """The named models and the rules. Each takes the preset and settings that it has; one that none has is an error."""
    kinds = [model_type(name) for name in dict.fromkeys([*names, *RULES])]
    keys = [[field.name for field in dataclasses.fields(kind.settings_type)] for kind in kinds]
    for key in settings or {}:
        require_choice("setting", key, dict.fromkeys(itertools.chain(*keys)))
    if preset is not None and not any(preset in kind.settings_type.presets for kind in kinds):
        kinds[0].settings_type.parse({}, preset)  # Says what is wrong with it.
    chosen = ({key: value for key, value in (settings or {}).items() if key in own} for own in keys)
    return [
        (kind, kind.settings_type.parse(values, preset if preset in kind.settings_type.presets else None))
        for kind, values in zip(kinds, chosen, strict=True)
    ]


@dataclass(frozen=True)
class Outcome:
    """Models that saw nothing from their `task.until` on, judged on `[start, end)`."""

    problem: Problem
    models: list[Model]
    history: History
    start: int
    end: int
    figures: list[Figure]
    protocol: dict[str, Any]

    def frame(self, with_details: bool = False) -> pd.DataFrame:
        """The details are by the length of a source's history, and by probability."""
        frame = pd.DataFrame([one for one in self.figures if with_details or not one.is_detail], columns=Figure._fields)
        frame.attrs["protocol"] = self.protocol
        return charted(frame)

    @property
    def main_metric(self) -> str | None:
        return next((one.metric for one in self.figures if one.metric.startswith(("ndcg", "mrr"))), None)

    def leads(self) -> Iterator[tuple[Figure, Figure, Figure]]:
        """For each trained model: its lead, its own figure and that of the best rule."""
        for lead in (one for one in self.figures if one.metric == LEAD):
            alike = [one for one in self.figures if (one.metric, one.subset) == (self.main_metric, lead.subset)]
            rule = max((one for one in alike if one.model in RULES), key=lambda one: one.value)
            yield lead, next(one for one in alike if one.model == lead.model), rule

    def verdicts(self) -> list[str]:
        return [
            f"{own.model} is {_standing(lead)} "
            f"the best rule, {rule.model}: {own.metric} is {own.value:.3f} against {rule.value:.3f}, "
            f"over {counted(own.cases, 'case')}."
            for lead, own, rule in self.leads()
        ]


@dataclass(frozen=True)
class Backtest:
    contenders: Contenders
    k: int
    split: str | int | None
    negatives: Sequence[str]
    validation: bool = False
    queries: int | None = None
    in_full: bool = True
    new_only: bool = False

    @classmethod
    def brief(cls, models: Contenders, k: int | None, problem: Problem, new_only: bool) -> "Backtest":
        """The main figures, on the last window or the last 15% of events."""
        return cls(
            models,
            min(k or 10, MOST_K),
            1 if problem.task.horizon else "85/0/15",
            [ALL],
            in_full=False,
            new_only=new_only,
        )

    def run(self, problem: Problem) -> Outcome:
        return self.over(problem, *(self._windows(problem) if problem.task.horizon else self._next_events(problem)))

    def over(self, problem: Problem, cut: int, starts: list[int], end: int) -> Outcome:
        """Train until the cut. Judge the windows at `starts`, or the events from the first of them to the end."""
        models, history = self._fit(problem, cut)
        test, seed = problem.events.between(starts[0], end), problem.task.seed
        protocol = self._protocol(problem, cut, starts[0], end)
        if horizon := problem.task.horizon:
            most = self.queries or _WINDOW_QUERIES
            figures = backtest_windows(models, history, starts, self.k, most, seed, self.in_full, self.new_only)
            protocol |= {"horizon": problem.schema.clock.show_duration(horizon), "windows": len(starts)}
        else:
            pairs = _RANKED_PAIRS if self.in_full else _RANKED_PAIRS // 4
            most = self.queries or int(np.clip(pairs // (history.first_received < NEVER).sum(), *_EVENT_QUERIES))
            figures = backtest_next_events(models, history, test, self.negatives, self.k, most, seed, self.new_only)
        if trained := [model for model in models if model.task.classes]:
            figures += backtest_states(trained, history, test, seed)
        elif problem.task.classes:
            logger.warning("States are not measured: these models learn none, or the training part has no labels.")
        return Outcome(problem, models, history, starts[0], end, figures, protocol)

    def run_tgb(self, tgb: TgbSet, options: ProblemOptions) -> Outcome:
        """TGB's own split and negatives. As its rules allow, later events join the history but not the training."""
        reading: dict[str, Any] = {key: value for key, value in options.items() if key in LogOptions.__annotations__}
        log = read_log(tgb.table(), ReadOptions.of(reading))
        rest: dict[str, Any] = {key: value for key, value in options.items() if key not in reading}
        problem, (validation, test) = Problem.read(log, None, **rest), tgb.parts()
        cut, rows = int(log.events.time[validation].min()), validation if self.validation else test
        rows = rows[sample_in_order(len(rows), self.queries or len(rows), np.random.default_rng(problem.task.seed))]
        models, history = self._fit(problem, cut)
        # A rival may be any number up to the largest id, even one that has no events.
        every_id = np.arange(max(int(id) for id in log.nodes.ids.to_pylist()) + 1)
        nodes, numbers = history.nodes.including(pa.array(every_id).cast(pa.large_string()), DESTINATION)

        def rivals(some: Ints) -> list[Ints]:
            return [numbers[ids] for ids in tgb.negatives(rows[some], self.validation)]

        events = log.events[rows]
        figures = list(backtest_listed(models, history.with_nodes(nodes), events, rivals, "tgb", self.k))
        start, end = int(events.time.min()), int(events.time.max()) + problem.grain
        return Outcome(problem, models, history, start, end, figures, self._protocol(problem, cut, start, end))

    def _windows(self, problem: Problem) -> tuple[int, list[int], int]:
        horizon, until = problem.task.horizon, problem.task.until
        assert horizon
        if self.split is None:
            count = max(len(busy_windows(problem.history, until, horizon, 15)) // 5, 1)
        else:
            count = whole_number("With a horizon, --split is the number of test windows, and", self.split, 1, 1000)
        wanted = count * (2 if self.validation else 1)
        starts = busy_windows(problem.history, until, horizon, wanted)
        if len(starts) < wanted:
            raise problem.too_short(f"to hold {wanted} of its windows back")
        return starts[0], starts[:count], starts[count - 1] + horizon

    def _next_events(self, problem: Problem) -> tuple[int, list[int], int]:
        times = problem.events.time
        cuts = [int(times[int(share * len(times))]) for share in _cumulative_shares(str(self.split or "70/15/15"))]
        start, end = (cuts[0], cuts[1]) if self.validation else (cuts[1], problem.task.until)
        if not len(problem.events.between(start, end)):
            raise InputError("The validation part of this --split has no events.")
        return cuts[0], [start], end

    def _fit(self, problem: Problem, cut: int) -> tuple[list[Model], History]:
        """Models that have seen nothing from `cut` on, and the whole history for them to look back on."""
        earlier = problem.before(cut)
        if not earlier.is_long_enough():
            raise problem.too_short("for a backtest")
        models = [earlier.solve(kind, settings) for kind, settings in self.contenders]
        return models, earlier.history.adding(problem.events.between(cut, NEVER))

    def _protocol(self, problem: Problem, cut: int, start: int, end: int) -> dict[str, Any]:
        show = problem.schema.clock.show
        part = "validation" if self.validation else "test"
        return {"part": part, "trained_until": show(cut), "start": show(start), "end": show(end)}


def _standing(lead: Figure) -> str:
    return "clearly ahead of" if lead.low > 0 else "clearly behind" if lead.high < 0 else "not clearly different from"


def _cumulative_shares(split: str) -> tuple[float, float]:
    shares = [float(share) for share in split.split("/")] if re.fullmatch(r"(\d*\.?\d+/){2}\d*\.?\d+", split) else [0]
    if not (shares[0] and shares[-1]):
        raise InputError(f"--split {split} is not three shares, for training, validation and test, as in 70/15/15.")
    return shares[0] / sum(shares), (shares[0] + shares[1]) / sum(shares)
