"""Training the sequence encoder with a sampled softmax."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from linkcast.arrays import Floats, Ints, places_in_runs
from linkcast.models.contract import Task
from linkcast.models.hybrid.encoder import WIDTH, Encoder, Network
from linkcast.models.hybrid.sequences import Sequences
from linkcast.nn.devices import choose_device, precision, seeded
from linkcast.nn.training import BatchPart, Schedule, TrainingData, shuffled_batches, train
from linkcast.progress import stage

_MOST_TOKENS = 32_768
_LONGEST = 48
_NEGATIVES = 512
_TOKENS_IN_BATCH, _PARTS = 4096, 2
_MOST_PASSES, _MOST_READ = 24, 9_000_000  # Places of rows, in all steps
_REFRESH_SHARE = 0.25  # Of the steps, for learning the events that were held out
_LEARNING_RATE, _WEIGHT_DECAY = 0.006, 0.1


def fit_encoder(sequences: Sequences, until: int, task: Task, effort: float, earlier: Encoder | None = None) -> Encoder:
    """From what happened before `until`. An `earlier` encoder of the same sequences is trained on, in place."""
    past, count = sequences.before(until), min(len(sequences.nodes), _MOST_TOKENS)
    sizes, tokens = np.diff(past.starts), past.tokens.clip(None, count)
    counts = np.bincount(tokens, minlength=count + 1)
    length = earlier.length if earlier else int(np.clip(np.quantile(sizes[sizes > 0], 0.8), 4, _LONGEST))
    chances = (counts + 0.1) ** 0.5
    chances /= chances.sum()
    with seeded(task.seed):
        network = earlier.network if earlier else Network(count, length)
    if not earlier:
        network.biases.weight.data[:, 0] = torch.from_numpy(np.log(chances * count))

    # Each token learns one partner of its source's next occasion.
    occasion_starts, occasions = past.occasions()
    next_starts, next_sizes = occasion_starts[occasions + 1], np.append(np.diff(occasion_starts), 0)[occasions + 1]
    learns = next_starts < past.starts[past.owners + 1]
    lasts = past.starts[:-1] + np.bincount(past.owners[learns], minlength=len(sizes))
    row_starts = np.append(0, np.cumsum(-((past.starts[:-1] - lasts) // length)))
    owners = np.repeat(np.arange(len(sizes)), np.diff(row_starts))
    ends = lasts[owners] - length * places_in_runs(row_starts)

    if not len(ends):  # No source has come back yet.
        return Encoder(np.full(count, -1), network.eval())

    batch, cumulative, corrections = _TOKENS_IN_BATCH // length, chances.cumsum(), np.log(chances).astype(np.float32)
    passes = min(_MOST_PASSES, _MOST_READ / (len(ends) * length))
    dropout = float(np.clip(learns.sum() / (count * WIDTH), 0.25, 2.5)) ** -0.7 * 0.19  # More where events are few

    def prepare(part: BatchPart) -> tuple[Ints, Floats, Ints, Ints, Ints, Floats, Floats]:
        first, last = past.starts[owners[part.rows]], lasts[owners[part.rows]]
        moved = ends[part.rows] + part.rng.integers(length // 2 + 1, size=len(first)) * (ends[part.rows] < last)
        places = np.maximum(np.minimum(moved, last) - length, first)[:, None] + np.arange(length)
        is_present = places < last[:, None]
        places, learning = places.clip(None, len(tokens) - 1), places[is_present]
        targets = tokens[next_starts[learning] + part.rng.integers(next_sizes[learning])]
        drawn = np.searchsorted(cumulative, (np.arange(_NEGATIVES) + part.rng.random(_NEGATIVES)) / _NEGATIVES)
        drawn = drawn.clip(None, count)
        shown = (part.rng.random((*places.shape, WIDTH), np.float32) >= dropout) * np.float32(1 / (1 - dropout))
        return (
            tokens[places],
            shown,
            np.flatnonzero(is_present),
            targets,
            drawn,
            corrections[targets],
            corrections[drawn],
        )

    def loss(given: tuple[Tensor, ...]) -> Tensor:
        rows, shown, present, targets, drawn, target_corrections, corrections = given
        states = network(rows, shown).flatten(0, 1).index_select(0, present)
        own = (states * network.tokens(targets)).sum(1) + network.biases(targets)[:, 0] - target_corrections
        others = functional.linear(states, network.tokens(drawn), network.biases(drawn)[:, 0] - corrections).float()
        total = others[:, 0] - others.log_softmax(1)[:, 0]  # Quicker than logsumexp
        return functional.softplus(total - own).sum() / rows.numel()

    steps = math.ceil(effort * passes * len(ends) / batch * (_REFRESH_SHARE if earlier else 1))
    device, seed = choose_device(task.device), 2 * task.seed + bool(earlier)
    data = TrainingData(
        shuffled_batches(len(ends), batch, seed), loss, prepare, seed, device, precision(device), _PARTS
    )
    with stage("Learning the latest sequences" if earlier else "Learning sequences", steps) as advance:
        train(network, data, Schedule(steps, _LEARNING_RATE / (2 if earlier else 1), _WEIGHT_DECAY), advance)
    # Tokens went to the busiest of all time, so one that is still rarer than the rest would tell of its future.
    least = 0 if earlier else int((sequences.tokens == count).sum())
    return Encoder(np.where(counts[:count] > least, sequences.nodes[:count], -1), network)
