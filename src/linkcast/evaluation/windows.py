"""The backtest of window forecasts: at the start of each test window, forecast it, then let it into the history."""

from collections.abc import Iterator, Sequence

import numpy as np

from linkcast import metrics
from linkcast.arrays import Ints, sample_in_order
from linkcast.evaluation.figures import ALL, FIRST_TIME, KNOWN, NEW, REPEATED, Figure, figures_by_subset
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
    with stage("Backtesting", len(models)) as advance:
        for model in models:
            for pairs in wanted if in_full else [NEW_PAIRS if new_only else ANY_PAIR]:
                figures += _list_figures(model, history, wanted[pairs], k, pairs, in_full)
            if in_full:
                figures += _calibration(model, history, *idle_too, k, horizon)
            advance(1)
    return figures


def _forecasts(model: Model, history: History, sources: Ints, times: Ints, k: int | None, pairs: int) -> Ranking:
    allowed = Allowed.of(history, pairs)
    parts = [top_lists(model, history, sources[times == time], int(time), k, allowed) for time in np.unique(times)]
    return Ranking.joined(parts)


def _list_figures(model: Model, history: History, truth: Lists, k: int, pairs: int, in_full: bool) -> Iterator[Figure]:
    """Repeated pairs are ranked among the source's past partners, and first-time pairs among all other nodes."""
    truth = truth.take(np.flatnonzero(truth.sizes))
    if not len(truth):
        return
    known = history.known(truth.src, truth.time)
    subsets = {{ANY_PAIR: ALL, REPEATED_PAIRS: REPEATED, NEW_PAIRS: FIRST_TIME}[pairs]: np.ones(len(truth), bool)}
    if pairs == ANY_PAIR and in_full:
        subsets |= {KNOWN: known, NEW: ~known}
    ranked = _forecasts(model, history, truth.src, truth.time, k, pairs).lists
    values = {f"recall@{k}": metrics.recall(ranked, truth), f"ndcg@{k}": metrics.ndcg(ranked, truth, k)}
    if in_full:
        values["jaccard"] = metrics.jaccard(_forecasts(model, history, truth.src, truth.time, None, pairs).lists, truth)
    for metric, column in values.items():
        groups = history.nodes.hashes[truth.src]
        yield from figures_by_subset((model.name, metric, ALL), metrics.mean_of, [column], groups, subsets)


def _calibration(model: Model, history: History, sources: Ints, times: Ints, k: int, horizon: int) -> Iterator[Figure]:
    lists, scores = _forecasts(model, history, sources, times, k, ANY_PAIR)
    src, dst, time = lists.rows()
    assert scores.probability is not None
    yield from figures_by_subset(
        (model.name, "calibration_error", ALL),
        metrics.calibration_error,
        [scores.probability, history.meets(src, dst, time, horizon)],
        history.nodes.hashes[src],
        {ALL: np.ones(len(src), bool)},
    )
