"""The record of a backtest: all that it takes to run it again, and to tell whether the data is the same."""

from typing import Any

import numpy as np
import xxhash

from linkcast.arrays import inverse_of
from linkcast.evaluation.measures.periods import Period
from linkcast.lifecycle.problem import Problem
from linkcast.version import __version__


def record_of(problem: Problem, cut: int, period: Period, options: dict[str, Any]) -> dict[str, Any]:
    """In plain values, for JSON. `options` are the backtest's own."""
    schema, task, show = problem.schema, problem.task, problem.schema.clock.show
    record = {
        "part": "validation" if options["validation"] else "test",
        "trained_until": show(cut),
        "start": show(period.start),
        "end": show(period.end),
    }
    if task.window:
        record["horizon"] = schema.clock.show_length(task.window)
        record["windows"] = -task.window.count(period.end, period.start)
    reading = {
        **dict(zip(("src", "dst", "time"), schema.names, strict=True)),
        "time_format": schema.clock.format,
        "time_unit": schema.clock.unit,
        "timezone": schema.clock.timezone,
        "where": schema.where,
        "bipartite": schema.bipartite,
        "undirected": problem.undirected,
        "until": show(task.until),
        "edge_features": list(schema.edge_features),
        "node_features": problem.features.names,
        "label": schema.label,
        "device": task.device,
    }
    return record | {
        "version": __version__,
        "seed": task.seed,
        "options": options | reading,
        "events": len(problem.events),
        "data_hash": _data_hash(problem),
    }


def _data_hash(problem: Problem) -> str:
    """Of the events and node features as they were read, whatever the order of the rows."""
    features, nodes = problem.features, problem.nodes
    digest = xxhash.xxh3_128(problem.events.fingerprint(nodes.hashes) + str(problem.schema.classes).encode())
    order = np.lexsort((features.offered, nodes.hashes[features.rows]))
    for column in (nodes.hashes[features.rows], features.numbers, features.categories, features.offered):
        digest.update(column[order].tobytes())
    if (terms := features.terms).splits:
        owners = np.searchsorted(features.rows, terms.nodes)
        by_owner = np.argsort(inverse_of(order)[owners], kind="stable")
        for column in (nodes.hashes[terms.nodes], terms.columns, terms.hashes[terms.codes]):
            digest.update(column[by_owner].tobytes())
    return digest.hexdigest()
