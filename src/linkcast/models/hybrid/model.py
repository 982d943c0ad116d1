"""The default model."""

from typing import Self

import numpy as np

from linkcast.arrays import Arrays, Bools, Floats, Ints
from linkcast.features.describing import Described
from linkcast.index.history import History
from linkcast.index.lists import Lists
from linkcast.models.contract import CLASSIFY, EDGE_FEATURES, EMBED, EXPLAIN, NEXT_EVENT, WINDOW, Task
from linkcast.models.explanations import TOP_EXPLAINED, Reason, Reasons
from linkcast.models.hybrid.facts import Facts
from linkcast.models.hybrid.frozen import RARITY, SOURCE_INPUTS, Weights, discounted, mean_logits, softplus
from linkcast.models.hybrid.inputs import Inputs, learned_without, silence
from linkcast.models.hybrid.part_facts import PartFacts
from linkcast.models.hybrid.settings import HybridSettings
from linkcast.models.hybrid.shapley import coalitions, shapley_values
from linkcast.models.hybrid.sketches import closest_demonstrations, partner_sketches
from linkcast.models.partner_states.stored import PartnerStates, without_labels_of
from linkcast.models.scores import Ranking, Scores
from linkcast.models.shortlists import Shortlisting
from linkcast.models.states import chances_of
from linkcast.retrieval.allowed import Allowed
from linkcast.retrieval.evidence import SOURCE_ACTIVITY
from linkcast.retrieval.plan import Wanted
from linkcast.retrieval.vectors import Vectors

_MOST_ROWS_AT_ONCE = 1 << 15
_DEMONSTRATIONS_SHOWN = 10


def _unit(vectors: Floats) -> Floats:
    units: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-20)
    return units


class Hybrid(Shortlisting):
    """Retrieves candidates from several kinds of evidence, and ranks them with a network over temporal statistics.

    With a horizon, the score is the log-odds that the pair meets: that the source is active, and then meets this
    destination. Without one, it is the log of how much likelier the pair is to come next than a negative, which is
    mostly the same source with a random destination and now and then any pair that has met. The probability is
    then that of the destination, given that the source acts.
    """

    name = "hybrid"
    abilities = frozenset({WINDOW, NEXT_EVENT, CLASSIFY, EMBED, EXPLAIN, EDGE_FEATURES})
    settings_type = HybridSettings
    settings: HybridSettings

    def __init__(self, task: Task, settings: HybridSettings, arrays: Arrays) -> None:
        self.task, self.settings = task, settings
        self._weights, self._inputs = weights, inputs = Weights(arrays), Inputs.from_arrays(arrays, task)
        self._links = inputs.describer(inputs.link_plan, weights.link_inputs())
        self._parts = {one.evidence for one in self._links.pair.inputs}
        self._states = inputs.describer(inputs.node_plan, weights.state_inputs() - set(inputs.own_state_names))
        self._rankers = weights.rankers(self._links)
        self._activity = weights.perceptron("activity.", "source", SOURCE_INPUTS, self._links.source.names)
        self._classifiers = weights.classifiers(inputs.state_names(self._states))
        self._partner_states = PartnerStates.from_arrays(arrays)

    def __reduce__(self) -> tuple[object, ...]:
        """A copy must use the blocks of the tables, and not copies of them."""
        return type(self), (self.task, self.settings, self.weights())

    @classmethod
    def fit(cls, history: History, task: Task, settings: HybridSettings) -> Self:
        from linkcast.models.hybrid.fitting import fit_weights  # Only training needs torch.

        return cls(task, settings, fit_weights(history, task, settings))

    @classmethod
    def restore(cls, task: Task, settings: HybridSettings, weights: Arrays) -> Self:
        return cls(task, settings, weights)

    def weights(self) -> Arrays:
        return self._weights.arrays

    @classmethod
    def without_nodes(cls, weights: Arrays, gone: Bools) -> Arrays:
        return without_labels_of(weights, gone) | learned_without(weights, gone)

    def candidates(self, history: History, asked: Lists, allowed: Allowed, k: int) -> Lists:
        wanted = self._wanted(history, asked, allowed, k)
        return self._links.plan.retrieve(history, self._vectors(history), asked, wanted)

    def _wanted(self, history: History, asked: Lists, allowed: Allowed, k: int) -> Wanted:
        time, period = int(asked.time[0]), self.task.popular_period(history)
        shared = self._links.plan.shared_rankings(history, allowed, time, period)
        nominees = self._inputs.nominees(history, asked, self._parts)
        return Wanted(shared, allowed, max(self.settings.candidates, 2 * k), nominees)

    def scored_candidates(self, history: History, asked: Lists, allowed: Allowed, k: int) -> Ranking:
        if len(asked) * max(self.settings.candidates, 2 * k) > _MOST_ROWS_AT_ONCE:
            return super().scored_candidates(history, asked, allowed, k)
        wanted = self._wanted(history, asked, allowed, k)
        described = self._links.describe(history, self._vectors(history), asked, wanted)
        return Ranking(described.lists, self._scores(described, *self._presence(history, asked)))

    def score(self, history: History, lists: Lists) -> Scores:
        return self._scores(
            self._links.describe(history, self._vectors(history), lists), *self._presence(history, lists)
        )

    def _presence(self, history: History, asked: Lists) -> tuple[Floats, Floats]:
        """For each source, how to correct the log of its chance of being active: a factor, and a term."""
        if not self.task.horizon:
            return np.ones(len(asked)), np.zeros(len(asked))
        # Nothing says how many unseen sources stay away, so a new one is forecast on the assumption that it comes.
        known = history.known(asked.src, asked.time).astype(float)
        # The network knows nothing of silences longer than any in training, so the chance falls in proportion.
        longest = self._weights.arrays["activity.longest_silence"]
        return known, -known * np.log(np.maximum(silence(history, asked) / longest, 1))

    def _scores(self, described: Described, factors: Floats, terms: Floats) -> Scores:
        sources, pairs, owners = described.sources, described.pairs, described.lists.owners
        logits, activity = mean_logits(self._rankers, sources, owners, pairs), self._activity(sources).astype(float)
        if not self.task.horizon and RARITY not in self._weights.arrays:
            return Scores(discounted(logits, activity[owners]))
        if not self.task.horizon:
            score = discounted(logits + self._weights.arrays[RARITY], activity[owners])
            return Scores(score, np.exp(-softplus(-logits)))
        log_if_active, log_active = -softplus(-logits), terms - factors * softplus(-activity[:, 0])
        log_probability = np.minimum(log_active[owners] + log_if_active, -1e-300)
        odds = log_probability - np.log(-np.expm1(log_probability))
        return Scores(odds, np.exp(log_probability), np.exp(log_if_active))

    def classify(self, history: History, nodes: Ints, times: Ints) -> Floats:
        rows = self._inputs.of_states(self._states, self._vectors(history), history, nodes, times)
        chances = chances_of(np.mean([network(rows) for network in self._classifiers], axis=0, dtype=float))
        return self._partner_states.chances(history, nodes, times, chances) if self._partner_states else chances

    def embed(self, history: History, nodes: Ints, times: Ints) -> Floats:
        vectors = self._vectors(history)
        sketches = partner_sketches(history, vectors, self._inputs.node_plan.limits, nodes, times)
        return _unit(np.hstack([_unit(_unit(sketches).sum(axis=1)), vectors.values[nodes]]))

    def explain(self, history: History, src: int, dst: int | None, time: int) -> Reasons:
        """A pair's effects add up to its score. They start from a typical source with this one's mean candidate."""
        vectors, limits = self._vectors(history), self._links.plan.limits
        ranked = self.top(history, np.array([src]), time, self.settings.candidates // 2, Allowed.of(history)).lists
        chosen = ranked.dst[:TOP_EXPLAINED] if dst is None else np.array([dst])
        asked = Lists.from_matrix(ranked.src, ranked.time, np.append(chosen, ranked.dst)[None])
        described, presence = self._links.describe(history, vectors, asked), self._presence(history, asked)
        usual = described.pairs[len(chosen) :].sum(axis=0) / max(len(ranked.dst), 1)
        shown = closest_demonstrations(history, vectors, limits, src, time, _DEMONSTRATIONS_SHOWN)
        reasons: list[Reason] = []
        for row, node in enumerate(chosen.tolist()):
            facts = Facts(history, vectors, shown, self.task.popular_period(history), src, node, time)
            start, effects = self._effects(described.sources[0], presence, described.pairs[row], usual)
            sentences = facts.sentences() | PartFacts(history, self._inputs, src, node, time, effects).sentences()
            told = sorted((name for name in effects if abs(effects[name]) > 1e-6), key=lambda name: -abs(effects[name]))
            reasons += [Reason(row, name, effects[name], sentences[name]) for name in told]
            reasons.append(
                Reason(row, "baseline", start, lambda _: "a typical source, with a typical candidate of this one")
            )
        scores = self._scores(described, *presence).take(np.arange(len(chosen)))
        return Reasons(chosen, ranked.ranks_of(chosen), scores, reasons, shown)

    def _effects(
        self, source: Floats, presence: tuple[Floats, Floats], pair: Floats, usual_pair: Floats
    ) -> tuple[float, dict[str, float]]:
        """The score of the usual inputs, and each kind of evidence's share of the way from there to this pair's."""
        of_source, of_pair = (
            [one.evidence for one in layout.inputs] for layout in (self._links.source, self._links.pair)
        )
        kinds = list(dict.fromkeys([SOURCE_ACTIVITY, *of_source, *of_pair]))
        holds, (factors, terms) = coalitions(len(kinds)), presence
        is_own, rows = holds[:, 0], np.arange(len(holds))
        usual_source = self._weights.mean("activity.source", SOURCE_INPUTS, self._links.source.names)
        mixed = Described(
            Lists.from_matrix(rows, rows, rows[:, None]),
            np.where(holds[:, list(map(kinds.index, of_source))], source, usual_source),
            np.where(holds[:, list(map(kinds.index, of_pair))], pair, usual_pair),
        )
        scores = self._scores(mixed, np.where(is_own, factors, 1), np.where(is_own, terms, 0)).score
        return float(scores[0]), dict(zip(kinds, shapley_values(scores).tolist(), strict=True))

    def _vectors(self, history: History) -> Vectors:
        return self._inputs.vectors(history)
