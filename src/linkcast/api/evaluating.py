"""`evaluate`: checks its options, and runs the backtest that they ask for."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack

import pandas as pd

from linkcast.api.backtests import MOST_K, Backtest, contenders
from linkcast.api.problem import Problem, ProblemOptions, whole_number
from linkcast.api.registry import DEFAULT_MODEL
from linkcast.api.reporting import write_report
from linkcast.data.clock import Duration
from linkcast.data.export import check_result_path
from linkcast.data.reading import EventLog
from linkcast.data.sources.opening import File, Source
from linkcast.data.sources.public import tgb_set
from linkcast.errors import InputError, require_choice
from linkcast.evaluation.figures import ALL
from linkcast.evaluation.next_events import NEGATIVES
from linkcast.progress import logger

_CHANGING_THE_TASK = ("until", "where", "undirected", "bipartite", "src", "dst", "time")


def evaluate(
    events: Source | EventLog,
    *,
    models: str | Sequence[str] = (DEFAULT_MODEL,),
    horizon: Duration | None = None,
    k: int = 10,
    split: str | int | None = None,
    negatives: str | Sequence[str] = (),
    validation: bool = False,
    queries: int | None = None,
    report: str | os.PathLike[str] | None = None,
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    **options: Unpack[ProblemOptions],
) -> pd.DataFrame:
    """Backtest models beside the rules: `model, metric, negatives, subset, value, low, high, cases`.

    Takes the options of `fit`. `attrs["protocol"]` of the result says where the log was cut.

    Args:
        split: With a horizon, the number of test windows. Without, shares of the events, as in "70/15/15".
        negatives: Without a horizon, any of all, random, historical and inductive. Default: each in turn.
        validation: Measure on the part before the test part, to choose settings without seeing it.
        queries: The most sources, or events, to rank. Beyond it a sample is taken.
        report: Also write an HTML page with charts. It takes three more fits, at rolling cut-offs.
    """
    kinds = [negatives] if isinstance(negatives, str) else list(negatives)
    for kind in kinds:
        require_choice("kind of negatives", kind, NEGATIVES)
    if horizon is not None and set(kinds) - {ALL}:
        raise InputError("--negatives is for next events; windows are ranked among all destinations. Leave one out.")
    backtest = Backtest(
        contenders([models] if isinstance(models, str) else models, preset, settings),
        whole_number("-k", k, 1, MOST_K),
        split,
        kinds or NEGATIVES,
        validation,
        None if queries is None else whole_number("--queries", queries, 1, 10**9),
    )
    if report is not None:
        check_result_path(Path(report), [], (".html", ".htm"))
    is_plain = horizon is None and split is None and not (kinds or any(map(options.get, _CHANGING_THE_TASK)))
    if is_plain and (tgb := tgb_set(events.path if isinstance(events, File) else events)):
        outcome = backtest.run_tgb(tgb, options)
    else:
        outcome = backtest.run(Problem.read(events, horizon, **options))
    if report is not None:
        write_report(Path(report), backtest, outcome)
        logger.info(f"Wrote the report {report}.")
    return outcome.frame()
