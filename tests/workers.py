"""The programs that test_cluster.py starts under torchrun."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import torch
from logs import frame, friends

import linkcast
from linkcast.cli.app import main
from linkcast.nn.devices import seeded
from linkcast.nn.training import Schedule, TrainingData, shuffled_batches, train
from linkcast.questions import parts


def fitted(name, seed=0, **more):
    settings = {"hybrid": {"effort": 0.5}, "asdgt": {}, "rag4dyg": {"most_steps": 60}}[name]
    return linkcast.fit(friends(), model=name, horizon=10, seed=seed, settings=settings | more)


def accuracy(model):
    """The share of the top three that are among a node's three usual partners."""
    top = model.predict(3)
    return ((top.dst.str[1:].astype(int) - top.src.str[1:].astype(int)) % 30).between(1, 3).mean()


def pairs():
    return frame([(f"n{a}", f"n{b}", 100 + (a * b) % 7) for a in range(32) for b in range(30)])


def fitted_line():
    """Batches of five do not split evenly, and the last, of one row, leaves a worker with nothing."""
    with seeded(0):
        line, x, y = torch.nn.Linear(3, 1), torch.randn(40, 3), torch.randn(40, 1)
    batches = (rows[: 1 if step == 19 else 5] for step, rows in enumerate(shuffled_batches(40, 5, 0)))
    train(
        line, TrainingData(batches, lambda rows: (line(x[rows]) - y[rows]).square().mean()), Schedule(20, 0.1, 0), int
    )
    return line.weight.detach().numpy()


def share(rank):
    with linkcast.distributed():
        for name in ("asdgt", "rag4dyg", "hybrid"):
            model = fitted(name)
            model.save(name)
            np.savez(f"{name}-{rank}.npz", **model._fitted.trained.weights.arrays)
        line = fitted_line()
        if rank:
            np.save("line.npy", line)
        model.score_to("scores.parquet", pairs())
        for name, call in {
            "log": lambda: linkcast.fit(friends(seed=rank)),
            "update": lambda: linkcast.update("hybrid", frame([("n1", "n2", 100)])),
            "request": lambda: model.predict_to("never.parquet", 1 + rank),
        }.items():
            try:
                call()
            except linkcast.LinkcastError as error:
                Path(f"{name}-error-{rank}.txt").write_text(str(error))
    Path(f"threads-{rank}.txt").write_text("".join(name.read_text() for name in Path("/proc/self/task").glob("*/comm")))


def die(rank):
    """Run a command. On the first attempt, the second worker is killed half-way through its third part."""
    write, written = parts._write_part, []

    def dying(table, file):
        written.append(file.write(b"half") if len(written) == 2 else write(table, file))
        if len(written) == 3:
            os.kill(os.getpid(), signal.SIGKILL)

    if rank and os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
        parts._write_part = dying
    main()


if __name__ == "__main__":
    {"share": share, "die": die}[sys.argv.pop(1)](int(os.environ["RANK"]))
