"""Training a folder's model again, while others go on using it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from linkcast import cluster
from linkcast.errors import ModelFolderError, require_choice, whole_number
from linkcast.lifecycle.fitted import Fitted
from linkcast.lifecycle.problem import DEVICES, Problem
from linkcast.models.registry import Trained, model_type
from linkcast.storage import store


def refit(path: Path, settings: Mapping[str, object] | None, seed: int | None, device: str) -> None:
    require_choice("device", device, DEVICES)
    ends_an_erasure = _refit(path, settings, seed, device)
    if ends_an_erasure and cluster.rank() == 0:
        store.purge(path)  # Only now is nothing of the old model mapped.
    cluster.wait_for_all()


def _refit(path: Path, settings: Mapping[str, object] | None, seed: int | None, device: str) -> bool:
    """Whether the weights that it replaced were trained on anything that has been forgotten."""
    if cluster.rank() == 0:
        with store.locked(path):
            store.check_writable(path)
    contents = store.read(path, verify=True)
    before = Fitted.from_stored(contents)
    kind, old, history = model_type(before.trained.name), before.trained.task, before.history
    chosen = kind.settings_type.parse({**before.trained.settings, **(settings or {})})
    seed = old.seed if seed is None else whole_number("--seed", seed, 0, 2**32 - 1)
    task = replace(old, until=before.until, seed=seed, device=device, classes=len(before.schema.classes))
    task = replace(task, calendar=before.schema.clock.calendar)
    answers_from = max(before.answers_from, history.end + 1)
    nodes, features, events = history.without_blanks()
    problem = Problem(
        str(path), before.schema, nodes, features, events, history.undirected, task, before.grain, answers_from
    )
    trained = Trained.of(problem.solve(kind, chosen))
    if cluster.rank() == 0:
        _swap_in(path, before, contents.lineage, problem, trained)
    cluster.wait_for_all()
    return bool(before.forgotten or before.forgotten_events)


def _swap_in(path: Path, before: Fitted, lineage: str | None, problem: Problem, trained: Trained) -> None:
    with store.locked(path):
        contents = store.read(path)
        now = Fitted.from_stored(contents)
        is_same_fit = (now.trained.weights.name, now.removals) == (before.trained.weights.name, before.removals)
        if contents.lineage != lineage or not is_same_fit:
            raise ModelFolderError(
                f"{path} was fitted again, restored or made to forget during this refit. Run it again."
            )
        history = problem.history
        if _contents_of(now) != _contents_of(before):
            nodes, features, events = now.history.without_blanks()
            history = replace(history, nodes=nodes, features=features, segments=()).adding(events)
        changed = replace(
            now, history=history, trained=trained, answers_from=problem.answers_from, forgotten=0, forgotten_events=0
        )
        store.write(path, *replace(changed, node_parts=(), feature_part=None).with_parts().stored())


def _contents_of(fitted: Fitted) -> list[str]:
    return [part.name for part in fitted.stored()[1]]
