"""Models by name. Each is imported when first used, so the rules never load torch."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from linkcast.arrays import Arrays, Bools
from linkcast.errors import require_choice
from linkcast.models.contract import GAINS, PARTS, Model, Task
from linkcast.models.symmetric import Symmetric
from linkcast.storage.migrations import weights_from_version_1
from linkcast.storage.parts import Part
from linkcast.storage.reading import FORMAT_VERSION

RULES = ("frequency", "neighbours", "recency", "popularity", "edgebank")
MODELS = {
    "hybrid": "hybrid.model.Hybrid",
    "rag4dyg": "rag4dyg.model.Rag4DyG",
    "simpledyg": "rag4dyg.backbone.SimpleDyG",
    "asdgt": "asdgt.model.Asdgt",
    "frequency": "rules.frequency.Frequency",
    "neighbours": "rules.neighbours.Neighbours",
    "recency": "rules.recency.Recency",
    "popularity": "rules.popularity.Popularity",
    "edgebank": "rules.edgebank.EdgeBank",
}


def model_type(name: str) -> type[Model]:
    require_choice("model", name, MODELS)
    module, _, attribute = MODELS[name].rpartition(".")
    found: type[Model] = getattr(import_module(f"linkcast.models.{module}"), attribute)
    return found


@dataclass(frozen=True)
class Trained:
    """A model as it is stored. Updating or describing a folder never needs to bring it to life."""

    name: str
    task: Task
    settings: Mapping[str, Any]
    weights: Part
    version: int = FORMAT_VERSION  # In which the weights were written. Only `refit` and `forget` replace them.

    @classmethod
    def of(cls, model: Model) -> "Trained":
        return cls(model.name, model.task, asdict(model.settings), Part(model.weights()))

    @property
    def half_life(self) -> int | None:
        """In ticks, the half-life that `frequency` chose."""
        return max(round(float(self.weights.arrays["half_life"][0])), 1) if self.name == "frequency" else None

    @property
    def parts(self) -> dict[str, float] | None:
        """The optional parts that the fit kept, each with the share by which the held-out loss rose without it."""
        arrays = self.weights.arrays
        return (
            dict(zip(arrays[PARTS].tolist(), arrays[GAINS].round(4).tolist(), strict=True)) if PARTS in arrays else None
        )

    @cached_property
    def model(self) -> Model:
        kind = model_type(self.name)
        return Symmetric.where_due(kind.restore(self.task, kind.settings_type(**self.settings), self._current_arrays()))

    def without_nodes(self, gone: Bools) -> "Trained":
        """This with new weights that hold nothing for these nodes, or itself if the old ones hold nothing."""
        held = self._current_arrays()
        cleared = model_type(self.name).without_nodes(held, gone)
        if cleared.keys() == held.keys() and all(np.array_equal(cleared[name], held[name]) for name in held):
            return self
        return replace(self, weights=Part(cleared), version=FORMAT_VERSION)

    def _current_arrays(self) -> Arrays:
        arrays = self.weights.arrays
        return weights_from_version_1(self.name, self.task.horizon, arrays) if self.version == 1 else arrays
