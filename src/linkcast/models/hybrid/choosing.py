"""Training that finds out on the latest examples which optional parts pay, and then goes on with those alone."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from linkcast import cluster
from linkcast.arrays import Floats, Ints, in_pieces, runs_of, sample_in_order
from linkcast.features.blocks import Layout
from linkcast.nn.devices import CPU, single_threaded
from linkcast.nn.training import BatchPart, Schedule, TrainingData, shuffled_batches, train
from linkcast.parallel import in_parallel
from linkcast.progress import Advance
from linkcast.retrieval.evidence import LEVEL, OPTIONAL

Network = TypeVar("Network", bound=nn.Module)

_HELD_OUT = 0.2
_TRIAL_STEPS = 0.6
_HIDDEN = 0.15  # Of the examples lack each part in the trial, so that the networks know how to do without it.
_LEVEL_WINDOWS = 8
LEAST_GAIN = 0.001
LEAST_STREAM_GAIN = (
    0.012  # Where habit decides single events, a smaller one did not last, and cost the order of the tail.
)


def part_numbers(layout: Layout) -> Tensor:
    """For each input, its place in `OPTIONAL`, or the place after the last."""
    places = {part: place for place, part in enumerate(OPTIONAL)}
    return torch.tensor([places.get(one.evidence, len(OPTIONAL)) for one in layout.inputs], dtype=torch.int64)


@dataclass(frozen=True)
class Choosing(Generic[Network]):
    """Examples are in order of time. `losses(network, rows, shown)` has one for each row.

    `shown` has a row of ones and zeros for each example, and a column for each of the `part_numbers`.
    """

    networks: Sequence[Network]
    layouts: Mapping[str, Layout]  # Of each `Standardised` layer, by its name
    losses: Callable[[Network, Tensor, Tensor], Tensor]
    times: Ints
    batch: int
    seed: int
    least_gain: float  # As a share of the loss
    device: torch.device = CPU
    precision: torch.dtype = torch.float32
    is_shared: bool = False
    most_judged: int = 20_000

    @property
    def examples(self) -> int:
        return len(self.times)

    def fit(self, schedule: Schedule, allowed: Sequence[str], advance: Advance) -> dict[str, float]:
        """Returns the parts that it kept, each with the share by which the held-out loss rose without it."""
        offered = {
            one.evidence
            for name, layout in self.layouts.items()
            for one, scale in zip(layout.inputs, getattr(self.networks[0], name).scale.tolist(), strict=True)
            if scale
        }
        parts, gains = [part for part in OPTIONAL if part in offered and part in allowed], dict[str, float]()
        first_held = math.floor(self.examples * (1 - _HELD_OUT))
        if parts and first_held:
            trial = math.ceil(schedule.steps * _TRIAL_STEPS)
            self._train(first_held, _shown(parts), _HIDDEN, replace(schedule, steps=trial), advance)
            held = sample_in_order(self.examples - first_held, self.most_judged, np.random.default_rng(self.seed))
            gains = self._gains(parts, first_held + held)
            schedule = replace(schedule, steps=schedule.steps - trial, learning_rate=schedule.learning_rate * 0.7)
        for name, layout in self.layouts.items():
            for network in self.networks:
                getattr(network, name).ignore(torch.from_numpy(_shown(list(gains)))[part_numbers(layout)] == 0)
        self._train(self.examples, _shown(OPTIONAL), 0, schedule, advance)
        return gains

    def _train(self, examples: int, shown: Floats, hidden: float, schedule: Schedule, advance: Advance) -> None:
        chances = np.append(np.full(len(OPTIONAL), hidden), 0)

        def prepare(part: BatchPart) -> tuple[Ints, Floats]:
            return part.rows, shown * (part.rng.random((len(part.rows), len(shown))) >= chances)

        def fit(member: int) -> None:
            network, seed = self.networks[member], 2 * (self.seed * len(self.networks) + member) + (hidden > 0)
            data = TrainingData(
                shuffled_batches(examples, self.batch, seed),
                lambda given: self.losses(network, *given).mean(),
                prepare,
                seed,
                self.device,
                self.precision,
                is_shared=self.is_shared,
            )
            train(network, data, schedule, advance)

        # Workers must exchange gradients in one order, so they take the networks in turn.
        list((in_parallel if cluster.size() == 1 else map)(fit, range(len(self.networks))))

    def _gains(self, parts: list[str], rows: Ints) -> dict[str, float]:
        """Each part is judged beside those that are left, so of two that say the same, one stays."""

        def losses(kept: list[str]) -> Floats:
            @single_threaded()
            @torch.no_grad()
            def of(network: Network) -> Floats:
                shown = torch.from_numpy(_shown(kept)).to(self.device)
                pieces = (torch.from_numpy(some).to(self.device) for some in in_pieces(rows, 4 * self.batch))
                with torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == torch.bfloat16):
                    values = [self.losses(network, some, shown.expand(len(some), -1)) for some in pieces]
                return torch.cat(values).float().cpu().numpy()

            mean: Floats = np.mean(list(in_parallel(of, [one.to(self.device) for one in self.networks])), 0, float)
            return mean

        kept, gains, with_all = list(parts), dict[str, float](), losses(parts)
        for part in parts:
            without = losses([other for other in kept if other != part])
            gain = (without - with_all) / max(with_all.mean(), 1e-9)
            if cluster.agreed(
                _is_clear(gain, self.least_gain) and (part != LEVEL or _is_clear_by_window(gain, self.times[rows]))
            ):
                gains[part] = float(gain.mean())
            else:
                kept.remove(part)
                with_all = without
        for network in self.networks:
            network.cpu()
        return gains


def _is_clear(gains: Floats, least: float) -> bool:
    return bool(gains.mean() > max(least, gains.std() / math.sqrt(len(gains))))


def _is_clear_by_window(gains: Floats, times: Ints) -> bool:
    """A window's examples all share its level, so they are one piece of evidence."""
    by_window = np.array([gains[rows].sum() for rows in runs_of(times)])
    return len(by_window) >= _LEVEL_WINDOWS and bool(by_window.mean() > 2 * by_window.std() / math.sqrt(len(by_window)))


def _shown(parts: Sequence[str]) -> Floats:
    return np.array([*(part in parts for part in OPTIONAL), True], np.float32)
