"""Seconds for each operation, through Python and through the command line, on made-up logs of several sizes.

python -m benchmarks.speed [EVENTS ...] [--model NAME]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import linkcast

ASKED_SOURCES = 2000
ASKED_DESTINATIONS = 500


def made_up_log(events: int, seed: int = 0) -> pd.DataFrame:
    """Half a year of purchases: heavy-tailed customers who return to favourites and otherwise follow the crowd."""
    rng, nodes = np.random.default_rng(seed), max(events // 20, 50)
    user, crowd = (nodes * rng.random((2, events)) ** 3).astype(int)
    favourite = (user * 7919 + rng.geometric(0.3, events)) % nodes
    item = np.where(rng.random(events) < 0.6, favourite, crowd)
    when = pd.Timestamp("2025-01-01") + pd.to_timedelta(np.sort(rng.integers(182 * 86_400, size=events)), "s")
    return pd.DataFrame(
        {"user": "u" + pd.Index(user).astype(str), "item": "i" + pd.Index(item).astype(str), "time": when}
    )


def seconds(work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(events: int, name: str, work: Path) -> dict[str, tuple[float, float]]:
    log, cut = made_up_log(events), events - events // 100
    users, items = log.user.drop_duplicates()[:ASKED_SOURCES], log.item.drop_duplicates()[:ASKED_DESTINATIONS]
    log["large"] = log.item.str.len() > 3
    tables = {
        "log": log[:cut],
        "new": log[cut:],
        "one": users[:1].to_frame("node"),
        "some": users.to_frame("node"),
        "pairs": users.to_frame().merge(items, how="cross"),
    }
    for stem, table in tables.items():
        table.to_csv(work / f"{stem}.csv", index=False)

    def command(line: str) -> float:
        words = [sys.executable, "-m", "linkcast", *line.split()]
        return seconds(lambda: subprocess.run(words, cwd=work, check=True, capture_output=True))

    models = []
    fit = seconds(lambda: models.append(linkcast.fit(tables["log"], horizon="7d", label="large", model=name)))
    model = models[0]
    model.explain(users[0])
    return {
        "info": (seconds(lambda: linkcast.info(work / "log.csv")), command("info log.csv")),
        "fit": (fit, command(f"fit log.csv --horizon 7d --label large --model {name} -o model")),
        "predict, 1 source": (
            seconds(lambda: model.predict(nodes=tables["one"])),
            command("predict model --nodes one.csv"),
        ),
        f"predict, {len(users):,} sources": (
            seconds(lambda: model.predict(nodes=tables["some"])),
            command("predict model --nodes some.csv"),
        ),
        f"score, {len(tables['pairs']):,} pairs": (
            seconds(lambda: model.score(tables["pairs"])),
            command("score model pairs.csv"),
        ),
        "explain, 1 source": (seconds(lambda: model.explain(users[0])), command(f"explain model {users[0]}")),
        f"embed, {len(users):,} nodes": (
            seconds(lambda: model.embed(tables["some"])),
            command("embed model --nodes some.csv"),
        ),
        f"classify, {len(users):,} nodes": (
            seconds(lambda: model.classify(tables["some"])),
            command("classify model some.csv"),
        ),
        "update, 1% more": (seconds(lambda: model.update(tables["new"])), command("update model new.csv")),
        "--help": (float("nan"), command("--help")),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sizes", nargs="*", type=int, default=[10_000, 1_000_000])
    parser.add_argument("--model", choices=["hybrid", "asdgt"], default="hybrid")
    arguments = parser.parse_args()
    linkcast.fit(made_up_log(500), horizon="7d", model=arguments.model).embed()  # Imports and compiles, untimed.
    for events in arguments.sizes:
        with tempfile.TemporaryDirectory() as work:
            table = pd.DataFrame(measure(events, arguments.model, Path(work)), ["Python", "command line"]).T
        print(f"\n{events:,} events\n{table.round(3).to_string(na_rep='')}", flush=True)


if __name__ == "__main__":
    main()
