"""Changes to a model folder. Each is whole or absent, and writers take turns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import numpy as np

from linkcast import cluster, store
from linkcast.api.forecaster import Folder, load
from linkcast.api.inputs import FeatureTables, NodeList, SideOptions, node_list
from linkcast.api.problem import DEVICES, Problem, whole_number
from linkcast.api.registry import Trained, model_type
from linkcast.api.state import State
from linkcast.api.summaries import some_of
from linkcast.api.updating import Update
from linkcast.data.reading import EventLog
from linkcast.data.sources.opening import Source
from linkcast.errors import InputError, ModelFolderError, require_choice
from linkcast.progress import counted


def update(
    folder: Folder,
    events: Source | EventLog | None = None,
    *,
    node_features: FeatureTables = None,
    overlap: str | None = None,
    allow_gap: bool = False,
    key: str | None = None,
    **options: Unpack[SideOptions],
) -> Update:
    """Load, update and save a model folder in one step. Once it returns, the events are on disk."""
    cluster.require_alone("an update of a folder")
    with store.locked(Path(folder)):
        forecaster = load(folder)
        report = forecaster.update(
            events, node_features=node_features, overlap=overlap, allow_gap=allow_gap, key=key, **options
        )
        forecaster.save(folder)
    return report


def refit(
    folder: Folder, *, settings: Mapping[str, object] | None = None, seed: int | None = None, device: str = "cpu"
) -> None:
    """Train the folder's model again on all its history, and swap it in. Updates may go on meanwhile, and are kept."""
    require_choice("device", device, DEVICES)
    path = Path(folder)
    before = State.from_stored(store.read(path, verify=True))
    kind, old, history = model_type(before.trained.name), before.trained.task, before.history
    chosen = kind.settings_type.parse({**before.trained.settings, **(settings or {})})
    seed = old.seed if seed is None else whole_number("--seed", seed, 0, 2**32 - 1)
    task = replace(old, until=before.until, seed=seed, device=device, classes=len(before.schema.classes))
    answers_from = max(before.answers_from, history.end + 1)
    nodes, features, events = history.without_blanks()
    problem = Problem(
        str(folder), before.schema, nodes, features, events, history.undirected, task, before.grain, answers_from
    )
    trained = Trained.of(problem.solve(kind, chosen))
    if cluster.rank() == 0:
        _swap_in(path, before, problem, trained)
    cluster.wait_for_all()


def _swap_in(path: Path, before: State, problem: Problem, trained: Trained) -> None:
    with store.locked(path):
        now = State.from_stored(store.read(path))
        if (now.trained.weights.name, now.forgotten) != (before.trained.weights.name, before.forgotten):
            raise ModelFolderError(f"{path} was fitted again, or made to forget, during this refit. Run it again.")
        history = problem.history
        if _contents_of(now) != _contents_of(before):
            nodes, features, events = now.history.without_blanks()
            history = replace(history, nodes=nodes, features=features, segments=()).adding(events)
        changed = replace(now, history=history, trained=trained, answers_from=problem.answers_from, forgotten=0)
        store.write(path, *replace(changed, node_parts=(), feature_part=None).with_parts().stored())


def _contents_of(state: State) -> list[str]:
    return [part.name for part in state.stored()[1]]


@dataclass(frozen=True)
class Forgetting:
    """What `forget` removed."""

    nodes: int
    events: int
    unknown: list[str]  # Listed ids that the model did not hold

    def __str__(self) -> str:
        unknown = f" The model did not hold these ids: {some_of(self.unknown)}." if self.unknown else ""
        refit = " The weights were trained on them: run `linkcast refit` to remove that too." if self.nodes else ""
        return f"Removed {counted(self.nodes, 'node')} and {counted(self.events, 'event')}.{unknown}{refit}"


def forget(folder: Folder, nodes: NodeList) -> Forgetting:
    """Remove nodes, their features and all their events from a folder. The weights need a `refit` afterwards."""
    cluster.require_alone("forget")
    path = Path(folder)
    with store.locked(path):
        state = State.from_stored(store.read(path, verify=True))
        history = state.history
        extended, listed = node_list(nodes, state.schema, history.nodes, None)
        is_gone = np.isin(np.arange(len(history.nodes)), listed)
        if is_gone.any():
            state = replace(state, history=history.forgetting(is_gone), forgotten=state.forgotten + int(is_gone.sum()))
            if not len(state.history):
                raise InputError(f"That would leave {folder} without events. Delete the folder instead.")
            state = replace(state, node_parts=(), feature_part=None)
        store.write(path, *state.with_parts().stored())  # Even if unchanged, to clear what a killed run left behind
    return Forgetting(
        int(is_gone.sum()), len(history) - len(state.history), extended.ids[len(history.nodes) :].to_pylist()
    )
