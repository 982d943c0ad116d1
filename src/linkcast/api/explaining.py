"""The evidence behind a forecast, in the user's ids and times."""

from typing import Any

import numpy as np
import pandas as pd

from linkcast.api.inputs import node_list
from linkcast.api.state import State
from linkcast.arrays import Bools, Ints
from linkcast.data.nodes import DESTINATION, SOURCE, Nodes
from linkcast.data.reading import Schema
from linkcast.errors import InputError
from linkcast.graph.history import History
from linkcast.graph.lists import Lists
from linkcast.models.contract import EXPLAIN, Attention, Demonstrations
from linkcast.progress import logger

_PARTNERS_SHOWN = 8


def explanation(state: State, src: str | int, dst: str | int | None, time: int) -> pd.DataFrame:
    model, schema = state.trained.model, state.schema
    model.require(EXPLAIN, "Fit with another --model, such as rag4dyg or asdgt.")
    if src is None or not (pd.api.types.is_scalar(src) and pd.api.types.is_scalar(dst)):
        raise InputError("explain takes the id of one source and, if you like, of one destination.")
    nodes, source = node_list([src], schema, state.history.nodes, SOURCE)
    nodes, destination = node_list([] if dst is None else [dst], schema, nodes, DESTINATION)
    history = state.history.with_nodes(nodes)
    for name, node in ((src, source), (dst, destination)):
        if not history.known(node, time).all():
            logger.warning(f"{name} has no events before this time.")
    evidence = model.explain(history, int(source[0]), None if dst is None else int(destination[0]), time)
    if isinstance(evidence, Attention):
        return _attention_table(evidence, schema, nodes, dst is not None)
    return _demonstration_table(evidence, schema, history, destination, model.task.horizon or 1)


def _attention_table(evidence: Attention, schema: Schema, nodes: Nodes, has_dst: bool) -> pd.DataFrame:
    is_node = evidence.nodes >= 0
    ids = schema.ids(nodes, evidence.nodes.clip(0), None)
    times = pd.Series(schema.clock.values(evidence.times))
    table = pd.DataFrame(
        {
            "token": evidence.kinds,
            "node": _where(ids, is_node),
            "attention": evidence.attention,
            "time": _where(times, is_node & (evidence.counts > 0)),
            "count": evidence.counts,
            "strategy": pd.Series(evidence.strategies, dtype="str").where(is_node & (evidence.counts > 0)),
        }
    )
    table["strategy_weight"] = table.strategy.map(evidence.bandit).astype(float)
    if has_dst:
        table["holds_dst"] = evidence.holds_dst
    table = table.sort_values("attention", ascending=False, kind="stable", ignore_index=True)
    if evidence.bandit:
        logger.info("The bandit's weights: " + ", ".join(f"{arm} {w:.3f}" for arm, w in evidence.bandit.items()) + ".")
    table.attrs["bandit"] = evidence.bandit
    return table


def _where(values: "pd.Series[Any]", present: Bools) -> "pd.Series[Any]":
    """With gaps, through which integers stay exact."""
    return (values.astype("Int64") if values.dtype.kind == "i" else values).where(present)


def _demonstration_table(
    evidence: Demonstrations, schema: Schema, history: History, destination: Ints, horizon: int
) -> pd.DataFrame:
    (before, is_received, after, similarity), nodes = evidence, history.nodes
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
    if len(destination):
        columns["met_dst"] = history.meets(after.src, destination.repeat(len(after)), after.time, horizon)
    return pd.DataFrame(columns)


def _joined_ids(nodes: Nodes, lists: Lists, is_received: Bools) -> "pd.Series[str]":
    names = np.strings.add(np.where(is_received, "from ", ""), np.array(nodes.ids.take(lists.dst).to_pylist(), str))
    return pd.Series([", ".join(row) for row in np.split(names, lists.starts[1:])[:-1]], dtype="str")
