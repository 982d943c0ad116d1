"""What partners add to a model's chances, as it is kept among the model's weights."""

from dataclasses import dataclass, replace

import numpy as np

from linkcast.arrays import Arrays, Bools, Floats, Ints, in_pieces
from linkcast.errors import require_known
from linkcast.index.history import History
from linkcast.models.partner_states.blend import Blend, terms_of
from linkcast.models.partner_states.evidence import INPUTS, evidence
from linkcast.models.partner_states.known_labels import KnownLabels

_PREFIX = "partner_states."
_CELLS_AT_ONCE = 1 << 16  # Nodes times classes


@dataclass(frozen=True)
class PartnerStates:
    known: KnownLabels
    until: int  # Just after the last known label
    shares: Floats  # Of each class
    blend: Blend

    def to_arrays(self) -> Arrays:
        facts = {"until": np.array([self.until]), "shares": self.shares, "inputs": np.array(INPUTS)}
        return {
            _PREFIX + name: values for name, values in (facts | self.known._asdict() | self.blend._asdict()).items()
        }

    @classmethod
    def from_arrays(cls, weights: Arrays) -> "PartnerStates | None":
        """None for a model whose fit found that partners do not pay."""
        arrays = {name.removeprefix(_PREFIX): values for name, values in weights.items() if name.startswith(_PREFIX)}
        if not arrays:
            return None
        require_known("input", arrays["inputs"].tolist(), INPUTS)
        known = KnownLabels(*(arrays[name] for name in KnownLabels._fields))
        return cls(known, int(arrays["until"][0]), arrays["shares"], Blend(arrays["weights"], arrays["biases"]))

    def chances(self, history: History, nodes: Ints, times: Ints, own_chances: Floats) -> Floats:
        """The chance of each class for each node at its time, given the model's own."""

        def some(rows: Ints) -> Floats:
            cutoffs = np.minimum(times[rows], self.until)
            found = evidence(history, self.known, self.shares, nodes[rows], times[rows], cutoffs)
            return self.blend.chances(terms_of(own_chances[rows], self.shares, found))

        pieces = in_pieces(np.arange(len(nodes)), _CELLS_AT_ONCE // len(self.shares))
        return np.concatenate([some(rows) for rows in pieces])


def without_labels_of(weights: Arrays, gone: Bools) -> Arrays:
    """A model's weights without the labels that it keeps of some nodes."""
    stored = PartnerStates.from_arrays(weights)
    return weights | replace(stored, known=stored.known.without_nodes(gone)).to_arrays() if stored else weights
