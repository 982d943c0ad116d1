"""Accuracy through an outside judge that drives the command line and computes the metrics itself.

python -m benchmarks.accuracy FOLDER [--seeds 3] [--only window/uci] [-- OPTIONS FOR FIT]

FOLDER holds judge.py and data/. docs/results.md describes the protocols.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from benchmarks.studies import mean_and_spread

LOGS = {
    "window": ["uci", "hepth", "mmconv", "wikipedia", "retail"],
    "stream": ["uci", "enron", "wikipedia"],
    "states": ["wikipedia"],
}


def judge(folder: Path, protocol: str, log: str, queries: int, options: list[str]) -> dict[str, float]:
    file = folder / "data" / ("window" if protocol == "window" else "stream") / f"{log}.csv.gz"
    command = [sys.executable, folder / "judge.py", protocol, file, "--queries", str(queries)]
    program = {"LINKCAST": shlex.join([sys.executable, "-m", "linkcast"])}
    output = subprocess.check_output([*command, "--", *options], env=os.environ | program, text=True)
    return json.loads(output.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", action="append", help="a protocol, or protocol/log; repeatable")
    parser.add_argument("--queries", type=int, default=2000, help="test events ranked in full, for MRR")
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    arguments, fit_options = parser.parse_args(words[:split]), words[split + 1 :]
    for protocol, logs in LOGS.items():
        for log in logs:
            if arguments.only and not {protocol, f"{protocol}/{log}"} & set(arguments.only):
                continue
            seeds = ([*fit_options, "--seed", str(seed)] for seed in range(arguments.seeds))
            runs = [judge(arguments.folder, protocol, log, arguments.queries, options) for options in seeds]
            figures = (f"{name} {mean_and_spread([run[name] for run in runs], 4)}" for name in runs[0])
            print(f"{protocol}/{log}:", ", ".join(figures), flush=True)


if __name__ == "__main__":
    main()
