"""The functions that start from a log of events."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from linkcast.api.folders import load
from linkcast.api.forecaster import Forecaster
from linkcast.api.types import Column, Names, NodeList, Path, Settings, Source
from linkcast.options import DEFAULT_MODEL, OPTIONS, Option, Takes, public

if TYPE_CHECKING:
    import pandas as pd

    from linkcast.data.clock import Duration, Time
    from linkcast.io.reading import EventLog


@public(source=OPTIONS["events"])
def read(
    source: Source,
    *,
    src: Column = None,
    dst: Column = None,
    time: Column = None,
    time_format: str | None = None,
    time_unit: str | None = None,
    timezone: str | None = None,
    where: str | None = None,
    drop_invalid: bool = False,
    split_on: str | None = None,
    encoding: str | None = None,
    sheet: Names | None = None,
    bipartite: bool | None = None,
    edge_features: Names = (),
    label: Column = None,
) -> EventLog:
    """Read a log of events from files, a public data set, a table or a graph.

    Returns:
        The checked events, which `fit`, `forecast`, `evaluate` and `update` take. `to_frame()` shows them.

    Example:
        >>> linkcast.read("orders.csv", src="customer", dst="product", time="date", bipartite=True)
    """
    given = dict(locals())
    from linkcast.io.inputs import as_log
    from linkcast.io.reading import ReadOptions

    return as_log(given.pop("source"), ReadOptions.of(given))


@public(source=Option(Takes.EVENTS, "A log, as `fit` takes it, or a model folder.", "EVENTS_OR_MODEL"))
def info(
    source: Source,
    *,
    src: Column = None,
    dst: Column = None,
    time: Column = None,
    time_format: str | None = None,
    time_unit: str | None = None,
    timezone: str | None = None,
    where: str | None = None,
    drop_invalid: bool = False,
    split_on: str | None = None,
    encoding: str | None = None,
    sheet: Names | None = None,
    bipartite: bool | None = None,
    edge_features: Names = (),
    label: Column = None,
) -> dict[str, Any]:
    """Show how a file is read, or what a model is.

    Returns:
        Plain values: the columns, counts and times, and a log's habits or a model's settings.

    Example:
        >>> linkcast.info("orders.csv")["suggested_horizon"]
    """
    given = {name: value for name, value in locals().items() if name != "source"}
    from linkcast.io.reading import ReadOptions
    from linkcast.lifecycle.summaries import describe_source, model_folder

    options = ReadOptions.of(given)
    if folder := model_folder(source, options):
        return {"name": str(folder)} | load(folder, verify=True).info()
    return describe_source(source, options)


@public()
def fit(
    events: Source,
    *,
    horizon: Duration | None = None,
    model: str = DEFAULT_MODEL,
    until: Time | None = None,
    undirected: bool | None = None,
    node_features: Source | None = None,
    preset: str | None = None,
    settings: Settings | None = None,
    seed: int = 0,
    device: str = "cpu",
    allow_gap: bool = False,
    src: Column = None,
    dst: Column = None,
    time: Column = None,
    time_format: str | None = None,
    time_unit: str | None = None,
    timezone: str | None = None,
    where: str | None = None,
    drop_invalid: bool = False,
    split_on: str | None = None,
    encoding: str | None = None,
    sheet: Names | None = None,
    bipartite: bool | None = None,
    edge_features: Names = (),
    label: Column = None,
) -> Forecaster:
    """Train a model on a log, and keep it with its history.

    Returns:
        The model, to ask, to `update` and to `save`.

    Example:
        >>> model = linkcast.fit("orders.csv", horizon="7d")
        >>> model.save("orders.model")
    """
    given = dict(locals())
    from linkcast.lifecycle.fitting import fit

    return Forecaster(fit(**given))


@public()
def forecast(
    events: Source,
    *,
    horizon: Duration | None = None,
    k: int | str = 10,
    model: str | None = None,
    nodes: NodeList | None = None,
    new_only: bool = False,
    exclude: NodeList | None = None,
    candidates: NodeList | None = None,
    backtest: bool = True,
    until: Time | None = None,
    undirected: bool | None = None,
    node_features: Source | None = None,
    preset: str | None = None,
    settings: Settings | None = None,
    seed: int = 0,
    device: str = "cpu",
    allow_gap: bool = False,
    src: Column = None,
    dst: Column = None,
    time: Column = None,
    time_format: str | None = None,
    time_unit: str | None = None,
    timezone: str | None = None,
    where: str | None = None,
    drop_invalid: bool = False,
    split_on: str | None = None,
    encoding: str | None = None,
    sheet: Names | None = None,
    bipartite: bool | None = None,
    edge_features: Names = (),
    label: Column = None,
) -> pd.DataFrame:
    """Fit, backtest and forecast in one go.

    The backtest fits a second model, which has not seen the end of the log. If no `model` is named and a rule is
    clearly ahead of the default, the forecast is that rule's.

    Returns:
        The rows of `Forecaster.predict`. `attrs["model"]` says whose forecast it is. `attrs["backtest"]` has the rows
        of `evaluate` as dicts, and `attrs["protocol"]` is as there.

    Example:
        >>> lists = linkcast.forecast("orders.csv", horizon="7d", k=5)
        >>> lists.attrs["protocol"]["verdicts"]
    """
    given = dict(locals())
    from linkcast.evaluation.checked_forecast import forecast

    return forecast(**given)


@public(k=replace(OPTIONS["k"], takes=Takes.COUNT, help="The length of the lists. Default: 10.", metavar="N"))
def evaluate(
    events: Source,
    *,
    models: Names | Mapping[str, object] = (DEFAULT_MODEL,),
    horizon: Duration | None = None,
    k: int = 10,
    split: str | int | None = None,
    negatives: Names = (),
    validation: bool = False,
    frozen: bool = False,
    queries: int | None = None,
    predictions: Source = (),
    cases: Path | None = None,
    report: Path | None = None,
    until: Time | None = None,
    undirected: bool | None = None,
    node_features: Source | None = None,
    preset: str | None = None,
    settings: Settings | None = None,
    seed: int = 0,
    device: str = "cpu",
    allow_gap: bool = False,
    src: Column = None,
    dst: Column = None,
    time: Column = None,
    time_format: str | None = None,
    time_unit: str | None = None,
    timezone: str | None = None,
    where: str | None = None,
    drop_invalid: bool = False,
    split_on: str | None = None,
    encoding: str | None = None,
    sheet: Names | None = None,
    bipartite: bool | None = None,
    edge_features: Names = (),
    label: Column = None,
) -> pd.DataFrame:
    """Backtest models beside the simple rules.

    They are fitted on the earlier part of the log, and measured on the later part.

    `models` may be a dict from names of your choice to a model's name, to a pair of that and its settings, or to an
    object of your own. The object's `fit(events)` gets the training events. Then, in order of time, its
    `update(events)`, if it has one, gets the earlier events that it has not seen, and its `score(pairs)` gets rows of
    one time. All are data frames of `src, dst, time`. `score` returns a number for each row, or a data frame with
    `score` and `probability`. `predictions` may be a dict too, of files or data frames.

    Returns:
        A row for each figure: `model, metric, negatives, subset, value, low, high, cases`. The metric `lead` is over
        the best rule. `attrs["protocol"]` has the cuts, the verdicts, the seed, the version, each model's settings,
        the options and a hash of the data.

    Example:
        >>> small = ("hybrid", {"hidden": 32})
        >>> figures = linkcast.evaluate("orders.csv", horizon="7d", models={"usual": "hybrid", "small": small})
        >>> figures.query("metric == 'lead'")
    """
    given = dict(locals())
    from linkcast.evaluation.evaluating import evaluate

    return evaluate(**given)
