"""What every model provides. Models see integers and a `History`; they hold no events of their own."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from linkcast.arrays import Arrays, Bools, Floats, Ints
from linkcast.data.calendar import Calendar
from linkcast.data.lengths import Length
from linkcast.errors import InputError, require_choice
from linkcast.index.history import History
from linkcast.index.lists import Lists
from linkcast.models.explanations import Explanation
from linkcast.models.scores import Ranking, Scores
from linkcast.retrieval.allowed import Allowed

WINDOW, NEXT_EVENT = "forecast a window", "forecast the next event"
CLASSIFY, EMBED, EXPLAIN = "classify nodes", "embed nodes", "explain its forecasts"
EDGE_FEATURES = "use edge features"
PARTS, GAINS = (
    "parts.names",
    "parts.gains",
)  # Among the weights: the optional parts that a fit kept, and how well each paid


@dataclass(frozen=True)
class Task:
    until: int  # The history that a model is fitted on is complete up to here.
    horizon: int | None  # The window's nominal ticks, for ages. None for the next event.
    seed: int = 0
    device: str = "cpu"
    classes: int = 0  # Of the states to learn from the events' labels
    symmetric: bool = False  # Whether a pair gets the mean of its two ends' estimates
    calendar: Calendar | None = None
    days: int = 0  # In the window, if it is so many of the calendar's days
    months: int = 0

    @property
    def window(self) -> Length | None:
        """The horizon by the calendar, which is what says where a window starts and ends."""
        return Length(self.horizon, self.days, self.months, self.calendar) if self.horizon else None

    def window_ends(self, starts: Ints) -> Ints:
        assert self.window
        return self.window.after(starts)

    def popular_period(self, history: History) -> int:
        """What "lately" means."""
        return min(2 * self.horizon if self.horizon else math.ceil(history.half_lives[-2]), 2**61)


@dataclass(frozen=True)
class Settings:
    """A model's settings: one `setting` or `choice` each."""

    presets: ClassVar[Mapping[str, Mapping[str, object]]] = {}

    @classmethod
    def parse(cls, values: Mapping[str, object], preset: str | None = None) -> Self:
        """The defaults, changed by the preset and then by the values."""
        if preset is not None:
            if not cls.presets:
                raise InputError(f"This model has no presets. Give the --model that {preset!r} belongs to.")
            require_choice("preset", preset, cls.presets)
            values = {**cls.presets[preset], **values}
        fields = {field.name: field for field in dataclasses.fields(cls)}
        for key in values:
            require_choice("setting of this model", key, fields)
        return cls(**{key: fields[key].metadata["parse"](key, value) for key, value in values.items()})


def setting(default: float, low: float, high: float) -> Any:
    def parse(key: str, value: object) -> float:
        with suppress(ValueError):
            if low <= (number := type(default)(str(value))) <= high:
                return number
        what = "a whole number" if isinstance(default, int) else "a number"
        raise InputError(f"The setting {key} must be {what} from {low} to {high}, not {value!r}.")

    return dataclasses.field(default=default, metadata={"parse": parse})


def choice(default: str, *others: str) -> Any:
    def parse(key: str, value: object) -> object:
        require_choice(key, value, (default, *others))
        return value

    return dataclasses.field(default=default, metadata={"parse": parse})


class Model(ABC):
    """An answer for (source, time) depends on the weights and on events before that time, and on nothing else."""

    name: ClassVar[str]
    abilities: ClassVar[frozenset[str]] = frozenset({WINDOW, NEXT_EVENT})
    settings_type: ClassVar[type[Settings]] = Settings
    sources_at_once: ClassVar[int] = 64  # In one call of `top`, for short lists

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

    @classmethod
    def without_nodes(cls, weights: Arrays, gone: Bools) -> Arrays:
        """Clear all that the weights hold for particular nodes. Other nodes keep their numbers.

        Args:
            weights: As `weights` gives them. They may be read-only.
            gone: An entry for each node number, those that came after training too. Some may be cleared already.

        Returns:
            Weights for `restore`, with equal arrays if they held nothing for these nodes.
        """
        return weights

    @abstractmethod
    def top(self, history: History, sources: Ints, time: int, k: int | None, allowed: Allowed) -> Ranking:
        """Each source's best `k` destinations, or all allowed; with no `k`, its likeliest set if it is active."""

    @abstractmethod
    def score(self, history: History, lists: Lists) -> Scores:
        """Score any destinations, candidates or not. Callers split large jobs, and may call from several threads."""

    def classify(self, history: History, nodes: Ints, times: Ints) -> Floats:
        """The chance of each class, for each node at its time. Only for models with the ability CLASSIFY."""
        raise NotImplementedError

    def embed(self, history: History, nodes: Ints, times: Ints) -> Floats:
        """A vector for each node at its time. Only for models with the ability EMBED."""
        raise NotImplementedError

    def explain(self, history: History, src: int, dst: int | None, time: int) -> Explanation:
        """Only for models with the ability EXPLAIN."""
        raise NotImplementedError

    @classmethod
    def require(cls, ability: str, fix: str) -> None:
        if ability not in cls.abilities:
            raise InputError(f"{cls.name} cannot {ability}. {fix}")
