"""Next events ranked among rivals that a benchmark has listed for each of them."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from linkcast.arrays import Ints, in_pieces
from linkcast.data.events import Events
from linkcast.evaluation.figures import Figure
from linkcast.evaluation.next_events import figures_of_places, places_among
from linkcast.graph.history import History
from linkcast.graph.lists import Lists
from linkcast.models.contract import Model
from linkcast.progress import stage

_EVENTS_AT_ONCE = 1000


def backtest_listed(
    models: Sequence[Model], history: History, test: Events, rivals_of: Callable[[Ints], list[Ints]], kind: str, k: int
) -> Iterator[Figure]:
    places = []
    with stage("Ranking", len(test)) as advance:
        for rows in in_pieces(np.arange(len(test)), _EVENTS_AT_ONCE):
            some, listed = test[rows], rivals_of(rows)
            rivals = Lists(some.src, some.time, np.cumsum([0, *map(len, listed)]), np.concatenate(listed))
            places.append([places_among(model, history, some, rivals) for model in models])
            advance(len(rows))
    return figures_of_places(models, history, test, np.hstack(places), kind, k, new_only=False)
