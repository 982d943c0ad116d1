"""A model's accuracy under the published protocols, beside the best of the rules and the best published figure.

python -m benchmarks.accuracy FOLDER [--model NAME] [--seeds 3] [--only window/uci] [--set KEY=VALUE]

`last-window` and `last-event` judge each source's last item or basket, fitted with a horizon of 1 and with none.

docs/results.md describes FOLDER and the protocols. Finished runs are kept in --results, so a stopped study carries on;
empty that folder after changing the code.
"""

import argparse
import json
import statistics
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from benchmarks.accuracy.runs import LAST_HORIZONS, Run
from benchmarks.accuracy.top_tens import DATED_LOGS, SEQUENCE_LOGS
from benchmarks.studies import RESULTS, best_rule, mean_and_spread, print_head, print_row
from linkcast.models.contract import CLASSIFY, NEXT_EVENT, WINDOW
from linkcast.models.registry import MODELS, RULES, model_type
from linkcast.options import DEFAULT_MODEL

PUBLISHED = {  # By protocol and log
    "window": {"uci": ".122", "hepth": ".045", "mmconv": ".208", "wikipedia": ".398", "retail": ""},
    "stream": {
        "uci": {"ap": ".9735", "new_node_ap": ".957", "historical_ap": ".940"},
        "enron": {"ap": ".9322", "new_node_ap": ".910", "historical_ap": ".854"},
        "wikipedia": {"ap": ".9932", "new_node_ap": ".990", "historical_ap": ".913", "mrr": ".827"},
    },
    "states": {"wikipedia": ".890"},
    "lists": dict.fromkeys(DATED_LOGS, ""),
    **{
        protocol: dict(zip(SEQUENCE_LOGS, ["NDCG .186", "NDCG .053", "Recall .153"], strict=True))
        for protocol in LAST_HORIZONS
    },
}
WITH_VALIDATION = ("lists", *LAST_HORIZONS)
STREAM_MEASURES = {  # The name and the digits of each
    "ap": ("AP", 4),
    "auc": ("AUC", 4),
    "new_node_ap": ("AP, new nodes", 3),
    "historical_ap": ("AP, historical negatives", 3),
    "mrr": ("MRR", 3),
}


def announced(run: Run, results: Path) -> dict[str, float]:
    """The figures, shown at once and apart from the tables."""
    figures = run.figures(results)
    shown = {name: round(value, 4) if isinstance(value, float) else value for name, value in figures.items()}
    print(f"{run.protocol}/{run.log} {run.model} seed {run.seed}: {json.dumps(shown)}", file=sys.stderr, flush=True)
    return figures


class Outcome:
    """On one log: the model's figures for each seed, and those of the rules, which are run once."""

    def __init__(self, run: Run, seeds: Iterable[int], rules: Iterable[str], results: Path):
        self.log, self.published = run.log, "" if run.validation else PUBLISHED[run.protocol][run.log]
        self.runs = [announced(replace(run, seed=seed), results) for seed in seeds]
        self.rules = {name: announced(replace(run, model=name, preset=None, settings={}), results) for name in rules}

    def cell(self, measure: str, digits: int = 3) -> str:
        return mean_and_spread([run[measure] for run in self.runs], digits) if measure in self.runs[0] else ""

    def rule_cell(self, measure: str, digits: int = 3) -> str:
        if not (values := {name: figures[measure] for name, figures in self.rules.items() if measure in figures}):
            return ""
        name, value = best_rule(values)
        return f"{mean_and_spread([value], digits)} `{name}`"

    def ratio_cell(self, measure: str) -> str:
        """`cell` would round a figure above 1 to tenths."""
        return f"{statistics.mean(run[measure] for run in self.runs):.3f}".removeprefix("0")

    @property
    def fit(self) -> str:
        return f"{statistics.mean(run['fit_s'] for run in self.runs):.0f} s"


def print_windows(outcomes: list[Outcome], model: str) -> None:
    print_head("Data", "Queries", "NDCG@5", "Best rule", "Published", "Recall@5", "Jaccard", "Fit")
    for one in outcomes:
        ndcg = one.cell("ndcg"), one.rule_cell("ndcg"), one.published
        print_row(one.log, f"{one.runs[0]['queries']:,}", *ndcg, one.cell("recall"), one.cell("jaccard"), one.fit)
    print_rules(outcomes, "ndcg", "NDCG@5")


def print_streams(outcomes: list[Outcome], model: str) -> None:
    print_head("Data", "Measure", f"`{model}`", "Best rule", "Published", "Fit")
    for one in outcomes:
        for measure, (name, digits) in STREAM_MEASURES.items():
            log, fit = (one.log, one.fit) if measure == "ap" else ("", "")
            cells = one.cell(measure, digits), one.rule_cell(measure, digits), one.published.get(measure, "")
            print_row(log, name, *cells, fit)
    print_rules(outcomes, "mrr", "MRR")


def print_states(outcomes: list[Outcome], model: str) -> None:
    print_head("Data", "Positives", "AUC", "Published", "Fit")
    for one in outcomes:
        print_row(one.log, one.runs[0]["positives"], one.cell("auc"), one.published, one.fit)


def print_lists(outcomes: list[Outcome], model: str) -> None:
    orders = "NDCG@10", "Best rule", "First-time NDCG@10", "Best rule"
    print_head("Data", "Cases", *orders, "Expected over real", "Level error", "Fit")
    for one in outcomes:
        cells = [cell(measure, 4) for measure in ("ndcg", "first_time_ndcg") for cell in (one.cell, one.rule_cell)]
        levels = one.ratio_cell("expected_over_real"), one.ratio_cell("level_error")
        print_row(one.log, f"{one.runs[0]['cases']:,}", *cells, *levels, one.fit)


def print_last(outcomes: list[Outcome], model: str) -> None:
    print_head("Data", "Cases", "NDCG@10", "Best rule", "Recall@10", "Best rule", "Published", "Fit")
    for one in outcomes:
        cells = [cell(measure, 4) for measure in ("ndcg", "recall") for cell in (one.cell, one.rule_cell)]
        print_row(one.log, f"{one.runs[0]['cases']:,}", *cells, one.published, one.fit)


def print_rules(outcomes: list[Outcome], measure: str, name: str) -> None:
    if not outcomes[0].rules:
        return
    print()
    print_head(name, *(f"`{rule}`" for rule in RULES))
    for one in outcomes:
        print_row(one.log, *(mean_and_spread([one.rules[rule][measure]]) for rule in RULES))


PROTOCOLS = {  # The ability that each needs, and its tables
    "window": (WINDOW, print_windows),
    "stream": (NEXT_EVENT, print_streams),
    "states": (CLASSIFY, print_states),
    "lists": (WINDOW, print_lists),
    "last-window": (WINDOW, print_last),
    "last-event": (NEXT_EVENT, print_last),
}


def main() -> None:
    parts = [*PUBLISHED, *(f"{protocol}/{log}" for protocol, logs in PUBLISHED.items() for log in logs)]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", choices=MODELS, default=DEFAULT_MODEL)
    parser.add_argument("--preset")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the model")
    parser.add_argument("--seeds", type=int, default=3, help="how many, from 0 on")
    parser.add_argument("--seed", type=int, action="append", help="instead of --seeds; repeatable")
    parser.add_argument("--no-rules", action="store_true")
    parser.add_argument("--validation", action="store_true", help="judge the windows or the step before the test's")
    parser.add_argument("--only", action="append", choices=parts, metavar="PROTOCOL[/LOG]", help="repeatable")
    parser.add_argument("--queries", type=int, default=2000, help="test events ranked in full, for MRR")
    parser.add_argument("--results", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    arguments.results.mkdir(exist_ok=True)
    model, abilities = arguments.model, model_type(arguments.model).abilities
    options = {"preset": arguments.preset, "settings": dict(one.split("=", 1) for one in arguments.set)}
    wanted = set(arguments.only or (protocol for protocol, (needs, _) in PROTOCOLS.items() if needs in abilities))
    if arguments.validation:
        wanted = {one for one in wanted if one.partition("/")[0] in WITH_VALIDATION}
        if not wanted.issuperset(arguments.only or ()):
            parser.error(f"--validation is only for {', '.join(WITH_VALIDATION)}")
    options["validation"], seeds = arguments.validation, arguments.seed or range(arguments.seeds)
    for protocol, (_, print_tables) in PROTOCOLS.items():
        if logs := [log for log in PUBLISHED[protocol] if wanted & {protocol, f"{protocol}/{log}"}]:
            print(f"\n{protocol}\n", flush=True)
            runs = (Run(arguments.folder, protocol, log, arguments.queries, model, **options) for log in logs)
            rules = () if arguments.no_rules or protocol == "states" else RULES
            print_tables([Outcome(run, seeds, rules, arguments.results) for run in runs], model)


if __name__ == "__main__":
    main()
