"""Everything that a fitted model knows, and its form in a model folder."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import xxhash

from linkcast.arrays import Ints
from linkcast.data.clock import Clock
from linkcast.data.events import Events
from linkcast.data.node_features import NodeFeatures
from linkcast.data.nodes import Nodes
from linkcast.data.schema import Schema
from linkcast.index.history import MERGE_RATIO, History
from linkcast.index.segment import INDEX_VERSION, Segment
from linkcast.lifecycle.batches import Batches
from linkcast.lifecycle.erasures import Erasures
from linkcast.models.contract import Task
from linkcast.models.registry import Trained
from linkcast.retrieval.allowed import Allowed
from linkcast.storage.migrations import current_description
from linkcast.storage.parts import Part
from linkcast.storage.reading import Contents

_NUMBERS = ("until", "given_until", "grain", "answers_from", "forgotten", "forgotten_events", "removals")


@dataclass(frozen=True)
class Fitted:
    schema: Schema
    history: History
    trained: Trained
    until: int  # The default time of a question
    grain: int
    answers_from: int
    batches: Batches
    node_parts: tuple[Part, ...] = ()  # The first nodes, as stored so far
    feature_part: Part | None = None
    forgotten: int = 0  # Nodes removed since the weights were trained
    forgotten_events: int = 0  # Events of the training period that were removed one by one since then
    removals: int = 0  # How often `forget` has changed the history
    erasures: Erasures = field(default_factory=Erasures)
    given_until: int | None = None  # As given to `fit`. The default time is never earlier.

    def warm_up(self) -> None:
        """Bring the model to life, and fill what it keeps for each history."""
        source = self.history.segments[-1].events.src[-1:].astype(np.int64)
        self.trained.model.top(self.history, source, self.until, 10, Allowed.of(self.history))

    def fingerprint(self, *request: Ints) -> bytes:
        """Equal wherever the same is asked of the same weights and history."""
        asked = Part({str(number): column for number, column in enumerate(request)})
        features = self.feature_part or Part(self.history.features.to_arrays())
        parts = [asked, self.trained.weights, features, *(segment.part for segment in self.history.segments)]
        return xxhash.xxh3_128_digest(
            str(
                [self.schema, self.trained.task, sorted(self.trained.settings.items()), *(p.checksum for p in parts)]
            ).encode()
        )

    def with_parts(self) -> "Fitted":
        """This with every node and feature in a part. New nodes make a new part, merged as segments are."""
        nodes, parts = self.history.nodes, list(self.node_parts)
        stored = sum(len(part.arrays["sides"]) for part in parts)
        if stored < len(nodes):
            while parts and len(parts[-1].arrays["sides"]) < MERGE_RATIO * (len(nodes) - stored):
                parts[-1].require_sound()
                stored -= len(parts.pop().arrays["sides"])
            parts.append(Part(nodes.to_arrays(stored)))
        feature_part = self.feature_part or Part(self.history.features.to_arrays())
        return replace(self, node_parts=tuple(parts), feature_part=feature_part)

    def stored(self) -> tuple[dict[str, Any], list[Part]]:
        """The folder's description and parts. Call `with_parts` first."""
        history, trained, features = self.history, self.trained, self.feature_part
        assert features
        segments = [segment.part for segment in history.segments]
        description = {
            "model": trained.name,
            "task": asdict(trained.task),
            "settings": dict(trained.settings),
            "weights": trained.weights.name,
            "weights_version": trained.version,
            "schema": asdict(self.schema),
            **{name: getattr(self, name) for name in _NUMBERS},
            "batches": [part.name for part in self.batches.parts],
            "erasures": self.erasures.part.name if self.erasures else None,
            "undirected": history.undirected,
            "half_lives": list(history.half_lives),
            "index_version": INDEX_VERSION,
            "segments": [part.name for part in segments],
            "nodes": [part.name for part in self.node_parts],
            "features": {"part": features.name} | history.features.description(),
        }
        erasures = [self.erasures.part] if self.erasures else []
        return description, [trained.weights, features, *self.node_parts, *self.batches.parts, *erasures, *segments]

    @classmethod
    def from_stored(cls, contents: Contents, earlier: "Fitted | None" = None) -> "Fitted":
        """If an `earlier` one has the same weights, its model is kept."""
        stored, parts = current_description(contents), contents.parts
        schema = Schema(**stored["schema"] | {"clock": Clock(**stored["schema"]["clock"])})
        node_parts, feature_part = tuple(parts[name] for name in stored["nodes"]), parts[stored["features"]["part"]]
        history = History(
            Nodes.from_arrays(bool(schema.bipartite), [part.arrays for part in node_parts]),
            tuple(stored["half_lives"]),
            stored["undirected"],
            NodeFeatures.from_stored(stored["features"], feature_part.arrays),
        )
        if stored["index_version"] == INDEX_VERSION:
            history = replace(history, segments=tuple(Segment(parts[name]) for name in stored["segments"]))
        else:
            for name in stored["segments"]:
                history = history.adding(Events.from_arrays(parts[name].arrays))
        trained = Trained(
            stored["model"],
            Task(**stored["task"] | {"calendar": schema.clock.calendar}),
            stored["settings"],
            parts[stored["weights"]],
            stored["weights_version"],
        )
        if earlier and earlier.trained.weights is trained.weights:
            trained = earlier.trained
        batches = Batches(tuple(parts[name] for name in stored["batches"]))
        return cls(
            schema,
            history,
            trained,
            batches=batches,
            node_parts=node_parts,
            feature_part=feature_part,
            erasures=Erasures(parts[stored["erasures"]]) if stored["erasures"] else Erasures(),
            **{name: stored[name] for name in _NUMBERS},
        )
