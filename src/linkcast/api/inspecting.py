"""Embeddings and explanations, in the user's ids and times."""

import numpy as np
import pandas as pd

from linkcast.api.inputs import NodeList, node_list
from linkcast.api.state import State
from linkcast.arrays import Bools, Ints, in_pieces
from linkcast.data.nodes import DESTINATION, SOURCE, Nodes
from linkcast.errors import InputError
from linkcast.graph.lists import Lists
from linkcast.models.contract import EMBED, EXPLAIN
from linkcast.parallel import in_parallel
from linkcast.progress import logger, stage

_NODES_AT_ONCE = 1024
_PARTNERS_SHOWN = 8


def embeddings(state: State, listed: NodeList | None, time: int) -> pd.DataFrame:
    model, schema, nodes = state.trained.model, state.schema, state.history.nodes
    model.require(EMBED, "Fit with --model rag4dyg or simpledyg.")
    chosen: Ints
    if listed is None:
        chosen = nodes.sorted_by_id(np.flatnonzero(state.history.known(np.arange(len(nodes)), time)))
    else:
        nodes, chosen = node_list(listed, schema, nodes, None)
    history, parts = state.history.with_nodes(nodes), []
    with stage("Embedding", len(chosen)) as advance:
        pieces = in_pieces(chosen, _NODES_AT_ONCE)
        for part in in_parallel(lambda some: model.embed(history, some, time), pieces):
            parts.append(part)
            advance(len(part))
    sides = {"side": pd.Series(np.array(["src", "dst"])[nodes.sides[chosen]], dtype="str")} if nodes.two_spaces else {}
    keys = pd.DataFrame({"node": schema.ids(nodes, chosen, None), **sides})
    vectors = pd.DataFrame(np.concatenate(parts)).add_prefix("e")
    return pd.concat([keys, vectors.assign(known=history.known(chosen, time))], axis=1)


def explanation(state: State, src: str | int, dst: str | int | None, time: int) -> pd.DataFrame:
    model, schema = state.trained.model, state.schema
    model.require(EXPLAIN, "Fit with --model rag4dyg.")
    if src is None or not (pd.api.types.is_scalar(src) and pd.api.types.is_scalar(dst)):
        raise InputError("explain takes the id of one source and, if you like, of one destination.")
    nodes, source = node_list([src], schema, state.history.nodes, SOURCE)
    nodes, destination = node_list([] if dst is None else [dst], schema, nodes, DESTINATION)
    history = state.history.with_nodes(nodes)
    if not history.known(source, time)[0]:
        logger.warning(f"{src} has no events before this time, so its demonstrations are found without a history.")
    before, is_received, after, similarity = model.explain(history, int(source[0]), time)
    if not history.known(destination, time).all():
        logger.warning(f"{dst} has no events before this time.")
    if not len(after):
        logger.warning("No finished window holds a history like this one, so the forecast has no demonstrations.")
    shown = before.places < _PARTNERS_SHOWN
    columns = {
        "rank": np.arange(1, len(after) + 1),
        "node": schema.ids(nodes, after.src, SOURCE),
        "time": schema.clock.values(after.time),
        "similarity": similarity,
        "history": _joined_ids(nodes, before.where(shown), is_received[shown]),
        "next": _joined_ids(nodes, after, np.zeros(len(after.dst), bool)),
    }
    if dst is not None:
        columns["met_dst"] = history.meets(
            after.src, destination.repeat(len(after)), after.time, model.task.horizon or 1
        )
    return pd.DataFrame(columns)


def _joined_ids(nodes: Nodes, lists: Lists, is_received: Bools) -> "pd.Series[str]":
    names = np.strings.add(np.where(is_received, "from ", ""), np.array(nodes.ids.take(lists.dst).to_pylist(), str))
    return pd.Series([", ".join(row) for row in np.split(names, lists.starts[1:])[:-1]], dtype="str")
