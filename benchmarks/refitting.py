"""Fitting hybrid many times on one log, with the costly steps before the networks done only once."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np

from linkcast.features.blocks import Layout
from linkcast.models.hybrid import examples as drawn
from linkcast.models.hybrid.folds import Folds
from linkcast.retrieval.evidence import FOLLOWS, GOES_WITH, SEQUENCE


class Refitting:
    """Within `sharing`, every fit has the folds and the examples of the first, so it must be of the same log."""

    def __init__(self) -> None:
        self._made = {}

    @property
    def pair_layout(self) -> Layout:
        inputs = self._made["fit"].inputs[0]
        return inputs.describer(inputs.link_plan).pair

    @property
    def is_pair_input_used(self) -> np.ndarray:
        return self._made["pair_examples"].pairs.any(axis=(0, 1))

    @contextmanager
    def sharing(self, blanked: np.ndarray | None = None) -> Iterator[None]:
        """The `blanked` inputs of pairs are zero in training, and a network ignores an input that never varied."""
        gather, final = drawn.pair_examples, Folds.final

        def pair_examples(*arguments):
            examples = self._once("pair_examples", gather, *arguments)
            return examples if blanked is None else replace(examples, pairs=examples.pairs * ~blanked)

        def final_inputs(folds, history, parts, *rest):
            tables = frozenset(parts) & {GOES_WITH, FOLLOWS}
            inputs = self._once(tables, final, folds, history, tables, *rest)
            if SEQUENCE in parts:  # Apart from the tables, since each call would train the same encoder further.
                inputs = replace(inputs, encoder=self._once(SEQUENCE, final, folds, history, [SEQUENCE], *rest).encoder)
            return inputs.searching_for(parts)

        with ExitStack() as patches:
            for owner, name in (Folds, "fit"), (drawn, "activity_examples"), (drawn, "idle_pairs"):
                patches.enter_context(patch.object(owner, name, partial(self._once, name, getattr(owner, name))))
            patches.enter_context(patch.object(drawn, "pair_examples", pair_examples))
            patches.enter_context(patch.object(Folds, "final", final_inputs))
            yield

    def _once(self, key, make, *arguments):
        if key not in self._made:
            self._made[key] = make(*arguments)
        return self._made[key]
