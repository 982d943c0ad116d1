"""Words and tags as vectors: TF-IDF, shortened by latent semantic analysis, with room for terms that come later."""

from dataclasses import dataclass, fields, replace

import numpy as np
from scipy import sparse

from linkcast.arrays import Arrays, Floats, Ints, in_pieces
from linkcast.data.terms import WORDS, Terms

# With fewer, or with random directions alone, cosines ranked a shop's new products worse.
_LEARNED_DIMENSIONS = 192
_WORD_POWER, _TAG_POWER = 1.5, 0.5  # Of rarity. A common word is filler, but a common tag is a broad kind.
_HASHED_DIMENSIONS = 64  # One for each bit of a term's hash
_HASHED_LENGTH = 0.5  # These directions overlap by chance, so they count for less.
_MOST_KNOWN_TERMS = 16_384
_UNKNOWN_SHARE = 0.75  # Of a usual word's rarity
_ROUNDS = 4
_NODES_AT_ONCE = 4096


def hash_signs(hashes: Ints) -> Floats:
    """A fixed random direction for each hash: 64 values of plus or minus a half."""
    signs: Floats = np.unpackbits(hashes.view(np.uint8).reshape(-1, 8), axis=1) - np.float32(0.5)
    return signs


@dataclass(frozen=True, eq=False)
class TermEmbedder:
    """A term is its place on learned axes, and a hashed direction for what they miss. A new term has only that."""

    known: Ints  # The sorted hashes of the commonest terms. One that a single node has is never kept.
    rarities: Floats  # Of each of those, and last of any other
    powers: Floats  # For each column
    axes: Floats  # A row for each of those, and a last one of zeros
    column_weights: Floats

    @classmethod
    def fit(cls, terms: Terms, sample: Ints) -> "TermEmbedder":
        """On a sample of the nodes, whose order must owe nothing to their numbers."""
        rows, columns, codes = _entries(terms, sample)
        holders = np.bincount(np.unique(rows << 32 | codes) & 0xFFFFFFFF, minlength=len(terms.vocabulary))
        commonest = np.argsort(-holders, kind="stable")[:_MOST_KNOWN_TERMS]
        known = np.sort(commonest[holders[commonest] > 1])
        rarities = np.log1p((len(np.unique(rows)) or 1) / np.append(holders[known], 2))
        if len(known):  # Most other terms are one node's own, such as a model number, and would drown the shared ones.
            rarities[-1] = _UNKNOWN_SHARE * np.average(rarities[:-1], weights=holders[known])
        powers = np.array([_WORD_POWER if split == WORDS else _TAG_POWER for split in terms.splits.values()])

        # A column counts by the telling terms that its cells share, so that one of serial numbers adds little noise.
        count = len(terms.splits)
        places = _places(terms.hashes[known], terms.hashes[codes])
        cells, shares = _shares_of_cells(rows * count + columns, rarities[places] ** powers[columns])
        sizes = np.bincount(cells)[cells]
        sharing = np.bincount(columns, shares * sizes * (holders[codes] > 1), count)
        column_weights = np.sqrt((sharing / np.bincount(columns, 1 / sizes, count).clip(1) / 2).clip(0.01, 4))

        unlearned = cls(terms.hashes[known], rarities, powers, np.zeros((0, 0)), column_weights)
        axes = _main_axes(unlearned._weights(terms, sample)[:, known])
        return replace(unlearned, axes=np.pad(axes, ((0, 1), (0, 0))).astype(np.float32))

    def to_arrays(self) -> Arrays:
        return {f"features.terms.{name}": values for name, values in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "TermEmbedder | None":
        names = [f"features.terms.{field.name}" for field in fields(cls)]
        return cls(*(arrays[name] for name in names)) if names[0] in arrays else None

    @property
    def width(self) -> int:
        return int(self.axes.shape[1]) + _HASHED_DIMENSIONS

    def embed(self, terms: Terms, nodes: Ints) -> Floats:
        """A row for each node, which owes nothing to the others. Its length is the weight of its filled columns."""
        vectors = np.empty((len(nodes), self.width), np.float32)
        missed = _HASHED_LENGTH * np.sqrt((1 - (self.axes**2).sum(axis=1, keepdims=True)).clip(0))
        for rows in in_pieces(np.arange(len(nodes)), _NODES_AT_ONCE):
            weights = self._weights(terms, nodes[rows])
            used, codes = np.unique(weights.indices, return_inverse=True)
            weights = sparse.csr_array((weights.data, codes, weights.indptr), (len(rows), len(used)))
            places = _places(self.known, terms.hashes[used])
            sums = weights @ np.hstack([self.axes[places], hash_signs(terms.hashes[used]) / 4 * missed[places]])
            lengths = np.sqrt(weights.power(2).sum(axis=1))
            vectors[rows] = sums * (lengths / np.linalg.norm(sums, axis=1).clip(1e-9))[:, None]
        return vectors

    def _weights(self, terms: Terms, nodes: Ints) -> sparse.csr_array:
        """Nodes by terms. Each cell has its column's weight, so a long description does not drown a few tags."""
        rows, columns, codes = _entries(terms, nodes)
        rarities = self.rarities[_places(self.known, terms.hashes[codes])] ** self.powers[columns]
        _, shares = _shares_of_cells(rows * len(terms.splits) + columns, rarities)
        weights = np.sqrt(shares) * self.column_weights[columns]
        return sparse.csr_array((weights.astype(np.float32), (rows, codes)), (len(nodes), len(terms.vocabulary)))


def _places(known: Ints, hashes: Ints) -> Ints:
    """One past the end for a hash that is not known."""
    places = known.searchsorted(hashes)
    return np.where(np.append(known, 0)[places] == hashes, places, len(known))


def _shares_of_cells(cell_keys: Ints, rarities: Floats) -> tuple[Ints, Floats]:
    """The cell of each entry, and its share of that cell's squared length."""
    cells = np.unique(cell_keys, return_inverse=True)[1]
    return cells, rarities**2 / np.bincount(cells, rarities**2)[cells]


def _entries(terms: Terms, nodes: Ints) -> tuple[Ints, Ints, Ints]:
    """Those of some nodes: the place of each one's node among them, its column and its term."""
    starts, ends = (terms.nodes.searchsorted(nodes.astype(terms.nodes.dtype), side) for side in ("left", "right"))
    rows = np.repeat(np.arange(len(nodes)), ends - starts)
    places = np.arange(len(rows)) + (ends - np.cumsum(ends - starts))[rows]
    return rows, terms.columns[places], terms.codes[places]


def _main_axes(weights: sparse.csr_array) -> Floats:
    """By subspace iteration. Cosines need only the span of the top singular vectors, which this finds in any rank."""
    count = weights.shape[1]
    if count <= _LEARNED_DIMENSIONS:
        return np.eye(count)
    axes: Floats = np.random.default_rng(0).standard_normal((count, _LEARNED_DIMENSIONS))
    for _ in range(_ROUNDS):
        axes = np.linalg.qr(weights.T @ (weights @ axes))[0]
    return axes
