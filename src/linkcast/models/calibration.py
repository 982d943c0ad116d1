"""From a score that ranks one source's destinations to the chance of meeting in the window.

That chance is a product. Whether the source does anything needs no model, so it can be learnt from hundreds of
windows, empty ones too. Whom an active source meets is learnt from the model's own lists in the last busy windows.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from linkcast.arrays import Arrays, Bools, Floats, Ints, runs_of, sample_in_order
from linkcast.features.calendar import Timing, blurred
from linkcast.index.history import History
from linkcast.index.lists import Lists
from linkcast.index.splits import WINDOW_EVENTS, busy_windows, sources_in_windows
from linkcast.models.contract import Model, Task
from linkcast.models.ranking import pair_scores, top_lists
from linkcast.models.scores import Scores
from linkcast.retrieval.allowed import Allowed

_PREFIX = "calibration."
_LEAST_WINDOWS, _MOST_WINDOWS, _ENOUGH_LISTS = 3, 24, 400
_PLACES = np.r_[:10, 12:100:8]  # The places of a list that are learnt from: all that people act on, and some others
_RANDOM_PAIRS = 3  # For each list, to learn what scores below its end are worth
_KNOTS = (0, 0.1, 0.25, 0.4, 0.55, 0.7, 0.8, 0.88, 0.94, 0.97, 0.99, 1)  # As quantiles of the scores
_SOURCE_WINDOWS = 100_000
_LOOKBACKS = (1, 16, 64)  # In horizons
_ATTENDED_WINDOWS = 12

_NEWTON_STEPS = 50
_PRIOR_PRECISION = 0.5

_ANY, _RISING, _FALLING = (-np.inf, np.inf), (0.0, np.inf), (-np.inf, 0.0)
_IN_PROPORTION = (0.0, 1.0)  # At most, for the log of a ratio


@dataclass(frozen=True)
class Calibration:
    """Without arrays, it passes scores through and gives no chances.

    The log-odds that an active source meets a destination are a rising curve of the score, through `knots` and
    `heights`, plus `weights` times the score and the source's traits. Those two have a row each for the probability
    of a known source, for that of an unseen one, and for the chance if active. `fit` makes the rows equal; they differ
    in models converted from format version 1. `activity` gives the log-odds that a known source does anything.
    `level` and `activity_level` weigh how busy the whole log is, for each of the two. Version 1 has neither.
    """

    arrays: Arrays = field(default_factory=dict)

    @staticmethod
    def cases(history: History, task: Task, most: int, share: float = 1) -> Lists:
        """Up to about `most` sources to learn from, in order of time: a `share` of those active in the last windows."""
        assert task.window
        rng, parts = np.random.default_rng(task.seed), list[Lists]()
        for start in reversed(busy_windows(history, task.until, task.window, _MOST_WINDOWS)):
            active = history.partners(start, task.window.after(start), WINDOW_EVENTS).src
            count = min(math.floor(share * len(active) + rng.random()), math.ceil(most / _LEAST_WINDOWS))
            parts.append(Lists.empty(active[sample_in_order(len(active), count, rng)], np.full(count, start)))
            if len(parts) >= _LEAST_WINDOWS and sum(map(len, parts)) >= min(most, _ENOUGH_LISTS):
                break
        return Lists.joined(parts[::-1])

    @classmethod
    def fit(cls, model: Model, history: History, cases: Lists, offset: float | None = None) -> "Calibration":
        """Calibrate a model that is not calibrated yet.

        If its scores plus an `offset` are roughly log-odds, that is the prior, and its log-odds will rise strictly.
        """
        horizon = model.task.horizon
        assert horizon
        lists, score = _scored_pairs(model, history, cases)
        knots = np.unique(np.quantile(score if len(score) else [0.0], _KNOTS, method="lower"))
        ramps = np.clip((score[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
        traits, levels = _traits(history, lists, horizon), _blurred_levels(history, lists, model.task)
        inputs = np.column_stack([score * (offset is not None), np.hstack([traits, levels])[lists.owners], ramps])
        first_ramp = 4 + levels.shape[1]
        prior = np.zeros(inputs.shape[1])
        bounds = [_RISING, _FALLING, _ANY, _ANY, *[_IN_PROPORTION] * levels.shape[1], *[_RISING] * ramps.shape[1]]
        if offset is not None:
            prior[[0, 3]], bounds[0] = (1, offset), (0.1, np.inf)
        met = history.meets(*lists.rows(), end=model.task.window_ends(lists.time)[lists.owners])
        weights = _fit_logistic(inputs, met, prior, bounds)
        arrays = {
            "knots": knots,
            "heights": np.tile(np.append(0, np.cumsum(weights[first_ramp:])), (3, 1)),
            "weights": np.tile(weights[:4], (3, 1)),
            "level": weights[4:first_ramp],
            "level_range": np.quantile(levels if len(levels) else np.zeros((1, levels.shape[1])), [0.05, 0.95], axis=0),
        }
        return cls(arrays | history.cached("activity", lambda: _fit_activity(history, model.task), model.task))

    @classmethod
    def from_arrays(cls, weights: Arrays) -> "Calibration":
        return cls({name.removeprefix(_PREFIX): array for name, array in weights.items() if name.startswith(_PREFIX)})

    def to_arrays(self) -> Arrays:
        return {_PREFIX + name: array for name, array in self.arrays.items()}

    def apply(self, history: History, lists: Lists, task: Task, score: Floats) -> Scores:
        """The log-odds and the chances of each destination, in the order of `score` within each list."""
        if not ((horizon := task.horizon) and self.arrays):
            return Scores(score)
        owners, traits = lists.owners, _traits(history, lists, horizon)
        known, unseen, if_active = (
            np.interp(score, self.arrays["knots"], heights) + row[0] * score + (traits * row[1:]).sum(axis=1)[owners]
            for heights, row in zip(self.arrays["heights"], self.arrays["weights"], strict=True)
        )
        acts = (_activity_traits(history, lists, horizon) * self.arrays["activity"]).sum(axis=1)[owners]
        if "level" in self.arrays and len(lists):
            levels = Timing(task.calendar, horizon).level(history, lists.time)
            # Lists were learnt from a few busy windows, which say nothing of levels unlike their own.
            busier = (levels.clip(*self.arrays["level_range"]) * self.arrays["level"]).sum(axis=1)[owners]
            more_active = (levels * self.arrays["activity_level"]).sum(axis=1)[owners]
            known, unseen, if_active, acts = known + busier, unseen + busier, if_active + busier, acts + more_active
        both = -np.logaddexp(np.logaddexp(-known, -acts), -known - acts)
        # Nothing says how many unseen sources stay away, so a new one is forecast on the assumption that it comes.
        odds = np.where(history.known(lists.src, lists.time)[owners], both, unseen)
        return Scores(odds, _chance(odds), _chance(if_active))


def _chance(log_odds: Floats) -> Floats:
    chance: Floats = np.exp(-np.logaddexp(0, -log_odds))
    return chance


def _scored_pairs(model: Model, history: History, cases: Lists) -> tuple[Lists, Floats]:
    rng, allowed = np.random.default_rng(model.task.seed), Allowed.of(history)
    parts, scores = [cases.take(np.arange(0))], list[Floats]([np.empty(0)])
    for rows in runs_of(cases.time):
        sources, time = cases.src[rows], int(cases.time[rows[0]])
        top = top_lists(model, history, sources, time, int(_PLACES[-1]) + 1, allowed)
        everyone = history.popular(time, model.task.popular_period(history))[0]
        drawn = Lists.from_matrix(sources, cases.time[rows], rng.choice(everyone, (len(rows), _RANDOM_PAIRS)))
        drawn, is_kept = drawn.where(~drawn.found_in(top.lists)), np.isin(top.lists.places, _PLACES)
        parts += [top.lists.where(is_kept), drawn]
        scores += [top.scores.score[is_kept], pair_scores(model, history, drawn).score]
    return Lists.joined(parts), np.concatenate(scores)


def _traits(history: History, lists: Lists, horizon: int) -> Floats:
    """For each list: how long its source has been silent, its events in the last horizon, and 1."""
    sent = history.sent(lists.src, lists.time)
    idle = np.where(sent.events > 0, (lists.time - sent.last) / horizon, 0)
    lately = sent.events - history.sent(lists.src, lists.time - horizon).events
    return np.column_stack([np.log1p(idle), np.log1p(lately), np.ones(len(lists))])


def _activity_traits(history: History, lists: Lists, horizon: int) -> Floats:
    """For each list: 1; whether its source ever sent; its silence; its long-run rate; its windows and events lately."""

    def events(back: int) -> Ints:
        return history.sent(lists.src, lists.time - min(back * horizon, 2**61)).events

    sent = history.sent(lists.src, lists.time)
    idle, age = (np.where(sent.events > 0, (lists.time - since) / horizon, 0) for since in (sent.last, sent.first))
    attended = np.count_nonzero(np.diff([events(back) for back in range(_ATTENDED_WINDOWS + 1)], axis=0), axis=0)
    lately = np.log1p([attended, *(sent.events - events(back) for back in _LOOKBACKS)])
    rate = np.log1p(sent.events) - np.log1p(age)
    return np.column_stack([np.ones(len(lists)), sent.events > 0, np.log1p(idle), rate, *lately])


def _fit_activity(history: History, task: Task) -> Arrays:
    """Weights that never reward silence."""
    assert task.horizon and task.window
    rng = np.random.default_rng(task.seed)
    asked = sources_in_windows(history, task.until, task.window, _LEAST_WINDOWS, _SOURCE_WINDOWS, rng)
    inputs = _activity_traits(history, asked, task.horizon)
    acted = history.acts(asked.src, asked.time, end=task.window_ends(asked.time))
    bounds = [_ANY, _ANY, _FALLING, _RISING, _RISING, *[_RISING] * len(_LOOKBACKS)]
    levels = _blurred_levels(history, asked, task)
    bounds += [_IN_PROPORTION] * levels.shape[1]
    weights = _fit_logistic(np.hstack([inputs, levels]), acted, np.zeros(len(bounds)), bounds)
    return {"activity": weights[: inputs.shape[1]], "activity_level": weights[inputs.shape[1] :]}


def _blurred_levels(history: History, lists: Lists, task: Task) -> Floats:
    return blurred(Timing(task.calendar, task.horizon).level(history, lists.time), np.random.default_rng(task.seed))


def _fit_logistic(inputs: Floats, outcome: Bools, prior: Floats, bounds: list[tuple[float, float]]) -> Floats:
    """Weights within their bounds, which stay near the prior on thin evidence, by Newton's method."""
    from scipy.optimize import lsq_linear  # Slow to import, and only fitting needs it.

    def logits(weights: Floats) -> Floats:
        return (inputs * weights).sum(axis=1)  # type: ignore[no-any-return]

    def loss(weights: Floats) -> float:
        misfit = np.logaddexp(0, np.where(outcome, -1, 1) * logits(weights)).sum()
        return float(misfit + _PRIOR_PRECISION * ((weights - prior) ** 2).sum() / 2)

    weights, least = prior, loss(prior)
    for _ in range(_NEWTON_STEPS):
        chances = _chance(logits(weights))
        # Sums are left to einsum, because BLAS rounds them differently with each number of threads.
        slope = np.einsum("ij,i", inputs, chances - outcome) + _PRIOR_PRECISION * (weights - prior)
        curvature = np.einsum("ij,ik", inputs * (chances * (1 - chances))[:, None], inputs)
        root = np.linalg.cholesky(curvature + _PRIOR_PRECISION * np.eye(len(prior)))
        goal = lsq_linear(root.T, root.T @ weights - np.linalg.solve(root, slope), np.transpose(bounds), "bvls").x
        goal = np.clip(goal, *np.transpose(bounds))
        while (value := loss(goal)) > least + 1e-6:
            goal = (goal + weights) / 2
        weights, least, gain = goal, value, least - value
        if gain < 1e-3:
            break
    return weights
