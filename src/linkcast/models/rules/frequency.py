"""The rule `frequency`, and the choice of its half-life."""

import numpy as np

from linkcast.arrays import Arrays, Floats, Ints, largest, sample_in_order
from linkcast.index.history import History
from linkcast.index.lists import Lists
from linkcast.index.lookups import Graph, span
from linkcast.index.segment import pair_key
from linkcast.index.splits import past_outcomes
from linkcast.jit.decorators import kernel
from linkcast.models import metrics
from linkcast.models.contract import Task
from linkcast.models.rules.base import Rule, shortlist
from linkcast.retrieval.allowed import REPEATED_PAIRS, Allowed

_OCCASIONS = 1024  # Of a pair's latest, that count
_NEGLIGIBLE = 30  # An occasion this many half-lives before a pair's last adds under a billionth.
_HALF_LIVES_TRIED = 16
_TRIAL_WINDOWS, _TRIAL_EVENTS, _TRIAL_LISTS, _TRIAL_K = 8, 50_000, 3000, 10


class Frequency(Rule):
    """The source's partners by their decayed count of occasions, and then the popular destinations.

    An occasion is an instant at which the pair met, however many rows the log has for it.
    """

    name = "frequency"

    @classmethod
    def _constants(cls, history: History, task: Task) -> Arrays:
        """The longest half-life whose NDCG, at the end of the training part, is within noise of the best."""
        tried = np.geomspace(8 * history.half_lives[-1], history.half_lives[0], _HALF_LIVES_TRIED)
        truth, no_rankings = _latest_outcomes(history, task), np.empty((0, 0), np.int64)
        partners = shortlist(history, truth, no_rankings, Allowed.of(history, REPEATED_PAIRS), _TRIAL_K)
        gains = np.array([_ndcg(partners, counts, truth) for counts in _log_counts(history, partners, tried).T])
        losses = gains[gains.sum(axis=1).argmax()] - gains
        is_as_good = losses.sum(axis=1) <= np.sqrt((losses**2).sum(axis=1))  # One standard error, list by list
        return {"half_life": tried[[is_as_good.argmax()]]}

    def _rule(self, history: History, lists: Lists) -> Floats:
        # After a long silence the logarithm itself is huge. Its arcsinh keeps the order, within bounds.
        evidence = np.arcsinh(_log_counts(history, lists, self._weights["half_life"])[:, 0])
        return self._then_popularity(history, lists, evidence)


def _latest_outcomes(history: History, task: Task) -> Lists:
    rng = np.random.default_rng(task.seed)
    if task.horizon:
        return past_outcomes(history, task.until, task.window, _TRIAL_WINDOWS, _TRIAL_LISTS, rng)
    events = history.events()[-min(len(history) // 4 + 1, _TRIAL_EVENTS) :]
    outcomes = history.grouped(events.src, events.dst, events.time)
    return outcomes.take(sample_in_order(len(outcomes), _TRIAL_LISTS, rng))


def _ndcg(lists: Lists, score: Floats, truth: Lists) -> Floats:
    best = np.take_along_axis(lists.padded(lists.dst, -1), largest(lists.padded(score, -np.inf), _TRIAL_K), axis=1)
    return metrics.ndcg(Lists.from_matrix(lists.src, lists.time, best), truth, _TRIAL_K)


def _log_counts(history: History, lists: Lists, half_lives: Floats) -> Floats:
    """For each pair and each half-life, the longest first: log2 of the decayed count, or -inf if they never met."""
    out = np.zeros((len(lists.dst), len(half_lives)))
    _count_occasions(history.graph, *lists.rows(), 1 / half_lives, out)
    return out


@kernel
def _count_occasions(graph: Graph, src: Ints, dst: Ints, time: Ints, rates: Floats, out: Floats) -> None:
    for row in range(len(src)):
        key = pair_key(src[row], dst[row], graph.undirected)
        left, _, last = span(graph.segments, key, time[row])
        occasion = last
        for _ in range(_OCCASIONS):
            if not left or rates[0] * (last - occasion) > _NEGLIGIBLE:
                break
            for scale in range(len(rates)):  # Counted as of the last occasion, so that no count rounds to zero.
                out[row, scale] += np.exp2(rates[scale] * (occasion - last))
            left, _, occasion = span(graph.segments, key, occasion)
        for scale in range(len(rates)):
            count = out[row, scale]
            out[row, scale] = np.log2(count) - rates[scale] * (time[row] - last) if count else -np.inf
