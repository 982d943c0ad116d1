"""A model's own chances and the evidence, weighed together. All classes share the weights, so few labels are enough."""

from typing import NamedTuple

import numpy as np

from linkcast.arrays import Bools, Floats, Ints
from linkcast.models.states import chances_of

_LEAST_CHANCE = 1e-6  # So that evidence can overturn a network that is sure and wrong
_RIDGE = 2.0
_STOPPING = {"maxiter": 60, "ftol": 1e-4}
# To pay, the loss must fall by this share of the loss of guessing, and by this many standard errors.
_LEAST_GAIN, _LEAST_ERRORS = 0.02, 2.5
_OWN, _SHARE, _EVIDENCE = range(3)  # Places among the terms; the evidence runs to the end.


class Blend(NamedTuple):
    weights: Floats  # Of each of the `terms`
    biases: Floats  # Of each class

    def chances(self, terms: Floats) -> Floats:
        """For each row and class."""
        logits = np.tile(self.biases, (len(terms), 1))
        for column in np.flatnonzero(self.weights):  # In one order, whatever the other rows are
            logits += self.weights[column] * terms[:, :, column]
        return chances_of(logits)


def terms_of(own_chances: Floats, shares: Floats, evidence: Floats) -> Floats:
    """For each row and class: the logarithms of the model's own chance and of the class's share, and the evidence."""
    both = np.stack(np.broadcast_arrays(own_chances, shares), axis=2)
    return np.concatenate([np.log(both + _LEAST_CHANCE), evidence], axis=2, dtype=np.float32)


class Cases(NamedTuple):
    """Labels that the model behind the own chances has not learnt from."""

    terms: Floats
    labels: Ints
    weights: Floats  # That restore the classes' true shares
    nodes: Ints  # Numbered from 0 in an order that means nothing

    def fit(self) -> Blend:
        """A conditional logit, drawn towards the own chances as they are."""
        from scipy.optimize import minimize  # Slow to import, and only fitting needs it.

        centred = self.terms - self.terms.mean(axis=1, keepdims=True)
        spreads = centred.std(axis=(0, 1), dtype=float)
        used = np.flatnonzero(spreads > 1e-6)
        scales = 1 / (spreads[used] + 0.1)
        scaled, rows = np.moveaxis(centred, 2, 0)[used] * scales[:, None, None], np.arange(len(self.labels))

        def loss_and_gradient(values: Floats) -> tuple[float, Floats]:
            # Not BLAS, which would round by the number of cores
            errors = chances_of(
                centred[:, :, _OWN] + np.einsum("t,trc->rc", values[: len(used)], scaled) + values[len(used) :]
            )
            loss = (self.weights * _surprise(errors, self.labels)).sum() + _RIDGE * (values**2).sum() / 2
            errors[rows, self.labels] -= 1
            errors *= self.weights[:, None]
            return loss, np.append(np.einsum("rc,trc->t", errors, scaled), errors.sum(axis=0)) + _RIDGE * values

        start = np.zeros(len(used) + centred.shape[1])
        best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=_STOPPING).x
        weights = np.zeros(len(spreads))
        weights[used] = best[: len(used)] * scales
        weights[_OWN] += 1
        return Blend(weights, best[len(used) :])

    def evidence_pays(self) -> bool:
        """Whether a blend with the evidence is clearly better than one without, on nodes that neither was fitted on."""
        if not self.nodes.any() or not self.terms[:, :, _EVIDENCE:].any():
            return False
        gains = self._replace(terms=self.terms[:, :, :_EVIDENCE])._losses_by_node() - self._losses_by_node()
        guessing = (self.weights * _surprise(np.exp(self.terms[:, :, _SHARE]), self.labels)).sum()
        error = gains.std(ddof=1) * np.sqrt(len(gains))
        return bool(gains.sum() > max(_LEAST_GAIN * guessing, _LEAST_ERRORS * error))

    def _losses_by_node(self) -> Floats:
        """Each half of the nodes is judged by a fit on the other."""
        losses, is_odd = np.empty(len(self.labels)), self.nodes % 2 == 1
        for half in (is_odd, ~is_odd):
            losses[half] = _surprise(self._where(~half).fit().chances(self.terms[half]), self.labels[half])
        return np.bincount(self.nodes, losses * self.weights).astype(float)

    def _where(self, kept: Bools) -> "Cases":
        return Cases(self.terms[kept], self.labels[kept], self.weights[kept], self.nodes[kept])


def _surprise(chances: Floats, labels: Ints) -> Floats:
    losses: Floats = -np.log(chances[np.arange(len(labels)), labels].astype(float) + 1e-300)
    return losses
