"""Training the default model's networks on examples."""

import copy
import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from linkcast import cluster
from linkcast.arrays import Arrays, Floats, Ints, in_pieces
from linkcast.index.history import History
from linkcast.models.contract import Task
from linkcast.models.hybrid import examples as drawn
from linkcast.models.hybrid.examples import Examples, IdlePairs
from linkcast.models.hybrid.frozen import (
    PAIR_INPUTS,
    SOURCE_INPUTS,
    STATE_INPUTS,
    FrozenRanker,
    Weights,
    discounted,
    mean_logits,
)
from linkcast.models.hybrid.inputs import Inputs, silence
from linkcast.models.hybrid.network import Activity, OfNode, Ranker
from linkcast.models.hybrid.settings import HybridSettings
from linkcast.models.partner_states.learning import learn_partner_states
from linkcast.models.states import Labelled, chances_of
from linkcast.nn.devices import choose_device, precision, seeded, single_threaded
from linkcast.nn.training import BatchPart, Schedule, TrainingData, shuffled_batches, train, weights_of
from linkcast.parallel import in_parallel
from linkcast.progress import stage

_CLASSIFIERS, _CLASSIFIER_WIDTH = 8, 32
_PAIRS_IN_BATCH = 4096
_EPOCHS = 6
_LISTWISE_WEIGHT = 0.25
_LEAST_STEPS = 100
_SMALL_LOG_STEPS, _SMALL_LOG_EPOCHS = 500, 24  # Six passes over a few thousand examples are too few steps.
_STATE_BATCH, _STATE_STEPS = 256, (100, 2000)


def fit_networks(history: History, inputs: Inputs, task: Task, settings: HybridSettings) -> Arrays:
    rng, device = np.random.default_rng(task.seed), choose_device(task.device)
    links = inputs.describer(inputs.link_plan)
    source_names, pair_names, state_names = links.source.names, links.pair.names, inputs.state_names(links)
    named = {SOURCE_INPUTS: source_names, PAIR_INPUTS: pair_names, STATE_INPUTS: state_names}
    with seeded(task.seed):
        rankers = [Ranker(len(source_names), len(pair_names), settings.hidden) for _ in range(settings.members)]
        activity, count = Activity(len(source_names)), _CLASSIFIERS * bool(task.classes)
        classifiers = [OfNode(len(state_names), _CLASSIFIER_WIDTH, task.classes) for _ in range(count)]
    networks = nn.ModuleDict(
        {"rankers": nn.ModuleList(rankers), "classifiers": nn.ModuleList(classifiers), "activity": activity}
    )

    def weights() -> Weights:
        return Weights(weights_of(networks) | {key: np.array(names) for key, names in named.items()})

    examples, vectors = drawn.pair_examples(history, inputs, task, settings, rng), inputs.embedder.vectors(history)
    _fit_rankers(rankers, examples, task, settings, device)
    if task.horizon:
        del examples
        asked, statistics, acted = drawn.activity_examples(history, links, vectors, task, settings, rng)
        _fit_attendance(activity, asked.time, statistics, acted, task, settings)
        activity.longest_silence.fill_(max(silence(history, asked).max(), task.horizon))
    else:
        idle = drawn.idle_pairs(history, links, vectors, examples, rng)
        _fit_discount(activity, weights().rankers(links), examples, idle, task, settings)
    if task.classes:
        labelled, rows = drawn.state_examples(history, inputs, vectors, task, rng)
        trial = partial(_state_trial, classifiers, labelled, rows, task, settings)
        of_partners = learn_partner_states(history, labelled, trial, task.seed)
        _fit_states(classifiers, labelled, rows, task, settings)
        offsets = labelled.matching_offsets(np.mean([one(rows) for one in weights().classifiers(state_names)], axis=0))
        for network in classifiers:
            network.head.last.bias.data += torch.from_numpy(offsets)
        return weights().arrays | of_partners
    return weights().arrays


def _fit_rankers(
    rankers: list[Ranker], examples: Examples, task: Task, settings: HybridSettings, device: torch.device
) -> None:
    count, slots = examples.positive_weights.shape
    positive_weights, negative_weights = examples.positive_weights, examples.negative_weights
    partners = positive_weights.sum(axis=1, keepdims=True)
    log_weights = np.log(np.maximum(negative_weights, 1e-20))
    if not task.horizon:  # As much weight against as for, so that a score of 0 means "as likely as a random node".
        negative_weights = negative_weights / negative_weights.sum(axis=1, keepdims=True) * partners
    emphasis = _lateness(examples.time, 0.5)[:, None]
    weights = emphasis * np.stack(
        [
            _LISTWISE_WEIGHT * positive_weights / partners,
            positive_weights / partners.mean(),
            negative_weights / partners.mean(),
        ]
    )
    sources, pairs, log_sizes, slot_weights = (
        torch.from_numpy(values).to(device) for values in (examples.sources, examples.pairs, log_weights, weights)
    )

    dtype = precision(device, pays_on_cpu=True)

    def loss(ranker: Ranker, rows: Tensor) -> Tensor:
        """Each partner against all negatives, which sets the order, and each pair on its own, which sets the level."""
        logits = ranker(ranker.source(sources[rows])[:, None], pairs.index_select(0, rows).to(dtype))
        negatives = torch.logsumexp(logits + log_sizes[rows], 1, keepdim=True)
        errors = functional.softplus(torch.stack([negatives - logits, -logits, logits]))
        if task.horizon:
            # Only the head of a list is read. The weight is the same whatever the outcome, so it biases nothing.
            errors = errors * (logits.detach().sigmoid() + 0.003).sqrt()
        return (errors * slot_weights[:, rows]).sum() / len(rows)

    batch = min(_PAIRS_IN_BATCH // slots, max(count // 8, 8))
    least = np.clip(_SMALL_LOG_EPOCHS * count * slots / _PAIRS_IN_BATCH, _LEAST_STEPS, _SMALL_LOG_STEPS)
    steps = math.ceil(settings.effort * max(_EPOCHS * count / batch, least))
    schedule = Schedule(steps, settings.learning_rate, settings.weight_decay)
    sample = slice(None, None, math.ceil(count / 2048))
    for ranker in rankers:
        ranker.source.adapt(examples.sources)
        ranker.pair.adapt(examples.pairs[sample][(positive_weights + negative_weights)[sample] > 0])
        ranker.head.start_at(positive_weights.sum() / negative_weights.sum())

    with stage("Training", steps * len(rankers)) as advance:

        def fit(member: int) -> None:
            batches = shuffled_batches(count, batch, task.seed * len(rankers) + member)
            data = TrainingData(batches, partial(loss, rankers[member]), device=device, precision=dtype)
            train(rankers[member], data, schedule, advance)

        # Workers must exchange gradients in one order, so they take the networks in turn.
        list((in_parallel if cluster.size() == 1 else map)(fit, range(len(rankers))))


def _fit_attendance(
    activity: Activity, times: Ints, statistics: Floats, acted: Floats, task: Task, settings: HybridSettings
) -> None:
    activity.source.adapt(statistics)
    activity.head.start_at((acted.sum() + 1) / (len(acted) - acted.sum() + 1))
    sources, target, weights = map(torch.from_numpy, (statistics, acted, _lateness(times, 2)))

    def loss(rows: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(activity(sources[rows])[:, 0], target[rows], weights[rows])

    _fit_activity(activity, loss, len(acted), task, settings)


def _fit_activity(
    activity: Activity, loss: Callable[[Tensor], Tensor], examples: int, task: Task, settings: HybridSettings
) -> None:
    steps = math.ceil(settings.effort * np.clip(examples / 50, 30, 500))
    with stage("Learning who is active", steps) as advance:
        data = TrainingData(shuffled_batches(examples, 512, task.seed), loss, is_shared=False)
        train(activity, data, Schedule(steps, settings.learning_rate, settings.weight_decay), advance)


def _lateness(times: Ints, power: float) -> Floats:
    """Weights that favour later examples, with a mean of 1."""
    weights = (np.searchsorted(times, times, "right") / len(times)).astype(np.float32) ** power
    return weights / float(weights.mean())


def _fit_discount(
    activity: Activity,
    rankers: list[FrozenRanker],
    examples: Examples,
    idle: IdlePairs,
    task: Task,
    settings: HybridSettings,
) -> None:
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
    lateness, idle_weights = _lateness(examples.time[rows], 1), settings.idle_weight * idle.is_idle
    own_sources, idle_sources, own_logits, idle_logits, for_, against, against_idle = (
        torch.tensor(values, dtype=torch.float32)
        for values in (
            examples.sources[rows],
            idle.sources,
            own,
            others,
            positive_weights * lateness[:, None],
            negative_weights * lateness[:, None],
            idle_weights * lateness,
        )
    )
    activity.source.adapt(np.vstack([examples.sources[rows], idle.sources]))
    activity.head.start_at(0.1)

    def loss(batch: Tensor) -> Tensor:
        scores = discounted(own_logits[batch], activity(own_sources[batch])[:, None], functional.softplus)
        idle_scores = discounted(idle_logits[batch], activity(idle_sources[batch]), functional.softplus)
        errors = functional.softplus(-scores) * for_[batch] + functional.softplus(scores) * against[batch]
        return (errors.sum(1) + functional.softplus(idle_scores) * against_idle[batch]).mean()

    _fit_activity(activity, loss, len(rows), task, settings)


def _state_trial(
    untrained: list[OfNode],
    labelled: Labelled,
    rows: Floats,
    task: Task,
    settings: HybridSettings,
    taught: Ints,
    judged: Ints,
) -> Floats:
    """The chances of the judged examples, from copies of the networks that learn only the taught ones."""
    networks, some = copy.deepcopy(untrained), labelled.take(taught)
    _fit_states(networks, some, rows[taught], task, settings)
    with single_threaded(), torch.no_grad():
        logits = np.mean([network(torch.tensor(rows, dtype=torch.float32)).numpy() for network in networks], axis=0)
    return chances_of(logits[judged] + some.matching_offsets(logits[taught]))


def _fit_states(networks: list[OfNode], labelled: Labelled, rows: Floats, task: Task, settings: HybridSettings) -> None:
    """Labels are often few, so several small networks each see a random part of the inputs at each step."""
    steps = math.ceil(settings.effort * np.clip(labelled.steps(_STATE_BATCH, settings.state_epochs), *_STATE_STEPS))

    def fit(member: int) -> None:
        network, rng = networks[member], np.random.default_rng([task.seed, member])
        network.source.adapt(rows)

        def prepare(part: BatchPart) -> tuple[Floats, Ints]:
            shown = part.rng.random((len(part.rows), rows.shape[1]), np.float32) >= settings.state_dropout
            mean = network.source.mean.numpy()
            return (rows[part.rows] - mean) * shown / (1 - settings.state_dropout) + mean, labelled.labels[part.rows]

        def loss(batch: tuple[Tensor, Tensor]) -> Tensor:
            return functional.cross_entropy(network(batch[0]), batch[1])

        data = TrainingData(
            labelled.batches(_STATE_BATCH, rng), loss, prepare, task.seed * len(networks) + member, is_shared=False
        )
        train(network, data, Schedule(steps, settings.learning_rate, settings.weight_decay), advance)

    with stage("Learning states", steps * len(networks)) as advance:
        list(in_parallel(fit, range(len(networks))))
