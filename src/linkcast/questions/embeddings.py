"""`embed`: node vectors, at one time, at each row's own, or along each node's path through time."""

from typing import Any

import numpy as np
import pandas as pd

from linkcast.data.clock import Duration, Time
from linkcast.data.nodes import SIDES, side_named
from linkcast.errors import InputError
from linkcast.io.inputs import NodeList
from linkcast.io.reading import ReadOptions
from linkcast.lifecycle.fitted import Fitted
from linkcast.models.contract import EMBED
from linkcast.models.ranking import for_moments
from linkcast.progress import stage
from linkcast.questions.asking import Asking, Moments, distinct, require_few_rows

MOST_VECTORS = 20_000_000

_FIX = "Give fewer --nodes, or a longer --every."


def embed(
    fitted: Fitted,
    nodes: NodeList | None,
    at: Time | None,
    every: Duration | None,
    side: str | None,
    in_sample: bool,
    **reading: Any,
) -> pd.DataFrame:
    model, schema, asking = fitted.trained.model, fitted.schema, Asking.of(fitted, in_sample)
    model.require(EMBED, "Fit with a trained --model, such as hybrid.")
    options = ReadOptions.of_question(reading, schema.clock)
    wanted_side = None if side is None else side_named(side)
    if nodes is None:
        options.refuse("there are no --nodes")
        moments = _all_known(asking, asking.time(at), wanted_side)
    else:
        moments = distinct(asking.moments(nodes, at, options, wanted_side))
    if every is not None:
        moments = _along_paths(asking, moments, at, every)
    history, chosen, times, has_times = moments
    require_few_rows(len(chosen), MOST_VECTORS, f"{len(chosen):,} vectors", _FIX)
    known = history.known(chosen, times)
    if nodes is None:
        chosen, times, known = chosen[known], times[known], known[known]
    with stage("Embedding", len(chosen)) as advance:
        vectors = pd.DataFrame(for_moments(model.embed, history, chosen, times, advance)).add_prefix("e")
    keys = {"node": schema.ids(history.nodes, chosen, None)}
    if history.nodes.two_spaces:
        keys["side"] = pd.Series(np.array(SIDES)[history.nodes.sides[chosen]], dtype="str")
    if has_times:
        keys["time"] = schema.clock.values(times)
    return pd.concat([pd.DataFrame(keys), vectors.assign(known=known)], axis=1)


def _all_known(asking: Asking, time: int, side: int | None) -> Moments:
    history, nodes = asking.history, asking.history.nodes
    is_wanted = history.known(np.arange(len(nodes)), time)
    if side is not None and nodes.two_spaces:
        is_wanted &= nodes.sides == side
    chosen = nodes.sorted_by_id(np.flatnonzero(is_wanted))
    return Moments(history, chosen, np.full(len(chosen), time), False)


def _along_paths(asking: Asking, moments: Moments, at: Time | None, every: Duration) -> Moments:
    """Counted back from the end, as far as questions are allowed."""
    if moments.have_own_times:
        raise InputError(
            "--every gives each node many times, and --nodes has a column of times. Give --at, or drop one."
        )
    end = int(moments.times[0]) if len(moments.times) else asking.time(at)
    start = asking.history.start if asking.earliest is None else asking.earliest - 1
    step, count = asking.schema.clock.length("--every", every), len(moments.nodes)
    steps = max(-step.count(end, start), 0)
    if steps < 2 and asking.earliest is not None:
        raise InputError(
            f"Less than --every {every} has passed since the training period, so there is no path to show. "
            "Give --in-sample to follow the nodes through that period too."
        )
    require_few_rows(steps * max(count, 1), MOST_VECTORS, f"{count:,} nodes at {steps:,} times", _FIX)
    times = step.after(end, np.arange(1 - steps, 1))
    return Moments(moments.history, np.repeat(moments.nodes, steps), np.tile(times, count), True)
