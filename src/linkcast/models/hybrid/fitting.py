"""Fitting the default model: its learned parts, then its networks, then the parts that paid once more."""

import copy
import math
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from linkcast.arrays import Arrays, Floats, Ints
from linkcast.index.history import History
from linkcast.models.contract import GAINS, PARTS, Task
from linkcast.models.hybrid import examples as drawn
from linkcast.models.hybrid.activity_fitting import fit_attendance, fit_discount
from linkcast.models.hybrid.choosing import LEAST_GAIN, LEAST_STREAM_GAIN
from linkcast.models.hybrid.folds import Folds
from linkcast.models.hybrid.frozen import PAIR_INPUTS, RARITY, SOURCE_INPUTS, STATE_INPUTS, Weights
from linkcast.models.hybrid.inputs import Inputs, asks_for_sets, silence
from linkcast.models.hybrid.network import Activity, OfNode, Ranker
from linkcast.models.hybrid.ranker_fitting import fit_rankers
from linkcast.models.hybrid.settings import HybridSettings
from linkcast.models.partner_states.learning import learn_partner_states
from linkcast.models.states import Labelled, chances_of
from linkcast.nn.devices import seeded, single_threaded
from linkcast.nn.training import BatchPart, Schedule, TrainingData, train, weights_of
from linkcast.parallel import in_parallel
from linkcast.progress import stage

_CLASSIFIERS, _CLASSIFIER_WIDTH = 8, 32
_STATE_BATCH, _STATE_STEPS = 256, (100, 2000)


def fit_weights(history: History, task: Task, settings: HybridSettings) -> Arrays:
    rng, inputs = np.random.default_rng(task.seed), Inputs.fit(history, task)
    links, state_names = inputs.describer(inputs.link_plan), inputs.state_names(inputs.state_describer())
    source_names, pair_names = links.source.names, links.pair.names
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

    outcomes, vectors = drawn.training_outcomes(history, task, settings, rng), inputs.vectors(history)
    folds = Folds.fit(history, inputs, outcomes, task, settings)
    examples = drawn.pair_examples(history, folds, outcomes, task, settings)
    least_gain = LEAST_GAIN if asks_for_sets(history, task) or folds.inputs[-1].encoder else LEAST_STREAM_GAIN
    gains, rarity = fit_rankers(rankers, links, examples, least_gain, task, settings), examples.rarity
    if task.horizon:
        del examples
        asked, statistics, acted = drawn.activity_examples(history, links, vectors, task, settings, rng)
        of_activity = fit_attendance(activity, links.source, asked.time, statistics, acted, task, settings)
        activity.longest_silence.fill_(max(silence(history, asked).max(), task.horizon))
    else:
        idle = drawn.idle_pairs(history, folds, examples, rng)
        of_activity = fit_discount(activity, links.source, weights().rankers(links), examples, idle, task, settings)
    of_partners: Arrays = {}
    if task.classes:
        labelled, rows = drawn.state_examples(history, inputs, vectors, task, rng)
        trial = partial(_state_trial, classifiers, labelled, rows, task, settings)
        of_partners = learn_partner_states(history, labelled, trial, task.seed)
        _fit_states(classifiers, labelled, rows, task, settings)
        offsets = labelled.matching_offsets(np.mean([one(rows) for one in weights().classifiers(state_names)], axis=0))
        for network in classifiers:
            network.head.last.bias.data += torch.from_numpy(offsets)
    paid = {part: max(gains.get(part, 0), of_activity.get(part, 0)) for part in gains | of_activity}
    facts = {PARTS: np.array(list(paid), str), GAINS: np.array(list(paid.values())), RARITY: np.array([rarity])}
    return folds.final(history, gains, task, settings).to_arrays() | weights().arrays | facts | of_partners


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
