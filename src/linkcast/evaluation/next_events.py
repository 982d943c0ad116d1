"""The backtest of next-event forecasts: each test event is scored on the exact history before it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from linkcast import metrics
from linkcast.arrays import Bools, Floats, Ints, sample_in_order
from linkcast.data.events import Events
from linkcast.evaluation.figures import (
    ALL,
    FIRST_TIME,
    KNOWN,
    NEW,
    REPEATED,
    Figure,
    by_history_length,
    figures_by_subset,
    leads,
)
from linkcast.evaluation.negatives import SAMPLED_NEGATIVES, destinations, draw_negatives
from linkcast.graph.history import History
from linkcast.graph.lists import Lists
from linkcast.graph.lookups import ALWAYS
from linkcast.models.contract import Model
from linkcast.models.ranking import pair_scores
from linkcast.progress import stage

NEGATIVES = (ALL, *SAMPLED_NEGATIVES)

_MOST_SCORED_EVENTS = 50_000
_PAIRS_AT_ONCE = 1 << 20


def backtest_next_events(
    models: Sequence[Model],
    history: History,
    test: Events,
    kinds: Sequence[str],
    k: int,
    most: int,
    seed: int,
    new_only: bool,
) -> list[Figure]:
    """Rank up to `most` test events against all destinations, and score more of them against sampled pairs."""
    trained_until, rng = models[0].task.until, np.random.default_rng(seed)
    if history.undirected:  # Either end may be the one that asks.
        turn = rng.random(len(test)) < 0.5
        test = replace(test, src=np.where(turn, test.dst, test.src), dst=np.where(turn, test.src, test.dst))
    if new_only:
        test = test[history.met(test.src, test.dst, test.time).events == 0]
    scored = test[sample_in_order(len(test), _MOST_SCORED_EVENTS, rng)]
    ranked = test[sample_in_order(len(test), most, rng)]

    figures: list[Figure] = []
    if ALL in kinds:
        figures += _against_all(models, history, ranked, k, new_only)
    if sampled := [kind for kind in SAMPLED_NEGATIVES if kind in kinds]:
        subsets, groups = _subsets(history, scored, trained_until), history.nodes.hashes[scored.src]
        positives = [_scores(model, history, scored.src, scored.dst, scored.time) for model in models]
        with stage("Scoring sampled pairs", len(sampled) * len(models)) as advance:
            for kind in sampled:
                own_rng = np.random.default_rng([seed, NEGATIVES.index(kind)])
                src, dst, found = draw_negatives(kind, history, scored, trained_until, own_rng)
                cases = {name: chosen & found for name, chosen in subsets.items()}
                for model, positive in zip(models, positives, strict=True):
                    columns = [positive, _scores(model, history, src, dst, scored.time)]
                    for metric, measure in (("ap", metrics.average_precision), ("auc", metrics.roc_auc)):
                        figures += figures_by_subset((model.name, metric, kind), measure, columns, groups, cases)
                    advance(1)
    return figures


def _scores(model: Model, history: History, src: Ints, dst: Ints, time: Ints) -> Floats:
    return pair_scores(model, history, Lists.from_rows(src, time, dst)).score


def places_among(model: Model, history: History, events: Events, rivals: Lists) -> Floats:
    true = _scores(model, history, events.src, events.dst, events.time)
    return metrics.ranks(true, rivals, pair_scores(model, history, rivals).score)


def _subsets(history: History, test: Events, trained_until: int) -> dict[str, Bools]:
    repeated = history.met(test.src, test.dst, test.time).events > 0
    known = history.known(test.src, trained_until) & history.known(test.dst, trained_until)
    return {ALL: np.ones(len(test), bool), REPEATED: repeated, FIRST_TIME: ~repeated, KNOWN: known, NEW: ~known}


def _against_all(models: Sequence[Model], history: History, test: Events, k: int, new_only: bool) -> Iterator[Figure]:
    pool = destinations(history)
    places, at_once = np.empty((len(models), len(test))), max(_PAIRS_AT_ONCE // len(pool), 1)
    with stage("Ranking all destinations", len(test)) as advance:
        for start in range(0, len(test), at_once):
            some = test[start : start + at_once]
            rivals = Lists.from_matrix(some.src, some.time, np.tile(pool, (len(some), 1)))
            src, dst, time = rivals.rows()
            last = history.met(src, dst, time + 1).last
            rivals = rivals.where(last == ALWAYS if new_only else last != time)
            for number, model in enumerate(models):
                places[number, start : start + at_once] = places_among(model, history, some, rivals)
            advance(len(some))
    yield from figures_of_places(models, history, test, places, ALL, k, new_only)


def figures_of_places(
    models: Sequence[Model], history: History, test: Events, places: Floats, negatives: str, k: int, new_only: bool
) -> Iterator[Figure]:
    """`places` has a row for each model."""
    subsets, groups = _subsets(history, test, models[0].task.until), history.nodes.hashes[test.src]
    subsets = (
        {FIRST_TIME: subsets[FIRST_TIME]} if new_only else subsets | by_history_length(history, test.src, test.time)
    )
    for model, place in zip(models, places, strict=True):
        for metric, values in (("mrr", 1 / place), (f"hits@{k}", place <= k)):
            yield from figures_by_subset((model.name, metric, negatives), metrics.mean_of, [values], groups, subsets)
    yield from leads(models, list(1 / places), negatives, FIRST_TIME if new_only else ALL, groups)
