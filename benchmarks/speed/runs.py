"""One model on one log. Each command, and the Python calls together, get a process of their own."""

import json
import multiprocessing
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import linkcast

SOURCES, DESTINATIONS = 1000, 100
MANY_SOURCES = 20_000
_MOST_EVENTS_TWICE = 10_000_000  # Beyond it, commands that hold two indexes are left out.
_REQUESTS = 21
_ABILITIES = {
    "hybrid": {"explain", "embed", "classify"},
    "asdgt": {"explain", "embed", "classify"},
    "rag4dyg": {"explain", "embed"},
    "simpledyg": {"embed"},
}
# `fit` shows what training costs, so the other commands that train these models do little of it.
_BRIEF = {"asdgt": "--set most_examples=5000", "rag4dyg": "--set most_steps=20", "simpledyg": "--set most_steps=20"}


def _in_own_process(work, *arguments):
    """A child's peak memory starts at its parent's, so this process must stay small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def prepare(work: Path, events: int) -> None:
    if not (work / "log.parquet").exists():
        _in_own_process(_write_inputs, work, events)


def _write_inputs(work: Path, events: int) -> None:
    import numpy as np
    import pandas as pd
    from pyarrow import parquet

    from benchmarks import generate

    log = generate.write(work / "log.parquet", generate.pieces(events))
    if events <= _MOST_EVENTS_TWICE:
        generate.write(work / "log.csv", generate.pieces(events))
    with parquet.ParquetFile(log) as file:
        latest = file.read_row_group(file.num_row_groups - 1).to_pandas()[-events // 100 :]
    latest.assign(time=latest.time + (latest.time.max() - latest.time.min()) + pd.Timedelta("1s")).to_parquet(
        work / "new.parquet"
    )
    nodes = "n" + pd.Series(np.random.default_rng(0).permutation(events // 10)[:MANY_SOURCES]).astype(str)
    for name, count in {"one": 1, "some": SOURCES, "many": MANY_SOURCES}.items():
        nodes[:count].to_frame("node").to_csv(work / f"{name}.csv", index=False)
    pairs = nodes[:SOURCES].to_frame("src").merge(nodes[-DESTINATIONS:].to_frame("dst"), how="cross")
    pairs.to_csv(work / "pairs.csv", index=False)


def _command(work: Path, line: str) -> dict[str, float]:
    started = time.perf_counter()
    with (work / "output").open("w+") as output:
        words = [sys.executable, "-m", "linkcast", *line.split()]
        _, status, usage = os.wait4(subprocess.Popen(words, cwd=work, stdout=output, stderr=output).pid, 0)
    if status:
        raise RuntimeError(f"{line}: {(work / 'output').read_text()[-2000:]}")
    return {"seconds": time.perf_counter() - started, "gb": usage.ru_maxrss * 1024 / 1e9}


def _questions(model: str, node: str, events: int) -> dict[str, tuple[str, str, tuple, dict]]:
    """By name: the command line, and the same as a method of the model with its arguments."""
    questions = {
        "predict, 1 source": ("predict model --nodes one.csv", "predict", (), {"nodes": [node]}),
        "predict, 1,000 sources": ("predict model --nodes some.csv", "predict", (), {"nodes": "some.csv"}),
        "predict, 20,000 sources": ("predict model --nodes many.csv", "predict", (), {"nodes": "many.csv"}),
        "score, 100,000 pairs": ("score model pairs.csv", "score", ("pairs.csv",), {}),
        "explain, 1 source": (f"explain model {node}", "explain", (node,), {}),
        "embed, 1,000 nodes": ("embed model --nodes some.csv", "embed", ("some.csv",), {}),
        "classify, 1,000 nodes": ("classify model some.csv", "classify", ("some.csv",), {}),
    }
    if model != "hybrid" or events < 10 * MANY_SOURCES:
        del questions["predict, 20,000 sources"]
    able = {"predict", "score", *_ABILITIES.get(model, ())}
    return {name: question for name, question in questions.items() if question[1] in able}


def _python_calls(work: Path, questions: dict) -> dict[str, float]:
    """Each after a first call of its kind, about one node."""
    os.chdir(work)
    model, seconds, node = linkcast.load("model"), {}, Path("one.csv").read_text().split()[1]
    model.predict(nodes=[node])
    for name in {"embed", "classify", "explain"} & {question[1] for question in questions.values()}:
        getattr(model, name)(node if name == "explain" else [node])
    for name, (_, method, arguments, options) in (
        questions | {"update, 1% more": (0, "update", ("new.parquet",), {})}
    ).items():
        started = time.perf_counter()
        getattr(model, method)(*arguments, **options)
        seconds[name] = time.perf_counter() - started
    return seconds


def _over_http(work: Path) -> dict[str, float]:
    """The median of requests for different sources, one at a time."""
    words = [sys.executable, "-m", "linkcast", "serve", "model", "--port", "0"]
    with subprocess.Popen(words, cwd=work, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(found[0] for line in server.stderr if (found := re.search(r"http://127\.0\.0\.1:\d+", line)))
            opener, seconds = urllib.request.build_opener(urllib.request.ProxyHandler({})), []
            for node in (work / "some.csv").read_text().split()[1 : _REQUESTS + 1]:
                body, started = json.dumps({"nodes": [node]}).encode(), time.perf_counter()
                opener.open(
                    urllib.request.Request(f"{address}/predict", body, {"Content-Type": "application/json"})
                ).read()
                seconds.append(time.perf_counter() - started)
        finally:
            server.terminate()
    return {"seconds": statistics.median(seconds)}


def measure(work: Path, model: str, events: int) -> dict[str, dict[str, float]]:
    found = {}

    def run(name: str, line: str) -> None:
        found[name] = _command(work, line)
        print(model, f"{events:,}", name, found[name], file=sys.stderr, flush=True)

    task, brief = f"log.parquet --horizon 7d --model {model}", _BRIEF.get(model, "")
    if model == "hybrid":
        run("info of Parquet", "info log.parquet")
        if events <= _MOST_EVENTS_TWICE:
            run("info of CSV", "info log.csv")
            run("fit, next event", "fit log.parquet -o model")
    run("fit", f"fit {task} -o model" + " --label label" * ("classify" in _ABILITIES.get(model, ())))
    questions = _questions(model, (work / "one.csv").read_text().split()[1], events)
    for name, (line, *_) in questions.items():
        run(name, f"{line} -o out.parquet")
    in_python = _in_own_process(_python_calls, work, questions)
    found["predict over HTTP, 1 source"] = _over_http(work)
    if model == "hybrid":  # These never load the weights, so they cost the same for every model.
        run("update, 1% more", "update model new.parquet")
        run("info of the model", "info model")
        if events <= _MOST_EVENTS_TWICE:
            run("forget, 1 node", "forget model --nodes one.csv")
    if events <= _MOST_EVENTS_TWICE:
        run("refit", f"refit model {brief}")
        run("evaluate", f"evaluate {task} --split 1 --queries 500 {brief}")
        run("forecast, 1,000 sources", f"forecast {task} --nodes some.csv -o out.parquet {brief}")
    shutil.rmtree(work / "model")
    return {
        name: figures | ({"python": in_python[name]} if name in in_python else {}) for name, figures in found.items()
    }
