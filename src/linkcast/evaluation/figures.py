"""One measured figure, as backtests report it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from linkcast.arrays import Bools, Ints
from linkcast.metrics import Weighted, bootstrap

ALL, REPEATED, FIRST_TIME, KNOWN, NEW = "all", "repeated", "first-time", "known nodes", "new nodes"
STATES = "states"


class Figure(NamedTuple):
    model: str
    metric: str
    negatives: str
    subset: str
    value: float
    low: float
    high: float
    cases: int


def figures_by_subset(
    labels: tuple[str, str, str],
    measure: Callable[..., Weighted],
    columns: Sequence[NDArray[Any]],
    groups: Ints,
    subsets: Mapping[str, Bools],
) -> Iterator[Figure]:
    """A figure for each subset that has cases. `labels` are the model, the metric and the negatives."""
    for subset, chosen in subsets.items():
        if chosen.any():
            estimate = bootstrap(measure(*(column[chosen] for column in columns)), groups[chosen])
            yield Figure(*labels, subset, *estimate, int(chosen.sum()))
