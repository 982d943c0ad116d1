"""The labels of the training period, node by node. They are kept with the weights, so `update` adds none."""

from typing import NamedTuple

import numpy as np

from linkcast.arrays import Bools, Ints, run_starts
from linkcast.data.events import Events
from linkcast.jit.decorators import helper
from linkcast.jit.primitives import count_before

NO_LABEL = -1


class KnownLabels(NamedTuple):
    """Node `n` has the entries from `starts[n]` to `starts[n + 1]`, earliest first. Later nodes have none."""

    starts: Ints
    times: Ints
    labels: Ints

    @classmethod
    def of(cls, events: Events) -> "KnownLabels":
        """From labelled events in order. Of a run of equal labels, `label_after` needs only the two ends."""
        order = np.lexsort((events.labels[:, 0], events.time, events.src))
        runs = run_starts(events.src[order], events.labels[order, 0])
        ends = events[order[np.union1d(runs[:-1], runs[1:] - 1)]]
        return cls(np.append(0, np.cumsum(np.bincount(ends.src))), ends.time, ends.labels[:, 0].copy())

    def without_nodes(self, gone: Bools) -> "KnownLabels":
        sizes = np.diff(self.starts)
        is_kept = ~gone[: len(sizes)]
        rows = np.repeat(is_kept, sizes)
        return KnownLabels(np.append(0, np.cumsum(sizes * is_kept)), self.times[rows], self.labels[rows])


@helper
def label_after(known: KnownLabels, node: int, time: int, cutoff: int) -> int:
    """Of a node's labels before `cutoff`, the first after `time`, or else the last."""
    if node + 1 >= len(known.starts):
        return NO_LABEL
    start = known.starts[node]
    times = known.times[start : known.starts[node + 1]]
    visible = count_before(times, cutoff)
    if not visible:
        return NO_LABEL
    return known.labels[start + min(count_before(times, time + 1), visible - 1)]  # type: ignore[no-any-return]
