"""The two hottest kernels against this machine's limits, on one core, and what a very busy source costs.

python -m benchmarks.kernels MODEL

MODEL is a folder of the default model. The busy source is measured on a generated log of 2 million events.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

import linkcast
from benchmarks import generate
from benchmarks.studies import print_head, print_row
from linkcast.arrays import in_pieces
from linkcast.index.lists import Lists
from linkcast.models.hybrid.frozen import mean_logits
from linkcast.models.symmetric import one_sided
from linkcast.retrieval.allowed import Allowed
from linkcast.retrieval.plan import Wanted

SOURCES, WIDTH = 2048, 384
# In a directed log: four slots of the table, and of each of two timelines its first time, last times, sums and ends.
LINES_FOR_A_CANDIDATE = 4 + 2 * 4


def seconds(work, repeats: int = 1) -> float:
    """The least of some runs."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def limits(size: int) -> tuple[float, float]:
    """Multiply-adds a second in a large matrix product, and independent reads a second from memory of this size."""
    rng = np.random.default_rng(0)
    matrix, memory = rng.random((1536, 1536), np.float32), np.ones(size // 8)
    places = rng.integers(len(memory), size=1 << 22)
    with threadpool_limits(1):
        return len(matrix) ** 3 / seconds(lambda: matrix @ matrix, 5), len(places) / seconds(lambda: memory[places], 3)


def against_limits(folder: Path) -> None:
    fitted = linkcast.load(folder, verify=True)._fitted
    model, history, now = one_sided(fitted.trained.model), fitted.history, fitted.until
    vectors, allowed, links = model._vectors(history), Allowed.of(history), model._links
    shared = links.plan.shared_rankings(history, allowed, now, model.task.popular_period(history))

    def survey(sources):
        asked = Lists.empty(sources, np.full(len(sources), now))
        nominees = model._inputs.nominees(history, asked, model._parts)
        return links.describe(history, vectors, asked, Wanted(shared, allowed, WIDTH, nominees))

    sources = np.random.default_rng(0).choice(np.flatnonzero(history.first_sent < now), SOURCES)
    lists, source_rows, pairs = survey(sources[:64])
    searching = seconds(lambda: [len(survey(some)) for some in in_pieces(sources, 64)], 2) / SOURCES
    cached = seconds(lambda: [len(survey(np.repeat(one, 64))) for one in sources[:128]]) / 64 / 128
    ranking = seconds(lambda: mean_logits(model._rankers, source_rows, lists.owners, pairs), 5) / len(pairs)
    work = sum(one.pair.first.weights.size + one.pair.middle.weights.size for one in model._rankers)
    size = sum(array.nbytes for segment in history.segments for array in segment.part.arrays.values())
    products, reads = limits(size)

    print(f"Limits: {products / 1e9:.0f} billion multiply-adds and {reads / 1e6:.0f} million reads a second\n")
    print_head("Kernel", "µs for each source", "At the limit", "Times the limit")
    floors = {
        "Search and statistics": (searching, WIDTH * LINES_FOR_A_CANDIDATE / reads),
        "The same with all in the cache": (cached, WIDTH * LINES_FOR_A_CANDIDATE / reads),
        "The networks": (WIDTH * ranking, WIDTH * work / products),
    }
    for name, (measured, floor) in floors.items():
        print_row(name, f"{measured * 1e6:.0f}", f"{floor * 1e6:.0f}", f"{measured / floor:.1f}")


def busy_source() -> None:
    log = pa.concat_tables(generate.pieces(2_000_000)).to_pandas()
    usual = log.src[1::2].drop_duplicates().sample(200, random_state=0).tolist()
    log.loc[::2, "src"] = "busy"
    print()
    print_head("Forecast of", "Usual source, ms", "A million events, ms", "Ratio")
    for name, horizon in {"7 days": "7d", "the next event": None}.items():
        model = linkcast.fit(log, horizon=horizon, settings={"training_pairs": 20_000})
        model.predict(nodes=usual[:1])
        costs = [seconds(lambda: model.predict(nodes=[node])) for node in (*usual, *["busy"] * 50)]  # noqa: B023
        others, busy = np.median(costs[: len(usual)]), np.median(costs[len(usual) :])
        print_row(name, f"{others * 1e3:.2f}", f"{busy * 1e3:.2f}", f"{busy / others:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    os.environ["LINKCAST_THREADS"] = "1"
    against_limits(parser.parse_args().model)
    busy_source()


if __name__ == "__main__":
    main()
