"""Training ASDGT's networks, and its bandit with them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from linkcast import cluster
from linkcast.arrays import Floats, Ints
from linkcast.index.history import History
from linkcast.index.splits import past_outcomes
from linkcast.models.asdgt.bandit import AdaptiveSampler
from linkcast.models.asdgt.marks import marked
from linkcast.models.asdgt.moments import Moments
from linkcast.models.asdgt.network import Encoder, LinkNetwork, StateNetwork
from linkcast.models.asdgt.sampling import Policy, Sample, sample
from linkcast.models.asdgt.sequences import ABSENT, Reader, Sequences
from linkcast.models.asdgt.settings import AsdgtSettings
from linkcast.models.contract import Task
from linkcast.models.states import Labelled
from linkcast.nn.devices import CPU, choose_device, precision
from linkcast.nn.training import BatchPart, Schedule, TrainingData, shuffled_batches, train
from linkcast.progress import stage

_CPU_PARTS = 2
_POLICIES_KEPT = 64  # More steps than are ever prepared ahead
_WINDOWS = 24
_LEAST_STEPS = 40
_MEMORY = 0.25  # The bandit remembers about this share of the training steps.
_STATE_EXAMPLES = 200_000
_STATE_STEPS = (100, 1500)

MomentsOf = Callable[[Ints, Ints], Moments]


@dataclass(frozen=True)
class _Draw:
    """Stays on the CPU, for the bandit."""

    part: int
    sample: Sample


class _Links(NamedTuple):
    """The sources of one part with their partners, and then with each kind of negative. `loss` gets it as tensors."""

    draw: _Draw
    inputs: Any
    groups: Any
    rows: Any  # link, end: its sequence
    gaps: Any
    bags: tuple[Any, ...]
    is_negative: Any  # kind, source: False where the negative is met too


class LinkTrainer:
    """Each meeting is set against a uniform destination and, if it was sampled, against another sampled node."""

    def __init__(
        self,
        network: LinkNetwork,
        sampler: AdaptiveSampler,
        reader: Reader,
        moments: MomentsOf,
        task: Task,
        settings: AsdgtSettings,
    ) -> None:
        self.network, self.sampler, self.reader, self.moments = network, sampler, reader, moments
        self.task, self.settings = task, settings
        history, rng = reader.history, np.random.default_rng(task.seed)
        outcomes = past_outcomes(history, task.until, task.window, _WINDOWS, settings.most_examples, rng)
        self.src, self.dst, self.time = outcomes.rows()
        self.pool = history.in_order_of(history.suggestible_since)[0]
        self.batch = int(np.clip(len(self.src) // 100, min(64, settings.batch), settings.batch))
        examples = min(settings.epochs * len(self.src), settings.most_examples)
        self.steps = max(math.ceil(examples / self.batch), _LEAST_STEPS)
        self._policies: dict[int, Policy] = {}  # By step
        self._attended: dict[int, tuple[Sample, Tensor]] = {}  # By part of the last step

    def fit(self) -> None:
        settings, rows = self.settings, slice(None, None, math.ceil(len(self.src) / 1000))
        ends = self.moments(np.append(self.src[rows], self.dst[rows]), np.tile(self.time[rows], 2))
        _adapt(self.network.encoder, self.reader.read(self.sampler.policy(), ends.nodes, ends.anchors, 0))
        self.sampler.bandit.forgetting = 1 / (_MEMORY * self.steps)
        schedule = Schedule(self.steps, settings.learning_rate, settings.weight_decay, largest_gradient=1.0)
        data = _lesson(self._batches(), self._loss, self._prepare, self.batch, self.task)
        with stage("Training", self.steps) as advance:
            train(self.network, data, schedule, advance)

    def _batches(self) -> Iterator[Ints]:
        """A batch is drawn a few steps before it is learnt, with the bandit as it stands then."""
        for step, rows in enumerate(shuffled_batches(len(self.src), self.batch, self.task.seed)):
            if self.sampler.learns:
                self._reward()
            self._policies[step] = self.sampler.policy()
            self._policies.pop(step - _POLICIES_KEPT, None)
            yield rows

    def _reward(self) -> None:
        totals = np.zeros(len(self.sampler.bandit.log_weights) + 1)
        for part in sorted(self._attended):
            drawn, significance = self._attended.pop(part)
            totals += np.append(self.sampler.estimates(drawn, significance.cpu().numpy()), 1)
        cluster.add_up(totals)
        if totals[-1]:
            self.sampler.bandit.learn(totals[:-1] / totals[-1])

    def _prepare(self, part: BatchPart) -> _Links:
        src, dst, time = self.src[part.rows], self.dst[part.rows], self.time[part.rows]
        reader, policy, seed = self.reader, self._policies[part.step], int(part.rng.integers(2**31))
        negatives = [self.pool[part.rng.integers(len(self.pool), size=len(src))]]
        if self.settings.rivals == "sampled":
            negatives.append(self._sampled_negatives(src, dst, time, policy, seed, part.rng))
        end = self.task.window_ends(time) if self.task.horizon else time + 1
        is_negative = ~np.stack([reader.history.meets(src, negative, time, end=end) for negative in negatives])

        moments = self.moments(np.concatenate([src, dst, *negatives]), np.tile(time, len(negatives) + 2))
        sequences = reader.read(policy, moments.nodes, moments.anchors, seed)
        places = np.arange(len(src) * (len(negatives) + 1))
        ends = np.column_stack([places % len(src), len(src) + places])
        rows, bags = moments.rows[ends], tuple[Ints, ...]()
        if self.network.has_marks:
            theirs = sequences.codes[rows[:, ::-1].ravel()]
            bags = marked(sequences.codes, sequences.checkpoints, reader.checkpoints, rows.ravel(), theirs)
        draw, gaps = _Draw(part.number, sequences.drawn), reader.time_code(moments.gaps)[ends]
        return _Links(draw, sequences.inputs, sequences.groups, rows, gaps, bags, is_negative)

    def _sampled_negatives(
        self, src: Ints, dst: Ints, time: Ints, policy: Policy, seed: int, rng: np.random.Generator
    ) -> Ints:
        """Drawn evenly from a set that holds the partner, a negative teaches their order without biasing the level."""
        history, sources = self.reader.history, self.moments(src, time)
        nodes = sample(history, self.reader.vectors, policy, src, sources.anchors[sources.rows], seed).nodes
        may = (nodes >= 0) & (nodes != dst[:, None]) & (history.suggestible_since[nodes] < time[:, None])
        picks = nodes[np.arange(len(nodes)), (rng.random(nodes.shape) * may).argmax(axis=1)]
        return np.where(may.any(axis=1) & (nodes == dst[:, None]).any(axis=1), picks, dst)

    def _loss(self, links: _Links) -> Tensor:
        network, drawn, marks = self.network, links.draw.sample, torch.empty(0)
        encoding = network.encoder(links.inputs, links.groups)
        self._attended[links.draw.part] = drawn, encoding.significance[:, 1 : 1 + drawn.nodes.shape[1]]
        if network.has_marks:  # In single precision, in which every device can sum bags
            marks = network.mark_sums(network.marks(encoding.tokens).float(), *links.bags).view(len(links.rows), 2, -1)
        logits = network(functional.embedding(links.rows, encoding.embeddings), links.gaps, marks)
        met, uniform, sampled = logits.view(len(links.is_negative) + 1, -1).tensor_split([1, 2])
        errors = functional.softplus(torch.cat([uniform, sampled - met])) * links.is_negative
        loss: Tensor = (functional.softplus(-met)[0] + errors.sum(0)).mean()
        return loss


def state_examples(history: History, task: Task, rng: np.random.Generator) -> Labelled:
    return Labelled.of(history, task.classes, _STATE_EXAMPLES, rng)


def fit_states(
    network: StateNetwork,
    examples: Labelled,
    rng: np.random.Generator,
    policy: Policy,
    reader: Reader,
    moments_of: MomentsOf,
    task: Task,
    settings: AsdgtSettings,
) -> None:
    """Eq. 3.5, with a fresh sequence each time an example comes up."""
    batch = int(np.clip(len(examples.labels) // 32, min(32, settings.batch), settings.batch))
    steps = int(np.clip(examples.steps(batch, settings.state_epochs), *_STATE_STEPS))

    def prepare(part: BatchPart) -> tuple[Floats, Ints, Floats, Ints]:
        moments, seed = moments_of(examples.nodes[part.rows], examples.times[part.rows]), int(part.rng.integers(2**31))
        sequences = reader.read(policy, moments.nodes[moments.rows], moments.anchors[moments.rows], seed)
        return sequences.inputs, sequences.groups, reader.time_code(moments.gaps), examples.labels[part.rows]

    def loss(tensors: tuple[Tensor, ...]) -> Tensor:
        return functional.cross_entropy(network(*tensors[:-1]), tensors[-1])

    schedule = Schedule(steps, settings.learning_rate, settings.weight_decay, largest_gradient=1.0)
    with stage("Learning states", steps) as advance:
        train(network, _lesson(examples.batches(batch, rng), loss, prepare, batch, task), schedule, advance)
    network.offsets.copy_(torch.from_numpy(examples.offsets))


def _lesson(
    batches: Iterator[Ints], loss: Callable[[Any], Tensor], prepare: Callable[[BatchPart], Any], batch: int, task: Task
) -> TrainingData:
    device = choose_device(task.device)
    parts = _CPU_PARTS if device == CPU and batch >= 128 * cluster.size() else 1
    return TrainingData(batches, loss, prepare, task.seed, device, precision(device), parts)


def _adapt(encoder: Encoder, sequences: Sequences) -> None:
    inputs = sequences.inputs[sequences.codes != ABSENT]
    encoder.input.adapt(inputs[:, encoder.convolved :])
    if encoder.convolution:
        encoder.convolution.adapt(inputs[:, : encoder.convolved])
