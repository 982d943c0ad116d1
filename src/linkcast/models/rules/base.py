"""What the rules share: a shortlist of partners and popular nodes, and probabilities from past windows."""

from abc import abstractmethod
from typing import Self

import numpy as np

from linkcast.arrays import Arrays, Floats, Ints
from linkcast.index.history import History
from linkcast.index.lists import Lists
from linkcast.models.calibration import Calibration
from linkcast.models.contract import Settings, Task
from linkcast.models.scores import Scores
from linkcast.models.shortlists import Shortlisting
from linkcast.retrieval.allowed import Allowed
from linkcast.retrieval.plan import Wanted, partners_and
from linkcast.retrieval.popular import popular_rankings

USUAL_K = 100

_ABOVE_POPULARITY = 100  # The logarithm of any count is below 56.
_DEPTH = 8192  # Of a source's latest events, searched for its partners
_CALIBRATION_LISTS = 1500


class Rule(Shortlisting):
    """With a horizon, a score's probability is how often such scores came true in past windows."""

    def __init__(self, task: Task, settings: Settings, weights: Arrays) -> None:
        self.task, self.settings, self._weights = task, settings, weights
        self._calibration = Calibration.from_arrays(weights)

    @abstractmethod
    def _rule(self, history: History, lists: Lists) -> Floats: ...

    @classmethod
    def _constants(cls, history: History, task: Task) -> Arrays:
        """What the rule takes from the training part."""
        return {}

    @classmethod
    def fit(cls, history: History, task: Task, settings: Settings) -> Self:
        rule = cls(task, settings, cls._constants(history, task))
        if not task.horizon:
            return rule
        calibration = Calibration.fit(rule, history, Calibration.cases(history, task, _CALIBRATION_LISTS))
        return cls(task, settings, rule.weights() | calibration.to_arrays())

    @classmethod
    def restore(cls, task: Task, settings: Settings, weights: Arrays) -> Self:
        return cls(task, settings, weights)

    def weights(self) -> Arrays:
        return self._weights

    def candidates(self, history: History, asked: Lists, allowed: Allowed, k: int) -> Lists:
        popular = popular_rankings(history, allowed, int(asked.time[0]), self.task.popular_period(history))
        return shortlist(history, asked, popular, allowed, k)

    def score(self, history: History, lists: Lists) -> Scores:
        return self._with_chances(history, lists, self._rule(history, lists))

    def _with_chances(self, history: History, lists: Lists, score: Floats) -> Scores:
        return self._calibration.apply(history, lists, self.task, score)._replace(score=score)

    def _popularity(self, history: History, lists: Lists) -> Floats:
        _, dst, time = lists.rows()
        recent, total = history.recent_and_total(dst, time, self.task.popular_period(history))
        return np.log1p(recent + total / (total + 1))

    def _then_popularity(self, history: History, lists: Lists, evidence: Floats) -> Floats:
        """Pairs by their evidence, which is -inf for none and otherwise within 44 of 0; then the rest by popularity."""
        score, has_none = _ABOVE_POPULARITY + evidence, np.isneginf(evidence)
        score[has_none] = self._popularity(history, lists.where(has_none))
        return score


def shortlist(history: History, asked: Lists, popular: Ints, allowed: Allowed, k: int) -> Lists:
    """Each source's latest and commonest partners, and the head of each ranking in `popular`."""
    # Four rankings take turns, so this holds the head of each. It is the same for all usual k, and so are the ties.
    width = 4 * max(k, USUAL_K)
    return partners_and(history, asked, Wanted(popular, allowed, width), max(_DEPTH, width))
