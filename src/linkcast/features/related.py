"""What the learned tables say of each destination."""

from linkcast.arrays import Floats, Ints
from linkcast.features.protocol import RESOLUTION, Block, Input, named
from linkcast.jit.decorators import helper
from linkcast.retrieval.evidence import FOLLOWS, GOES_WITH
from linkcast.retrieval.protocol import Search
from linkcast.retrieval.related import READINGS, RELATED, row_of

_COUNT = len(READINGS)


@helper
def _write(search: Search, src: int, time: int, destinations: Ints, out: Floats) -> None:
    tables, scores, best = search.vectors.tables, search.memory.related.scores, search.memory.related.best
    for place in range(len(destinations)):
        row = row_of(tables, destinations[place])
        if row >= 0:
            for reading in range(_COUNT):
                score = max(scores[row, reading], 0)
                out[place, reading] = 8 * RESOLUTION * score
                out[place, _COUNT + reading] = min(16 * score / best[reading], 256)
            out[place, 2 * _COUNT], out[place, 2 * _COUNT + 1] = tables.audiences[row, 0], 16 * tables.audiences[row, 1]
        out[place, 2 * _COUNT + 2] = best[_COUNT]


RELATED_SCORES = Block(
    (
        *(
            Input(f"{prefix}.{name}", FOLLOWS if name.startswith("follows") else GOES_WITH, RELATED)
            for prefix in ("tables", "share_of_best_in_tables")
            for name in READINGS
        ),
        *named("tables", ("audience", "returning_share", "partners_covered"), GOES_WITH, RELATED),
    ),
    _write,
)
