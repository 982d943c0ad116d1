"""Training examples: past moments, what each source did next, and a weighted sample of what it did not."""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np

from linkcast import cluster
from linkcast.arrays import Bools, Floats, Ints, in_pieces, run_starts, runs_of, sample_in_order
from linkcast.features.calendar import blurred
from linkcast.features.describing import Described, Describer
from linkcast.index.history import History
from linkcast.index.lists import Lists
from linkcast.index.lookups import ALWAYS
from linkcast.index.splits import LATEST_EVENTS, first_meetings, latest_busy_windows, past_outcomes, sources_in_windows
from linkcast.models.contract import Task
from linkcast.models.hybrid.folds import Folds
from linkcast.models.hybrid.inputs import Inputs, asks_for_sets
from linkcast.models.hybrid.settings import HybridSettings
from linkcast.models.ranking import for_moments
from linkcast.models.states import Labelled
from linkcast.parallel import in_parallel
from linkcast.progress import stage
from linkcast.retrieval.allowed import Allowed
from linkcast.retrieval.evidence import LEVEL
from linkcast.retrieval.plan import Wanted
from linkcast.retrieval.vectors import Vectors

_SET_SLOTS, _EVENT_SLOTS = 64, 32  # Destinations in one example
_MOST_WINDOWS = 2000  # That are read to find enough examples
_EVENTS_FOR_EXAMPLE = 3
_POOL = 4  # Next events are drawn from the latest so many times as many.
_EARLY_SHARE = 0.08  # More would blur what the moment of an event says.
_CHECKPOINTS = 32
_UNSEEN_SHARE = 0.2  # Nodes that nobody has seen yet are taken to number this share of the known destinations.
_PAIRS_AT_ONCE = 1 << 14
_ACTIVITY_EXAMPLES = 200_000
_IDLE_EXAMPLES = 20_000
_STATE_EXAMPLES = 60_000
_MOMENTS_AT_ONCE = 1024


@dataclass(frozen=True)
class Examples:
    """Each example is a source at a time, with a fixed number of slots for destinations.

    A slot's weight is the number of destinations it stands for, so sums over slots estimate sums over all of them.
    """

    src: Ints
    time: Ints
    sources: Floats  # example, statistic
    pairs: Floats  # example, slot, statistic
    positive_weights: Floats  # example, slot: the weight of a destination that the source met, or 0
    negative_weights: Floats  # The same for one that it did not meet

    @property
    def rarity(self) -> float:
        """The log of the destinations that a source does not meet for each that it does."""
        return float(np.log(self.negative_weights.sum(1) / self.positive_weights.sum(1)).mean())


def lateness(times: Ints, power: float) -> Floats:
    """Weights that favour later examples, with a mean of 1."""
    weights = (np.searchsorted(times, times, "right") / len(times)).astype(np.float32) ** power
    return weights / float(weights.mean())


def _slots(history: History, task: Task) -> int:
    return _SET_SLOTS if asks_for_sets(history, task) else _EVENT_SLOTS


def _most_examples(history: History, task: Task, settings: HybridSettings) -> int:
    growth = np.clip(len(history) / 500_000, 1, 2) if asks_for_sets(history, task) else 1
    return int(settings.training_pairs * growth / _slots(history, task))


def _windows(history: History, task: Task, settings: HybridSettings) -> int:
    """A day of hours holds few examples and no weekend, so small windows are read further back."""
    if not task.window:
        return 0
    enough = history.events()[-_EVENTS_FOR_EXAMPLE * _most_examples(history, task, settings) :].time[0]
    latest = islice(latest_busy_windows(history, task.until, task.window, task.until), _MOST_WINDOWS)
    return max(settings.windows, len(list(takewhile(lambda window: window[0] >= enough, latest))))


def training_outcomes(history: History, task: Task, settings: HybridSettings, rng: np.random.Generator) -> Lists:
    most, windows = _most_examples(history, task, settings), _windows(history, task, settings)
    outcomes = past_outcomes(history, task.until, task.window, windows, most, rng, _POOL)
    return outcomes if task.horizon else _some_asked_early(history, outcomes, rng)


def _some_asked_early(history: History, outcomes: Lists, rng: np.random.Generator) -> Lists:
    """`predict` asks at any time of the wait for an event, also at hours when nothing ever happens."""
    previous, grain = history.sent(outcomes.src, outcomes.time).last, int(np.gcd.reduce(np.diff(outcomes.time)) or 1)
    is_early = (previous > ALWAYS) & (rng.random(len(outcomes)) < _EARLY_SHARE)
    steps = np.where(is_early, (outcomes.time - previous) // grain, 0)
    time = outcomes.time - grain * (rng.random(len(outcomes)) * steps).astype(np.int64)
    return replace(outcomes, time=time).take(np.argsort(time, kind="stable"))


def pair_examples(history: History, folds: Folds, outcomes: Lists, task: Task, settings: HybridSettings) -> Examples:
    slots, width = _slots(history, task), settings.candidates
    history, unseen = history.with_nodes(history.nodes.with_stranger()), len(history.nodes)
    first = folds.inputs[0]
    first.vectors(history)  # Once, before the threads
    links, allowed, fold_of = first.describer(first.link_plan), Allowed.of(history), folds.numbers(outcomes.time)
    pool, pool_since = history.in_order_of(history.suggestible_since)

    count = len(outcomes)
    examples = Examples(
        outcomes.src,
        outcomes.time,
        np.zeros((count, len(links.source.inputs)), np.float32),
        np.zeros((count, slots, len(links.pair.inputs)), np.float16),
        *np.zeros((2, count, slots), np.float32),
    )

    def fill(rows: Ints) -> int:
        positives, own_rng = outcomes.take(rows), np.random.default_rng([task.seed, rows[0]])
        inputs = folds.inputs[fold_of[rows[0]]]
        links, vectors = inputs.describer(inputs.link_plan), inputs.vectors(history)
        nominees = inputs.nominees(history, positives, settings.allowed_parts)
        wanted = Wanted(shared[checkpoints[rows[0]]], allowed, width, nominees)
        candidates = links.plan.retrieve(history, vectors, positives, wanted)
        pool_sizes = np.searchsorted(pool_since, positives.time)
        dst, examples.positive_weights[rows], examples.negative_weights[rows] = _fill_slots(
            positives, candidates, pool, pool_sizes, unseen, slots, own_rng
        )
        _, examples.sources[rows], pairs = links.describe(
            history, vectors, Lists.from_matrix(positives.src, positives.time, dst)
        )
        examples.pairs[rows[0] : rows[-1] + 1][dst >= 0] = pairs
        return len(rows)

    # Ranking every node by popularity is too costly to do for each event, so neighbours in time share one ranking.
    steps = outcomes.time[np.arange(count) * _CHECKPOINTS // count * count // _CHECKPOINTS]
    has_few_times = len(run_starts(outcomes.time)) <= _CHECKPOINTS
    checkpoints = outcomes.time if has_few_times else np.maximum(steps, folds.cuts[fold_of])
    runs = runs_of(checkpoints)
    batches = [rows for run in runs for rows in np.array_split(run, math.ceil(len(run) * slots / _PAIRS_AT_ONCE))]
    own, period = batches[cluster.rank() :: cluster.size()], task.popular_period(history)
    with stage("Gathering examples", sum(map(len, own))) as advance:
        shared = {
            time: links.plan.shared_rankings(history, allowed, time, period)[:, : width + 1].copy()
            for time in np.unique(checkpoints).tolist()
        }
        for done in in_parallel(fill, own):
            advance(done)
    for column in (examples.sources, examples.pairs, examples.positive_weights, examples.negative_weights):
        cluster.add_up(column)  # Each row is zero on all workers but one.
    _blur_levels(examples.sources, links, np.random.default_rng(task.seed))
    return examples


def _blur_levels(sources: Floats, links: Describer, rng: np.random.Generator) -> None:
    is_level = np.array([one.evidence == LEVEL for one in links.source.inputs])
    sources[:, is_level] = blurred(sources[:, is_level], rng)


def activity_examples(
    history: History, links: Describer, vectors: Vectors, task: Task, settings: HybridSettings, rng: np.random.Generator
) -> tuple[Lists, Floats, Floats]:
    """Known sources at the start of past windows, idle ones too: their statistics, and whether they did anything."""
    assert task.window
    windows = _windows(history, task, settings)
    asked = sources_in_windows(history, task.until, task.window, windows, _ACTIVITY_EXAMPLES, rng)
    pieces = [asked.take(rows) for rows in in_pieces(np.arange(len(asked)), 16 * _MOMENTS_AT_ONCE)]
    statistics = np.vstack(list(in_parallel(lambda some: links.describe(history, vectors, some).sources, pieces)))
    _blur_levels(statistics, links, rng)
    return asked, statistics, history.acts(asked.src, asked.time, end=task.window_ends(asked.time)).astype(np.float32)


class IdlePairs(NamedTuple):
    """For some examples, any one pair that had met before their time."""

    examples: Ints
    sources: Floats
    pairs: Floats
    is_idle: Bools  # False where it meets at that very time


def idle_pairs(history: History, folds: Folds, examples: Examples, rng: np.random.Generator) -> IdlePairs:
    rows = sample_in_order(len(examples.time), _IDLE_EXAMPLES, rng)
    firsts, times = first_meetings(history.events()[-LATEST_EVENTS:]), examples.time[rows]
    drawn = firsts[rng.integers(np.searchsorted(firsts.time, times).clip(1))]
    turn = history.undirected & (rng.random(len(rows)) < 0.5)
    lists = Lists.from_matrix(
        np.where(turn, drawn.dst, drawn.src), times, np.where(turn, drawn.src, drawn.dst)[:, None]
    )
    fold_of = folds.numbers(times)

    def describe(some: Ints) -> Described:
        inputs = folds.inputs[int(fold_of[some[0]])]
        return inputs.describer(inputs.link_plan).describe(history, inputs.vectors(history), lists.take(some))

    parts = in_parallel(describe, [some for run in runs_of(fold_of) for some in in_pieces(run, _MOMENTS_AT_ONCE)])
    sources, pairs = map(np.vstack, zip(*(part[1:] for part in parts), strict=True))
    return IdlePairs(rows, sources, pairs, ~history.meets(*lists.rows(), end=times + 1))


def state_examples(
    history: History, inputs: Inputs, vectors: Vectors, task: Task, rng: np.random.Generator
) -> tuple[Labelled, Floats]:
    labelled = Labelled.of(history, task.classes, _STATE_EXAMPLES, rng)

    describe = partial(inputs.of_states, inputs.state_describer(), vectors)
    with stage("Gathering states", len(labelled.nodes)) as advance:
        return labelled, for_moments(describe, history, labelled.nodes, labelled.times, advance)


def _fill_slots(
    positives: Lists, candidates: Lists, pool: Ints, pool_sizes: Ints, unseen: int, slots: int, rng: np.random.Generator
) -> tuple[Ints, Floats, Floats]:
    """A destination for each slot, or -1, with its weight as a positive and as a negative.

    The slots hold partners, hard negatives, random others, the source itself and a node that nobody has seen.
    """
    random_slots = slots // 4
    shared_slots = slots - random_slots - 2
    partner_counts = np.minimum(positives.sizes, slots // 3)
    retrieved_first = np.lexsort((rng.random(len(positives.dst)), ~positives.found_in(candidates), positives.owners))
    shuffled = Lists(positives.src, positives.time, positives.starts, positives.dst[retrieved_first])
    partners, positive_weights = _stratified(
        shuffled, np.zeros_like(partner_counts), partner_counts, shared_slots, 2, rng
    )
    negatives = candidates.where(~candidates.found_in(positives))
    hard, hard_weights = _stratified(negatives, partner_counts, shared_slots - partner_counts, shared_slots, 3, rng)

    drawn = pool[(rng.random((len(positives), random_slots)) * pool_sizes[:, None]).astype(int)]
    rest = np.column_stack(
        [np.where(drawn == positives.src[:, None], unseen, drawn), positives.src, np.full(len(positives), unseen)]
    )
    rest_weights = np.column_stack(
        [
            (drawn != positives.src[:, None]) * pool_sizes[:, None] / random_slots,
            np.ones(len(positives)),
            _UNSEEN_SHARE * pool_sizes,
        ]
    )
    others = Lists.from_matrix(positives.src, positives.time, rest)
    rest_weights[(others.found_in(positives) | others.found_in(candidates)).reshape(rest.shape)] = 0

    dst = np.hstack([np.maximum(partners, hard), np.where(rest_weights > 0, rest, -1)])
    return dst, np.hstack([positive_weights, np.zeros(rest.shape)]), np.hstack([hard_weights, rest_weights])


def _stratified(
    lists: Lists, first: Ints, count: Ints, slots: int, growth: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Fill `count` slots from `first` on, each with one draw from a stretch of the list, weighted by its length.

    With `growth` above 1 the stretches start short, so the head of the list, with the hard negatives, is kept whole.
    """
    sizes, count = lists.sizes[:, None], np.minimum(count, lists.sizes)[:, None]
    stretch = np.clip(np.arange(slots + 1) - first[:, None], 0, count)
    edges = stretch + ((sizes - count) * (stretch / np.maximum(count, 1)) ** growth).astype(int)
    lengths = np.diff(edges)
    rows = lists.starts[:-1, None] + edges[:, :-1] + (rng.random(lengths.shape) * lengths).astype(int)
    return np.where(lengths > 0, np.append(lists.dst, -1)[rows], -1), lengths.astype(float)
