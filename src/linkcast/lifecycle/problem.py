"""A log and what to forecast from it: the common first step of `fit`, `forecast` and `evaluate`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import xxhash

from linkcast import cluster
from linkcast.data.clock import Duration, Time, show_months
from linkcast.data.events import Events
from linkcast.data.habits import is_monthly
from linkcast.data.lengths import Length
from linkcast.data.node_features import NodeFeatures
from linkcast.data.nodes import Nodes
from linkcast.data.schema import Schema
from linkcast.errors import InputError, TooLittleHistoryError, require_choice, whole_number
from linkcast.index.history import History, choose_half_lives
from linkcast.index.lookups import ALWAYS
from linkcast.index.splits import busy_windows
from linkcast.io.inputs import FeatureTables, add_features, as_log
from linkcast.io.reading import EventLog, ReadOptions
from linkcast.io.sources.opening import Source
from linkcast.io.times.ticks import tick_of
from linkcast.lifecycle.strays import refuse_strays
from linkcast.lifecycle.summaries import describe_log, summary_lines
from linkcast.models.contract import CLASSIFY, EDGE_FEATURES, NEXT_EVENT, WINDOW, Model, Task
from linkcast.models.registry import RULES
from linkcast.models.symmetric import Symmetric
from linkcast.options import OPTIONS
from linkcast.progress import counted, logger, some_of
from linkcast.storage.parts import Part

DEVICES = OPTIONS["device"].choices
MOST_WINDOWS = 10_000_000
_DAYS_IN_MONTH = 30.44


def _note_months(log: EventLog, window: Length) -> None:
    clock = log.schema.clock
    if clock.calendar and is_monthly(clock, log.events.time):
        months = max(round(window.ticks / clock.calendar.day / _DAYS_IN_MONTH), 1)
        logger.warning(
            f"{log.name} has one date a month, and months differ in length, so a window of {clock.show_length(window)} "
            f"may miss a date or hold one too many. Give --horizon {show_months(months)}."
        )


@dataclass(frozen=True)
class Problem:
    name: str
    schema: Schema
    nodes: Nodes
    features: NodeFeatures
    events: Events  # In order, and all before `task.until`
    undirected: bool
    task: Task
    grain: int  # From the last event to "just after" it
    answers_from: int  # Earlier times are inside the training period.

    @classmethod
    def read(
        cls,
        source: Source | EventLog,
        horizon: Duration | None,
        until: Time | None = None,
        undirected: bool | None = None,
        node_features: FeatureTables = None,
        seed: int = 0,
        device: str = "cpu",
        allow_gap: bool = False,
        **options: Any,
    ) -> "Problem":
        require_choice("device", device, DEVICES)
        seed = whole_number("--seed", seed, 0, 2**32 - 1)
        log = as_log(source, ReadOptions.of(options), bool(undirected))
        if undirected is None and log.is_undirected:
            logger.info(f"{log.name} says that it is undirected. Give --directed if the order of the ends matters.")
        undirected = log.is_undirected if undirected is None else undirected
        if undirected and log.schema.bipartite:
            raise InputError("A log cannot be both undirected and bipartite: two sides give each event a direction.")
        if undirected:
            log = replace(log, schema=replace(log.schema, bipartite=False))
        logger.info("\n".join(summary_lines(describe_log(log))))
        if undirected and log.schema.label:
            raise InputError("A --label is the state of an event's source, and an --undirected event has no source.")

        clock = log.schema.clock
        window = None if horizon is None else clock.length("--horizon", horizon)
        if until is not None:
            answers_from = end = tick_of(clock, "--until", until)
            whole, log = len(log), log.before(end)
            if not len(log):
                raise TooLittleHistoryError(f"{log.name} has no events before --until {until}.")
            if whole > len(log):
                logger.info(f"Leaving out {counted(whole - len(log), 'event')} at or after {clock.show(end)}.")
        grain, last = clock.grain(log.events.time, window), int(log.events.time.max())
        if window and (last - int(log.events.time.min())) // window.ticks > MOST_WINDOWS:
            raise InputError(
                f"--horizon {horizon} cuts {log.name} into more than the limit of {MOST_WINDOWS:,} windows. "
                "Give a longer one, or leave it out to forecast the next event."
            )
        if window and not window.months:
            _note_months(log, window)
        if until is None:
            answers_from, end = last + 1, clock.just_after(last, grain)

        nodes, features = add_features(node_features, log.schema, log.nodes, NodeFeatures(), may_add_columns=True)
        if len(features):
            in_log = int((features.rows < len(log.nodes)).sum())
            if not in_log:
                raise InputError(f"None of the nodes with features is in {log.name}. Check their ids, and their side.")
            logger.info(f"Node features for {counted(len(features), 'node')}, of which {in_log:,} are in the log.")
            for kind, names in features.kinds().items():
                logger.info(f"  {kind:<14}{some_of(names)}")
        if log.schema.label and len(log.schema.classes) < 2:
            raise InputError(f"{log.name}: the label column {log.schema.label!r} needs at least two different values.")
        events = log.events.in_order(nodes.hashes, undirected)
        if not allow_gap:
            late_fix = "give --until with the time to forecast from, or --allow-gap"
            refuse_strays(log, events, late_fix if until is None else None)
        task = Task(end, None, seed, device, len(log.schema.classes), calendar=clock.calendar)
        if window:
            task = replace(task, horizon=window.ticks, days=window.days, months=window.months)
        return cls(log.name, log.schema, nodes, features, events, undirected, task, grain, answers_from)

    @cached_property
    def history(self) -> History:
        half_lives = choose_half_lives(self.events, self.nodes.hashes, self.task.horizon)
        return History(self.nodes, half_lives, self.undirected, self.features).adding(self.events)

    def before(self, time: int) -> "Problem":
        """The same problem as it stood at an earlier time."""
        events = self.events.between(ALWAYS, time)
        return replace(self, events=events, task=replace(self.task, until=time), answers_from=time)

    def without_states(self) -> "Problem":
        return replace(self, task=replace(self.task, classes=0))

    def note_unused(self, kind: type[Model]) -> None:
        if self.schema.edge_features and EDGE_FEATURES not in kind.abilities:
            logger.warning(f"{kind.name} does not use edge features. They are only stored.")
        if kind.name in RULES and len(self.features):
            logger.warning(f"{kind.name} does not use node features. They only say which nodes exist.")
        if kind.name in RULES and self.task.device == "cuda":
            raise InputError(f"{kind.name} has no training to do on --device cuda. Leave it out.")
        if self.task.classes and CLASSIFY not in kind.abilities:
            logger.warning(f"{kind.name} does not learn states. The labels are only stored.")

    def is_long_enough(self) -> bool:
        if not len(self.events) or self.events.time[0] == self.events.time[-1]:
            return False
        return not self.task.window or bool(busy_windows(self.history, self.task.until, self.task.window, 1))

    def too_short(self, purpose: str) -> TooLittleHistoryError:
        clock, window = self.schema.clock, self.task.window
        start, end = (clock.show(int(time)) for time in self.events.time[[0, -1]])
        fix = "Give a longer log."
        if window:
            purpose += f" with a horizon of {clock.show_length(window)}"
            fix = "Give a shorter --horizon or a longer log."
        return TooLittleHistoryError(
            f"{self.name} has too little history {purpose}: it runs from {start} to {end}. {fix}"
        )

    def require_enough_for(self, kind: type[Model]) -> None:
        if self.task.horizon:
            kind.require(WINDOW, "Leave out --horizon.")
        else:
            kind.require(NEXT_EVENT, "Give --horizon, the length of the window to forecast.")
        if not self.is_long_enough():
            raise self.too_short("to learn from")

    def solve(self, kind: type[Model], settings: Any) -> Model:
        self.require_enough_for(kind)
        if cluster.size() > 1:
            facts = Part(self.events.to_arrays() | self.features.to_arrays()).checksum, self.undirected, kind.name
            cluster.require_same(xxhash.xxh3_128_digest(f"{facts}{self.task}{settings}".encode()), "log and settings")
        learns_states = CLASSIFY in kind.abilities and (self.events.labels >= 0).any()
        task = replace(self.task, classes=self.task.classes if learns_states else 0, symmetric=self.undirected)
        return Symmetric.where_due(kind.fit(self.history, task, settings))
