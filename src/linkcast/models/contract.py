"""What every model provides. Models see integers and a `History`; they hold no events of their own."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from linkcast.arrays import Arrays, Floats, Ints
from linkcast.errors import InputError, require_choice
from linkcast.graph.candidates import Allowed
from linkcast.graph.history import History
from linkcast.graph.lists import Lists

WINDOW, NEXT_EVENT = "forecast a window", "forecast the next event"


@dataclass(frozen=True)
class Task:
    until: int  # The history that a model is fitted on is complete up to here.
    horizon: int | None  # None for the next event
    seed: int = 0
    device: str = "cpu"

    def popular_period(self, history: History) -> int:
        """What "lately" means."""
        return min(2 * self.horizon if self.horizon else math.ceil(history.half_lives[-2]), 2**61)


@dataclass(frozen=True)
class Settings:
    """A model's settings: one `setting` each, with its default and range."""

    @classmethod
    def parse(cls, values: Mapping[str, object]) -> Self:
        fields = {field.name: field for field in dataclasses.fields(cls)}
        parsed = {}
        for key, value in values.items():
            require_choice("setting", key, fields)
            kind: Any = type(fields[key].default)
            low, high = fields[key].metadata["range"]
            try:
                parsed[key] = kind(str(value))
            except ValueError:
                parsed[key] = math.nan
            if not low <= parsed[key] <= high:
                what = "a whole number" if kind is int else "a number"
                raise InputError(f"The setting {key} must be {what} from {low} to {high}, not {value!r}.")
        return cls(**parsed)


def setting(default: float, low: float, high: float) -> Any:
    return dataclasses.field(default=default, metadata={"range": (low, high)})


class Scores(NamedTuple):
    """One value for each destination of some lists. The chances exist only with a horizon."""

    score: Floats
    probability: Floats | None = None
    if_active: Floats | None = None  # The probability, given that the source does anything in the window

    def take(self, rows: Ints) -> "Scores":
        return Scores(*(column[rows] for column in self if column is not None))

    @classmethod
    def joined(cls, parts: list["Scores"]) -> "Scores":
        return Scores(*(np.concatenate(columns) for columns in zip(*parts, strict=True) if columns[0] is not None))


class Model(ABC):
    """An answer for (source, time) depends on the weights and on events before that time, and on nothing else."""

    name: ClassVar[str]
    abilities: ClassVar[frozenset[str]] = frozenset({WINDOW, NEXT_EVENT})
    settings_type: ClassVar[type[Settings]] = Settings

    task: Task
    settings: Settings

    @classmethod
    @abstractmethod
    def fit(cls, history: History, task: Task, settings: Any) -> Self:
        """Learn from a history that has no events at or after `task.until`."""

    @classmethod
    @abstractmethod
    def restore(cls, task: Task, settings: Any, weights: Arrays) -> Self:
        """The inverse of `weights`."""

    @abstractmethod
    def weights(self) -> Arrays: ...

    @abstractmethod
    def candidates(self, history: History, asked: Lists, allowed: Allowed, k: int) -> Lists:
        """For sources asked about at one time, at least `k` destinations each, if that many are allowed."""

    @abstractmethod
    def score(self, history: History, lists: Lists) -> Scores:
        """Score any destinations, candidates or not. Callers split large jobs, and may call from several threads."""
