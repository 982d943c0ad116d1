"""A seeded log of any size, with heavy-tailed degrees, repeats, communities and arriving nodes.

python -m benchmarks.generate EVENTS FILE [--nodes N] [--seed N]

FILE ends in .parquet or .csv. The log covers a year, and its columns are src, dst, time and label.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

COMMUNITY = 100  # Nodes in each, once all have arrived
SHARES = {"favourite": 0.55, "community": 0.3, "anyone": 0.15}  # How a source chooses
_ROWS_AT_ONCE = 1_000_000
_START, _YEAR = np.datetime64("2025-01-01", "ms"), 365 * 86_400_000
_MIXER = 2_654_435_761  # A prime, so that an id says nothing of its node's age or community


def pieces(events: int, nodes: int | None = None, seed: int = 0) -> Iterator[pa.Table]:
    """In order of time. Node n arrives after node n - 1, and early nodes are the busiest. Default: events / 10."""
    nodes = nodes or max(events // 10, COMMUNITY)
    communities = max(nodes // COMMUNITY, 1)
    for start in range(0, events, _ROWS_AT_ONCE):
        rows = np.arange(start, min(start + _ROWS_AT_ONCE, events))
        rng = np.random.default_rng([seed, start])
        newest, newest_before = (2 * communities + (nodes - 2 * communities) * at // events for at in (rows + 1, rows))
        src = _skewed(newest, 3, rng)
        is_young = rng.random(len(rows)) < 0.3
        src = np.where(is_young, newest - 1 - _skewed(newest, 5, rng), src)
        src = np.where(newest > newest_before, newest - 1, src)

        home, neighbours = src % communities, newest // communities
        favourite = (src * 31 + rng.geometric(0.4, len(rows)) * 7) % np.maximum(src // communities, 2)
        choices = [home + communities * favourite, home + communities * _skewed(neighbours, 2, rng)]
        dst = np.choose(rng.choice(3, len(rows), p=list(SHARES.values())), [*choices, _skewed(newest, 4, rng)])
        dst = np.where(dst == src, (src + communities + 1) % newest, dst)

        time = _START + ((rows + rng.random(len(rows))) * (_YEAR / events)).astype(np.int64)
        label = is_young & (rng.random(len(rows)) < 0.2)
        yield pa.table({"src": _ids(src, nodes), "dst": _ids(dst, nodes), "time": time, "label": label.astype(np.int8)})


def _skewed(below: np.ndarray, power: int, rng: np.random.Generator) -> np.ndarray:
    """The chance of n falls as a power of n."""
    return (below * rng.random(len(below)) ** power).astype(np.int64)


def _ids(numbers: np.ndarray, nodes: int) -> pa.Array:
    return pc.binary_join_element_wise("n", pa.array(numbers * _MIXER % nodes).cast(pa.string()), "")


def write(path: Path, tables: Iterator[pa.Table]) -> Path:
    first = next(tables)
    with {".parquet": parquet.ParquetWriter, ".csv": csv.CSVWriter}[path.suffix](path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("events", type=int)
    parser.add_argument("file", type=Path)
    parser.add_argument("--nodes", type=int)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    write(arguments.file, pieces(arguments.events, arguments.nodes, arguments.seed))


if __name__ == "__main__":
    main()
