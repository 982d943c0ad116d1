"""`predict`: each source's likeliest partners."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from linkcast.arrays import Ints
from linkcast.data.clock import Time
from linkcast.data.nodes import DESTINATION, SOURCE, Nodes
from linkcast.data.schema import Schema
from linkcast.errors import whole_number
from linkcast.io.inputs import NodeList, node_list
from linkcast.io.reading import ReadOptions
from linkcast.lifecycle.fitted import Fitted
from linkcast.models.contract import Model
from linkcast.models.ranking import top_lists
from linkcast.models.scores import Ranking
from linkcast.progress import counted, logger, stage
from linkcast.questions.asking import Asking, Moments, distinct, require_few_rows
from linkcast.questions.parts import MOST_PART_ROWS, write_parts
from linkcast.report.notebook import charted
from linkcast.retrieval.allowed import ANY_PAIR, NEW_PAIRS, Allowed

MOST_K = 1_000_000
MOST_RESULT_ROWS = 200_000_000
_PART_SOURCES = 50_000


def predict(fitted: Fitted, in_sample: bool, **asked: Any) -> pd.DataFrame:
    return ListRequest.read(Asking.of(fitted, in_sample), **asked).answer(fitted.trained.model)


def predict_to(fitted: Fitted, folder: Path | str, in_sample: bool, **asked: Any) -> None:
    ListRequest.read(Asking.of(fitted, in_sample), **asked).answer_in_parts(fitted, Path(folder))


@dataclass(frozen=True)
class ListRequest:
    """A checked request for top lists."""

    schema: Schema
    sources: Moments
    k: int | None
    allowed: Allowed

    @classmethod
    def read(
        cls,
        asking: Asking,
        k: int | str,
        nodes: NodeList | None,
        new_only: bool,
        exclude: NodeList | None,
        candidates: NodeList | None,
        at: Time | None = None,
        **reading: Any,
    ) -> "ListRequest":
        length = None if k == "auto" else whole_number("-k, unless it is auto,", k, 1, MOST_K)
        schema, history, options = asking.schema, asking.history, ReadOptions.of_question(reading, asking.schema.clock)
        if nodes is None:
            options.refuse("there are no --nodes")
            time = asking.time(at)
            everyone = history.nodes.sorted_by_id(np.flatnonzero(history.first_sent < time))
            sources = Moments(history, everyone, np.full(len(everyone), time), False)
        else:
            sources = distinct(asking.moments(nodes, at, options, SOURCE))
            _note_unseen("--nodes", sources.history.nodes, sources.nodes, len(history.nodes))
        known, listed = sources.history.nodes, []
        for option, ids in (("--candidates", candidates), ("--exclude", exclude)):
            known, numbers = (known, None) if ids is None else node_list(ids, schema, known, DESTINATION, option)
            _note_unseen(option, known, numbers, len(history.nodes))
            listed.append(numbers)
        sources = sources._replace(history=history.with_nodes(known))
        allowed = Allowed.of(sources.history, NEW_PAIRS if new_only else ANY_PAIR, *listed)
        offered = int((allowed.since < sources.times.max(initial=asking.latest)).sum())
        return cls(schema, sources, length and min(length, max(offered, 1)), allowed)

    def require_fitting_memory(self) -> None:
        count, length = len(self.sources.nodes), self.k or 1
        fix = "Give a smaller -k, or fewer --nodes at a time."
        require_few_rows(count * length, MOST_RESULT_ROWS, f"{count:,} lists of {length:,}", fix)

    def answer(self, model: Model) -> pd.DataFrame:
        self.require_fitting_memory()
        self._announce(model)
        return charted(self.table(self.ranking(model)))

    def answer_in_parts(self, fitted: Fitted, folder: Path) -> None:
        model, allowed, (history, sources, times, have_own_times) = fitted.trained.model, self.allowed, self.sources
        offered = np.flatnonzero(allowed.since < times.max(initial=fitted.until))
        ends = {"src": (sources, SOURCE), "dst": (offered, DESTINATION)}
        types = {name: self.schema.ids(history.nodes, *end).dtype for name, end in ends.items()}  # Alike in every part
        types |= {"time": self.schema.clock.values(times).dtype} if have_own_times else {}

        def answer(rows: slice) -> pd.DataFrame:
            part = replace(self, sources=self.sources._replace(nodes=sources[rows], times=times[rows]))
            return part.table(part.ranking(model)).astype(types)

        self._announce(model)
        choices = np.array([self.k or 0, allowed.pairs, have_own_times])
        job = fitted.fingerprint(choices, sources, times, allowed.since, history.nodes.hashes)
        write_parts(folder, job, len(sources), min(_PART_SOURCES, MOST_PART_ROWS // (self.k or 1)), answer)

    def _announce(self, model: Model) -> None:
        clock, window, times = self.schema.clock, model.task.window, self.sources.times
        if logger.isEnabledFor(logging.INFO) and len(times):
            start = "each row's own time" if self.sources.have_own_times else clock.show(int(times[0]))
            logger.info(f"Forecasting the next {clock.show_length(window) if window else 'event'} from {start}.")

    def ranking(self, model: Model) -> Ranking:
        history, sources, times, _ = self.sources
        with stage("Forecasting", len(sources)) as advance:
            ranking = top_lists(model, history, sources, times, self.k, self.allowed, advance)
        if self.sources.have_own_times and len(empty := np.flatnonzero(ranking.lists.sizes == 0)):
            first = (
                f"{history.nodes.ids[sources[empty[0]]].as_py()!r} at {self.schema.clock.show(int(times[empty[0]]))}"
            )
            logger.warning(
                f"No list for {counted(len(empty), 'row')}, such as {first}: nothing could be suggested then."
            )
        return ranking

    def table(self, ranking: Ranking) -> pd.DataFrame:
        history, (lists, scores) = self.sources.history, ranking
        src, dst, time = lists.rows()
        columns = {
            "src": self.schema.ids(history.nodes, src, SOURCE).array,
            **({"time": self.schema.clock.values(time)} if self.sources.have_own_times else {}),
            "rank": lists.places + 1,
            "dst": self.schema.ids(history.nodes, dst, DESTINATION).array,
            **scores.columns(),
            "known": history.known(lists.src, lists.time)[lists.owners],
        }
        return pd.DataFrame(columns, copy=False)


def _note_unseen(option: str, nodes: Nodes, listed: Ints | None, known: int) -> None:
    if listed is not None and len(unseen := np.unique(listed[listed >= known])):
        example = nodes.ids[unseen[0]].as_py()
        logger.info(f"{option} has {counted(len(unseen), 'id')} that the model has never seen, such as {example!r}.")
