"""What the labels of a node's partners and peers say for each class. Its peers are the others who met its partners."""

from typing import NamedTuple

import numpy as np

from linkcast.arrays import Floats, Ints
from linkcast.index.history import History
from linkcast.index.lists import as_int64
from linkcast.index.lookups import ALWAYS, NEWEST, EventBuffer, Graph, walk
from linkcast.jit.decorators import helper, kernel
from linkcast.models.partner_states.known_labels import NO_LABEL, KnownLabels, label_after

_ROLES = ("sent", "received")
_VOTERS = ("partner", "peers", "many_peers")
_SUMMARIES = ("latest", "recent", "usual", "all", "strongest")
INPUTS = [f"{role}.{voters}.{summary}" for role in _ROLES for voters in _VOTERS for summary in _SUMMARIES]

_PARTNER, _PEERS, _MANY_PEERS = range(len(_VOTERS))
_LATEST, _RECENT, _USUAL, _ALL, _STRONGEST = range(len(_SUMMARIES))
_DEPTH = 64  # Of a node's latest events in each role, and of each partner's
_ENOUGH_VOTES = 8
_FADING = 0.75  # From one partner to the next older one
_DOUBT_FOR_EACH_CLASS = 4.0  # Votes that `many_peers` starts from. The others start from one in all.


class _Ballot(NamedTuple):
    """The votes about one partner. With many classes, only those that got any are visited."""

    counts: Ints  # Of each class
    classes: Ints
    used: Ints  # The number of classes, and of votes


def evidence(history: History, known: KnownLabels, shares: Floats, nodes: Ints, times: Ints, cutoffs: Ints) -> Floats:
    """Gather the inputs. A node's own labels are never among them.

    Args:
        shares: Of each class among all labels.
        times: Only earlier events are read.
        cutoffs: Only earlier labels are read. None may be later than its time.

    Returns:
        For each node and class, the `INPUTS`: logarithms of how much likelier the votes make the class.
    """
    graph, classes = history.graph, len(shares)
    out = np.zeros((len(nodes), classes, len(_ROLES), len(_VOTERS), len(_SUMMARIES)), np.float32)
    own, theirs = (EventBuffer.allocate(graph, _DEPTH) for _ in range(2))
    ballot = _Ballot(*(np.zeros(size, np.int64) for size in (classes, classes, 2)))
    moments = np.column_stack([as_int64(column) for column in (nodes, times, cutoffs)])
    _gather(graph, KnownLabels(*map(_read_only, known)), np.array(shares, float), moments, own, theirs, ballot, out)
    return out.reshape(len(nodes), classes, len(INPUTS))


def _read_only(values: Ints) -> Ints:
    """As a stored array is, so that one compiled kernel serves both."""
    view = values.view()
    view.flags.writeable = False
    return view


@helper
def _clear(ballot: _Ballot) -> None:
    for place in range(ballot.used[0]):
        ballot.counts[ballot.classes[place]] = 0
    ballot.used[0] = ballot.used[1] = 0


@helper
def _vote(ballot: _Ballot, label: int) -> None:
    if label != NO_LABEL:
        if not ballot.counts[label]:
            ballot.classes[ballot.used[0]] = label
            ballot.used[0] += 1
        ballot.counts[label] += 1
        ballot.used[1] += 1


@helper
def _ask_peers(known: KnownLabels, node: int, cutoff: int, events: EventBuffer, count: int, ballot: _Ballot) -> None:
    """Each votes with the state that it had after the meeting. A burst of one peer's events is one vote."""
    for event in range(count):
        peer = events.others[event]
        if peer != node and (event == 0 or peer != events.others[event - 1]):
            _vote(ballot, label_after(known, peer, events.times[event], cutoff))


@helper
def _add_up(ballot: _Ballot, shares: Floats, doubt: float, place: int, share_of_events: float, out: Floats) -> None:
    """The votes are smoothed by `doubt` votes in the usual shares. Sums leave out the term that all classes have."""
    common, fading = np.log1p(ballot.used[1] / doubt), _FADING**place
    for voted in range(ballot.used[0]):
        label = ballot.classes[voted]
        gain = np.log1p(ballot.counts[label] / (doubt * shares[label]))
        out[label, _LATEST] += gain * (place == 0)
        out[label, _RECENT] += gain * fading
        out[label, _USUAL] += gain * share_of_events
        out[label, _ALL] += gain
        out[label, _STRONGEST] = max(out[label, _STRONGEST], gain - common)


@helper
def _meetings(partners: Ints, event: int) -> int:
    """How often this event's partner comes up, or 0 if it has come up already."""
    count = 0
    for other in range(len(partners)):
        if partners[other] == partners[event]:
            if other < event:
                return 0
            count += 1
    return count


@kernel
def _gather(
    graph: Graph,
    known: KnownLabels,
    shares: Floats,
    moments: Ints,
    own: EventBuffer,
    theirs: EventBuffer,
    ballot: _Ballot,
    out: Floats,
) -> None:
    for row in range(len(moments)):
        node, time, cutoff = moments[row, 0], moments[row, 1], moments[row, 2]
        for role in range(len(_ROLES)):
            events, place = walk(graph, node, 1 << role, ALWAYS, time, NEWEST, _DEPTH, own), 0
            for event in range(events):
                partner, share = own.others[event], _meetings(own.others[:events], event) / events
                if partner == node or not share:
                    continue
                _clear(ballot)
                _vote(ballot, label_after(known, partner, cutoff, cutoff))
                _add_up(ballot, shares, 1.0, place, share, out[row, :, role, _PARTNER])
                _clear(ballot)
                # Meetings since the cutoff have no label after them, so they only stand in, as for a new partner.
                for since, before in ((ALWAYS, cutoff), (cutoff, time)):
                    if ballot.used[1] < _ENOUGH_VOTES:
                        met = walk(graph, partner, 2 >> role, since, before, NEWEST, _DEPTH, theirs)
                        _ask_peers(known, node, cutoff, theirs, met, ballot)
                _add_up(ballot, shares, 1.0, place, share, out[row, :, role, _PEERS])
                doubt = _DOUBT_FOR_EACH_CLASS * len(shares)
                _add_up(ballot, shares, doubt, place, share, out[row, :, role, _MANY_PEERS])
                place += 1
