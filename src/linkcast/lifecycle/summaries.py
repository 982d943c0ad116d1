"""What a log or a model holds, as plain values and as lines of text."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from linkcast.data.events import Events
from linkcast.data.habits import describe_habits
from linkcast.data.schema import Schema
from linkcast.io.inputs import as_log
from linkcast.io.reading import EventLog, ReadOptions
from linkcast.io.sources.opening import File, Source, paths_of
from linkcast.progress import counted, some_of
from linkcast.retrieval.evidence import OPTIONAL
from linkcast.storage.reading import MANIFEST

if TYPE_CHECKING:  # Numba is slow to import, and a log does not need it.
    from linkcast.lifecycle.fitted import Fitted

Summary = dict[str, Any]


def model_folder(source: Source, options: ReadOptions) -> Path | None:
    """The source, if it is a folder that holds no log."""
    paths = paths_of(source)
    if len(paths) != 1 or not (path := paths[0]).is_dir():
        return None
    if not (path / MANIFEST).exists() and any(path.rglob("*.parquet")):
        return None
    if isinstance(source, File):
        options = replace(options, encoding=source.encoding, sheet=source.sheet)
    options.refuse(f"{path} is a model")
    return path


def describe_source(source: Source, options: ReadOptions) -> Summary:
    log = as_log(source, options)
    return describe_log(log) | describe_habits(log.schema.clock, log.events, log.nodes.hashes)


def describe_model(fitted: "Fitted") -> Summary:
    history, task, schema = fitted.history, fitted.trained.task, fitted.schema

    def of_events() -> Summary:
        events = [segment.events for segment in history.segments]
        return describe_events(schema, events, len(history.nodes), fitted.forgotten)

    return {
        "model": fitted.trained.name,
        "horizon": task.window and schema.clock.show_length(task.window),
        "half_life": fitted.trained.half_life and schema.clock.tell_duration(fitted.trained.half_life),
        "parts": fitted.trained.parts,
        "trained_until": schema.clock.show(task.until),
        "until": schema.clock.show(fitted.until),
        "seed": task.seed,
        "settings": dict(fitted.trained.settings),
        "undirected": history.undirected,
        "node_features": history.features.names,
        "node_feature_kinds": history.features.kinds(),
        "segments": len(history.segments),
        "forgotten_since_fit": fitted.forgotten,
        "events_forgotten_since_fit": fitted.forgotten_events,
    } | deepcopy(history.cached("summary", of_events, (len(history.nodes), repr(schema))))


def describe_log(log: EventLog) -> Summary:
    return {"name": log.name, "layout": log.layout, "undirected": log.is_undirected} | describe_events(
        log.schema, [log.events], len(log.nodes)
    )


def describe_events(schema: Schema, parts: list[Events], nodes: int, forgotten: int = 0) -> Summary:
    is_source, is_destination = np.zeros((2, nodes), bool)
    for part in parts:
        is_source[part.src] = is_destination[part.dst] = True
    labelled = np.sum(
        [np.bincount(part.labels.ravel() + 1, minlength=len(schema.classes) + 1) for part in parts], axis=0
    )
    return {
        "columns": dict(zip(("src", "dst", "time"), schema.names, strict=True)),
        "times": schema.clock.describe(),
        "timezone": schema.clock.timezone,
        "events": sum(map(len, parts)),
        "nodes": nodes - forgotten,
        "sources": int(is_source.sum()),
        "destinations": int(is_destination.sum()),
        "bipartite": not (is_source & is_destination).any() if schema.bipartite is None else schema.bipartite,
        "start": schema.clock.show(min(int(part.time.min()) for part in parts)),
        "end": schema.clock.show(max(int(part.time.max()) for part in parts)),
        "edge_features": schema.edge_features,
        "label": schema.label,
        "classes": dict(zip(schema.classes, labelled[1:].tolist(), strict=True)),
        "where": schema.where,
    }


def tell_parts(parts: dict[str, float]) -> str:
    told = ", ".join(f"{name} (+{gain:.1%})" for name, gain in sorted(parts.items(), key=lambda part: -part[1]))
    return f"{told}: the held-out error without each" if parts else "none"


def summary_lines(summary: Summary) -> list[str]:
    sides = "two sides" if summary["bipartite"] else "undirected" if summary.get("undirected") else "one id space"
    ends = f"{summary['sources']:,} sources, {summary['destinations']:,} destinations"
    classes = [f"{name} ({count:,})" for name, count in summary["classes"].items()]
    forgotten = {"node": summary.get("forgotten_since_fit"), "event": summary.get("events_forgotten_since_fit")}
    gone = [counted(count, f"forgotten {thing}") for thing, count in forgotten.items() if count]
    parts = summary.get("parts")
    lines = {
        "model": summary.get("model"),
        "forecasts": summary.get("model")
        and (f"the next {summary['horizon']}" if summary["horizon"] else "the next event"),
        "half-life": summary.get("half_life"),
        "parts kept": None if parts is None else tell_parts(parts),
        "left out": None if parts is None else ", ".join(part for part in OPTIONAL if part not in parts) or None,
        "trained until": summary.get("trained_until"),
        "answers at": summary.get("until"),
        "columns": ", ".join(f"{role} = {name}" for role, name in summary["columns"].items()),
        "events": f"{summary['events']:,}",
        "nodes": f"{summary['nodes']:,} ({ends}; {sides})",
        "times": f"{summary['times']}, from {summary['start']} to {summary['end']}",
        "time zone": summary["timezone"],
        "node features": counted(len(summary["node_features"]), "column") if summary.get("node_features") else None,
        **{f"  {kind}": some_of(names) for kind, names in summary.get("node_feature_kinds", {}).items()},
        "edge features": some_of(summary["edge_features"]) or None,
        "label": summary["label"] and f"{summary['label']}: {some_of(classes)}",
        "where": summary["where"],
        "needs a refit": f"shared weights still reflect {' and '.join(gone)}" if gone else None,
    }
    if "repeated_pairs" in summary:
        lines |= {
            "repeats": f"{summary['repeated_pairs']:.0%} of the last fifth of events are pairs that had met",
            "new nodes": f"{summary['new_nodes']:.0%} of them have an end that came in that time",
            "try": summary["suggested_horizon"] and f"--horizon {summary['suggested_horizon']}",
        }
    title = f"{summary['name']} ({summary.get('layout', 'model')})"
    return [title, *(f"  {name:<14}{value}" for name, value in lines.items() if value is not None)]
