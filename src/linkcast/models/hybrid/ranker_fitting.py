"""Training the networks that rank a source's destinations."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from linkcast.features.describing import Describer
from linkcast.models.contract import Task
from linkcast.models.hybrid.choosing import Choosing, part_numbers
from linkcast.models.hybrid.examples import Examples, lateness
from linkcast.models.hybrid.network import Ranker
from linkcast.models.hybrid.settings import HybridSettings
from linkcast.nn.devices import choose_device, precision
from linkcast.nn.training import Schedule
from linkcast.progress import stage

_PAIRS_IN_BATCH = 4096
_EPOCHS = 5
_FIRST_TIME_WEIGHT, _BALANCED_WEIGHT, _LISTWISE_WEIGHT = 1.0, 1.0, 0.08
_LEAST_STEPS, _MIDDLING_STEPS = 100, 1500
_SMALL_LOG_STEPS, _SMALL_LOG_EPOCHS = 500, 24  # Five passes over a few thousand examples are too few steps.
_JUDGED_PAIRS = 200_000
_NONE = -1e4  # As a logit


def fit_rankers(
    rankers: list[Ranker], links: Describer, examples: Examples, least_gain: float, task: Task, settings: HybridSettings
) -> dict[str, float]:
    """Their logit is the log-odds that an active source meets a destination. Returns the parts that paid."""
    device, (count, slots) = choose_device(task.device), examples.positive_weights.shape
    positives, negatives = examples.positive_weights, examples.negative_weights
    partners, is_first = positives.sum(1, keepdims=True), examples.pairs[..., links.pair.names.index("pair.count")] == 0
    weights = [positives, negatives]
    if not task.horizon:  # As much weight against as for, which orders the far tail of a list too.
        weights += [
            _BALANCED_WEIGHT * positives,
            _BALANCED_WEIGHT * negatives / negatives.sum(1, keepdims=True) * partners,
        ]
    weights.append(_LISTWISE_WEIGHT * positives / partners * partners.mean())
    sources, pairs, sizes, log_negatives, unless_first, slot_weights, offsets = (
        torch.from_numpy(values).to(device)
        for values in (
            examples.sources,
            examples.pairs,
            positives + negatives,
            np.log(np.maximum(negatives, 1e-20)),
            np.where(is_first & (positives + negatives > 0), 0, _NONE).astype(np.float32),
            lateness(examples.time, 0.5)[:, None] * np.stack(weights) / partners.mean(),
            np.log(negatives.sum(1, keepdims=True) / partners),
        )
    )
    of_sources, of_pairs = (part_numbers(layout).to(device) for layout in (links.source, links.pair))
    dtype, usual_size = precision(device, pays_on_cpu=True), float(partners.mean())

    def losses(ranker: Ranker, rows: Tensor, shown: Tensor) -> Tensor:
        """Each pair on its own; and each partner against all negatives, lightly, as that inflates the top chances."""
        own = pairs.index_select(0, rows).to(dtype).mul_(shown[:, None, of_pairs].to(dtype))
        logits = ranker(ranker.source(sources[rows] * shown[:, of_sources])[:, None], own)
        errors = functional.softplus(torch.stack([-logits, logits]))
        if ranker.training:  # Parts are judged without this, by which a timid network would seem to do better.
            # Only the head of a list is read, or of its first-time pairs. The weight is the same whatever the outcome,
            # so it biases nothing.
            firsts = logits.detach() + unless_first[rows]
            of_best = (firsts - firsts.amax(1, keepdim=True).clamp(_NONE / 2)).exp()
            chances = logits.detach().sigmoid()
            # A wholesaler's list is one list too. Unbounded, this would let overconfidence hide its own errors.
            expected = (chances * sizes[rows]).sum(1, keepdim=True).clamp(1)
            of_list = (usual_size / expected).sqrt().clamp(1 / 3, 3)
            errors = errors * (((chances + 0.003).sqrt() + _FIRST_TIME_WEIGHT * of_best) * of_list)
        if not task.horizon:
            balanced = logits + offsets[rows]
            errors = torch.cat([errors, functional.softplus(torch.stack([-balanced, balanced]))])
        behind = functional.softplus(torch.logsumexp(logits + log_negatives[rows], 1, keepdim=True) - logits)
        return (torch.cat([errors, behind[None]]) * slot_weights[:, rows]).sum((0, 2))

    batch = min(_PAIRS_IN_BATCH // slots, max(count // 8, 8))
    least = np.clip(_SMALL_LOG_EPOCHS * count * slots / _PAIRS_IN_BATCH, _LEAST_STEPS, _SMALL_LOG_STEPS)
    steps = _EPOCHS * count / batch
    steps = math.ceil(settings.effort * max(steps, min(2 * steps, _MIDDLING_STEPS if task.horizon else 0), least))
    sample = slice(None, None, math.ceil(count / 2048))
    for ranker in rankers:
        ranker.source.adapt(examples.sources)
        ranker.pair.adapt(examples.pairs[sample][(positives + negatives)[sample] > 0])
        ranker.head.start_at(positives.sum() / negatives.sum())

    layouts = {"source": links.source, "pair": links.pair}
    judged = _JUDGED_PAIRS // slots
    choosing = Choosing(
        rankers, layouts, losses, examples.time, batch, task.seed, least_gain, device, dtype, True, judged
    )
    with stage("Training", steps * len(rankers)) as advance:
        schedule = Schedule(steps, settings.learning_rate, settings.weight_decay)
        return choosing.fit(schedule, settings.allowed_parts, advance)
