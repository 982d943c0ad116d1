"""One run under the RAG4DyG authors' protocol. Trained stages and figures are kept, so a study can be resumed."""

import functools
import os
import time
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.studies import digest, kept
from linkcast.arrays import largest
from linkcast.index.lists import Lists
from linkcast.index.lookups import NEVER
from linkcast.io.times.ticks import tick_of
from linkcast.lifecycle.problem import Problem
from linkcast.models import metrics
from linkcast.models.rag4dyg import overlap
from linkcast.models.rag4dyg.backbone import SimpleDyG, answering
from linkcast.models.rag4dyg.model import Rag4DyG
from linkcast.models.rag4dyg.retrieval import Lexical
from linkcast.models.rag4dyg.sequences import SPECIALS, Lines
from linkcast.models.rag4dyg.settings import BackboneSettings, RagSettings
from linkcast.models.ranking import top_lists
from linkcast.models.registry import model_type
from linkcast.nn.training import load_weights, weights_of
from linkcast.retrieval.allowed import Allowed

SPLITS = {"uci": (11, 11, 12), "hepth": (10, 10, 11), "mmconv": (12, 13, 15)}  # Training ends; validation; test
DECODING = ("likely_enough",)
AFTER_RETRIEVAL = ("demonstrations", "overlap_weight", "fusion", "fusion_epochs", "fusion_rate")


class GroundTruth(Lexical):
    """The upper bound: it retrieves by the query's own future, so no command can offer it."""

    def __init__(self):
        super().__init__(overlap.jaccard)

    def keys(self, lexicon, lines):
        return overlap.bags(lines.y - SPECIALS, len(lexicon.tokens) - SPECIALS)


@functools.cache
def setting_of(folder: Path, data: str, validation: bool):
    """The training problem, the history up to the judged step, and what each query's source does in that step."""
    training_end, step = SPLITS[data][0], SPLITS[data][1 if validation else 2]
    features = folder / f"{data}.nodes.csv.gz"
    # uci is saved with the smaller id first. Read as undirected, that order cannot give the answers away.
    options = {"undirected": data == "uci", "node_features": features if features.exists() else None}
    whole = Problem.read(folder / f"{data}.csv.gz", 1, until=step + 1, **options)
    cut, start = (tick_of(whole.schema.clock, "step", value) for value in (training_end, step))
    training = whole.before(cut)
    history = training.history.adding(whole.events.between(cut, start))
    rows = pd.read_csv(folder / f"{data}.csv.gz", dtype={"src": str, "dst": str})
    rows = rows.query(f"{step} <= time < {step + 1} and src != dst").drop_duplicates(["src", "dst"]).sort_values("src")
    src, dst = (pd.Index(whole.nodes.ids.to_pylist()).get_indexer(rows[end]) for end in ("src", "dst"))
    future = history.adding(whole.events.between(start, NEVER))
    return training, history, future, Lists.from_rows(src, np.full(len(src), start), dst)


@dataclass(frozen=True)
class Run:
    folder: Path
    results: Path
    validation: bool
    data: str
    seed: int
    model: str = "rag4dyg"
    settings: dict = field(default_factory=dict)
    ground_truth: bool = False
    copy_from: str | None = None  # What the third stage may copy, where that differs from the backbone

    def figures(self) -> dict[str, float]:
        settings = model_type(self.model).settings_type.parse(self.settings)
        path = self._path("json", self.model, asdict(settings), self.validation, self.ground_truth, self.copy_from)
        return kept(path, lambda: self._measure(*self.fitted()))

    def fitted(self):
        """The model, and the seconds that its stages took."""
        problem = setting_of(self.folder, self.data, self.validation)[0]
        history, task, kind = problem.history, replace(problem.task, seed=self.seed), model_type(self.model)
        if not issubclass(kind, SimpleDyG):
            return kind.fit(history, task, kind.settings_type()), 0.0
        own = {key: self.settings[key] for key in (f.name for f in fields(BackboneSettings)) if key in self.settings}
        model, lines, _ = SimpleDyG.untrained(history, task, BackboneSettings.parse(own))
        seconds = self._stage(model.generator, lambda: model.learn(history, lines), _without(model.settings, DECODING))
        if kind is SimpleDyG:
            return model, seconds

        settings = RagSettings.parse(self.settings | ({"copy": self.copy_from} if self.copy_from else {}))
        backbone, model = model, Rag4DyG(task, settings, model.embedder, model.facts)
        model.start_from(backbone)
        if self.ground_truth:
            model.retriever = GroundTruth()
        elif settings.retriever == "contrastive":
            key = _without(RagSettings.parse(self.settings), AFTER_RETRIEVAL + DECODING)
            seconds += self._stage(model.retriever.encoder, lambda: model.learn_to_retrieve(history, lines), key)
        start = time.perf_counter()
        model.learn_to_fuse(history, lines, model.retrieve_in_training(history, lines))
        return model, seconds + time.perf_counter() - start

    def _stage(self, network, learn, key) -> float:
        path = self._path("npz", key)
        if not path.exists():
            start = time.perf_counter()
            learn()
            np.savez(path.with_suffix(".partial.npz"), seconds=time.perf_counter() - start, **weights_of(network))
            path.with_suffix(".partial.npz").replace(path)
        with np.load(path) as stored:
            load_weights(network, stored)
            return float(stored["seconds"])

    def _path(self, suffix, *key) -> Path:
        return self.results / f"{self.data}-{self.seed}-{digest(*key)}.{suffix}"

    def _measure(self, model, seconds) -> dict[str, float]:
        _, history, future, truth = setting_of(self.folder, self.data, self.validation)
        start, allowed, figures = int(truth.time[0]), Allowed.of(history), {"fit_s": seconds}
        if isinstance(model, Rag4DyG):
            with answering():
                lines = Lines.of(future, model.shape, truth, model.task.window.after(start))
                lexicon, pool = model.context(history).lexicon, model.pool(history, start)
                queries = model.retriever.keys(lexicon, lines)
                retrieved = model.retriever.nearest(lines, queries, pool, model.settings.demonstrations)
                generated, top = (model.top_of(history, truth, k, allowed, lines, retrieved).lists for k in (None, 5))
            figures |= hit_ratios(retrieved.rows, *(GroundTruth().keys(lexicon, some) for some in (lines, pool.lines)))
        else:
            generated, top = (top_lists(model, history, truth.src, start, k, allowed).lists for k in (None, 5))
        first_five = generated.where(generated.places < 5)
        return figures | {
            "recall": metrics.recall(first_five, truth).mean(),
            "ndcg": metrics.ndcg(first_five, truth, 5).mean(),
            "jaccard": metrics.jaccard(generated, truth).mean(),
            "top5_ndcg": metrics.ndcg(top, truth, 5).mean(),
        }


def _without(settings, keys) -> dict:
    return {key: value for key, value in asdict(settings).items() if key not in keys}


def in_turn(runs: list[Run]) -> list[dict[str, float]]:
    """The runs of one data set and seed share stages, so one process takes them all, on one core."""
    os.environ["LINKCAST_THREADS"] = "1"
    return [run.figures() for run in runs]


def hit_ratios(retrieved, outcomes, pool_outcomes) -> dict[str, float]:
    """How often the top k holds one of the three pool lines whose outcome is most like the query's."""
    relevant = largest(overlap.jaccard(outcomes, pool_outcomes).toarray(), 3)
    is_hit = (retrieved[:, :, None] == relevant[:, None]).any(axis=2)
    return {f"hr@{k}": is_hit[:, :k].any(axis=1).mean() for k in (1, 3)}
