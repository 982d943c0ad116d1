"""`score`: how likely given pairs are, each as of its own time."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from linkcast.arrays import Ints
from linkcast.data.nodes import DESTINATION, SOURCE
from linkcast.index.history import History
from linkcast.io.inputs import as_table
from linkcast.io.reading import ReadOptions, number_ids, pair_rows
from linkcast.io.sources.opening import Source
from linkcast.lifecycle.fitted import Fitted
from linkcast.models.ranking import row_scores
from linkcast.progress import logger, stage
from linkcast.questions.asking import Asking
from linkcast.questions.parts import MOST_PART_ROWS, write_parts


def score(fitted: Fitted, pairs: Source, in_sample: bool, **reading: Any) -> pd.DataFrame:
    request = PairRequest.read(fitted, pairs, ReadOptions.of_question(reading, fitted.schema.clock), in_sample)
    return request.pairs().assign(**request.scores(slice(None)))


def score_to(fitted: Fitted, folder: Path | str, pairs: Source, in_sample: bool, **reading: Any) -> None:
    request = PairRequest.read(fitted, pairs, ReadOptions.of_question(reading, fitted.schema.clock), in_sample)
    table, job = (
        request.pairs(),
        fitted.fingerprint(request.src, request.dst, request.time, request.history.nodes.hashes),
    )
    write_parts(Path(folder), job, len(table), MOST_PART_ROWS, lambda rows: table[rows].assign(**request.scores(rows)))


@dataclass(frozen=True)
class PairRequest:
    """A checked request for scores."""

    fitted: Fitted
    history: History  # With the unknown ids as nodes without events
    src: Ints
    dst: Ints
    time: Ints

    @classmethod
    def read(cls, fitted: Fitted, pairs: Source, options: ReadOptions, in_sample: bool) -> "PairRequest":
        schema, nodes = fitted.schema, fitted.history.nodes
        table, found = pair_rows(as_table(pairs, options), options, schema, nodes)
        nodes, src = number_ids(nodes, found[0], SOURCE)
        nodes, dst = number_ids(nodes, found[1], DESTINATION)
        if len(found) == 3:
            time = Asking.of(fitted, in_sample).times(found[2], options)
        else:
            ReadOptions(time_format=options.time_format, time_unit=options.time_unit).refuse(
                "there is no column of times"
            )
            logger.info(
                f"{table.name} has no time column, so its rows are answered as of {schema.clock.show(fitted.until)}."
            )
            time = np.full(len(table), fitted.until)
        return cls(fitted, fitted.history.with_nodes(nodes), src, dst, time)

    def pairs(self) -> pd.DataFrame:
        return self.fitted.schema.event_frame(self.history.nodes, self.src, self.dst, self.time)

    def scores(self, rows: slice) -> dict[str, Any]:
        history, src, dst, time = self.history, self.src[rows], self.dst[rows], self.time[rows]
        with stage("Scoring", len(src)) as advance:
            scores = row_scores(self.fitted.trained.model, history, src, dst, time, advance)
        return {**scores.columns(), "known": history.known(src, time) & history.known(dst, time)}
