"""`explain`: the evidence behind a forecast, in the user's ids and times."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from linkcast.arrays import Bools
from linkcast.data.clock import Time
from linkcast.data.nodes import DESTINATION, SOURCE, Nodes
from linkcast.data.schema import Schema
from linkcast.errors import InputError
from linkcast.index.history import History
from linkcast.index.lists import Lists
from linkcast.io.inputs import node_list
from linkcast.lifecycle.fitted import Fitted
from linkcast.models.contract import EXPLAIN, Model
from linkcast.models.explanations import Attention, Demonstrations, Reasons, Wording
from linkcast.progress import logger
from linkcast.questions.asking import Asking
from linkcast.report.notebook import charted
from linkcast.report.records import plain_records

_PARTNERS_SHOWN = 8


def explain(fitted: Fitted, src: str | int, dst: str | int | None, at: Time | None, in_sample: bool) -> pd.DataFrame:
    time = Asking.of(fitted, in_sample).time(at)
    model, schema = fitted.trained.model, fitted.schema
    model.require(EXPLAIN, "Fit with --model hybrid, rag4dyg or asdgt.")
    if src is None or not (pd.api.types.is_scalar(src) and pd.api.types.is_scalar(dst)):
        raise InputError("explain takes the id of one source and, if you like, of one destination.")
    nodes, source = node_list([src], schema, fitted.history.nodes, SOURCE)
    nodes, destination = node_list([] if dst is None else [dst], schema, nodes, DESTINATION)
    history = fitted.history.with_nodes(nodes)
    for name, node in ((src, source), (dst, destination)):
        if not history.known(node, time).all():
            logger.warning(f"{name} has no events before this time.")
    return explanation(schema, history, model, int(source[0]), None if dst is None else int(destination[0]), time)


def explanation(schema: Schema, history: History, model: Model, src: int, dst: int | None, time: int) -> pd.DataFrame:
    evidence, attrs = model.explain(history, src, dst, time), dict[Hashable, Any]()
    if isinstance(evidence, Attention):
        table, attrs["bandit"] = _attention_table(evidence, schema, history.nodes, dst is not None), evidence.bandit
    else:
        demonstrations = evidence.demonstrations if isinstance(evidence, Reasons) else evidence
        table = _demonstration_table(demonstrations, schema, history, dst)
        after, records = demonstrations.after, plain_records(table.drop(columns="history"))
        nexts = np.split(np.array(history.nodes.ids.take(after.dst).to_pylist(), object), after.starts[1:])
        attrs["demonstrations"] = [one | {"next": ids.tolist()} for one, ids in zip(records, nexts, strict=False)]
        if isinstance(evidence, Reasons):
            table = _reason_table(evidence, schema, history.nodes)
        elif not len(after):
            logger.warning("No finished window holds a history like this one, so the forecast has no demonstrations.")
    table.attrs = attrs
    return charted(table)


def _reason_table(evidence: Reasons, schema: Schema, nodes: Nodes) -> pd.DataFrame:
    words = Wording(schema, nodes)
    rows, reasons = np.array([reason.row for reason in evidence.reasons], int), evidence.reasons
    return pd.DataFrame(
        {
            "dst": schema.ids(nodes, evidence.destinations[rows], DESTINATION),
            "rank": pd.Series(evidence.ranks[rows], dtype="Int64").where(evidence.ranks[rows] > 0),
            **evidence.scores.take(rows).columns(),
            "evidence": pd.Series([reason.evidence for reason in reasons], dtype="str"),
            "effect": np.array([reason.effect for reason in reasons], float),
            "reason": pd.Series([reason.sentence(words) for reason in reasons], dtype="str"),
        }
    )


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
    return table


def _where(values: "pd.Series[Any]", present: Bools) -> "pd.Series[Any]":
    """With gaps, through which integers stay exact."""
    return (values.astype("Int64") if values.dtype.kind == "i" else values).where(present)


def _demonstration_table(evidence: Demonstrations, schema: Schema, history: History, dst: int | None) -> pd.DataFrame:
    (before, is_received, after, ends, similarity), nodes = evidence, history.nodes
    shown = before.places < _PARTNERS_SHOWN
    columns = {
        "rank": np.arange(1, len(after) + 1),
        "node": schema.ids(nodes, after.src, SOURCE),
        "time": schema.clock.values(after.time),
        "similarity": similarity,
        "history": _joined_ids(nodes, before.where(shown), is_received[shown]),
        "next": _joined_ids(nodes, after, np.zeros(len(after.dst), bool)),
    }
    columns["until"] = schema.clock.values(ends)
    if dst is not None:  # A long window is only sampled in `next`.
        columns["met_dst"] = history.meets(after.src, np.full(len(after), dst), after.time, end=ends)
    return pd.DataFrame(columns)


def _joined_ids(nodes: Nodes, lists: Lists, is_received: Bools) -> "pd.Series[str]":
    names = np.strings.add(np.where(is_received, "from ", ""), np.array(nodes.ids.take(lists.dst).to_pylist(), str))
    return pd.Series([", ".join(row) for row in np.split(names, lists.starts[1:])[:-1]], dtype="str")
