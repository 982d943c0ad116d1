"""Training ASDGT's networks, and its bandit with them."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from linkcast.arrays import Floats, Ints
from linkcast.graph.sampling import Policy, sample
from linkcast.models.asdgt.bandit import AdaptiveSampler
from linkcast.models.asdgt.marks import marked
from linkcast.models.asdgt.moments import Moments
from linkcast.models.asdgt.network import Encoder, LinkNetwork, StateNetwork
from linkcast.models.asdgt.sequences import ABSENT, Reader, Sequences
from linkcast.models.asdgt.settings import AsdgtSettings
from linkcast.models.contract import Task
from linkcast.models.states import Labelled
from linkcast.progress import stage
from linkcast.splits import past_outcomes
from linkcast.training import Schedule, choose_device, shuffled_batches, train

_SHARDS = 2  # Parts of a batch that run side by side. The number is fixed, so the weights do not depend on the cores.
_WINDOWS = 24
_LEAST_STEPS = 40
_MEMORY = 0.25  # The bandit remembers about this share of the training steps.
_STATE_EXAMPLES = 200_000
_STATE_STEPS = (100, 1500)

MomentsOf = Callable[[Ints, Ints], Moments]


class _Shard(NamedTuple):
    number: int
    rows: Ints
    policy: Policy
    seed: int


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
        self.task, self.settings, self.device = task, settings, choose_device(task.device)
        history, self.rng = reader.history, np.random.default_rng(task.seed)
        outcomes = past_outcomes(history, task.until, task.horizon, _WINDOWS, settings.most_examples, self.rng)
        self.src, self.dst, self.time = outcomes.rows()
        self.pool = history.in_order_of(history.suggestible_since)[0]
        self.batch = int(np.clip(len(self.src) // 100, min(64, settings.batch), settings.batch))
        examples = min(settings.epochs * len(self.src), settings.most_examples)
        self.steps = max(math.ceil(examples / self.batch), _LEAST_STEPS)
        self.estimates: dict[int, Floats] = {}

    def fit(self) -> None:
        settings, rows = self.settings, slice(None, None, math.ceil(len(self.src) / 1000))
        ends = self.moments(np.append(self.src[rows], self.dst[rows]), np.tile(self.time[rows], 2))
        _adapt(self.network.encoder, self.reader.read(self.sampler.policy(), ends.nodes, ends.anchors, 0))
        self.sampler.bandit.forgetting = 1 / (_MEMORY * self.steps)
        schedule = Schedule(self.steps, settings.learning_rate, settings.weight_decay, largest_gradient=1.0)
        with stage("Training", self.steps) as advance:
            train(self.network.to(self.device), self._loss, self._batches(), schedule, advance)
        self.network.cpu()

    def _batches(self) -> Iterator[list[_Shard]]:
        for rows in shuffled_batches(len(self.src), self.batch, self.task.seed):
            yield _shards(rows.numpy(), self.sampler.policy(), self.rng, self.device)
            if self.estimates:
                self.sampler.bandit.learn(np.mean([self.estimates.pop(n) for n in sorted(self.estimates)], axis=0))

    def _loss(self, shard: _Shard) -> Tensor:
        src, dst, time = self.src[shard.rows], self.dst[shard.rows], self.time[shard.rows]
        rng, history = np.random.default_rng(shard.seed), self.reader.history
        rivals = [self.pool[rng.integers(len(self.pool), size=len(src))]]
        if self.settings.rivals == "sampled":
            rivals.append(self._sampled_rivals(src, dst, time, shard, rng))
        counts = ~np.concatenate([history.meets(src, rival, time, self.task.horizon or 1) for rival in rivals])
        logits = self._logits(src, np.stack([dst, *rivals]), time, shard)
        errors = functional.softplus(torch.cat([logits[1], *(logits[2:] - logits[0])])) * self._tensor(counts)
        return (functional.softplus(-logits[0]).sum() + errors.sum()) / self.batch

    def _sampled_rivals(self, src: Ints, dst: Ints, time: Ints, shard: _Shard, rng: np.random.Generator) -> Ints:
        """Drawn evenly from a set that holds the partner, a rival teaches their order without biasing the level."""
        history, sources = self.reader.history, self.moments(src, time)
        nodes = sample(history, self.reader.vectors, shard.policy, src, sources.anchors[sources.rows], shard.seed).nodes
        may = (nodes >= 0) & (nodes != dst[:, None]) & (history.suggestible_since[nodes] < time[:, None])
        picks = nodes[np.arange(len(nodes)), (rng.random(nodes.shape) * may).argmax(axis=1)]
        return np.where(may.any(axis=1) & (nodes == dst[:, None]).any(axis=1), picks, dst)

    def _logits(self, src: Ints, destinations: Ints, time: Ints, shard: _Shard) -> Tensor:
        """Of the sources with each row of destinations."""
        network, reader = self.network, self.reader
        moments = self.moments(np.append(src, destinations), np.tile(time, len(destinations) + 1))
        sequences = reader.read(shard.policy, moments.nodes, moments.anchors, shard.seed)
        encoding = network.encoder(self._tensor(sequences.inputs), self._tensor(sequences.groups))
        if self.sampler.learns:
            significance = encoding.significance[:, 1 : 1 + shard.policy.size].cpu().numpy()
            self.estimates[shard.number] = self.sampler.estimates(sequences.drawn, significance)

        places = np.arange(destinations.size)
        ends = np.column_stack([places % len(src), len(src) + places])
        rows, marks = moments.rows[ends], torch.empty(0)
        if network.has_marks:
            theirs = sequences.codes[rows[:, ::-1].ravel()]
            bags = marked(sequences.codes, sequences.checkpoints, reader.checkpoints, rows.ravel(), theirs)
            marks = network.mark_sums(network.marks(encoding.tokens), *map(self._tensor, bags)).view(len(rows), 2, -1)
        embeddings = functional.embedding(self._tensor(rows), encoding.embeddings)
        logits: Tensor = network(embeddings, self._tensor(reader.time_code(moments.gaps)[ends]), marks)
        return logits.view(destinations.shape)

    def _tensor(self, values: NDArray[Any]) -> Tensor:
        return torch.as_tensor(values, device=self.device)


def fit_states(
    network: StateNetwork, policy: Policy, reader: Reader, moments_of: MomentsOf, task: Task, settings: AsdgtSettings
) -> None:
    """Eq. 3.5, with a fresh sequence each time an example comes up."""
    rng, device = np.random.default_rng([task.seed, 1]), choose_device(task.device)
    examples = Labelled.of(reader.history, task.classes, _STATE_EXAMPLES, rng)
    batch = int(np.clip(len(examples.labels) // 32, min(32, settings.batch), settings.batch))
    steps = int(np.clip(examples.steps(batch, settings.state_epochs), *_STATE_STEPS))

    def loss(shard: _Shard) -> Tensor:
        moments = moments_of(examples.nodes[shard.rows], examples.times[shard.rows])
        sequences = reader.read(policy, moments.nodes[moments.rows], moments.anchors[moments.rows], shard.seed)
        *inputs, labels = (
            torch.as_tensor(values, device=device)
            for values in (
                sequences.inputs,
                sequences.groups,
                reader.time_code(moments.gaps),
                examples.labels[shard.rows],
            )
        )
        return functional.cross_entropy(network(*inputs), labels, reduction="sum") / batch

    batches = (_shards(rows, policy, rng, device) for rows in examples.batches(batch, rng))
    schedule = Schedule(steps, settings.learning_rate, settings.weight_decay, largest_gradient=1.0)
    with stage("Learning states", steps) as advance:
        train(network.to(device), loss, batches, schedule, advance)
    network.cpu().offsets.copy_(torch.from_numpy(examples.offsets))


def _shards(rows: Ints, policy: Policy, rng: np.random.Generator, device: torch.device) -> list[_Shard]:
    parts = np.array_split(rows, _SHARDS if device.type == "cpu" and len(rows) >= 128 else 1)
    return [_Shard(number, part, policy, int(rng.integers(2**31))) for number, part in enumerate(parts)]


def _adapt(encoder: Encoder, sequences: Sequences) -> None:
    inputs = sequences.inputs[sequences.codes != ABSENT]
    encoder.input.adapt(inputs[:, encoder.convolved :])
    if encoder.convolution:
        encoder.convolution.adapt(inputs[:, : encoder.convolved])
