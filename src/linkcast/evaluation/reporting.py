"""What the report page shows, gathered from a backtest and from further ones at rolling cut-offs."""

import copy
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from linkcast.arrays import sample_in_order
from linkcast.data.nodes import DESTINATION, SOURCE
from linkcast.errors import InputError, TooLittleHistoryError
from linkcast.evaluation.backtests import Backtest
from linkcast.evaluation.contenders import Contenders
from linkcast.evaluation.measures.calibration import CALIBRATION_METRICS
from linkcast.evaluation.measures.figures import ALL, HISTORY_LENGTHS, PROBABILITY_BIN
from linkcast.evaluation.measures.outside_cases import UNANSWERED
from linkcast.evaluation.measures.periods import Period
from linkcast.evaluation.outcomes import Outcome
from linkcast.evaluation.outside import OwnModel, Predictions
from linkcast.index.splits import busy_windows
from linkcast.io.export import write_whole
from linkcast.lifecycle.summaries import describe_events
from linkcast.models.contract import EXPLAIN
from linkcast.questions.explanations import explanation
from linkcast.report.records import plain_records
from linkcast.report.rendering import render
from linkcast.retrieval.allowed import ANY_PAIR

_CUT_OFFS, _EXAMPLES, _EXAMPLE_LENGTH, _BARS = 3, 3, 5, 80
_FEWEST_IN_BIN = 10
_EVENT_SHARES = (0.7, 0.8, 0.9)


def rolling_backtests(backtest: Backtest) -> list[Backtest]:
    """One for each cut-off. Users' objects are copied before any is fitted, so that none remembers a later event."""
    fitted: Contenders = {name: one for name, one in backtest.contenders.items() if not isinstance(one, Predictions)}
    brief = replace(backtest, negatives=[ALL], in_full=False, cases_path=None)
    own: Contenders = {name: one for name, one in fitted.items() if isinstance(one, OwnModel)}
    try:
        return [replace(brief, contenders=fitted | copy.deepcopy(own)) for _ in range(_CUT_OFFS)]
    except TypeError as error:
        raise InputError(f"--report fits copies of your models, and copy.deepcopy fails: {error}.") from None


def write_report(path: Path, outcome: Outcome, backtests: list[Backtest]) -> None:
    problem, figures = outcome.problem, plain_records(outcome.frame(with_details=True))
    rolling = _rolling(backtests, outcome) if outcome.main_metric else []
    times, show = problem.events.time, problem.schema.clock.show
    history = outcome.cases.trial.history
    arrivals = np.minimum(history.first_sent, history.first_received)
    edges = np.linspace(times[0], times[-1], min(_BARS, len(np.unique(times))) + 1)
    html = render(
        "report.html",
        log={"name": Path(problem.name).name} | describe_events(problem.schema, [problem.events], len(problem.nodes)),
        protocol=outcome.protocol,
        rules=outcome.cases.trial.rules,
        figures=[figure for figure in figures if figure["metric"] not in CALIBRATION_METRICS],
        totals=_totals(figures),
        metric=outcome.main_metric,
        rolling=[(show(cut), some) for cut, some in rolling],
        lengths=list(HISTORY_LENGTHS),
        calibration=_calibration(figures),
        activity={name: np.histogram(t, edges)[0].tolist() for name, t in (("Events", times), ("New nodes", arrivals))},
        cuts=[(cut - times[0]) / max(times[-1] - times[0], 1) for cut, _ in rolling],
        examples=_examples(outcome),
    )
    write_whole(path, lambda file: file.write(html.encode()))


def _rolling(backtests: list[Backtest], outcome: Outcome) -> list[tuple[int, list[dict[str, Any]]]]:
    """None of them looks past the end of the part that was judged."""
    end = outcome.period.end
    problem = outcome.problem.before(end).without_states()
    if window := problem.task.window:
        stops = [window.after(start) for start in busy_windows(problem.history, end, window, _CUT_OFFS)]
        periods = [(window.after(stop, -1), stop) for stop in stops]  # A period's windows count back from its end.
    else:
        times = problem.events.time
        periods = list(pairwise(sorted({*(int(times[int(share * len(times))]) for share in _EVENT_SHARES), end})))
    found = []
    for backtest, (start, stop) in zip(backtests, periods, strict=False):
        with suppress(TooLittleHistoryError):
            figures = backtest.over(problem.before(stop), start, Period(start, stop)).frame()
            found.append(
                (start, plain_records(figures[(figures.metric == outcome.main_metric) & (figures.subset == ALL)]))
            )
    return found


def _totals(figures: list[dict[str, Any]]) -> dict[str, dict[str, dict[str, Any]]]:
    """Each model's figures of calibration, by metric."""
    totals: dict[str, dict[str, dict[str, Any]]] = {}
    for figure in figures:
        if figure["metric"] in CALIBRATION_METRICS:
            totals.setdefault(figure["model"], {})[figure["metric"]] = figure
    return totals


def _calibration(figures: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    bins = {(f["model"], f["subset"], f["metric"]): f for f in figures if f["subset"].startswith(PROBABILITY_BIN)}
    curves: dict[str, list[dict[str, Any]]] = {}
    for (model, subset, metric), figure in bins.items():
        if metric == "came_true" and figure["cases"] >= _FEWEST_IN_BIN:
            curves.setdefault(model, []).append(figure | {"forecast": bins[model, subset, "forecast"]["value"]})
    return curves


def _examples(outcome: Outcome) -> list[dict[str, Any]]:
    (name, model), trial, schema = next(iter(outcome.models.items())), outcome.cases.trial, outcome.problem.schema
    seen, window, active = trial.seen, trial.task.window, outcome.cases.active
    examples = []
    for row in sample_in_order(len(active), _EXAMPLES, np.random.default_rng(trial.task.seed)):
        lists, scores = trial.top_lists({name: model}, active.take(np.array([row])), _EXAMPLE_LENGTH, ANY_PAIR)[name]
        bars = {"score": scores.score} if scores.probability is None else {"probability": scores.probability}
        top = pd.DataFrame({"rank": lists.places + 1, "dst": schema.ids(seen.nodes, lists.dst, DESTINATION), **bars})
        time = int(lists.time[0])
        met = trial.history.meets(*lists.rows(), end=window.after(time) if window else time + 1)
        top = top.assign(met=met)[scores.score > UNANSWERED]
        if not len(top):
            continue
        evidence = pd.DataFrame()
        if EXPLAIN in model.abilities:
            evidence = explanation(schema, seen, model, int(lists.src[0]), int(lists.dst[0]), time)
        examples.append(
            {
                "model": name,
                "src": schema.ids(seen.nodes, lists.src, SOURCE)[0],
                "time": schema.clock.show(time),
                "top": plain_records(top),
                "evidence": plain_records(
                    evidence.drop(columns=["rank", "score", "probability"], errors="ignore")[:10]
                ),
                "bars": next((name for name in ("effect", "attention", "similarity") if name in evidence), None),
            }
        )
    return examples
