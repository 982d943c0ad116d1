"""Node vectors, at one time or along each node's path through time."""

import numpy as np
import pandas as pd

from linkcast.api.inputs import NodeList, node_list
from linkcast.api.state import State
from linkcast.arrays import Ints
from linkcast.data.clock import Duration
from linkcast.errors import InputError
from linkcast.models.contract import EMBED
from linkcast.models.ranking import for_moments
from linkcast.progress import stage

MOST_VECTORS = 20_000_000


def embeddings(
    state: State, listed: NodeList | None, time: int, every: Duration | None, in_sample: bool
) -> pd.DataFrame:
    model, schema, nodes = state.trained.model, state.schema, state.history.nodes
    model.require(EMBED, "Fit with a trained --model, such as hybrid.")
    chosen: Ints
    if listed is None:
        chosen = nodes.sorted_by_id(np.flatnonzero(state.history.known(np.arange(len(nodes)), time)))
    else:
        nodes, chosen = node_list(listed, schema, nodes, None)
    steps = range(time, time + 1) if every is None else _steps(state, time, every, in_sample)
    if len(steps) * max(len(chosen), 1) > MOST_VECTORS:
        raise InputError(
            f"{len(chosen):,} nodes at {len(steps):,} times pass the limit of {MOST_VECTORS:,} vectors. "
            "Give fewer --nodes, or a longer --every."
        )
    history = state.history.with_nodes(nodes)
    chosen, times = np.repeat(chosen, len(steps)), np.tile(steps, len(chosen))
    known = history.known(chosen, times)
    if listed is None:
        chosen, times, known = chosen[known], times[known], known[known]
    with stage("Embedding", len(chosen)) as advance:
        vectors = pd.DataFrame(for_moments(model.embed, history, chosen, times, advance)).add_prefix("e")
    keys = {"node": schema.ids(nodes, chosen, None)}
    if nodes.two_spaces:
        keys["side"] = pd.Series(np.array(["src", "dst"])[nodes.sides[chosen]], dtype="str")
    if every is not None:
        keys["time"] = schema.clock.values(times)
    return pd.concat([pd.DataFrame(keys), vectors.assign(known=known)], axis=1)


def _steps(state: State, end: int, every: Duration, in_sample: bool) -> range:
    """Counted back from the end, as far as questions are allowed."""
    step = state.schema.clock.duration("--every", every)
    steps = range(end, state.history.start if in_sample else state.answers_from - 1, -step)[::-1]
    if len(steps) < 2 and not in_sample:
        raise InputError(
            f"Less than --every {every} has passed since the training period, so there is no path to show. "
            "Give --in-sample to follow the nodes through that period too."
        )
    return steps
