"""One run of a study: fit on the first 70% of a log, and measure links or states on the last 15%."""

import os
import resource
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from benchmarks.streams import Stream
from benchmarks.studies import digest, kept
from linkcast.models.asdgt.model import Asdgt
from linkcast.models.asdgt.settings import AsdgtSettings


class Ahead(Asdgt):
    """Answers, in training too, without the events of the last `lead` ticks."""

    lead = 0

    def moments(self, history, nodes, times):
        moments = super().moments(history, nodes, times - self.lead)
        return moments._replace(gaps=moments.gaps + self.lead)


@dataclass(frozen=True)
class Run:
    results: Path
    validation: bool
    source: str
    seed: int
    states: bool = False
    days_ahead: int = 0
    preset: str | None = None
    settings: dict = field(default_factory=dict)

    def figures(self) -> dict[str, float]:
        settings = AsdgtSettings.parse(self.settings, self.preset)
        key = digest(self.source, self.validation, self.states, self.days_ahead, asdict(settings))
        return kept(self.results / f"asdgt-{self.seed}-{key}.json", lambda: self._measure(settings))

    def _measure(self, settings):
        os.environ["LINKCAST_THREADS"] = "1"  # Runs go side by side instead.
        stream = Stream.read(self.source, self.validation, self.states)
        history, test = stream.training.history, stream.events[stream.judged]
        started = time.perf_counter()
        model = Ahead.untrained(history, stream.task(self.seed), settings)
        model.lead = self.days_ahead * 86_400 * 10**stream.training.schema.clock.digits
        coarsened = time.perf_counter()
        model.link_trainer(history).fit()
        model.learn_states(history)
        figures = {"coarsening_s": coarsened - started, "training_s": time.perf_counter() - coarsened}
        figures |= {"auc": stream.state_auc(model)} if self.states else stream.link_figures(model)
        moments = model.moments(stream.history, test.src[::20], test.time[::20])
        drawn = model.sequences(stream.history, moments.nodes, moments.anchors, 0).drawn
        return figures | {
            "rate_reached": model.checkpoints.rate,
            "nodes_sampled": float((drawn.nodes >= 0).sum(axis=1).mean()),
            "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        }
