"""The whole job in one call."""

from collections.abc import Mapping
from typing import Unpack

import pandas as pd

from linkcast.api.answering import ListRequest
from linkcast.api.evaluating import Backtest, contenders
from linkcast.api.inputs import NodeList
from linkcast.api.problem import Problem, ProblemOptions
from linkcast.api.registry import DEFAULT_MODEL
from linkcast.data.clock import Duration
from linkcast.data.reading import EventLog
from linkcast.data.sources.opening import Source
from linkcast.errors import TooLittleHistoryError
from linkcast.progress import logger


def forecast(
    events: Source | EventLog,
    *,
    horizon: Duration | None = None,
    k: int | str = 10,
    model: str = DEFAULT_MODEL,
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    nodes: NodeList | None = None,
    new_only: bool = False,
    exclude: NodeList | None = None,
    candidates: NodeList | None = None,
    backtest: bool = True,
    **options: Unpack[ProblemOptions],
) -> pd.DataFrame:
    """`fit` and `predict` in one go, with their options.

    The backtest fits a second model that has not seen the end of the log. Its figures are in `attrs["backtest"]` of
    the result, as the records of `evaluate`, and its cut in `attrs["protocol"]`.
    """
    models = contenders([model], preset, settings)
    problem = Problem.read(events, horizon, **options).without_states()
    problem.note_unused(models[0][0])
    request = ListRequest.read(
        problem.schema, problem.history, problem.task.until, k, nodes, new_only, exclude, candidates
    )
    result = request.answer(problem.solve(*models[0]))
    if backtest:
        if any(listed is not None for listed in (nodes, exclude, candidates)):
            logger.info("The backtest covers all sources and destinations, not only those chosen.")
        try:
            figures = Backtest.brief(models, request.k, problem, new_only).run(problem)
            if figures.empty:
                logger.warning("No pair meets for the first time at the end of the log, so there is no backtest.")
                return result
            result.attrs = {"backtest": figures.to_dict("records"), **figures.attrs}
        except TooLittleHistoryError:
            logger.warning("The log is too short for a backtest, so nothing shows how good this forecast is.")
    return result
