"""Training speed beside TGN (Table 4.7): one process, the same events, one contender at a time on all cores."""

import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from benchmarks.peers.next_events import peer_curve
from benchmarks.peers.temporal import batches
from benchmarks.peers.tgn import GeometricTgn
from benchmarks.streams import Stream
from benchmarks.studies import print_head, print_row
from linkcast.models.asdgt.model import Asdgt
from linkcast.models.asdgt.settings import AsdgtSettings

_LEARNING_RATES = (1e-4, 1e-3)  # The examples' own, and a quicker one
_SETTINGS = {
    "small": AsdgtSettings.parse({}, "small"),
    "default": AsdgtSettings(),
    "cut short": AsdgtSettings(most_examples=10_000),
}


class Result(NamedTuple):
    speed: float
    ap: float
    seconds: float

    def cells(self):
        return f"{self.speed:,.0f}", f"{self.ap:.4f}", f"{self.seconds:.1f}"


def race(source: str, validation: bool, cap: float, device: str) -> None:
    stream = Stream.read(source, validation)
    asdgt = partial(_asdgt, stream, device)
    asdgt(AsdgtSettings(most_examples=100))  # Loads the compiled kernels, as the peers get their imports free.
    print_head("Model", "Events a second", "Best AP", "Seconds to it", "Stopped")
    for rate in _LEARNING_RATES:
        result, reason = _tgn(GeometricTgn(stream, rate, 0, device), cap)
        print_row(f"TGN, torch-geometric, learning rate {rate:g}", *result.cells(), reason)
    for name, settings in _SETTINGS.items():
        print_row(f"asdgt, {name}", *asdgt(settings).cells(), "as scheduled")


def _tgn(model, cap):
    curve = peer_curve(model, batches(*model.stream.judged.indices(len(model.src))[:2]), cap)
    return Result(curve.events_a_second, curve.best.ap, curve.best.seconds), curve.stopped


def _asdgt(stream, device, settings):
    """Its time includes coarsening and sampling."""
    started, history = time.perf_counter(), stream.training.history
    model = Asdgt.untrained(history, replace(stream.task(0), device=device), settings)
    trainer = model.link_trainer(history)
    trainer.fit()
    seconds = time.perf_counter() - started
    return Result(trainer.steps * trainer.batch / seconds, stream.link_figures(model)["ap"], seconds)
