"""What the report page shows, gathered from a backtest and from further ones at rolling cut-offs."""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from linkcast.api.answering import ListRequest
from linkcast.api.backtests import Backtest, Outcome
from linkcast.api.explaining import explanation
from linkcast.api.summaries import describe_events
from linkcast.arrays import sample_in_order
from linkcast.data.export import write_whole
from linkcast.errors import TooLittleHistoryError
from linkcast.evaluation.figures import ALL, HISTORY_LENGTHS, PROBABILITY_BIN
from linkcast.graph.candidates import Allowed
from linkcast.models.contract import EXPLAIN
from linkcast.report.records import plain_records
from linkcast.report.rendering import render
from linkcast.splits import busy_windows

_CUT_OFFS, _EXAMPLES, _EXAMPLE_LENGTH, _BARS = 3, 3, 5, 80
_FEWEST_IN_BIN = 10
_EVENT_SHARES = (0.7, 0.8, 0.9)


def write_report(path: Path, backtest: Backtest, outcome: Outcome) -> None:
    problem, figures = outcome.problem, plain_records(outcome.frame(with_details=True))
    rolling = _rolling(backtest, outcome) if outcome.main_metric else []
    times, show = problem.events.time, problem.schema.clock.show
    arrivals = np.minimum(outcome.history.first_sent, outcome.history.first_received)
    edges = np.linspace(times[0], times[-1], min(_BARS, len(np.unique(times))) + 1)
    html = render(
        "report.html",
        log={"name": Path(problem.name).name} | describe_events(problem.schema, [problem.events], len(problem.nodes)),
        protocol=outcome.protocol,
        verdicts=outcome.verdicts(),
        figures=figures,
        metric=outcome.main_metric,
        rolling=[(show(cut), some) for cut, some in rolling],
        lengths=list(HISTORY_LENGTHS),
        calibration=_calibration(figures),
        activity={name: np.histogram(t, edges)[0].tolist() for name, t in (("Events", times), ("New nodes", arrivals))},
        cuts=[(cut - times[0]) / max(times[-1] - times[0], 1) for cut, _ in rolling],
        examples=_examples(outcome),
    )
    write_whole(path, lambda file: file.write(html.encode()))


def _rolling(backtest: Backtest, outcome: Outcome) -> list[tuple[int, list[dict[str, Any]]]]:
    """None of them looks past the end of the part that was judged."""
    problem = outcome.problem.before(outcome.end).without_states()
    if horizon := problem.task.horizon:
        periods = [(start, start + horizon) for start in busy_windows(problem.history, outcome.end, horizon, _CUT_OFFS)]
    else:
        times = problem.events.time
        periods = list(
            pairwise(sorted({*(int(times[int(share * len(times))]) for share in _EVENT_SHARES), outcome.end}))
        )
    brief, found = replace(backtest, negatives=[ALL], in_full=False), []
    for start, end in periods:
        with suppress(TooLittleHistoryError):
            figures = brief.over(problem.before(end), start, [start], end).frame()
            found.append(
                (start, plain_records(figures[(figures.metric == outcome.main_metric) & (figures.subset == ALL)]))
            )
    return found


def _calibration(figures: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    bins = {(f["model"], f["subset"], f["metric"]): f for f in figures if f["subset"].startswith(PROBABILITY_BIN)}
    curves: dict[str, list[dict[str, Any]]] = {}
    for (model, subset, metric), figure in bins.items():
        if metric == "came_true" and figure["cases"] >= _FEWEST_IN_BIN:
            curves.setdefault(model, []).append(figure | {"forecast": bins[model, subset, "forecast"]["value"]})
    return curves


def _examples(outcome: Outcome) -> list[dict[str, Any]]:
    model, history, schema = outcome.models[0], outcome.history, outcome.problem.schema
    horizon, test = model.task.horizon, history.events(outcome.start, outcome.end)
    asked = history.partners(outcome.start, outcome.start + horizon) if horizon else test
    examples = []
    for row in sample_in_order(len(asked), _EXAMPLES, np.random.default_rng(model.task.seed)):
        src, time = asked.src[[row]].astype(np.int64), int(asked.time[row])
        request = ListRequest(schema, history, time, _EXAMPLE_LENGTH, src, Allowed.of(history))
        ranking = request.ranking(model)
        if not len(ranking.lists.dst):
            continue
        top = pd.DataFrame(request.columns(ranking)).assign(met=history.meets(*ranking.lists.rows(), horizon or 1))
        evidence = pd.DataFrame()
        if EXPLAIN in model.abilities:
            evidence = explanation(schema, history, model, int(src[0]), int(ranking.lists.dst[0]), time)
        examples.append(
            {
                "src": top.src[0],
                "time": schema.clock.show(time),
                "top": plain_records(top.filter(["rank", "dst", "probability" if horizon else "score", "met"])),
                "evidence": plain_records(
                    evidence.drop(columns=["rank", "score", "probability"], errors="ignore")[:10]
                ),
                "bars": next((name for name in ("effect", "attention", "similarity") if name in evidence), None),
            }
        )
    return examples
