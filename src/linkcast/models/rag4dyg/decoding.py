"""Greedy decoding of a block of lines: read them once, then take one cached step for each token."""

import numpy as np
import torch

from linkcast.arrays import Bools, Floats, Ints
from linkcast.graph.sequences import END, SPECIALS
from linkcast.models.rag4dyg.encoder import Lexicon
from linkcast.models.rag4dyg.fusion import Retrieved
from linkcast.models.rag4dyg.generator import Generator, next_chances


class Decoding:
    def __init__(
        self,
        generator: Generator,
        lexicon: Lexicon,
        layer: tuple[torch.Tensor, torch.Tensor],
        x: Ints,
        retrieved: Retrieved | None,
    ) -> None:
        self._generator, self._lexicon, self._layer = generator, lexicon, layer
        states, self._copyable, self._cache = generator.read(lexicon, lexicon.tensor(x), None, retrieved)
        self._first = next_chances(states[:, -1:], self._copyable, layer, lexicon)

    @property
    def chances(self) -> Floats:
        """For each line and node, the chance that the node is the first of y."""
        return self._first[:, SPECIALS:]

    def generate(self, allowed: Bools, hashes: Ints, longest: int, likely_enough: float) -> Ints:
        """For the first `len(allowed)` lines, distinct allowed nodes in order, then -1. At least one, if one is."""
        nodes, live = np.full((len(allowed), longest), -1), np.arange(len(allowed))
        chances, copyable, cache, kept = self._first[: len(live)], self._copyable, self._cache, live
        allowed = allowed.copy()
        for place in range(longest):
            best, chance = _likeliest(np.where(allowed, chances[:, SPECIALS:], np.float32(-1)), hashes)
            goes_on = chance >= (np.minimum(chances[:, END], likely_enough) if place else 0)
            live, kept, best, allowed = live[goes_on], kept[goes_on], best[goes_on], allowed[goes_on]
            nodes[live, place] = best
            if not len(live) or place == longest - 1:
                break
            allowed[np.arange(len(live)), best] = False
            if len(kept) < len(cache.present):
                copyable, cache = copyable.rows(torch.from_numpy(kept)), cache.rows(torch.from_numpy(kept))
            codes = torch.from_numpy(SPECIALS + best)
            state, cache = self._generator.encoder.step(self._lexicon, codes, place, cache)
            copyable = copyable.after(codes[:, None])
            chances, kept = next_chances(state, copyable, self._layer, self._lexicon), np.arange(len(live))
        return nodes


def _likeliest(chances: Floats, hashes: Ints) -> tuple[Ints, Floats]:
    best = chances.argmax(axis=1)
    chance = chances[np.arange(len(best)), best]
    ties = chances == chance[:, None]
    if np.count_nonzero(ties) > len(best):
        best = np.where(ties, hashes, np.iinfo(np.int64).min).argmax(axis=1)
    return best, chance
