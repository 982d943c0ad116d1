"""SimpleDyG behind the model contract."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from linkcast import cluster
from linkcast.arrays import Arrays, Bools, Floats, Ints, runs_of
from linkcast.index.history import History
from linkcast.index.lists import Lists
from linkcast.index.lookups import ALWAYS, NEVER
from linkcast.models.calibration import Calibration
from linkcast.models.contract import EMBED, WINDOW, Model, Task
from linkcast.models.rag4dyg.decoding import Decoding
from linkcast.models.rag4dyg.encoder import Encoder, Lexicon, blocks
from linkcast.models.rag4dyg.fusion import Retrieved
from linkcast.models.rag4dyg.generator import Generator
from linkcast.models.rag4dyg.sequences import SPECIALS, Lines, Shape
from linkcast.models.rag4dyg.settings import BackboneSettings
from linkcast.models.rag4dyg.stages import Stage, fit_generator, training_lines
from linkcast.models.scores import Ranking, Scores
from linkcast.nn.devices import choose_device, seeded, single_threaded
from linkcast.nn.training import load_weights, weights_of
from linkcast.retrieval.allowed import Allowed
from linkcast.retrieval.plan import Wanted, partners_and
from linkcast.retrieval.popular import popular_rankings
from linkcast.retrieval.vectors import Embedder

_MOST_HELD_OUT = 2000
_HELD_OUT_SHARE = 0.05  # The most that training does without
_LEAST_SPARE, _SPARE_DEPTH = 100, 1024  # The same for all usual k, and so are the ties
_TOKEN_TABLES = (".ids", "generator.bias", "augmentation.output", "augmentation.output_bias")  # By how their names end
contexts_lock = threading.Lock()


@contextmanager
def answering() -> Iterator[None]:
    with single_threaded(), torch.no_grad():
        yield


@dataclass
class _Context:
    """What has been worked out from one history."""

    history: History
    lexicon: Lexicon
    layer: tuple[Tensor, Tensor]


class SimpleDyG(Model):
    """A decoder-only transformer that reads a node's history and writes its next window (Wu, Fang and Liao, 2024).

    By default it differs from the paper: it learns from every window, counts time back from the query, and can copy.
    """

    name = "simpledyg"
    abilities = frozenset({WINDOW, EMBED})
    settings_type = BackboneSettings
    settings: BackboneSettings
    sources_at_once = 512  # Enough to fill blocks of each length

    def __init__(self, task: Task, settings: Any, embedder: Embedder, facts: Arrays) -> None:
        """`facts` are what `untrained` takes from the log besides weights."""
        assert task.horizon
        self.task, self.settings, self.embedder, self.facts = task, settings, embedder, facts
        self.shape = Shape(task.horizon, settings.history, settings.outcome, int(facts["origin"][0]))
        with seeded(task.seed):
            encoder = self._encoder((settings.layers, settings.width, settings.heads))
            self.generator = Generator(encoder, settings.copy != "nothing").eval()
        self.calibration = Calibration()
        self._last_context: _Context | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_last_context": None}

    def _encoder(self, size: tuple[int, int, int]) -> Encoder:
        tokens, features = SPECIALS + len(self.facts["vocabulary"]), int(self.facts["features"][0])
        return Encoder(tokens, features, self.shape, size, self.settings)

    @classmethod
    def fit(cls, history: History, task: Task, settings: BackboneSettings) -> Self:
        model, lines, held_out = cls.untrained(history, task, settings)
        model.learn(history, lines)
        model.calibration = Calibration.fit(model, history, held_out, offset=0)
        return model

    @classmethod
    def untrained(cls, history: History, task: Task, settings: BackboneSettings) -> tuple[Self, Lines, Lists]:
        """A model, its training lines, and some of the latest that are kept back to calibrate probabilities."""
        assert task.horizon
        embedder = Embedder.fit(history)
        by_events = history.popular(task.until, task.horizon)[1]
        first_window = task.until + (history.start - task.until) // task.horizon * task.horizon
        vocabulary = by_events[history.known(by_events, task.until)][: settings.vocabulary]
        facts = {
            "vocabulary": vocabulary,
            "events": history.received(vocabulary, task.until).events,
            "origin": np.array([ALWAYS if settings.time_tokens == "relative" else first_window]),
            "features": np.array([embedder.width]),
        }
        model = cls(task, settings, embedder, facts)
        lines = training_lines(history, task, model.shape, settings)
        most = min(int(_HELD_OUT_SHARE * len(lines)), _MOST_HELD_OUT)
        # The more windows there are, the less any one of them is missed, and the more of it calibration needs.
        share_of_window = float(np.clip(len(runs_of(lines.time)) / 300, 0.1, 1 / 3))
        held_out = Calibration.cases(history, task, most, share_of_window)
        kept = np.ones(len(lines), bool)
        for rows in runs_of(held_out.time):
            kept &= (lines.time != held_out.time[rows[0]]) | ~np.isin(lines.src, held_out.src[rows])
        return model, lines[kept], held_out

    def learn(self, history: History, lines: Lines) -> None:
        with self._training(history, 0) as step:
            schedule = self.settings.epochs, self.settings.learning_rate
            fit_generator("Training the backbone", self.generator, lines, None, schedule, step)

    @contextmanager
    def _training(self, history: History, stage: int) -> Iterator[Stage]:
        device, lexicon = choose_device(self.task.device), self._lexicon(history)
        with seeded(3 * self.task.seed + stage + (cluster.rank() << 20), device):
            yield Stage(self.settings, lexicon, lexicon.to(device), np.random.default_rng([self.task.seed, stage]))
        self._last_context = None

    def _networks(self) -> nn.ModuleDict:
        return nn.ModuleDict({"generator": self.generator})

    @classmethod
    def restore(cls, task: Task, settings: BackboneSettings, weights: Arrays) -> Self:
        facts = {name: weights[name] for name in ("vocabulary", "events", "origin", "features")}
        model = cls(task, settings, Embedder.from_arrays(weights), facts)
        model.calibration = Calibration.from_arrays(weights)
        load_weights(model._networks(), weights)
        return model

    def weights(self) -> Arrays:
        return self.embedder.to_arrays() | self.facts | self.calibration.to_arrays() | weights_of(self._networks())

    @classmethod
    def without_nodes(cls, weights: Arrays, gone: Bools) -> Arrays:
        """The nodes leave the vocabulary, and every table with a row for each token."""
        is_kept = ~gone[weights["vocabulary"]]
        tokens = np.pad(is_kept, (SPECIALS, 0), constant_values=True)
        tables = {name: table[tokens] for name, table in weights.items() if name.endswith(_TOKEN_TABLES)}
        return weights | tables | {name: weights[name][is_kept] for name in ("vocabulary", "events")}

    def top(self, history: History, sources: Ints, time: int, k: int | None, allowed: Allowed) -> Ranking:
        asked = Lists.empty(sources, np.full(len(sources), time))
        with answering():
            return self.top_of(history, asked, k, allowed, *self.queries(history, asked))

    def top_of(
        self, history: History, asked: Lists, k: int | None, allowed: Allowed, lines: Lines, retrieved: Retrieved | None
    ) -> Ranking:
        """`top`, given the lines and their demonstrations. With no `k`, nodes come in the order of generation."""
        longest = min(k or self.shape.outcome, len(history.nodes))
        nodes, chances = np.full((len(asked), longest), -1), np.zeros((len(asked), longest), np.float32)
        time, spare = int(asked.time[0]), self._spare(history, asked, longest, allowed)
        for rows, decoding in self._decodings(history, lines, retrieved, spare):
            words, outsiders = decoding.choices(len(rows))
            may = [allowed.matrix(history, asked.src[rows], time, some) for some in (words, outsiders.clip(0))]
            is_allowed = np.hstack([may[0], may[1] & (outsiders >= 0)])
            if k is None:
                nodes[rows] = decoding.generate(is_allowed, longest, self.settings.likely_enough)
            else:
                nodes[rows] = decoding.best(is_allowed, longest)
            chances[rows] = decoding.chances_of(np.arange(len(rows))[:, None], nodes[rows])
        lists = Lists.from_matrix(asked.src, asked.time, nodes)
        return Ranking(lists, self._scores(history, lists, chances[nodes >= 0]))

    def _spare(self, history: History, asked: Lists, count: int, allowed: Allowed) -> Ints:
        """Enough allowed nodes outside the vocabulary to fill a list: past partners and popular ones, then -1."""
        time, since = int(asked.time[0]), allowed.since.copy()
        since[self.facts["vocabulary"]] = NEVER
        popular = popular_rankings(history, allowed, time, self.task.popular_period(history))[:1]
        choice = popular[:, since[popular[0]] < time], replace(allowed, since=since), max(count, _LEAST_SPARE)
        spare = partners_and(history, asked, Wanted(*choice), _SPARE_DEPTH)
        return spare.padded(spare.dst, -1)

    def score(self, history: History, lists: Lists) -> Scores:
        chances = np.empty(len(lists.dst), np.float32)
        positions = lists.positions()
        with answering():
            for rows in runs_of(self._pool_end(lists.time)):
                no_spare = np.full((len(rows), 1), -1)
                for block, decoding in self._decodings(history, *self.queries(history, lists.take(rows)), no_spare):
                    wanted = positions.take(rows[block])
                    chances[wanted.dst] = decoding.chances_of(wanted.owners, lists.dst[wanted.dst])
        return self._scores(history, lists, chances)

    def embed(self, history: History, nodes: Ints, times: Ints) -> Floats:
        lines = Lines.of(history, self.shape, Lists.empty(nodes, times))
        with answering():
            return self._embedding_encoder().vectors(self.context(history).lexicon, lines)

    def _embedding_encoder(self) -> Encoder:
        return self.generator.encoder

    def _pool_end(self, time: Ints) -> Ints:
        """The end of the last whole window before each time. Windows lie on the grid that training used."""
        window, origin = self.task.window, self.task.until
        assert window
        return window.after(origin, window.count(origin, time))

    def queries(self, history: History, asked: Lists) -> tuple[Lines, Retrieved | None]:
        return Lines.of(history, self.shape, Lists.empty(asked.src, asked.time)), None

    def _decodings(
        self, history: History, lines: Lines, retrieved: Retrieved | None, spare: Ints
    ) -> Iterator[tuple[Ints, Decoding]]:
        context = self.context(history)
        for rows, count, length in blocks(lines):
            x, theirs = lines.x[rows, -length:], retrieved and retrieved.of(rows)
            yield rows[:count], Decoding(self.generator, context.lexicon, context.layer, x, theirs, spare[rows])

    def _scores(self, history: History, lists: Lists, chances: Floats) -> Scores:
        """Until it is calibrated, a score is the log of the chance of being generated first."""
        return self.calibration.apply(history, lists, self.task, np.log(chances.astype(float) + 1e-30))

    def _lexicon(self, history: History) -> Lexicon:
        vectors = self.embedder.values(history)
        return Lexicon.of(self.facts["vocabulary"], self.facts["events"], vectors, history.nodes.hashes)

    def context(self, history: History) -> _Context:
        with contexts_lock:
            if self._last_context is None or self._last_context.history is not history:
                lexicon = self._lexicon(history)
                self._last_context = _Context(history, lexicon, self.generator.output_layer(lexicon))
            return self._last_context
