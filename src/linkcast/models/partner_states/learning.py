"""Finding out on held-out labels whether partners say anything that a model's own inputs do not."""

from collections.abc import Callable

import numpy as np

from linkcast import cluster
from linkcast.arrays import Arrays, Floats, Ints, places_in_runs, run_starts, sampled_by_hash
from linkcast.index.history import History
from linkcast.models.partner_states.blend import Cases, terms_of
from linkcast.models.partner_states.evidence import evidence
from linkcast.models.partner_states.known_labels import KnownLabels
from linkcast.models.partner_states.stored import PartnerStates
from linkcast.models.ranking import for_moments
from linkcast.models.states import Labelled

_MOST_LABELS = 1 << 23  # The latest, which vote
_LATE_SHARE, _NODE_SHARE = 0.2, 0.2  # Held out: the latest labels, and all those of some nodes
_MOST_CASES, _MOST_CELLS = 16_000, 1 << 17  # A cell is one class of one case.
_MOST_STALE = 0.3  # The share of the labels before a case that it may have to do without

Trial = Callable[[Ints, Ints], Floats]


def learn_partner_states(history: History, labelled: Labelled, trial: Trial, seed: int) -> Arrays:
    """Learn how far to trust the labels of a node's partners and peers.

    Args:
        labelled: The model's own examples.
        trial: Trains a spare copy of the model's classifier on the first rows of `labelled`, and gives its chances for
            the second. It is called only if partners say more than the classes' shares do.

    Returns:
        The arrays of `PartnerStates`, or none if they would not pay.
    """
    taught, judged = _split(history, labelled)
    if not len(taught):
        return {}
    events = history.events()
    events = events[np.flatnonzero(events.labels[:, 0] >= 0)[-_MOST_LABELS:]]
    known, shares, held_out = KnownLabels.of(events), labelled.totals / labelled.totals.sum(), labelled.take(judged)
    cutoffs = _stale_cutoffs(events.time, held_out.times, np.random.default_rng([seed, 2]))

    def gather(history: History, rows: Ints, times: Ints) -> Floats:
        return evidence(history, known, shares, held_out.nodes[rows], times, cutoffs[rows])

    found = for_moments(gather, history, np.arange(len(judged)), held_out.times)
    nodes, weights = np.unique(history.nodes.hashes[held_out.nodes], return_inverse=True)[1], held_out.weights

    def cases(own_chances: Floats) -> Cases:
        return Cases(terms_of(own_chances, shares, found), held_out.labels, weights / weights.mean(), nodes)

    # Workers may train the trial together, so they must agree whatever their rounding.
    if not any(cluster.everyones(int(cases(np.tile(shares, (len(judged), 1))).evidence_pays()))):
        return {}
    beside_model = cases(trial(taught, judged))
    if not beside_model.evidence_pays():
        return {}
    return PartnerStates(known, int(events.time[-1]) + 1, shares, beside_model.fit()).to_arrays()


def _split(history: History, labelled: Labelled) -> tuple[Ints, Ints]:
    """Rows to train on, and rows to judge by. As in use, some of those are later and some are of unseen nodes."""
    is_held = labelled.times > np.quantile(labelled.times, 1 - _LATE_SHARE, method="lower")
    is_held[sampled_by_hash(history.nodes.hashes, labelled.nodes, _NODE_SHARE)] = True
    held, classes = np.flatnonzero(is_held), len(labelled.totals)
    for_each_class = max(min(_MOST_CASES, _MOST_CELLS // classes) // classes, 2)
    return np.flatnonzero(~is_held), held[places_in_runs(run_starts(labelled.labels[held])) < for_each_class]


def _stale_cutoffs(label_times: Ints, times: Ints, rng: np.random.Generator) -> Ints:
    """In use the labels end where training did, so cases must not rely on the very latest either."""
    visible = np.searchsorted(label_times, times) * (1 - _MOST_STALE * rng.random(len(times)))
    cutoffs: Ints = np.minimum(label_times[visible.astype(np.int64).clip(None, len(label_times) - 1)], times)
    return cutoffs
