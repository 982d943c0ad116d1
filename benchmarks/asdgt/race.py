"""Training speed beside TGN (Table 4.7): one process, the same events, one contender at a time on all cores."""

import time
from typing import NamedTuple

from benchmarks.peers.tgn import LIBRARIES
from benchmarks.streams import Stream
from benchmarks.studies import print_head, print_row
from linkcast.models.asdgt.model import Asdgt
from linkcast.models.asdgt.settings import AsdgtSettings

_MOST_EPOCHS, _PATIENCE = 50, 5
_LEARNING_RATES = (1e-4, 1e-3)  # The examples' own, and a quicker one


class Result(NamedTuple):
    speed: float
    ap: float
    seconds: float

    def cells(self):
        return f"{self.speed:,.0f}", f"{self.ap:.4f}", f"{self.seconds:.1f}"


def race(source: str, validation: bool, cap: float) -> None:
    stream = Stream.read(source, validation)
    _asdgt(stream, AsdgtSettings(most_examples=100))  # Loads the compiled kernels, as the peers get their imports free.
    print_head("Model", "Events a second", "Best AP", "Seconds to it", "Stopped")
    speeds = {name: _tgn_speed(kind, stream) for name, kind in LIBRARIES.items()}
    fastest = max(speeds, key=speeds.get)
    for name in speeds.keys() - {fastest}:
        print_row(f"TGN, {name}", f"{speeds[name]:,.0f}", "", "", "after one epoch")
    best = 0.0
    for rate in _LEARNING_RATES:
        result, reason = _tgn(LIBRARIES[fastest](stream, rate, 0), cap)
        print_row(f"TGN, {fastest}, learning rate {rate:g}", *result.cells(), reason)
        best = max(best, result.ap)
    for preset in ("small", None):
        result = _asdgt(stream, AsdgtSettings.parse({}, preset))
        print_row(f"asdgt, {preset or 'default'}", *result.cells(), "as scheduled")
    for examples in (10_000 << doubling for doubling in range(6)):
        if (result := _asdgt(stream, AsdgtSettings(most_examples=examples))).ap > best:
            print_row("asdgt, default, cut short", *result.cells(), f"after {examples:,} events, ahead of TGN")
            break


def _tgn_speed(kind, stream) -> float:
    return len(stream.training.events) / kind(stream, _LEARNING_RATES[0], 0).train_epoch()


def _tgn(model, cap):
    """Its best epoch is chosen on the judged part itself, and judging costs it no time. Both favour TGN."""
    seconds, curve, reason = 0.0, [], f"after {_MOST_EPOCHS} epochs"
    for _ in range(_MOST_EPOCHS):
        seconds += model.train_epoch()
        curve.append((model.figures()["ap"], seconds))
        if seconds > cap or max(curve) not in curve[-_PATIENCE:]:
            reason = f"at the cap of {cap:g} s" if seconds > cap else f"{_PATIENCE} epochs after its best"
            break
    speed = len(curve) * len(model.stream.training.events) / seconds
    return Result(speed, *max(curve)), reason


def _asdgt(stream, settings):
    """Its time includes coarsening and sampling."""
    started, history = time.perf_counter(), stream.training.history
    model = Asdgt.untrained(history, stream.task(0), settings)
    trainer = model.link_trainer(history)
    trainer.fit()
    seconds = time.perf_counter() - started
    return Result(trainer.steps * trainer.batch / seconds, stream.link_figures(model)["ap"], seconds)
