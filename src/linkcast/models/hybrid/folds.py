"""The learned parts as they stood at earlier times, so that the ranker trains on no example that they have seen."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from linkcast import cluster
from linkcast.arrays import Ints, sample_in_order
from linkcast.index.history import History
from linkcast.index.lists import Lists
from linkcast.models.contract import Task
from linkcast.models.hybrid.encoder_fitting import fit_encoder
from linkcast.models.hybrid.inputs import Inputs
from linkcast.models.hybrid.sequences import Sequences
from linkcast.models.hybrid.settings import HybridSettings
from linkcast.models.hybrid.table_fitting import fit_tables
from linkcast.parallel import in_parallel
from linkcast.progress import stage
from linkcast.retrieval import evidence
from linkcast.retrieval.allowed import Allowed
from linkcast.retrieval.plan import RetrievalPlan, Wanted
from linkcast.retrieval.tables import Tables

_CUTS = (0, 0.3, 0.55, 0.75, 0.9)  # As quantiles of the examples' times
_ENCODER_SHARE = 0.75  # Of the sequences, that the encoder has at least before its first example
_ENCODER_TOKENS = 50_000
_TRIAL_LISTS = 3000
_ORDER_LEAD = 1.2


@dataclass(frozen=True)
class Folds:
    """`inputs[n]` has learned from what happened before `cuts[n]`, and serves the examples up to the next cut."""

    cuts: Ints
    inputs: list[Inputs]

    @classmethod
    def fit(cls, history: History, base: Inputs, outcomes: Lists, task: Task, settings: HybridSettings) -> "Folds":
        cuts, inputs = np.unique(outcomes.time[(np.array(_CUTS) * len(outcomes)).astype(int)]), list[Inputs]()
        with stage("Learning tables", len(cuts)) as advance:
            for tables in in_parallel(lambda cut: _tables(history, cut, settings.allowed_parts), cuts.tolist()):
                inputs.append(replace(base, tables=tables))
                advance(1)
        folds = cls(cuts, inputs)
        if evidence.SEQUENCE not in settings.allowed_parts or not folds._order_matters(
            history, outcomes, task, settings
        ):
            return folds
        sequences = Sequences.of(history, task.until)
        first = min(int(np.searchsorted(cuts, np.quantile(sequences.times, _ENCODER_SHARE))), len(cuts) - 1)
        if not (sequences.times < cuts[first]).any():
            return folds
        encoder = fit_encoder(sequences, int(cuts[first]), task, settings.effort)
        return cls(cuts, inputs[:first] + [replace(one, encoder=encoder) for one in inputs[first:]])

    def numbers(self, times: Ints) -> Ints:
        return np.searchsorted(self.cuts, times, "right") - 1

    def final(self, history: History, parts: Collection[str], task: Task, settings: HybridSettings) -> Inputs:
        """With only some parts, learned from everything. The last folds' encoder is used up."""
        last, encoder = self.inputs[-1], None
        if last.encoder and evidence.SEQUENCE in parts:
            encoder = fit_encoder(Sequences.of(history, task.until), task.until, task, settings.effort, last.encoder)
        return replace(last, tables=_tables(history, task.until, parts), encoder=encoder).searching_for(parts)

    def _order_matters(self, history: History, outcomes: Lists, task: Task, settings: HybridSettings) -> bool:
        """The encoder takes minutes, so it is tried only where the table of what follows clearly beats habit."""
        if settings.encoder == "always" or len(history) < _ENCODER_TOKENS:
            return settings.encoder == "always"
        rows, last = np.flatnonzero(outcomes.time >= self.cuts[-1]), self.inputs[-1]
        truth = outcomes.take(rows[sample_in_order(len(rows), _TRIAL_LISTS, np.random.default_rng(task.seed))])
        allowed, vectors = Allowed.of(history), last.vectors(history)

        def hits(ranking: str) -> int:
            plan = RetrievalPlan(last.link_plan.limits, (ranking,))
            shared = plan.shared_rankings(history, allowed, int(self.cuts[-1]), task.popular_period(history))
            return int(plan.retrieve(history, vectors, truth, Wanted(shared, allowed, 10)).found_in(truth).sum())

        follows, *others = in_parallel(hits, ("follows", "partner_habit", "partner_place", "popular_lately"))
        return cluster.agreed(follows > _ORDER_LEAD * max(others) + 10)


def _tables(history: History, until: int, parts: Collection[str]) -> Tables:
    if not {evidence.GOES_WITH, evidence.FOLLOWS} & set(parts):
        return Tables.none()
    return fit_tables(Sequences.of(history, until), history.half_lives[-1] / 1.5, parts)
