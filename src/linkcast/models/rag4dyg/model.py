"""RAG4DyG behind the model contract."""

from functools import partial
from itertools import pairwise

import numpy as np
from torch import nn

from linkcast.arrays import Arrays, Floats, Ints, run_starts
from linkcast.index.history import History
from linkcast.index.lists import Lists
from linkcast.models.contract import EMBED, EXPLAIN, WINDOW, Task
from linkcast.models.explanations import Demonstrations
from linkcast.models.rag4dyg import overlap
from linkcast.models.rag4dyg.backbone import SimpleDyG, answering, contexts_lock
from linkcast.models.rag4dyg.contrastive import fit_retriever
from linkcast.models.rag4dyg.encoder import Encoder
from linkcast.models.rag4dyg.fusion import Concatenation, GraphFusion, MlpFusion, Retrieved
from linkcast.models.rag4dyg.generator import Augmentation
from linkcast.models.rag4dyg.pool import Pool
from linkcast.models.rag4dyg.retrieval import Contrastive, Index, Lexical, Retriever
from linkcast.models.rag4dyg.sequences import SPECIALS, Lines, partners_of
from linkcast.models.rag4dyg.settings import RagSettings
from linkcast.models.rag4dyg.stages import fit_generator
from linkcast.nn.devices import seeded
from linkcast.parallel import in_parallel
from linkcast.retrieval.vectors import Embedder


class Rag4DyG(SimpleDyG):
    """SimpleDyG with retrieved demonstrations: past (history, next window) lines that resemble the query.

    Unlike the authors' code, it retrieves only lines whose window is over, in training too.
    """

    name = "rag4dyg"
    abilities = frozenset({WINDOW, EMBED, EXPLAIN})
    settings_type = RagSettings
    settings: RagSettings

    def __init__(self, task: Task, settings: RagSettings, embedder: Embedder, facts: Arrays) -> None:
        super().__init__(task, settings, embedder, facts)
        width, line = settings.width, settings.history + settings.outcome
        with seeded(task.seed + 1):
            self.retriever: Retriever
            if settings.retriever == "contrastive":
                self.retriever = Contrastive(
                    self._encoder(settings.own_retriever or (settings.layers, width, settings.heads)),
                    settings.overlap_weight,
                )
            else:
                self.retriever = Lexical({"bm25": overlap.bm25, "jaccard": overlap.jaccard}[settings.retriever])
            fusions = {
                "graph": GraphFusion(width),
                "concatenation": Concatenation(),
                "mlp": MlpFusion(settings.demonstrations * line),
            }
            tokens = len(self.generator.bias)
            self.generator.augmentation = Augmentation(
                tokens, width, fusions.get(settings.fusion), settings.copy == "everything"
            )
        self._networks().eval()

    def learn(self, history: History, lines: Lines) -> None:
        backbone = SimpleDyG(self.task, self.settings, self.embedder, self.facts)
        backbone.learn(history, lines)
        self.start_from(backbone)
        self.learn_to_retrieve(history, lines)
        self.learn_to_fuse(history, lines, self.retrieve_in_training(history, lines))

    def start_from(self, backbone: SimpleDyG) -> None:
        self.generator.load_state_dict(backbone.generator.state_dict(), strict=False)
        if isinstance(self.retriever, Contrastive) and not self.settings.own_retriever:
            self.retriever.encoder.load_state_dict(backbone.generator.encoder.state_dict())

    def learn_to_retrieve(self, history: History, lines: Lines) -> None:
        if isinstance(self.retriever, Contrastive):
            with self._training(history, 1) as step:
                fit_retriever(self.retriever.encoder, lines, self.shape.horizon, self.settings, step)

    def retrieve_in_training(self, history: History, lines: Lines) -> Retrieved:
        """Demonstrations for the latest lines, as many as the pool holds, each from the lines of earlier windows."""
        starts = np.unique(np.minimum(run_starts(lines.time), self.settings.pool))
        lines = lines[: np.searchsorted(-lines.time, -lines.time[starts[-1] - 1], "right") + self.settings.pool]
        with answering():
            keys = self.retriever.keys(self._lexicon(history), lines)

        def retrieve(window: tuple[int, int]) -> tuple[Ints, Floats]:
            (start, end), count = window, self.settings.demonstrations
            first = int(np.searchsorted(-lines.time, -lines.time[start], "right"))
            earlier = slice(first, first + self.settings.pool)
            index = Index(lines[earlier], keys[earlier], self.settings.exact_search)
            with answering():
                found = self.retriever.nearest(lines[start:end], keys[start:end], index, count)
            return np.where(found.rows >= 0, found.rows + first, -1), found.similarity

        rows, similarity = zip(*in_parallel(retrieve, pairwise(starts.tolist())), strict=True)
        return Retrieved(lines, np.concatenate(rows), np.concatenate(similarity))

    def learn_to_fuse(self, history: History, lines: Lines, retrieved: Retrieved) -> None:
        assert self.generator.augmentation
        lines = lines[: len(retrieved.rows)]
        self.generator.requires_grad_(False)
        self.generator.augmentation.requires_grad_(True)
        with self._training(history, 2) as step:
            schedule = self.settings.fusion_epochs, self.settings.fusion_rate
            fit_generator("Training the fusion", self.generator, lines, retrieved, schedule, step)

    def explain(self, history: History, src: int, dst: int | None, time: int) -> Demonstrations:
        with answering():
            _, retrieved = self.queries(history, Lists.empty(np.array([src]), np.array([time])))
        found = retrieved.rows[0] >= 0
        lines = retrieved.pool[retrieved.rows[0, found]]
        is_partner, is_received = (mask[:, ::-1] for mask in partners_of(lines.x))
        partners = np.where(is_partner, lines.x[:, ::-1] - SPECIALS, -1)
        before, after = (Lists.from_matrix(lines.src, lines.time, nodes) for nodes in (partners, lines.y - SPECIALS))
        return Demonstrations(
            before, is_received[is_partner], after, self.task.window_ends(lines.time), retrieved.similarity[0, found]
        )

    def pool(self, history: History, end: int) -> Index:
        encode = partial(self.retriever.keys, self.context(history).lexicon)
        with contexts_lock:
            pool = history.cached((self, "pool"), lambda: Pool(history, self.task, self.shape, self.settings, encode))
        return pool.until(history, end)

    def queries(self, history: History, asked: Lists) -> tuple[Lines, Retrieved]:
        """All the times asked about must share one pool."""
        lines, _ = super().queries(history, asked)
        keys, pool = (
            self.retriever.keys(self.context(history).lexicon, lines),
            self.pool(history, int(self._pool_end(asked.time)[0])),
        )
        return lines, self.retriever.nearest(lines, keys, pool, self.settings.demonstrations)

    def _networks(self) -> nn.ModuleDict:
        networks = super()._networks()
        if isinstance(self.retriever, Contrastive):
            networks["retriever"] = self.retriever.encoder
        return networks

    def _embedding_encoder(self) -> Encoder:
        return self.retriever.encoder if isinstance(self.retriever, Contrastive) else self.generator.encoder
