"""Which tokens of one end's sequence have to do with the other end of a link."""

import numpy as np

from linkcast.arrays import Ints
from linkcast.models.asdgt.checkpoints import Checkpoints

MARKS = ("is the other end", "is in its sequence too", "is its super-node")


def marked(codes: Ints, latest: Ints, checkpoints: Checkpoints, rows: Ints, theirs: Ints) -> tuple[Ints, Ints]:
    """Mark rows of `codes`, each against a row of the other end's codes.

    The result is bags of flat (row, token, mark) positions, and the start of the bag of each pair and mark.
    """
    own = codes[rows]
    home = checkpoints.membership[latest[rows], checkpoints.columns(theirs[:, 0])]
    marks = np.zeros((len(own), len(MARKS), own.shape[1]), bool)
    np.equal(own, theirs[:, :1], out=marks[:, 0])
    for column in theirs.T[1 : theirs.shape[1] - checkpoints.nearest.shape[1]]:
        marks[:, 1] |= own == column[:, None]
    marks[:, 1, 0] = False
    marks[:, 1] &= own >= 0
    marks[:, 2] = (own == -1 - home[:, None]) & (home > 0)[:, None]
    bags, tokens = np.divmod(np.flatnonzero(marks), own.shape[1])
    pairs, kinds = np.divmod(bags, len(MARKS))
    sizes = np.bincount(bags, minlength=len(own) * len(MARKS))
    return (rows[pairs] * own.shape[1] + tokens) * len(MARKS) + kinds, np.cumsum(sizes) - sizes
