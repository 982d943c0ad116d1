"""The functions that work on a model folder. Each change is whole or absent, and writers take turns."""

from __future__ import annotations

import pathlib
from typing import TYPE_CHECKING

from linkcast import cluster
from linkcast.api.forecaster import NEW_EVENTS, Forecaster
from linkcast.api.types import Column, Names, NodeList, Path, Settings, Source
from linkcast.options import Option, Takes, public

if TYPE_CHECKING:
    from linkcast.lifecycle.forgetting import Forgetting
    from linkcast.lifecycle.updating import Update


@public(verify=Option(Takes.SWITCH, "Check every checksum, not only those of files touched since they were written."))
def load(folder: Path, *, verify: bool = False) -> Forecaster:
    """Open a model folder. Its arrays are mapped into memory, not copied.

    Returns:
        The model, with its history.

    Example:
        >>> linkcast.load("orders.model").predict(5)
    """
    from linkcast.lifecycle.fitted import Fitted
    from linkcast.storage import store

    contents = store.read(pathlib.Path(folder), verify=verify)
    forecaster = Forecaster(Fitted.from_stored(contents))
    forecaster._revisions[pathlib.Path(folder).resolve()] = contents.revision
    return forecaster


@public(events=NEW_EVENTS)
def update(
    folder: Path,
    events: Source | None = None,
    *,
    node_features: Source | None = None,
    overlap: str | None = None,
    allow_gap: bool = False,
    key: str | None = None,
    src: Column = None,
    dst: Column = None,
    time: Column = None,
    time_format: str | None = None,
    time_unit: str | None = None,
    timezone: str | None = None,
    where: str | None = None,
    drop_invalid: bool = False,
    split_on: str | None = None,
    encoding: str | None = None,
    sheet: Names | None = None,
    bipartite: bool | None = None,
    edge_features: Names = (),
    label: Column = None,
) -> Update:
    """Add events and nodes to a model, without training.

    Returns:
        How many events and nodes were added, late, skipped or left out. Once it returns, they are on disk.

    Example:
        >>> linkcast.update("orders.model", "export.csv", overlap="skip")
    """
    given = {name: value for name, value in locals().items() if name != "folder"}
    from linkcast.storage import store

    cluster.require_alone("an update of a folder")
    with store.locked(pathlib.Path(folder)):
        store.check_writable(pathlib.Path(folder))
        forecaster = load(folder)
        report = forecaster.update(**given)
        forecaster.save(folder)
    return report


@public(seed=Option(Takes.COUNT, "Default: the model's own.", "N"))
def refit(folder: Path, *, settings: Settings | None = None, seed: int | None = None, device: str = "cpu") -> None:
    """Train a model again on all its history, and swap it in.

    Updates may go on meanwhile, and are kept.

    Returns:
        Nothing. Once it returns, the new weights are on disk.

    Example:
        >>> linkcast.refit("orders.model", settings={"effort": 2})
    """
    from linkcast.lifecycle.refitting import refit

    refit(pathlib.Path(folder), settings, seed, device)


@public(
    nodes=Option(Takes.NODES, "Nodes to remove with their features and events, as ids or in a column `node`.", "FILE"),
    events=Option(Takes.EVENTS, "Events to remove, read as `update` reads them. A row removes one copy.", "FILE"),
)
def forget(
    folder: Path,
    nodes: NodeList | None = None,
    *,
    events: Source | None = None,
    src: Column = None,
    dst: Column = None,
    time: Column = None,
    time_format: str | None = None,
    time_unit: str | None = None,
    timezone: str | None = None,
    where: str | None = None,
    drop_invalid: bool = False,
    split_on: str | None = None,
    encoding: str | None = None,
    sheet: Names | None = None,
) -> Forgetting:
    """Remove nodes or events from a model, for good.

    Later updates leave them out too. A removed node's own rows in the weights go at once. Weights that all nodes share
    were still trained on its events, until a `refit`.

    Returns:
        What was removed, what the model did not hold, and whether the weights need a `refit`.

    Example:
        >>> linkcast.forget("orders.model", ["C-1042"])
        >>> linkcast.forget("orders.model", events="mistyped.csv")
    """
    given = dict(locals())
    from linkcast.lifecycle.forgetting import forget

    return forget(**given)


@public()
def copy(folder: Path, destination: Path) -> None:
    """Back a model up, or restore it, even while it is in use.

    Returns:
        Nothing. Once it returns, the copy is on disk and has been verified.

    Example:
        >>> linkcast.copy("orders.model", "backup.model")
    """
    from linkcast.storage import store

    cluster.require_alone("a copy")
    store.copy(pathlib.Path(folder), pathlib.Path(destination))
