"""What each part of hybrid is worth, on validation data.

python -m benchmarks.ablation FOLDER [--table inputs|parts] [--only uci]

FOLDER holds window/, stream/, raw/, dated/ and last/. On one log, every network is trained on the same examples.

inputs: each cell is one network with some inputs blanked. Candidates stay as they are. The first row is the mean and
spread of three seeds.

parts: each row is one network that may not have an optional part which the first row kept. The part's candidates go
too, except in training, and another part may step in.
"""

import argparse
import multiprocessing
import os
import re
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.accuracy.runs import Run
from benchmarks.accuracy.top_tens import DATED_LOGS
from benchmarks.refitting import Refitting
from benchmarks.streams import Stream
from benchmarks.studies import mean_and_spread, print_head, print_row
from linkcast.index.lookups import NEVER
from linkcast.lifecycle.problem import Problem
from linkcast.models import metrics
from linkcast.models.hybrid.model import Hybrid
from linkcast.models.hybrid.settings import HybridSettings
from linkcast.models.ranking import top_lists
from linkcast.parallel import cores
from linkcast.retrieval import evidence
from linkcast.retrieval.allowed import Allowed

SETTINGS = HybridSettings(members=1)
WINDOW_LOGS = {  # The file, its options, and the validation windows before its last
    "mmconv": ("window/mmconv.csv.gz", {"horizon": 1, "until": 15}, 2),
    "wikipedia": ("window/wikipedia.csv.gz", {"horizon": 1, "until": 15, "undirected": True}, 2),
    "uci": ("window/uci.csv.gz", {"horizon": 1, "until": 12, "undirected": True}, 3),
    "hepth": ("window/hepth.csv.gz", {"horizon": 1, "until": 11, "node_features": "window/hepth.nodes.csv.gz"}, 2),
    "ratings": ("raw/ratings.csv", {"horizon": "365d", "until": "2016-10-01", "edge_features": ["rating"]}, 2),
}
STREAM_LOGS = {"uci, next event": "stream/uci.csv.gz", "enron, next event": "stream/enron.csv.gz"}
GROUPS = (
    evidence.PAST_MEETINGS,
    evidence.DESTINATION,
    evidence.SHARED_PARTNERS,
    evidence.SIMILAR_HISTORIES,
    evidence.NODE_FEATURES,
    evidence.EVENT_FEATURES,
)
WITHIN_GROUPS = {
    "replies": r"reverse\.",
    "rhythm": r"rhythm\.",
    "matching age by age": "aligned",
    "partners met together": "together",
}
PART_LOGS = {"gifts": "lists", "checkins": "lists", "bikes": "lists", "beauty": "last-event"}  # With their protocols
PART_SETTINGS = {
    evidence.GOES_WITH: "goes_with",
    evidence.FOLLOWS: "follows",
    evidence.SEQUENCE: "encoder",
    evidence.CALENDAR: "calendar",
    evidence.LEVEL: "level",
}
PART_MEASURES = {"ndcg": "NDCG@10", "first_time_ndcg": "First-time NDCG@10", "level_error": "Level error"}


def window_task(folder, file, options, count):
    options = options | ({"node_features": folder / options["node_features"]} if "node_features" in options else {})
    whole = Problem.read(folder / file, **options)
    horizon, until = whole.task.horizon, whole.task.until
    training = whole.before(until - count * horizon)
    history = training.history.adding(whole.events.between(training.task.until, NEVER))
    truths = [history.partners(start, start + horizon) for start in range(training.task.until, until, horizon)]
    truths = [truth.take(np.arange(len(truth))[:: 1 + len(truth) // 1000]) for truth in truths]

    def ndcg(model):
        tops = (top_lists(model, history, truth.src, int(truth.time[0]), 5, Allowed.of(history)) for truth in truths)
        return np.concatenate(
            [metrics.ndcg(top.lists, truth, 5) for top, truth in zip(tops, truths, strict=True)]
        ).mean()

    return training, ndcg


def column(folder, name):
    os.environ["LINKCAST_THREADS"] = "1"
    if name in WINDOW_LOGS:
        training, measure = window_task(folder, *WINDOW_LOGS[name])
    else:
        stream = Stream.read(str(folder / STREAM_LOGS[name]), validation=True)
        training, measure = stream.training, lambda model: stream.link_figures(model)["ap"]
    refitting = Refitting()

    def without(blanked, seed=0):
        with refitting.sharing(blanked):
            return measure(replace(training, task=replace(training.task, seed=seed)).solve(Hybrid, SETTINGS))

    cells = {"nothing": mean_and_spread([without(None, seed) for seed in range(3)])}
    layout, in_use = refitting.pair_layout, refitting.is_pair_input_used
    names, kinds = layout.names, np.array([one.evidence for one in layout.inputs])
    parts = {group: kinds == group for group in GROUPS}
    parts |= {part: np.array([bool(re.search(text, one)) for one in names]) for part, text in WITHIN_GROUPS.items()}
    return cells | {part: mean_and_spread([without(m)]) if in_use[m].any() else "" for part, m in parts.items()}


def print_inputs(folder, names):
    with ProcessPoolExecutor(cores(), multiprocessing.get_context("spawn")) as pool:
        columns = list(pool.map(column, [folder] * len(names), names))
    print_head("Without", *names)
    for part in columns[0]:
        print_row(part, *(cells[part] for cells in columns))


def print_parts_of(folder, name, sources):
    refitting, protocol = Refitting(), PART_LOGS[name]
    samples = 2 * DATED_LOGS[name][1].count if protocol == "lists" else 1  # Each window asks two.

    def without(part, **settings):
        run = Run(folder, protocol, name, 0, "hybrid", settings={"members": 1, **settings}, validation=True)
        with refitting.sharing():
            figures = run.measure(most_sources=max(sources // samples, 1))
        cells = (f"{figures[one]:.4f}".removeprefix("0") if one in figures else "" for one in PART_MEASURES)
        print_row(name, part, f"{figures['cases']:,}", *cells, ", ".join(figures["parts"]))
        return figures["parts"]

    for part in without("nothing"):
        without(part, **{PART_SETTINGS[part]: "never"})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--table", choices=["inputs", "parts"])
    parser.add_argument("--only", action="append", choices=[*WINDOW_LOGS, *STREAM_LOGS, *PART_LOGS])
    parser.add_argument("--sources", type=int, default=1500, help="the most that are asked for a row of parts")
    arguments = parser.parse_args()

    def chosen(table, logs):
        return [name for name in arguments.only or logs if name in logs and arguments.table in (None, table)]

    of_inputs, of_parts = chosen("inputs", WINDOW_LOGS | STREAM_LOGS), chosen("parts", PART_LOGS)
    if not of_inputs + of_parts:
        parser.error(f"the table of {arguments.table} has no such log")
    if of_inputs:
        print_inputs(arguments.folder, of_inputs)
        print()
    if of_parts:
        print_head("Data", "Without", "Cases", *PART_MEASURES.values(), "Parts kept")
    for name in of_parts:
        print_parts_of(arguments.folder, name, arguments.sources)


if __name__ == "__main__":
    main()
