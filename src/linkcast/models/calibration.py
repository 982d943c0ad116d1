"""From a score that ranks one source's destinations to the chance of meeting in the window."""

import numpy as np

from linkcast.arrays import Bools, Floats, Ints
from linkcast.graph.history import History

PRIOR = np.array([1.0, 0.0, 0.0, 0.0])


def traits(history: History, src: Ints, time: Ints, horizon: int, score: Floats) -> Floats:
    sent = history.sent(src, time)
    idle = np.where(sent.events > 0, (time - sent.last) / horizon, 0)
    lately = sent.events - history.sent(src, time - horizon).events
    return np.column_stack([score, np.log1p(idle), np.log1p(lately), np.ones(len(src))])


def fit_logistic(inputs: Floats, met: Bools, prior: Floats = PRIOR) -> Floats:
    """Weights that stay near the prior on thin evidence, and never reverse a ranking or reward silence."""
    from scipy.optimize import minimize  # Slow to import, and only fitting needs it.

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits, drift = (inputs * weights).sum(axis=1), weights - prior
        errors = np.exp(-np.logaddexp(0, -logits)) - met
        value = np.logaddexp(0, logits).sum() - logits[met].sum() + (drift**2).sum()
        return value, (inputs * errors[:, None]).sum(axis=0) + 2 * drift

    weights: Floats = minimize(loss, prior, jac=True, bounds=[(0.1, None), (None, 0), (None, None), (None, None)]).x
    return weights
