"""Three rules that need no training. Every backtest shows them, as the bar that a model has to clear."""

from abc import abstractmethod
from typing import Self

import numpy as np

from linkcast.arrays import Arrays, Bools, Floats, Ints
from linkcast.graph.candidates import Allowed
from linkcast.graph.history import History
from linkcast.graph.lists import Lists
from linkcast.graph.lookups import ALWAYS
from linkcast.graph.shortlisting import retrieve
from linkcast.graph.vectors import Vectors
from linkcast.graph.votes import Reach
from linkcast.models.contract import Scores, Settings, Task
from linkcast.models.shortlists import Shortlisting
from linkcast.splits import busy_windows, known_sources

_DEPTH = 8192  # Of a source's latest events, searched for its partners
_CALIBRATION_WINDOWS = 3
_CALIBRATION_SOURCES = 2000
_CALIBRATION_BINS = 50


class Rule(Shortlisting):
    """With a horizon, a score's probability is how often such scores came true in the last few windows."""

    def __init__(self, task: Task, settings: Settings, curves: Arrays) -> None:
        self.task, self.settings, self._curves = task, settings, curves

    @abstractmethod
    def _rule(self, history: History, src: Ints, dst: Ints, time: Ints) -> Floats: ...

    @classmethod
    def fit(cls, history: History, task: Task, settings: Settings) -> Self:
        rule = cls(task, settings, {})
        if not task.horizon:
            return rule
        rng, allowed, parts = np.random.default_rng(task.seed), Allowed.of(history), []
        for start in busy_windows(history, task.until, task.horizon, _CALIBRATION_WINDOWS):
            sources = known_sources(history, start, _CALIBRATION_SOURCES, rng)
            parts.append(rule.candidates(history, Lists.empty(sources, np.full(len(sources), start)), allowed, 10))
        src, dst, time = Lists.joined(parts).rows()
        score, met = rule._rule(history, src, dst, time), history.meets(src, dst, time, task.horizon)
        active = history.acts(src, time, task.horizon)
        return cls(
            task, settings, {"all": _rising_curve(score, met), "active": _rising_curve(score[active], met[active])}
        )

    @classmethod
    def restore(cls, task: Task, settings: Settings, weights: Arrays) -> Self:
        return cls(task, settings, weights)

    def weights(self) -> Arrays:
        return self._curves

    def candidates(self, history: History, asked: Lists, allowed: Allowed, k: int) -> Lists:
        popular = allowed.popular(history, int(asked.time[0]), self.task.popular_period(history))
        # Four rankings take turns, so this holds the head of each. It is the same for all usual k, and so are the ties.
        width = 4 * max(k, 100)
        return retrieve(history, Vectors.none(history), Reach(0, max(_DEPTH, width)), asked, popular, allowed, width)

    def score(self, history: History, lists: Lists) -> Scores:
        score = self._rule(history, *lists.rows())
        if not self._curves:
            return Scores(score)
        return Scores(score, np.interp(score, *self._curves["all"]), np.interp(score, *self._curves["active"]))

    def _popularity(self, history: History, dst: Ints, time: Ints) -> Floats:
        recent, total = history.recent_and_total(dst, time, self.task.popular_period(history))
        return np.log1p(recent + total / (total + 1))


class Popularity(Rule):
    """The destinations with the most events lately, and among equals the most events ever."""

    name = "popularity"

    def _rule(self, history: History, src: Ints, dst: Ints, time: Ints) -> Floats:
        return self._popularity(history, dst, time)


class Recency(Rule):
    """The latest partners, in either direction, and then the popular destinations."""

    name = "recency"

    def _rule(self, history: History, src: Ints, dst: Ints, time: Ints) -> Floats:
        last = np.maximum(history.met(src, dst, time).last, history.met(dst, src, time).last)
        # The logarithm of any age is below 44 and of any count below 56, so every partner outranks every stranger.
        return np.where(last > ALWAYS, 100 - np.log(time - last), self._popularity(history, dst, time))


class EdgeBank(Rule):
    """1 for a pair that has met and 0 for any other: EdgeBank with unlimited memory (Poursafaei et al., 2022)."""

    name = "edgebank"

    def _rule(self, history: History, src: Ints, dst: Ints, time: Ints) -> Floats:
        return (history.met(src, dst, time).events > 0).astype(float)


def _rising_curve(score: Floats, outcome: Bools) -> Floats:
    """Points (score, share of outcomes) that never fall, from bins of about equal size."""
    from scipy.optimize import isotonic_regression  # Slow to import, and only fitting needs it.

    if not len(score):
        return np.array([[0.0], [0.5]])
    edges = np.quantile(score, 1 - np.linspace(0, 1, _CALIBRATION_BINS) ** 2, method="lower")
    bins = np.searchsorted(np.unique(edges), score)
    sizes = np.bincount(bins)
    shares = (np.bincount(bins, outcome) + (outcome.sum() + 0.5) / (len(outcome) + 1)) / (sizes + 1)
    return np.stack([np.bincount(bins, score) / sizes, isotonic_regression(shares, weights=sizes).x])
