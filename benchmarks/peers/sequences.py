"""hybrid beside RecTools' SASRec and EASE on each source's last item, one after another on the same cores.

python -m benchmarks.peers.sequences FOLDER --python INTERPRETER [--log movies] [--minutes 10]

FOLDER holds last/. INTERPRETER has rectools[torch], whose pins clash with ours. The peers' best epoch and
regularisation are chosen on the judged items, which favours them. Seconds leave out the judging.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.accuracy.protocols import read
from benchmarks.accuracy.runs import Run
from benchmarks.accuracy.top_tens import K, LeftOut
from benchmarks.studies import print_head, print_row
from linkcast.parallel import cores

SASREC = {  # Smaller batches and a higher rate than RecTools' own, which count on hundreds of epochs
    "n_blocks": 2,
    "n_heads": 2,
    "n_factors": 64,
    "loss": "softmax",
    "batch_size": 32,
    "lr": 0.002,
}
SASREC_BY_LOG = {  # The dropout is that of the SASRec paper.
    "movies": {"session_max_len": 200, "dropout_rate": 0.2},
    "beauty": {"session_max_len": 20, "dropout_rate": 0.5, "batch_size": 128},
}
REGULARISATIONS = {"movies": (100, 500, 2500), "beauty": (20, 100, 500)}
HYBRIDS = {"default": {}, "no-encoder": {"encoder": "never"}}
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def peer_points(python: str, left_out: LeftOut, job: dict) -> Iterator[dict]:
    """The peers are given the past and the sources to list for, and never the answers."""
    with tempfile.TemporaryDirectory() as work:
        events, job_file = Path(work, "events.csv"), Path(work, "job.json")
        left_out.past.to_csv(events, index=False)
        question = {"events": str(events), "sources": left_out.sources, "new_only": left_out.new_only, "k": K}
        job_file.write_text(json.dumps(job | question))
        command = [python, "-I", "-Wignore", Path(__file__).with_name("rectools_lists.py"), job_file]
        environment = os.environ | dict.fromkeys(_THREAD_LIMITS, str(cores()))
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as peer:
            for point in (json.loads(line) for line in peer.stdout if line.startswith("{")):
                figures = left_out.figures(pd.DataFrame(point.pop("top")))
                yield point | figures
        if peer.returncode:
            raise SystemExit(f"The peers ended with status {peer.returncode}.")


def print_point(model: str, setting: str, seconds: float, ndcg: float, recall: float, **_) -> None:
    print_row(model, setting, f"{seconds:.0f} s", f"{ndcg:.4f}", f"{recall:.4f}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", required=True, metavar="INTERPRETER")
    parser.add_argument("--log", choices=SASREC_BY_LOG, default="movies")
    parser.add_argument("--minutes", type=float, default=10, help="of training for SASRec; 0 leaves it out")
    parser.add_argument("--sasrec", type=json.loads, default={}, metavar="JSON", help="arguments of SASRecModel")
    parser.add_argument("--ease", type=float, nargs="*", metavar="REGULARISATION", help="with none, it is left out")
    parser.add_argument("--hybrid", nargs="*", choices=HYBRIDS, default=[*HYBRIDS], help="with none, it is left out")
    parser.add_argument("--next-event", action="store_true", help="fit hybrid without a horizon, instead of with 1")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--validation", action="store_true", help="judge the item before the last")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    log, seed, validation = arguments.log, arguments.seed, arguments.validation
    left_out = LeftOut.of(read(arguments.folder / "last" / f"{log}.csv.gz"), validation)
    job = {
        "sasrec": SASREC | SASREC_BY_LOG[log] | arguments.sasrec,
        "regularisations": REGULARISATIONS[log] if arguments.ease is None else arguments.ease,
        "seconds": 60 * arguments.minutes,
        "seed": seed,
    }
    print(f"{log}: {len(left_out.sources):,} sources. Cores: {cores()}. SASRec: {job['sasrec']}\n")
    print_head("Model", "Setting", "Training", f"NDCG@{K}", f"Recall@{K}")
    protocol = "last-event" if arguments.next_event else "last-window"
    for name in arguments.hybrid:
        run = Run(arguments.folder, protocol, log, 0, "hybrid", seed, settings=HYBRIDS[name], validation=validation)
        figures = run.afresh()  # A kept time may be of other cores.
        print_point("hybrid", name, figures["fit_s"], **figures)
    best = {}
    for point in peer_points(arguments.python, left_out, job) if job["seconds"] or job["regularisations"] else ():
        print_point(**point)
        best[point["model"]] = max(best.get(point["model"], point), point, key=lambda one: one["ndcg"])
    for name, point in best.items():
        print_point(**point | {"model": f"{name}, at best"})


if __name__ == "__main__":
    main()
