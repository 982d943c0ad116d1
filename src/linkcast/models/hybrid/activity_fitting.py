"""Training the network that says whether a source will act at all."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from linkcast.arrays import Floats, Ints, in_pieces
from linkcast.features.blocks import Layout
from linkcast.models.contract import Task
from linkcast.models.hybrid.choosing import LEAST_GAIN, LEAST_STREAM_GAIN, Choosing, part_numbers
from linkcast.models.hybrid.examples import Examples, IdlePairs, lateness
from linkcast.models.hybrid.frozen import FrozenRanker, discounted, mean_logits
from linkcast.models.hybrid.network import Activity
from linkcast.models.hybrid.settings import HybridSettings
from linkcast.nn.training import Schedule
from linkcast.parallel import in_parallel
from linkcast.progress import stage

Losses = Callable[[Activity, Tensor, Tensor], Tensor]


def fit_attendance(
    activity: Activity,
    layout: Layout,
    times: Ints,
    statistics: Floats,
    acted: Floats,
    task: Task,
    settings: HybridSettings,
) -> dict[str, float]:
    activity.source.adapt(statistics)
    activity.head.start_at((acted.sum() + 1) / (len(acted) - acted.sum() + 1))
    sources, target, weights = map(torch.from_numpy, (statistics, acted, lateness(times, 2)))
    parts = part_numbers(layout)

    def losses(network: Activity, rows: Tensor, shown: Tensor) -> Tensor:
        logits = network(sources[rows] * shown[:, parts])[:, 0]
        return functional.binary_cross_entropy_with_logits(logits, target[rows], weights[rows], reduction="none")

    return _fit(activity, layout, losses, times, task, settings)


def fit_discount(
    activity: Activity,
    layout: Layout,
    rankers: list[FrozenRanker],
    examples: Examples,
    idle: IdlePairs,
    task: Task,
    settings: HybridSettings,
) -> dict[str, float]:
    """Set each event against its own negatives and, with a small weight, against an old pair that is now idle."""
    rows, slots = idle.examples, examples.positive_weights.shape[1]

    def own_logits_of(some: Ints) -> Floats:
        pairs = examples.pairs[some].reshape(len(some) * slots, -1)
        return mean_logits(rankers, examples.sources[some], np.repeat(np.arange(len(some)), slots), pairs)

    own = np.concatenate(list(in_parallel(own_logits_of, in_pieces(rows, 512)))).reshape(-1, slots)
    others = mean_logits(rankers, idle.sources, np.arange(len(rows)), idle.pairs)
    positive_weights, negative_weights = (
        weights[rows] / weights[rows].sum(axis=1, keepdims=True)
        for weights in (examples.positive_weights, examples.negative_weights)
    )
    emphasis, idle_weights = lateness(examples.time[rows], 1), settings.idle_weight * idle.is_idle
    own_sources, idle_sources, own_logits, idle_logits, for_, against, against_idle = (
        torch.tensor(values, dtype=torch.float32)
        for values in (
            examples.sources[rows],
            idle.sources,
            own + examples.rarity,
            others + examples.rarity,
            positive_weights * emphasis[:, None],
            negative_weights * emphasis[:, None],
            idle_weights * emphasis,
        )
    )
    activity.source.adapt(np.vstack([examples.sources[rows], idle.sources]))
    activity.head.start_at(0.1)
    parts = part_numbers(layout)

    def losses(network: Activity, batch: Tensor, shown: Tensor) -> Tensor:
        of_own, of_idle = (network(sources[batch] * shown[:, parts]) for sources in (own_sources, idle_sources))
        scores = discounted(own_logits[batch], of_own[:, None], functional.softplus)
        idle_scores = discounted(idle_logits[batch], of_idle, functional.softplus)
        errors = functional.softplus(-scores) * for_[batch] + functional.softplus(scores) * against[batch]
        return errors.sum(1) + functional.softplus(idle_scores) * against_idle[batch]

    return _fit(activity, layout, losses, examples.time[rows], task, settings)


def _fit(
    activity: Activity, layout: Layout, losses: Losses, times: Ints, task: Task, settings: HybridSettings
) -> dict[str, float]:
    steps = math.ceil(settings.effort * np.clip(len(times) / 25, 40, 800))
    with stage("Learning who is active", steps) as advance:
        schedule = Schedule(steps, settings.learning_rate, settings.weight_decay)
        least_gain = LEAST_GAIN if task.horizon else LEAST_STREAM_GAIN
        choosing = Choosing([activity], {"source": layout}, losses, times, 512, task.seed, least_gain)
        return choosing.fit(schedule, settings.allowed_parts, advance)
