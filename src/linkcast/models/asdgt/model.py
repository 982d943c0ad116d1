"""ASDGT behind the model contract."""

import copy
import threading
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from linkcast.arrays import Arrays, Bools, Floats, Ints
from linkcast.errors import require_known
from linkcast.features.edge_features import EdgeScale
from linkcast.features.timelines import NODE_STATISTICS
from linkcast.index.history import History
from linkcast.index.lists import Lists
from linkcast.models.asdgt.bandit import AdaptiveSampler
from linkcast.models.asdgt.checkpoints import Checkpoints
from linkcast.models.asdgt.fitting import LinkTrainer, fit_states, state_examples
from linkcast.models.asdgt.marks import marked
from linkcast.models.asdgt.moments import Moments
from linkcast.models.asdgt.network import LinkNetwork, StateNetwork
from linkcast.models.asdgt.sampling import STRATEGIES
from linkcast.models.asdgt.sequences import ABSENT, KINDS, Reader, Sequences, input_width
from linkcast.models.asdgt.settings import AsdgtSettings
from linkcast.models.calibration import Calibration
from linkcast.models.contract import CLASSIFY, EDGE_FEATURES, EMBED, EXPLAIN, NEXT_EVENT, WINDOW, Task
from linkcast.models.explanations import Attention
from linkcast.models.partner_states.learning import learn_partner_states
from linkcast.models.partner_states.stored import PartnerStates, without_labels_of
from linkcast.models.ranking import for_moments
from linkcast.models.scores import Scores
from linkcast.models.shortlists import Shortlisting
from linkcast.models.states import Labelled, chances_of
from linkcast.nn.blocks import in_blocks
from linkcast.nn.devices import seeded, single_threaded
from linkcast.nn.training import load_weights, weights_of
from linkcast.retrieval.allowed import Allowed
from linkcast.retrieval.plan import RetrievalPlan, Wanted
from linkcast.retrieval.protocol import SearchLimits
from linkcast.retrieval.vectors import Embedder, Vectors

_SEQUENCE_BLOCK, _PAIR_BLOCK = 64, 1024
_CALIBRATION_LISTS = 450

_contexts_lock = threading.Lock()


class _Encoded(NamedTuple):
    """One view of some moments."""

    embeddings: Floats
    marks: Floats
    codes: Ints
    checkpoints: Ints


class _Everyone(NamedTuple):
    """Nodes that are encoded once for all the lists of one time."""

    time: int
    rows: Ints  # For each node, its row in the views, or -1
    gaps: Floats
    views: list[_Encoded]


@dataclass
class _Context:
    reader: Reader
    vectors: Vectors
    everyone: _Everyone | None = None


class Asdgt(Shortlisting):
    """Adaptive sampling for a dynamic graph transformer.

    Unlike the thesis, by default it marks the tokens of one end that have to do with the other end of a link.
    """

    name = "asdgt"
    abilities = frozenset({WINDOW, NEXT_EVENT, CLASSIFY, EMBED, EXPLAIN, EDGE_FEATURES})
    settings_type = AsdgtSettings
    settings: AsdgtSettings
    sources_at_once = 32

    def __init__(
        self, task: Task, settings: AsdgtSettings, embedder: Embedder, edges: EdgeScale, checkpoints: Checkpoints
    ) -> None:
        self.task, self.settings, self.embedder, self.edges, self.checkpoints = (
            task,
            settings,
            embedder,
            edges,
            checkpoints,
        )
        self.sampler, self.calibration = AdaptiveSampler(settings), Calibration()
        self.plan = RetrievalPlan(SearchLimits.usual(task.horizon))
        widths = input_width(checkpoints, edges), checkpoints.convolved.shape[2]
        with seeded(task.seed):
            self.links = LinkNetwork(*widths, settings)
            self.states = StateNetwork(*widths, task.classes, settings) if task.classes else None
        self.partner_states: PartnerStates | None = None
        self._last_context: _Context | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_last_context": None}

    @classmethod
    def untrained(cls, history: History, task: Task, settings: AsdgtSettings) -> Self:
        embedder = Embedder.fit(history)
        checkpoints = Checkpoints.fit(history, embedder.values(history), task, settings)
        return cls(task, settings, embedder, EdgeScale.fit(history), checkpoints)

    @classmethod
    def fit(cls, history: History, task: Task, settings: AsdgtSettings) -> Self:
        model = cls.untrained(history, task, settings)
        model.link_trainer(history).fit()
        model.learn_states(history)
        if task.horizon:
            offset = -np.log((history.suggestible_since < task.until).sum())  # A score is against one random node.
            model.calibration = Calibration.fit(
                model, history, Calibration.cases(history, task, _CALIBRATION_LISTS), offset
            )
        return model

    def link_trainer(self, history: History) -> LinkTrainer:
        reader, moments = self._context(history).reader, partial(self.moments, history)
        return LinkTrainer(self.links, self.sampler, reader, moments, self.task, self.settings)

    def learn_states(self, history: History) -> None:
        if not (states := self.states):
            return
        states.encoder.load_state_dict(self.links.encoder.state_dict())
        reader, moments = self._context(history).reader, partial(self.moments, history)
        rng, spare = np.random.default_rng([self.task.seed, 1]), copy.deepcopy(states)
        examples = state_examples(history, self.task, rng)

        def teach(network: StateNetwork, some: Labelled) -> None:
            fit_states(network, some, rng, self.sampler.policy(), reader, moments, self.task, self.settings)

        def trial(taught: Ints, judged: Ints) -> Floats:
            teach(spare, examples.take(taught))
            return for_moments(partial(self._chances, spare), history, examples.nodes[judged], examples.times[judged])

        teach(states, examples)
        self.partner_states = PartnerStates.from_arrays(learn_partner_states(history, examples, trial, self.task.seed))

    def _networks(self) -> nn.ModuleDict:
        return nn.ModuleDict({"links": self.links} | ({"states": self.states} if self.states else {}))

    @classmethod
    def restore(cls, task: Task, settings: AsdgtSettings, weights: Arrays) -> Self:
        parts = Embedder.from_arrays(weights), EdgeScale.from_arrays(weights), Checkpoints.from_arrays(weights)
        model = cls(task, settings, *parts)
        model.sampler, model.calibration = (
            AdaptiveSampler(settings, weights["bandit"]),
            Calibration.from_arrays(weights),
        )
        model.plan = RetrievalPlan.from_arrays(weights, "link_search")
        model.partner_states = PartnerStates.from_arrays(weights)
        require_known("input", weights["inputs.node"].tolist(), NODE_STATISTICS)
        load_weights(model._networks(), weights)
        return model

    def weights(self) -> Arrays:
        facts = self.embedder.to_arrays() | self.edges.to_arrays() | self.checkpoints.to_arrays()
        facts |= self.plan.to_arrays("link_search") | {"inputs.node": np.array(NODE_STATISTICS)}
        learnt = {"bandit": self.sampler.bandit.log_weights} | self.calibration.to_arrays()
        learnt |= self.partner_states.to_arrays() if self.partner_states else {}
        return facts | learnt | weights_of(self._networks())

    @classmethod
    def without_nodes(cls, weights: Arrays, gone: Bools) -> Arrays:
        return without_labels_of(weights, gone) | Checkpoints.from_arrays(weights).without_nodes(gone).to_arrays()

    def moments(self, history: History, nodes: Ints, times: Ints) -> Moments:
        return Moments.of(history, nodes, times)

    def candidates(self, history: History, asked: Lists, allowed: Allowed, k: int) -> Lists:
        context, time = self._context(history), int(asked.time[0])
        offered = np.flatnonzero(allowed.since < time)
        if len(offered) > max(self.settings.exhaustive, k):
            shared = self.plan.shared_rankings(history, allowed, time, self.task.popular_period(history))
            wanted = Wanted(shared, allowed, max(self.settings.shortlist, 2 * k))
            return self.plan.retrieve(history, context.vectors, asked, wanted)
        with _contexts_lock:
            held = context.everyone
            if held is None or held.time != time or (held.rows[offered] < 0).any():
                moments, rows = (
                    self.moments(history, offered, np.full(len(offered), time)),
                    np.full(len(allowed.since), -1),
                )
                rows[offered], gaps = moments.rows, np.zeros(len(moments.nodes), np.int64)
                gaps[moments.rows] = moments.gaps
                context.everyone = _Everyone(time, rows, context.reader.time_code(gaps), self._views(history, moments))
        may = allowed.matrix(history, asked.src, time, offered)
        return Lists.from_matrix(asked.src, asked.time, np.where(may, offered, -1))

    def score(self, history: History, lists: Lists) -> Scores:
        context, (_, dst, time) = self._context(history), lists.rows()
        reader, held = context.reader, context.everyone
        sources = self.moments(history, lists.src, lists.time)
        if held and (lists.time == held.time).all() and (held.rows[dst] >= 0).all():
            rows, views = held.rows[dst], held.views
            gaps = held.gaps[rows]
        else:
            destinations = self.moments(history, dst, time)
            rows, views, gaps = (
                destinations.rows,
                self._views(history, destinations),
                reader.time_code(destinations.gaps),
            )
        owners = lists.owners
        ends = np.column_stack([sources.rows[owners], rows])
        gaps = np.stack([reader.time_code(sources.gaps)[owners], gaps], axis=1)
        logits = np.array(
            [self._logits(*both, ends, gaps) for both in zip(self._views(history, sources), views, strict=True)], float
        )
        # The log-odds of the mean probability (Eq. 3.6)
        scores = np.subtract(*(np.logaddexp.reduce(-np.logaddexp(0, sign * logits)) for sign in (-1, 1)))
        return self.calibration.apply(history, lists, self.task, scores)

    def _logits(self, sources: _Encoded, destinations: _Encoded, ends: Ints, gaps: Floats) -> Floats:
        embeddings = np.stack([sources.embeddings[ends[:, 0]], destinations.embeddings[ends[:, 1]]], axis=1)
        marks = np.zeros((len(ends), 2, sources.marks.shape[2]), np.float32)
        if self.links.has_marks:
            for end, (own, other) in enumerate([(sources, destinations), (destinations, sources)]):
                bags = marked(own.codes, own.checkpoints, self.checkpoints, ends[:, end], other.codes[ends[:, 1 - end]])
                with single_threaded():
                    marks[:, end] = self.links.mark_sums(*map(torch.from_numpy, (own.marks, *bags))).numpy()
        return in_blocks(self.links, _PAIR_BLOCK, embeddings, gaps, marks)

    def sequences(self, history: History, nodes: Ints, anchors: Ints, view: int) -> Sequences:
        return self._context(history).reader.read(self.sampler.policy(), nodes, anchors, self.task.seed * 64 + view)

    def _view_numbers(self) -> range:
        return range(1 if self.settings.sampler in ("recent", "all") else self.settings.views)

    def _views(self, history: History, moments: Moments) -> list[_Encoded]:
        width = self.settings.width

        def network(inputs: Tensor, groups: Tensor) -> Tensor:
            encoding = self.links.encoder(inputs, groups)
            return torch.cat([encoding.embeddings, self.links.marks(encoding.tokens).flatten(1)], 1)

        def encode(view: int) -> _Encoded:
            sequences = self.sequences(history, moments.nodes, moments.anchors, view)
            outputs = in_blocks(network, _SEQUENCE_BLOCK, sequences.inputs, sequences.groups)
            marks = outputs[:, width:].reshape(*sequences.codes.shape, self.links.marks.out_features)
            return _Encoded(outputs[:, :width], np.ascontiguousarray(marks), sequences.codes, sequences.checkpoints)

        return [encode(view) for view in self._view_numbers()]

    def embed(self, history: History, nodes: Ints, times: Ints) -> Floats:
        """Each distinct moment is encoded once, so a node whose subgraph is unchanged is only projected (Alg. 3.2)."""
        moments = self.moments(history, nodes, times)
        embeddings = np.mean([view.embeddings for view in self._views(history, moments)], axis=0)
        gaps = self._context(history).reader.time_code(moments.gaps)
        return in_blocks(self.links.projection, _PAIR_BLOCK, embeddings[moments.rows], gaps)

    def classify(self, history: History, nodes: Ints, times: Ints) -> Floats:
        assert self.states
        chances = self._chances(self.states, history, nodes, times)
        return self.partner_states.chances(history, nodes, times, chances) if self.partner_states else chances

    def _chances(self, network: StateNetwork, history: History, nodes: Ints, times: Ints) -> Floats:
        moments, logits = self.moments(history, nodes, times), []
        gaps = self._context(history).reader.time_code(moments.gaps)
        for view in self._view_numbers():
            sequences = self.sequences(history, nodes, moments.anchors[moments.rows], view)
            logits.append(in_blocks(network, _SEQUENCE_BLOCK, sequences.inputs, sequences.groups, gaps))
        chances: Floats = chances_of(np.array(logits) + network.offsets.numpy()).mean(axis=0)
        return chances

    def explain(self, history: History, src: int, dst: int | None, time: int) -> Attention:
        moments = self.moments(history, np.array([src]), np.array([time]))
        sequences = self.sequences(history, moments.nodes, moments.anchors, 0)
        [attention] = in_blocks(
            lambda *both: self.links.encoder(*both).attention, 1, sequences.inputs, sequences.groups
        )
        drawn, [codes], extra = sequences.drawn, sequences.codes, self.settings.global_nodes
        sampled, supers = slice(1, 1 + drawn.nodes.shape[1]), np.maximum(-1 - codes, 0)
        times, counts = np.zeros(len(codes), np.int64), self.checkpoints.sizes[supers]
        times[sampled], counts[sampled] = drawn.times[0], drawn.events[0]
        bandit, strategies = (
            self.sampler.weights(drawn.centre_traits[0]),
            np.full(len(codes), self.settings.sampler, object),
        )
        if bandit:
            credit = drawn.shares[0] * list(bandit.values())
            strategies[sampled] = np.array(STRATEGIES)[credit.argmax(axis=1)]
        holds = np.zeros(len(codes), bool)
        if dst is not None:
            home = self.checkpoints.membership[sequences.checkpoints[0], self.checkpoints.columns(np.array(dst))]
            holds = (codes == dst) | (codes == -1 - home)
        present = codes != ABSENT
        return Attention(
            [*np.array(KINDS)[sequences.kinds[0, present]].tolist(), *["global node"] * extra],
            np.append(np.maximum(codes, -1)[present], [-1] * extra),
            np.append(times[present], [0] * extra),
            np.append(counts[present], [0] * extra),
            [*strategies[present], *[""] * extra],
            attention[np.append(present, [True] * extra)],
            np.append(holds[present], [False] * extra),
            bandit,
        )

    def _context(self, history: History) -> _Context:
        last = self._last_context
        if last is None or last.reader.history is not history:
            vectors = self.embedder.vectors(history)
            self._last_context = last = _Context(Reader(history, vectors.values, self.edges, self.checkpoints), vectors)
        return last
