"""The whole job in one call."""

from collections.abc import Mapping
from typing import Unpack

import pandas as pd

from linkcast.api.answering import ListRequest
from linkcast.api.backtests import Backtest, Outcome, contenders
from linkcast.api.inputs import NodeList
from linkcast.api.problem import Problem, ProblemOptions
from linkcast.api.registry import DEFAULT_MODEL
from linkcast.data.clock import Duration
from linkcast.data.reading import EventLog
from linkcast.data.sources.opening import Source
from linkcast.errors import TooLittleHistoryError
from linkcast.progress import logger
from linkcast.report.notebook import charted


def forecast(
    events: Source | EventLog,
    *,
    horizon: Duration | None = None,
    k: int | str = 10,
    model: str | None = None,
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
    the result, as the records of `evaluate`, and its cut in `attrs["protocol"]`. If no `model` is named
    and a rule is clearly ahead of the default, the forecast is that rule's. `attrs["model"]` says whose it is.
    """
    models = contenders([model or DEFAULT_MODEL], preset, settings)
    problem = Problem.read(events, horizon, **options).without_states()
    problem.note_unused(models[0][0])
    request = ListRequest.read(
        problem.schema, problem.history, problem.task.until, k, nodes, new_only, exclude, candidates
    )
    request.require_fitting_memory()
    if backtest and any(listed is not None for listed in (nodes, exclude, candidates)):
        logger.info("The backtest covers all sources and destinations, not only those chosen.")
    outcome = _outcome(Backtest.brief(models, request.k, problem, new_only), problem) if backtest else None
    kind, chosen = models[0]
    if outcome and model is None:
        for lead, _, rule in outcome.leads():
            if lead.high < 0:
                logger.warning(
                    f"{outcome.verdicts()[0]} So this forecast is the rule's. Give --model {lead.model} to overrule."
                )
                kind, chosen = next(one for one in models if one[0].name == rule.model)
    result = charted(pd.DataFrame(request.answer(problem.solve(kind, chosen))))
    result.attrs = {"model": kind.name}
    if outcome:
        result.attrs |= {"backtest": outcome.frame().to_dict("records"), "protocol": outcome.protocol}
    return result


def _outcome(backtest: Backtest, problem: Problem) -> Outcome | None:
    problem.require_enough_for(backtest.contenders[0][0])
    try:
        if (outcome := backtest.run(problem)).figures:
            return outcome
        logger.warning("No pair meets for the first time at the end of the log, so there is no backtest.")
    except TooLittleHistoryError:
        logger.warning("The log is too short for a backtest, so nothing shows how good this forecast is.")
    return None
