"""The default model."""

from typing import Self

import numpy as np

from linkcast.arrays import Arrays, Floats, Ints
from linkcast.graph.candidates import Allowed
from linkcast.graph.history import History
from linkcast.graph.lists import Lists
from linkcast.graph.lookups import BOTH, SENDING
from linkcast.graph.profiles import partner_profiles, used_demonstrations
from linkcast.graph.shortlisting import retrieve, retrieve_and_describe
from linkcast.graph.vectors import Vectors
from linkcast.graph.votes import reach_for
from linkcast.models.contract import CLASSIFY, EDGE_FEATURES, EMBED, EXPLAIN, NEXT_EVENT, WINDOW, Ranking, Scores, Task
from linkcast.models.explanations import Demonstrations, Reason, Reasons
from linkcast.models.hybrid import reasons
from linkcast.models.hybrid.frozen import FrozenRanker, discounted, mean_logits, members, perceptron, softplus
from linkcast.models.hybrid.inputs import Inputs, silence
from linkcast.models.hybrid.settings import HybridSettings
from linkcast.models.shortlists import Shortlisting
from linkcast.models.states import chances_of

_MOST_ROWS_AT_ONCE = 1 << 15
_EXPLAINED, _DEMONSTRATIONS_SHOWN = 5, 10


def _unit(vectors: Floats) -> Floats:
    units: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-20)
    return units


class Hybrid(Shortlisting):
    """Retrieves candidates from several kinds of evidence, and ranks them with a network over temporal statistics.

    With a horizon, the score is the log-odds that the pair meets: that the source is active, and then meets this
    destination. Without one, it is the log of how much likelier the pair is to come next than a rival, which is
    mostly the same source with a random destination and now and then any pair that has met.
    """

    name = "hybrid"
    abilities = frozenset({WINDOW, NEXT_EVENT, CLASSIFY, EMBED, EXPLAIN, EDGE_FEATURES})
    settings_type = HybridSettings
    settings: HybridSettings

    def __init__(self, task: Task, settings: HybridSettings, weights: Arrays) -> None:
        self.task, self.settings, self._weights = task, settings, weights
        self._inputs, self._reach = Inputs.from_arrays(weights), reach_for(task.horizon)
        self._rankers, self._activity = FrozenRanker.all_in(weights), perceptron(weights, "activity.")
        self._classifiers = [perceptron(weights, name) for name in members(weights, "classifiers")]

    @classmethod
    def fit(cls, history: History, task: Task, settings: HybridSettings) -> Self:
        from linkcast.models.hybrid.fitting import fit_networks  # Only training needs torch.

        inputs = Inputs.fit(history)
        return cls(task, settings, inputs.to_arrays() | fit_networks(history, inputs, task, settings))

    @classmethod
    def restore(cls, task: Task, settings: HybridSettings, weights: Arrays) -> Self:
        return cls(task, settings, weights)

    def weights(self) -> Arrays:
        return self._weights

    def candidates(self, history: History, asked: Lists, allowed: Allowed, k: int) -> Lists:
        return retrieve(history, self._vectors(history), self._reach, asked, *self._choice(history, asked, allowed, k))

    def _choice(self, history: History, asked: Lists, allowed: Allowed, k: int) -> tuple[Ints, Allowed, int]:
        popular = allowed.popular(history, int(asked.time[0]), self.task.popular_period(history))
        return popular, allowed, max(self.settings.candidates, 2 * k)

    def scored_candidates(self, history: History, asked: Lists, allowed: Allowed, k: int) -> Ranking:
        popular, _, width = self._choice(history, asked, allowed, k)
        if len(asked) * width > _MOST_ROWS_AT_ONCE:
            return super().scored_candidates(history, asked, allowed, k)
        lists, *rows = retrieve_and_describe(
            history, self._vectors(history), self._reach, asked, popular, allowed, width
        )
        sources, pairs = self._inputs.with_edges(history, lists, *rows)
        return Ranking(lists, self._scores(history, lists, sources, lists.owners, pairs))

    def score(self, history: History, lists: Lists) -> Scores:
        sources, pairs = self._inputs.of_lists(history, self._vectors(history), self._reach, lists)
        return self._scores(history, lists, sources, lists.owners, pairs)

    def _scores(self, history: History, asked: Lists, sources: Floats, owners: Ints, pairs: Floats) -> Scores:
        logits, activity = mean_logits(self._rankers, sources, owners, pairs), self._activity(sources).astype(float)
        if not self.task.horizon:
            return Scores(discounted(logits, activity[owners]))
        log_if_active, log_active = -softplus(-logits), -softplus(-activity[:, 0])
        # The network knows nothing of silences longer than any in training, so the chance falls in proportion.
        log_active -= np.log(np.maximum(silence(history, asked) / self._weights["activity.longest_silence"], 1))
        # Nothing says how many unseen sources stay away, so a new one is forecast on the assumption that it comes.
        log_active[~history.known(asked.src, asked.time)] = 0
        log_probability = np.minimum(log_active[owners] + log_if_active, -1e-300)
        odds = log_probability - np.log(-np.expm1(log_probability))
        return Scores(odds, np.exp(log_probability), np.exp(log_if_active))

    def classify(self, history: History, nodes: Ints, times: Ints) -> Floats:
        rows = self._inputs.of_states(history, self._vectors(history), reach_for(None), nodes, times)
        return chances_of(np.mean([network(rows) for network in self._classifiers], axis=0, dtype=float))

    def embed(self, history: History, nodes: Ints, times: Ints) -> Floats:
        vectors = self._vectors(history)
        sketches = partner_profiles(history, vectors, reach_for(None), nodes, times)
        return _unit(np.hstack([_unit(_unit(sketches).sum(axis=1)), vectors.values[nodes]]))

    def explain(self, history: History, src: int, dst: int | None, time: int) -> Reasons:
        """The effects of a pair's reasons add up to its score. They start from the mean of the source's candidates."""
        vectors, names = self._vectors(history), self._inputs.pair_names
        ranked = self.top(history, np.array([src]), time, self.settings.candidates // 2, Allowed.of(history)).lists
        chosen = ranked.dst[:_EXPLAINED] if dst is None else np.array([dst])
        asked = Lists.from_matrix(ranked.src, ranked.time, np.append(chosen, ranked.dst)[None])
        sources, pairs = self._inputs.of_lists(history, vectors, self._reach, asked)
        demonstrations, groups, found = self._demonstrations(history, src, time), reasons.group_of(names), []

        period, usual = self.task.popular_period(history), pairs[len(chosen) :].sum(axis=0) / max(len(ranked.dst), 1)

        def scores(rows: Floats) -> Scores:
            return self._scores(history, asked, sources, np.zeros(len(rows), int), rows)

        for row, node in enumerate(chosen.tolist()):
            start, effects = reasons.shapley_values(lambda rows: scores(rows).score, pairs[row], usual, groups)
            facts = reasons.Facts(history, vectors, self._inputs.edges, demonstrations, period, src, node, time)
            told = zip(reasons.GROUPS, effects.tolist(), facts.words(), strict=True)
            told_with_effect = [Reason(row, name, effect, *words) for name, effect, words in told if abs(effect) > 1e-6]
            found += sorted(told_with_effect, key=lambda reason: -abs(reason.effect))
            found.append(Reason(row, "baseline", start, "a typical candidate of this source", ()))
        places = {node: place for place, node in enumerate(ranked.dst.tolist(), 1)}
        ranks = np.array([places.get(node, 0) for node in chosen.tolist()], int)
        return Reasons(chosen, ranks, scores(pairs[: len(chosen)]), found, demonstrations)

    def _demonstrations(self, history: History, src: int, time: int) -> Demonstrations:
        _, places, likeness = used_demonstrations(history, self._vectors(history), self._reach, src, time)
        best = np.argsort(-likeness.mean(axis=1), kind="stable")[:_DEMONSTRATIONS_SHOWN]
        nodes, cuts, ends = places[best].T
        before = history.walk(nodes, BOTH, cuts, self._reach.profile)
        after = history.walk(nodes, SENDING, ends, self._reach.outcome, since=cuts).others
        is_repeat = np.triu(after[:, :, None] == after[:, None], 1).any(axis=1)
        return Demonstrations(
            Lists.from_matrix(nodes, cuts, before.others),
            ~before.sent[before.others >= 0],
            Lists.from_matrix(nodes, cuts, np.where(is_repeat, -1, after)),
            likeness[best].mean(axis=1),
        )

    def _vectors(self, history: History) -> Vectors:
        return self._inputs.embedder.vectors(history)
