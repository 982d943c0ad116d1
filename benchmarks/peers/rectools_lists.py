"""Top lists from RecTools' EASE and SASRec, as a line of JSON for each regularisation and for each epoch.

`sequences` runs it with an interpreter of its own, so it imports nothing of this project. Its one argument is a file
of JSON that says what to do.
"""

import json
import sys
import time
from pathlib import Path

import pandas as pd
from pytorch_lightning import Trainer, seed_everything
from pytorch_lightning.callbacks import LambdaCallback
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import EASEModel, SASRecModel


def read(path: str) -> Dataset:
    events = pd.read_csv(path, dtype={"src": str, "dst": str})
    columns = {Columns.User: events.src, Columns.Item: events.dst, Columns.Weight: 1.0}
    return Dataset.construct(pd.DataFrame(columns | {Columns.Datetime: pd.to_datetime(events.time, unit="s")}))


def report(model, dataset: Dataset, job: dict, name: str, setting: str, seconds: float) -> None:
    top = model.recommend(job["sources"], dataset, job["k"], job["new_only"], on_unsupported_targets="ignore")
    lists = {"src": top[Columns.User].tolist(), "dst": top[Columns.Item].tolist(), "rank": top[Columns.Rank].tolist()}
    print(json.dumps({"model": name, "setting": setting, "seconds": seconds, "top": lists}), flush=True)


def ease(dataset: Dataset, job: dict) -> None:
    for regularisation in job["regularisations"]:
        started = time.perf_counter()
        model = EASEModel(regularisation).fit(dataset)
        report(model, dataset, job, "EASE", f"regularisation {regularisation:g}", time.perf_counter() - started)


def sasrec(dataset: Dataset, job: dict) -> None:
    started, judging = time.perf_counter(), 0.0

    def seconds() -> float:
        return time.perf_counter() - started - judging

    def after_batch(trainer, *_) -> None:
        trainer.should_stop = seconds() >= job["seconds"]

    def after_epoch(trainer, module) -> None:
        nonlocal judging
        paused, epochs = time.perf_counter(), trainer.global_step / trainer.num_training_batches
        model.is_fitted = True  # `fit_partial` would do, but would prepare the log again in every epoch.
        report(model, dataset, job, "SASRec", f"epoch {round(epochs, 2):g}", seconds())
        module.train()
        judging += time.perf_counter() - paused

    trainer = Trainer(
        accelerator="cpu",
        max_epochs=-1,
        callbacks=[LambdaCallback(on_train_batch_end=after_batch, on_train_epoch_end=after_epoch)],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    seed_everything(job["seed"], verbose=False)
    model = SASRecModel(**job["sasrec"], recommend_torch_device="cpu")
    model._trainer = trainer  # `get_trainer_func` takes only a function that can be imported by name.
    model.fit(dataset)


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text())
    dataset = read(job["events"])
    ease(dataset, job)
    if job["seconds"]:
        sasrec(dataset, job)


if __name__ == "__main__":
    main()
