"""Training the default model's networks on examples."""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from linkcast.arrays import Floats, Ints
from linkcast.models.contract import Task
from linkcast.models.hybrid.examples import Examples
from linkcast.models.hybrid.network import Activity, Ranker
from linkcast.models.hybrid.settings import HybridSettings
from linkcast.parallel import in_parallel
from linkcast.progress import stage
from linkcast.training import Schedule, shuffled_batches, train

_PAIRS_IN_BATCH = 4096
_EPOCHS = 6
_LISTWISE_WEIGHT = 0.25
_LEAST_STEPS = 100


def fit_rankers(
    rankers: list[Ranker], examples: Examples, task: Task, settings: HybridSettings, device: torch.device
) -> None:
    count, slots = examples.met.shape
    met, missed = examples.met, examples.missed
    partners = met.sum(axis=1, keepdims=True)
    log_missed = np.log(np.maximum(missed, 1e-20))
    if not task.horizon:  # As much weight against as for, so that a score of 0 means "as likely as a random node".
        missed = missed / missed.sum(axis=1, keepdims=True) * partners
    emphasis = _lateness(examples.time, 0.5)[:, None]
    weights = emphasis * np.stack([_LISTWISE_WEIGHT * met / partners, met / partners.mean(), missed / partners.mean()])
    sources, pairs, log_sizes, slot_weights = (
        torch.from_numpy(values).to(device) for values in (examples.sources, examples.pairs, log_missed, weights)
    )

    def loss(ranker: Ranker, rows: Tensor) -> Tensor:
        """Each partner against all rivals, which sets the order, and each pair on its own, which sets the level."""
        logits = ranker(ranker.source(sources[rows])[:, None], pairs[rows].float())
        rivals = torch.logsumexp(logits + log_sizes[rows], 1, keepdim=True)
        errors = functional.softplus(torch.stack([rivals - logits, -logits, logits]))
        if task.horizon:
            # Only the head of a list is read. The weight is the same whatever the outcome, so it biases nothing.
            errors = errors * (logits.detach().sigmoid() + 0.003).sqrt()
        return (errors * slot_weights[:, rows]).sum() / len(rows)

    batch = min(_PAIRS_IN_BATCH // slots, max(count // 8, 8))
    steps = math.ceil(settings.effort * max(_EPOCHS * count / batch, _LEAST_STEPS))
    schedule = Schedule(steps, settings.learning_rate, settings.weight_decay)
    sample = slice(None, None, math.ceil(count / 2048))
    for ranker in rankers:
        ranker.source.adapt(examples.sources)
        ranker.pair.adapt(examples.pairs[sample][(met + missed)[sample] > 0])
        ranker.head.start_at(met.sum() / missed.sum())

    with stage("Training", steps * len(rankers)) as advance:

        def fit(member: int) -> None:
            ranker = rankers[member].to(device)
            train(
                ranker,
                partial(loss, ranker),
                shuffled_batches(count, batch, task.seed * len(rankers) + member),
                schedule,
                advance,
            )
            ranker.cpu()

        list(in_parallel(fit, range(len(rankers))))


def fit_activity(
    activity: Activity, times: Ints, statistics: Floats, acted: Floats, task: Task, settings: HybridSettings
) -> None:
    activity.source.adapt(statistics)
    activity.head.start_at((acted.sum() + 1) / (len(acted) - acted.sum() + 1))
    sources, target, weights = map(torch.from_numpy, (statistics, acted, _lateness(times, 2)))

    def loss(rows: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(activity(sources[rows]), target[rows], weights[rows])

    steps = math.ceil(settings.effort * np.clip(len(acted) / 50, 30, 500))
    with stage("Learning who is active", steps) as advance:
        train(
            activity,
            loss,
            shuffled_batches(len(acted), 512, task.seed),
            Schedule(steps, settings.learning_rate, settings.weight_decay),
            advance,
        )


def _lateness(times: Ints, power: float) -> Floats:
    """Weights that favour later examples, with a mean of 1."""
    weights = (np.searchsorted(times, times, "right") / len(times)).astype(np.float32) ** power
    return weights / float(weights.mean())
