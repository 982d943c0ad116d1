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
    trust = min((tables.fading[1] - time) / (tables.fading[1] - tables.fading[0]), 1.0)
    for place in range(len(destinations) if trust > 0 else 0):
        row = row_of(tables, destinations[place])
        if row >= 0:
            for reading in range(_COUNT):
                score = max(scores[row, reading], 0) * trust
                out[place, reading] = 8 * RESOLUTION * score
                out[place, _COUNT + reading] = min(16 * score / best[reading], 256)
            out[place, 2 * _COUNT] = 16 * tables.returning[row] * trust
        out[place, 2 * _COUNT + 1] = best[_COUNT] * trust


RELATED_SCORES = Block(
    (
        *(
            Input(f"{prefix}.{name}", FOLLOWS if name.startswith("follows") else GOES_WITH, RELATED)
            for prefix in ("tables", "share_of_best_in_tables")
            for name in READINGS
        ),
        *named("tables", ("returning_share", "partners_covered"), GOES_WITH, RELATED),
    ),
    _write,
)
