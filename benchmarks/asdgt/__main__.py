"""The studies of the ASDGT thesis, ours beside its own.

python -m benchmarks.asdgt FOLDER STUDY ... [--data LOG] [--seeds N] [--examples N] [--validation]

FOLDER holds uci.csv.gz, enron.csv.gz and wikipedia.csv.gz. --data gives another log instead: a name in FOLDER, a file
or a public data set such as jodie:mooc, with times in seconds and, for states, a column label of 0 and 1. Finished
runs are kept in --results, so a stopped study carries on; empty that folder after changing the code.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.asdgt.race import race
from benchmarks.asdgt.runs import Run
from benchmarks.studies import RESULTS, mean_and_spread, print_head, print_row
from linkcast.parallel import cores


class Study(NamedTuple):
    data: str
    measures: tuple[str, ...]
    rows: dict  # By name: the options of the run, and the thesis's figure
    states: bool = False


RATES = (0.01, 0.05, 0.1, 0.5, 1.0)
METHODS = ("neighbourhoods", "edges", "jacobi")
TABLE_4_6 = {
    "states": (".886 .922 .881 .910 .933", ".880 .881 .883 .873 .872", ".885 .882 .875 .874 .891"),
    "links": (".707 .695 .701 .688 .691", ".692 .697 .675 .689 .681", ".692 .699 .699 .702 .691"),
}
TABLE_4_8 = {0: "", 1: ".890", 3: ".881", 5: ".864", 7: ".854"}


def changed(thesis="", **settings):
    return {"settings": settings}, thesis


def coarsenings(task):
    """At a rate of 1 nothing is merged, so the three methods share one run."""
    rows = {"none": changed(coarsening="none")}
    for method, figures in zip(METHODS, TABLE_4_6[task], strict=True):
        for rate, figure in zip(RATES, figures.split(), strict=True):
            rows[f"{method}, {rate:g}"] = changed(figure, coarsening=method if rate < 1 else "jacobi", rate=rate)
    return rows


STUDIES = {
    "sampled": Study(
        "uci", ("ap", "training_s"), {n: changed("best" * (n == 10), sampled=n) for n in (5, 10, 15, 20, 25)}
    ),
    "coarsening-links": Study("enron", ("ap", "rate_reached", "coarsening_s"), coarsenings("links")),
    "coarsening-states": Study("wikipedia", ("auc", "rate_reached", "coarsening_s"), coarsenings("states"), True),
    "samplers": Study(
        "uci",
        ("ap", "nodes_sampled", "training_s", "peak_mb"),
        {
            "strategies": changed("ahead of all, with a quarter of its nodes"),
            "strategies, equal weights": changed(bandit_rate=0),
            **{name: changed(sampler=name) for name in ("neighbours", "uniform", "recent", "all")},
        },
    ),
    "projection": Study(
        "wikipedia",
        ("auc",),
        {
            f"{days} days, projection {switch}": (
                {"days_ahead": days, "settings": {"projection": switch}},
                figure * (switch == "on"),
            )
            for days, figure in TABLE_4_8.items()
            for switch in ("on", "off")
        },
        True,
    ),
    "additions": Study(
        "uci",
        ("ap", "training_s"),
        {
            "default": changed(),
            **{
                f"{key}={value}": changed(**{key: value})
                for key, value in {
                    "pairing": "concatenation",
                    "rivals": "uniform",
                    "projection": "off",
                    "initial": "gcn",
                    "views": 1,
                    "layers": 2,
                }.items()
            },
            "preset thesis": ({"preset": "thesis"}, ""),
        },
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("studies", nargs="+", choices=[*STUDIES, "speed"])
    parser.add_argument("--data", metavar="LOG")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--examples", type=int, default=30_000, help="the length of training, in meetings")
    parser.add_argument("--cap", type=float, default=120, help="the most seconds that TGN trains in `speed`")
    parser.add_argument("--device", default="cpu", help="for `speed`")
    parser.add_argument("--validation", action="store_true", help="measure on the 15%% before the test part")
    parser.add_argument("--results", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    arguments.results.mkdir(exist_ok=True)
    for name in arguments.studies:
        data = arguments.data or (STUDIES[name].data if name in STUDIES else "uci")
        file = arguments.folder / f"{data}.csv.gz"
        source = str(file) if file.exists() else data
        print(f"\n{name}, on {data}\n", flush=True)
        if name == "speed":
            race(source, arguments.validation, arguments.cap, arguments.device)
        else:
            print_study(STUDIES[name], source, arguments)


def print_study(study, source, arguments):
    # Peak memory is a process's own, so measuring it takes a fresh one for each run.
    fresh = 1 if "peak_mb" in study.measures else None
    with ProcessPoolExecutor(cores(), multiprocessing.get_context("spawn"), max_tasks_per_child=fresh) as pool:
        pending = {}
        for name, (options, _) in study.rows.items():
            options = options | {"settings": options.get("settings", {}) | {"most_examples": arguments.examples}}
            common = arguments.results, arguments.validation, source
            runs = (Run(*common, seed, study.states, **options) for seed in range(arguments.seeds))
            pending[name] = [pool.submit(run.figures) for run in runs]
        print_head("", *study.measures, "Thesis")
        for name, (_, thesis) in study.rows.items():
            figures = [run.result() for run in pending[name]]
            print_row(name, *(mean_and_spread([run[m] for run in figures]) for m in study.measures), thesis)


if __name__ == "__main__":
    main()
