"""How well new products are ranked without text, with the words of their descriptions, and with a language model.

    python -m benchmarks.new_products gifts.csv.gz gifts.products.csv.gz [--vectors minilm.npy] [--validation]

The log has src, dst and time in Unix seconds, and the products have dst and description. The vectors have a row for
each product, from an environment with sentence-transformers:

    np.save("minilm.npy", SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(descriptions))

A model is fitted before the judged windows, and given each window's events after it has been asked. A case is a known
customer who buys one of a group of products for the first time, and the whole group is ranked for it. The group
"unsold" is first sold in the window, as if the shop knew what it will launch; "just launched" was first sold in the
week before. Leads are over the words, with 95% intervals from resampling customers.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import linkcast
from benchmarks.studies import RESULTS, digest, kept, print_head, print_row

WEEK = 7 * 86_400
HORIZON, K = 2 * WEEK, 10
TEST, VALIDATION = (3, 2, 1), (7, 6, 5, 4)  # Windows, counted from the end
DISCOUNTS = 1 / np.log2(np.arange(2, K + 2))


def gains(top, truth):
    """The NDCG of each customer."""
    hits = top.merge(truth, on=["src", "dst"])
    gained = pd.Series(DISCOUNTS[hits["rank"] - 1]).groupby(hits.src).sum()
    wanted = truth.groupby("src").size()
    return gained.reindex(wanted.index, fill_value=0) / DISCOUNTS.cumsum()[wanted.clip(upper=K) - 1]


def measure(log, features, starts, seed):
    began, launched = time.process_time(), log.groupby("dst").time.min()
    model = linkcast.fit(log[log.time < starts[0]], bipartite=True, horizon=HORIZON, node_features=features, seed=seed)
    seconds, cases = time.process_time() - began, []
    for start in starts:
        past, window = log[log.time < start], log[log.time.between(start, start + HORIZON, "left")]
        bought = window.loc[window.src.isin(past.src), ["src", "dst"]].drop_duplicates()
        first_time = bought[~pd.MultiIndex.from_frame(bought).isin(pd.MultiIndex.from_frame(past[["src", "dst"]]))]
        at, groups = pd.Timestamp(start, unit="s"), {"all products": (bought, {})}
        for group, span in ("unsold", (start, start + HORIZON)), ("just launched", (start - WEEK, start)):
            products = list(launched.index[launched.between(*span, "left")])
            groups[group] = first_time[first_time.dst.isin(products)], {"candidates": products, "new_only": True}
        for group, (truth, options) in groups.items():
            if len(truth):
                top = model.predict(K, nodes=list(truth.src.unique()), at=at, **options)
                cases += [(group, customer, gain) for customer, gain in gains(top, truth).items()]
        model.update(window, overlap="keep")
    return {"seconds": seconds, "cases": cases}


def lead(differences):
    """Of a series by customer."""
    sums, counts = differences.groupby(level=0).agg(["sum", "size"]).to_numpy().T
    drawn = np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))
    low, high = np.quantile(sums[drawn].sum(axis=1) / counts[drawn].sum(axis=1), [0.025, 0.975])
    return f"{differences.mean():+.3f} ({low:+.3f} to {high:+.3f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("log", type=Path)
    parser.add_argument("products", type=Path)
    parser.add_argument("--vectors", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--validation", action="store_true", help="measure on the four windows before the last three")
    arguments = parser.parse_args()
    log, products = pd.read_csv(arguments.log, usecols=["src", "dst", "time"]), pd.read_csv(arguments.products)
    starts = [int(log.time.max()) + 1 - HORIZON * back for back in (VALIDATION if arguments.validation else TEST)]
    tables = {"words": products, "no text": None}
    if arguments.vectors:
        tables["vectors"] = products[["dst"]].join(pd.DataFrame(np.load(arguments.vectors)).add_prefix("v"))
    RESULTS.mkdir(exist_ok=True)
    print_head("Features", "Products", "Cases", f"NDCG@{K}", "Lead", "Fit, CPU seconds")
    found = {}
    for name, table in tables.items():
        path = RESULTS / f"new-products-{digest(arguments.log, name, starts, arguments.seed)}.json"
        figures = kept(path, lambda table=table: measure(log, table, starts, arguments.seed))
        for group, cases in pd.DataFrame(figures["cases"], columns=["group", "src", "gain"]).groupby("group"):
            own = found[name, group] = cases.set_index("src").gain
            ahead = "" if name == "words" else lead(own - found["words", group].to_numpy())
            print_row(name, group, len(own), f"{own.mean():.3f}", ahead, f"{figures['seconds']:.0f}")


if __name__ == "__main__":
    main()
