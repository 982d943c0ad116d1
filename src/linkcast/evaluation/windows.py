"""The backtest of window forecasts: at the start of each test window, forecast it, then let it into the history."""

from collections.abc import Iterator, Sequence

import numpy as np

from linkcast import metrics
from linkcast.arrays import Ints, sample_in_order
from linkcast.evaluation.figures import (
    ALL,
    FIRST_TIME,
    KNOWN,
    NEW,
    PROBABILITY_BIN,
    REPEATED,
    Figure,
    by_history_length,
    figures_by_subset,
    leads,
)
from linkcast.graph.candidates import ANY_PAIR, NEW_PAIRS, REPEATED_PAIRS, Allowed
from linkcast.graph.history import History
from linkcast.graph.lists import Lists
from linkcast.models.contract import Model, Ranking
from linkcast.models.ranking import top_lists
from linkcast.progress import stage
from linkcast.splits import known_sources


def backtest_windows(
    models: Sequence[Model],
    history: History,
    starts: Sequence[int],
    k: int,
    most: int,
    seed: int,
    in_full: bool,
    new_only: bool,
) -> list[Figure]:
    """Judge up to `most` active sources in all. Without `in_full`, only the main list measures are taken."""
    horizon, rng = models[0].task.horizon, np.random.default_rng(seed)
    assert horizon
    truth = Lists.joined([history.partners(start, start + horizon) for start in starts])
    truth = truth.take(sample_in_order(len(truth), most, rng))
    repeated = history.met(*truth.rows()).events > 0
    wanted = {ANY_PAIR: truth, REPEATED_PAIRS: truth.where(repeated), NEW_PAIRS: truth.where(~repeated)}
    everyone = [known_sources(history, start, max(most // len(starts), 1), rng) for start in starts]
    idle_too = np.concatenate(everyone), np.repeat(starts, [len(sources) for sources in everyone])

    figures: list[Figure] = []
    with stage("Backtesting", len(wanted) + 1 if in_full else 1) as advance:
        for pairs in wanted if in_full else [NEW_PAIRS if new_only else ANY_PAIR]:
            figures += _list_figures(models, history, wanted[pairs], k, pairs, in_full)
            advance(1)
        for model in models if in_full else []:
            figures += _calibration(model, history, *idle_too, k, horizon)
    return figures


def _forecasts(model: Model, history: History, sources: Ints, times: Ints, k: int | None, pairs: int) -> Ranking:
    allowed = Allowed.of(history, pairs)
    parts = [top_lists(model, history, sources[times == time], int(time), k, allowed) for time in np.unique(times)]
    return Ranking.joined(parts)


def _list_figures(
    models: Sequence[Model], history: History, truth: Lists, k: int, pairs: int, in_full: bool
) -> Iterator[Figure]:
    """Repeated pairs are ranked among the source's past partners, and first-time pairs among all other nodes."""
    truth = truth.take(np.flatnonzero(truth.sizes))
    if not len(truth):
        return
    known = history.known(truth.src, truth.time)
    subsets = {{ANY_PAIR: ALL, REPEATED_PAIRS: REPEATED, NEW_PAIRS: FIRST_TIME}[pairs]: np.ones(len(truth), bool)}
    if pairs == ANY_PAIR and in_full:
        subsets |= {KNOWN: known, NEW: ~known} | by_history_length(history, truth.src, truth.time)
    groups, gains = history.nodes.hashes[truth.src], []
    for model in models:
        ranked = _forecasts(model, history, truth.src, truth.time, k, pairs).lists
        gains.append(metrics.ndcg(ranked, truth, k))
        values = {f"recall@{k}": metrics.recall(ranked, truth), f"ndcg@{k}": gains[-1]}
        if in_full:
            chosen = _forecasts(model, history, truth.src, truth.time, None, pairs).lists
            values["jaccard"] = metrics.jaccard(chosen, truth)
        for metric, column in values.items():
            yield from figures_by_subset((model.name, metric, ALL), metrics.mean_of, [column], groups, subsets)
    if pairs == ANY_PAIR or not in_full:
        yield from leads(models, gains, ALL, next(iter(subsets)), groups)


def _calibration(model: Model, history: History, sources: Ints, times: Ints, k: int, horizon: int) -> Iterator[Figure]:
    lists, scores = _forecasts(model, history, sources, times, k, ANY_PAIR)
    src, dst, time = lists.rows()
    assert scores.probability is not None
    chances, met, groups = scores.probability, history.meets(src, dst, time, horizon), history.nodes.hashes[src]
    labels, everything = (model.name, "calibration_error", ALL), {ALL: np.ones(len(src), bool)}
    yield from figures_by_subset(labels, metrics.calibration_error, [chances, met], groups, everything)
    bins = metrics.calibration_bins(chances)
    subsets = {f"{PROBABILITY_BIN} {number / metrics.CALIBRATION_BINS}": bins == number for number in np.unique(bins)}
    for metric, column in (("forecast", chances), ("came_true", met)):
        yield from figures_by_subset((model.name, metric, ALL), metrics.mean_of, [column], groups, subsets)
