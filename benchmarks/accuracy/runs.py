"""One model with one seed, under one protocol on one log."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import linkcast
from benchmarks.accuracy import protocols, top_tens
from benchmarks.studies import digest, kept

UNDIRECTED_WINDOWS = ("uci", "wikipedia")
LAST_HORIZONS = {"last-window": 1, "last-event": None}


@dataclass(frozen=True)
class Run:
    folder: Path
    protocol: str
    log: str
    queries: int
    model: str
    seed: int = 0
    preset: str | None = None
    settings: dict = field(default_factory=dict)
    validation: bool = False

    def figures(self, results: Path) -> dict[str, float]:
        key = digest(self.folder.resolve(), self.protocol == "stream" and self.queries, self.preset, self.settings)
        name = f"{self.protocol}-{self.log}{'-validation' * self.validation}-{self.model}-{self.seed}"
        return kept(results / f"accuracy-{name}-{key}.json", self.afresh)

    def afresh(self) -> dict[str, float]:
        """In a new process, so that every fit pays for its imports, as the command does."""
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(self.measure).result()

    @property
    def path(self) -> Path:
        if self.protocol == "lists":
            return self.folder / top_tens.DATED_LOGS[self.log][0] / f"{self.log}.csv.gz"
        part = "last" if self.protocol in LAST_HORIZONS else "window" if self.protocol == "window" else "stream"
        return self.folder / part / f"{self.log}.csv.gz"

    def measure(self, **limits) -> dict[str, float]:
        """The protocols for lists of ten can be given `most_sources`."""
        of_fit = {}

        def fit(events, **task):
            started = time.perf_counter()
            options = {"model": self.model, "seed": self.seed, "preset": self.preset, "settings": self.settings}
            model = linkcast.fit(events, **task, **options)
            of_fit.update(fit_s=time.perf_counter() - started, parts=list(model.info()["parts"] or ()))
            return model

        return self._judge(protocols.read(self.path), fit, limits) | of_fit

    def _judge(self, log, fit, limits: dict) -> dict[str, float]:
        if self.protocol == "lists":
            return top_tens.over_windows(log, fit, top_tens.DATED_LOGS[self.log][1], self.validation, **limits)
        if self.protocol in LAST_HORIZONS:
            left_out = top_tens.LeftOut.of(log, self.validation, **limits)
            return top_tens.last_step(left_out, fit, LAST_HORIZONS[self.protocol])
        if self.protocol == "window":
            undirected, features = self.log in UNDIRECTED_WINDOWS, self.path.with_name(f"{self.log}.nodes.csv.gz")
            return protocols.next_window(log, fit, undirected, features if features.exists() else None)
        if self.protocol == "stream":
            return protocols.next_event(log, fit, self.queries)
        return protocols.states(log, fit)
