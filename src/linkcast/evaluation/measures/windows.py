"""The backtest of window forecasts: at the start of each test window, forecast it, then let it into the history."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linkcast.arrays import sample_in_order
from linkcast.evaluation.measures.calibration import calibration_figures
from linkcast.evaluation.measures.figures import (
    ALL,
    CANDIDATE_RECALL,
    FIRST_TIME,
    KNOWN,
    NEW,
    REPEATED,
    Figure,
    by_history_length,
    figures_by_subset,
    leads,
)
from linkcast.evaluation.measures.outside_cases import Answers, all_allowed
from linkcast.evaluation.measures.periods import MOST_WINDOWS, Period
from linkcast.evaluation.measures.trial import Models, Trial
from linkcast.index.lists import Lists
from linkcast.index.splits import busy_windows, known_sources
from linkcast.models import metrics
from linkcast.progress import stage
from linkcast.retrieval.allowed import ANY_PAIR, NEW_PAIRS, REPEATED_PAIRS, Allowed

_MOST_CALIBRATED_WINDOWS = 400
_SUBSETS = {ANY_PAIR: ALL, REPEATED_PAIRS: REPEATED, NEW_PAIRS: FIRST_TIME}


@dataclass(frozen=True)
class WindowCases:
    trial: Trial
    active: Lists  # Sources that act in a window, with their true partners
    known: Lists  # Sources in any window, idle ones and empty windows too, to judge probabilities by

    @classmethod
    def draw(cls, trial: Trial, period: Period, most: int) -> "WindowCases":
        """Up to `most` of each."""
        history, window, rng = trial.history, trial.task.window, np.random.default_rng(trial.task.seed)
        assert window
        count = -window.count(period.end, period.start)
        busy = busy_windows(history, period.end, window, min(count, MOST_WINDOWS))
        active = Lists.joined([history.partners(start, window.after(start)) for start in busy if start >= period.start])
        active = active.take(sample_in_order(len(active), most, rng))
        starts = window.after(period.end, sample_in_order(count, min(most, _MOST_CALIBRATED_WINDOWS), rng) - count)
        starts = starts if trial.in_full else starts[:1]
        known = [known_sources(trial.seen, start, most // len(starts), rng) for start in starts.tolist()]
        return cls(trial, active, Lists.empty(np.concatenate(known), np.repeat(starts, list(map(len, known)))))

    def pairs(self) -> Iterator[Lists]:
        for asked in (self.active, self.known):
            yield from all_allowed(self.trial.seen, asked.src, asked.time, Allowed.of(self.trial.seen))

    def figures(self, models: Models) -> list[Figure]:
        trial, truth = self.trial, self.active
        repeated = trial.seen.met(*truth.rows()).events > 0
        wanted = {ANY_PAIR: truth, REPEATED_PAIRS: truth.where(repeated), NEW_PAIRS: truth.where(~repeated)}
        figures: list[Figure] = []
        with stage("Backtesting", len(wanted) + 1 if trial.in_full else 1) as advance:
            for pairs in wanted if trial.in_full else [NEW_PAIRS if trial.new_only else ANY_PAIR]:
                figures += self._of_lists(models, wanted[pairs], pairs)
                advance(1)
            if trial.in_full:
                figures += self._of_probabilities(models)
        return figures

    def _of_lists(self, models: Models, truth: Lists, pairs: int) -> Iterator[Figure]:
        """Repeated pairs are ranked among the source's past partners, and first-time pairs among all other nodes."""
        trial, seen, k, truth = self.trial, self.trial.seen, self.trial.k, truth.take(np.flatnonzero(truth.sizes))
        if not len(truth):
            return
        subsets, groups = {_SUBSETS[pairs]: np.ones(len(truth), bool)}, seen.nodes.hashes[truth.src]
        if pairs == ANY_PAIR and trial.in_full:
            known = seen.known(truth.src, truth.time)
            subsets |= {KNOWN: known, NEW: ~known} | by_history_length(seen, truth.src, truth.time)
        ranked = trial.top_lists(models, truth, k, pairs)
        gains = {name: metrics.ndcg(top.lists, truth, k) for name, top in ranked.items()}
        values = {f"recall@{k}": {name: metrics.recall(top.lists, truth) for name, top in ranked.items()}}
        values[f"ndcg@{k}"] = gains
        if trial.in_full:
            sized = {name: model for name, model in models.items() if not isinstance(model, Answers)}
            sets = trial.top_lists(sized, truth, None, pairs)
            values["jaccard"] = {name: metrics.jaccard(chosen.lists, truth) for name, chosen in sets.items()}
            values[CANDIDATE_RECALL] = trial.candidate_recalls(models, truth, pairs)
        for name in models:
            for metric, own in values.items():
                if name in own:
                    yield from figures_by_subset((name, metric, ALL), metrics.mean_of, [own[name]], groups, subsets)
        if pairs != REPEATED_PAIRS:
            yield from leads(gains, trial.rules, ALL, _SUBSETS[pairs], groups)

    def _of_probabilities(self, models: Models) -> Iterator[Figure]:
        history, task = self.trial.history, self.trial.task
        for name, (lists, scores) in self.trial.top_lists(models, self.known, self.trial.k, ANY_PAIR).items():
            if scores.probability is not None:
                src, dst, time = lists.rows()
                met = history.meets(src, dst, time, end=task.window_ends(lists.time)[lists.owners])
                yield from calibration_figures(name, scores.probability, met, history.nodes.hashes[src])
