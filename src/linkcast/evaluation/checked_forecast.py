"""`forecast`: a fit, a backtest that may overrule it, and top lists."""

import logging
import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from linkcast.errors import InputError, TooLittleHistoryError
from linkcast.evaluation.backtests import Backtest
from linkcast.evaluation.contenders import BuiltIn, contenders, refuse_unused
from linkcast.evaluation.outcomes import Outcome
from linkcast.io.inputs import NodeList
from linkcast.io.sources.opening import Source
from linkcast.lifecycle.problem import Problem
from linkcast.options import DEFAULT_MODEL
from linkcast.progress import logger
from linkcast.questions.asking import Asking
from linkcast.questions.links import ListRequest


def forecast(
    events: Source,
    k: int | str,
    model: str | None,
    preset: str | None,
    settings: Mapping[str, object] | None,
    nodes: NodeList | None,
    new_only: bool,
    exclude: NodeList | None,
    candidates: NodeList | None,
    backtest: bool,
    **options: Any,
) -> pd.DataFrame:
    if options.get("label") is not None:
        raise InputError("A forecast of partners does not use --label. Leave it out, or give it to fit for classify.")
    name = DEFAULT_MODEL if model is None else model
    models = contenders([name], preset, settings)
    refuse_unused(models, options)
    built_in = {name: one for name, one in models.items() if isinstance(one, BuiltIn)}
    problem = Problem.read(events, **options).without_states()
    problem.note_unused(built_in[name].kind)
    problem.require_enough_for(built_in[name].kind)
    until = problem.task.until
    asking = Asking(problem.schema, problem.history, problem.task.window, until, until, problem.answers_from)
    request = ListRequest.read(asking, k, nodes, new_only, exclude, candidates)
    request.require_fitting_memory()
    if backtest and any(listed is not None for listed in (nodes, exclude, candidates)):
        logger.info("The backtest covers all sources and destinations, not only those chosen.")
    outcome = _outcome(Backtest.brief(models, request.k, problem, new_only), problem) if backtest else None
    if outcome:
        name = _heeding_verdict(outcome, name, may_fall_back=model is None)
    result = request.answer(problem.solve(*built_in[name]))
    result.attrs = {"model": name}
    if outcome:
        result.attrs |= {"backtest": outcome.frame().to_dict("records"), "protocol": outcome.protocol}
    return result


def _heeding_verdict(outcome: Outcome, name: str, may_fall_back: bool) -> str:
    """The model to forecast with. A lead that has too few cases has no interval, so it is never clearly behind."""
    for (lead, _, rule), verdict in zip(outcome.leads(), outcome.verdicts(), strict=True):
        if may_fall_back and lead.high < 0:
            logger.warning(f"{verdict} So this forecast is the rule's. Give --model {name} to overrule.")
            return rule.model
        logger.log(logging.WARNING if math.isnan(lead.high) else logging.INFO, verdict)
    return name


def _outcome(backtest: Backtest, problem: Problem) -> Outcome | None:
    try:
        if (outcome := backtest.run(problem)).figures:
            return outcome
        logger.warning("No pair meets for the first time at the end of the log, so there is no backtest.")
    except TooLittleHistoryError:
        logger.warning("The log is too short for a backtest, so nothing shows how good this forecast is.")
    return None
