"""The lines that training uses, and the stages that train the generator on them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor, nn

from linkcast.arrays import Floats, Ints
from linkcast.index.history import History
from linkcast.index.lists import Lists
from linkcast.index.splits import LATEST_EVENTS, latest_busy_windows
from linkcast.models.contract import Task
from linkcast.models.rag4dyg.encoder import Lexicon
from linkcast.models.rag4dyg.fusion import Retrieved, Shown
from linkcast.models.rag4dyg.generator import Generator
from linkcast.models.rag4dyg.sequences import PAD, Lines, Shape
from linkcast.models.rag4dyg.settings import BackboneSettings
from linkcast.models.rag4dyg.softmax import Subset
from linkcast.nn.devices import precision
from linkcast.nn.training import BatchPart, Schedule, TrainingData, train
from linkcast.progress import stage

_BATCHES_SORTED_TOGETHER = 16
_LEAST_STEPS, _ENOUGH_STEPS = 40, 400


def past_outcomes(history: History, until: int, task: Task) -> Iterator[tuple[Lists, int]]:
    """For each window counted back from `until`, latest first: who was active in it and whom they met; its end."""
    assert task.window
    for start, end in latest_busy_windows(history, until, task.window, task.until):
        yield history.partners(start, end, LATEST_EVENTS), end


def training_lines(history: History, task: Task, shape: Shape, settings: BackboneSettings) -> Lines:
    """Latest first."""
    parts: list[Lines] = []
    has_line, room = np.zeros(len(history.nodes), bool), settings.most_lines
    for outcomes, end in past_outcomes(history, task.until, task):
        if settings.lines == "last_window":
            outcomes = outcomes.take(np.flatnonzero(~has_line[outcomes.src]))
            has_line[outcomes.src] = True
        parts.append(Lines.of(history, shape, outcomes.take(np.arange(min(len(outcomes), room))), end))
        if not (room := room - len(parts[-1])):
            break
    return Lines.joined(parts)


def bucketed_batches(sizes: Ints, weights: Floats, batch: int, rng: np.random.Generator) -> Iterator[Ints]:
    """Endless batches of examples of about one size, each drawn about as often as its weight says."""
    copies = weights / weights.mean()
    while True:
        drawn = np.repeat(np.arange(len(sizes)), (copies + rng.random(len(sizes))).astype(int))
        for group in np.array_split(rng.permutation(drawn), math.ceil(len(drawn) / batch / _BATCHES_SORTED_TOGETHER)):
            batches = np.array_split(group[np.argsort(sizes[group], kind="stable")], math.ceil(len(group) / batch))
            yield from (batches[number] for number in rng.permutation(len(batches)))


@dataclass(frozen=True)
class Stage:
    """One stage of training, and the lexicon on the CPU and on its device."""

    settings: BackboneSettings
    lexicon: Lexicon
    on_device: Lexicon
    rng: np.random.Generator

    def run(
        self,
        label: str,
        network: nn.Module,
        batches: Iterator[Ints],
        prepare: Callable[[BatchPart], Any],
        loss: Callable[[Any], Tensor],
        steps_and_rate: tuple[float, float],
    ) -> None:
        (steps, rate), device = steps_and_rate, self.on_device.tokens.device
        # A small log needs more passes than a large one to take enough steps.
        count = min(math.ceil(max(steps, min(3 * steps, _ENOUGH_STEPS), _LEAST_STEPS)), self.settings.most_steps)
        data = TrainingData(batches, loss, prepare, int(self.rng.integers(2**31)), device, precision(device))
        with stage(label, count) as advance:
            train(network, data, Schedule(count, rate, self.settings.weight_decay, largest_gradient=1), advance)


def fit_generator(
    label: str,
    generator: Generator,
    lines: Lines,
    retrieved: Retrieved | None,
    epochs_and_rate: tuple[float, float],
    step: Stage,
) -> None:
    settings, tokens, count = step.settings, step.lexicon.tokens.numpy(), len(step.lexicon.words)
    lengths, sizes, any_order = lines.lengths, (lines.y != PAD).sum(axis=1), settings.objective == "any_order"

    def prepare(part: BatchPart) -> tuple[Ints, Ints, Shown | None, Subset | None]:
        rows, subset = part.rows, None
        x, y = lines.x[rows, -lengths[rows].max() :], lines.y[rows, : sizes[rows].max()]
        if any_order:
            y = np.take_along_axis(y, np.argsort(part.rng.random(y.shape) + (y == PAD), axis=1), axis=1)
        if count > settings.exact_softmax:
            subset = Subset.draw(tokens[y if any_order else np.hstack([x, y])], count, part.rng)
        return x, y, retrieved.of(rows).shown() if retrieved else None, subset

    def loss(inputs: tuple[Tensor, Tensor, Shown | None, Subset | None]) -> Tensor:
        return generator.loss(step.on_device, *inputs, any_order)

    lateness = np.searchsorted(lines.time[::-1], lines.time, "right") / len(lines)
    batches = bucketed_batches(
        np.log2(sizes).astype(int) << 16 | lengths, lateness**settings.lateness, settings.batch, step.rng
    )
    epochs, rate = epochs_and_rate
    step.run(label, generator, batches, prepare, loss, (epochs * len(lines) / settings.batch, rate))
