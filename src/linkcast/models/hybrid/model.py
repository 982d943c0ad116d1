"""The default model."""

from typing import Self

import numpy as np
from torch import nn

from linkcast.arrays import Arrays, Floats
from linkcast.graph.candidates import Allowed, retrieve
from linkcast.graph.evidence import reach_for
from linkcast.graph.history import History
from linkcast.graph.lists import Lists
from linkcast.graph.statistics import PAIR_STATISTICS, SOURCE_STATISTICS, describe
from linkcast.graph.vectors import Embedder, Vectors
from linkcast.models.contract import Scores, Task
from linkcast.models.hybrid.examples import activity_examples, pair_examples
from linkcast.models.hybrid.fitting import fit_activity, fit_rankers
from linkcast.models.hybrid.network import Activity, Ranker
from linkcast.models.hybrid.settings import HybridSettings
from linkcast.models.shortlists import Shortlisting
from linkcast.training import choose_device, load_weights, seeded, weights_of

_ACTIVITY_WIDTH = 32


def _silence(history: History, lists: Lists) -> Floats:
    return (lists.time - history.last_active(lists.src, lists.time)).astype(float)


class Hybrid(Shortlisting):
    """Retrieves candidates from several kinds of evidence, and ranks them with a network over temporal statistics.

    With a horizon, the score is the log-odds that the pair meets: that the source is active, and then meets this
    destination. Without one, it is the log of how much likelier the destination is to come next than a random one.
    """

    name = "hybrid"
    settings_type = HybridSettings
    settings: HybridSettings

    def __init__(self, task: Task, settings: HybridSettings, embedder: Embedder) -> None:
        self.task, self.settings, self._embedder = task, settings, embedder
        self._reach = reach_for(task.horizon)
        with seeded(task.seed):
            self._rankers = [
                Ranker(len(SOURCE_STATISTICS), len(PAIR_STATISTICS), settings.hidden) for _ in range(settings.members)
            ]
            self._activity = Activity(len(SOURCE_STATISTICS), _ACTIVITY_WIDTH)
        self._networks = nn.ModuleDict({"rankers": nn.ModuleList(self._rankers), "activity": self._activity})
        self._last_vectors: tuple[History, Vectors] | None = None

    @classmethod
    def fit(cls, history: History, task: Task, settings: HybridSettings) -> Self:
        rng = np.random.default_rng(task.seed)
        device, model = choose_device(task.device), cls(task, settings, Embedder.fit(history))
        fit_rankers(
            model._rankers, pair_examples(history, model._embedder, task, settings, rng), task, settings, device
        )
        if task.horizon:
            asked, statistics, acted = activity_examples(history, model._vectors(history), task, settings, rng)
            fit_activity(model._activity, asked.time, statistics, acted, task, settings)
            model._activity.longest_silence.fill_(max(_silence(history, asked).max(), task.horizon))
        return model

    @classmethod
    def restore(cls, task: Task, settings: HybridSettings, weights: Arrays) -> Self:
        model = cls(task, settings, Embedder.from_arrays(weights))
        load_weights(model._networks, weights)
        return model

    def weights(self) -> Arrays:
        return self._embedder.to_arrays() | weights_of(self._networks)

    def candidates(self, history: History, asked: Lists, allowed: Allowed, k: int) -> Lists:
        popular = allowed.popular(history, int(asked.time[0]), self.task.popular_period(history))
        width = max(self.settings.candidates, 2 * k)
        return retrieve(history, self._vectors(history), self._reach, asked, popular, allowed, width)

    def score(self, history: History, lists: Lists) -> Scores:
        sources, pairs = describe(history, self._vectors(history), self._reach, lists)
        owners = lists.owners
        logits = np.mean([ranker.logits(sources, owners, pairs) for ranker in self._rankers], axis=0, dtype=float)
        if not self.task.horizon:
            return Scores(logits)
        log_if_active = -np.logaddexp(0, -logits)
        log_active = -np.logaddexp(0, -self._activity.logits(sources).astype(float))
        # The network knows nothing of silences longer than any in training, so the chance falls in proportion.
        log_active -= np.log(np.maximum(_silence(history, lists) / self._activity.longest_silence.item(), 1))
        # Nothing says how many unseen sources stay away, so a new one is forecast on the assumption that it comes.
        log_active[~history.known(lists.src, lists.time)] = 0
        log_probability = np.minimum(log_active[owners] + log_if_active, -1e-300)
        odds = log_probability - np.log(-np.expm1(log_probability))
        return Scores(odds, np.exp(log_probability), np.exp(log_if_active))

    def _vectors(self, history: History) -> Vectors:
        last = self._last_vectors
        if last is None or last[0] is not history:
            self._last_vectors = last = history, self._embedder.vectors(history)
        return last[1]
