"""Top lists and pair scores, in the user's ids and times."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from linkcast.api.inputs import NodeList, node_list
from linkcast.api.parts import write_parts
from linkcast.api.problem import whole_number
from linkcast.api.state import State
from linkcast.arrays import Ints
from linkcast.data import columns
from linkcast.data.nodes import DESTINATION, SOURCE
from linkcast.data.reading import ReadOptions, Schema, number_ids
from linkcast.data.rows import event_rows
from linkcast.data.tables import Column, Table
from linkcast.errors import InputError, require_choice
from linkcast.graph.candidates import ANY_PAIR, NEW_PAIRS, Allowed
from linkcast.graph.history import History
from linkcast.graph.lists import Lists
from linkcast.graph.lookups import BOTH, NEVER
from linkcast.models.contract import Model, Ranking, Scores
from linkcast.models.ranking import pair_scores, top_lists
from linkcast.progress import counted, logger, stage

MOST_K = 1_000_000
MOST_RESULT_ROWS = 200_000_000
_PART_SOURCES, _PART_ROWS = 50_000, 2_000_000


@dataclass(frozen=True)
class ListRequest:
    """A checked request for top lists. Its history has the request's unknown ids as nodes without events."""

    schema: Schema
    history: History
    time: int
    k: int | None
    sources: Ints
    allowed: Allowed

    @classmethod
    def read(
        cls,
        schema: Schema,
        history: History,
        time: int,
        k: int | str,
        nodes: NodeList | None = None,
        new_only: bool = False,
        exclude: NodeList | None = None,
        candidates: NodeList | None = None,
    ) -> "ListRequest":
        length = None if k == "auto" else whole_number("-k, unless it is auto,", k, 1, MOST_K)
        everyone, listed = history.nodes, []
        for option, ids in (("--nodes", nodes), ("--candidates", candidates), ("--exclude", exclude)):
            side = SOURCE if option == "--nodes" else DESTINATION
            everyone, numbers = (everyone, None) if ids is None else node_list(ids, schema, everyone, side)
            listed.append(numbers)
            if numbers is not None and len(unseen := numbers[numbers >= len(history.nodes)]):
                example = everyone.ids[unseen[0]].as_py()
                logger.info(
                    f"{option} has {counted(len(unseen), 'id')} that the model has never seen, such as {example!r}."
                )
        sources, among, excluding = listed
        history = history.with_nodes(everyone)
        if sources is None:
            sources = everyone.sorted_by_id(np.flatnonzero(history.first_sent < time))
        allowed = Allowed.of(history, NEW_PAIRS if new_only else ANY_PAIR, among, excluding)
        length = length and min(length, max(int((allowed.since < time).sum()), 1))
        return cls(schema, history, time, length, sources, allowed)

    def require_fitting_memory(self) -> None:
        if len(self.sources) * (self.k or 1) > MOST_RESULT_ROWS:
            raise InputError(
                f"{len(self.sources):,} lists of {self.k or 1:,} pass the limit of {MOST_RESULT_ROWS:,} rows. "
                "Give a smaller -k, or fewer --nodes at a time."
            )

    def answer(self, model: Model) -> dict[str, Any]:
        self.require_fitting_memory()
        self._announce(model)
        return self.columns(self.ranking(model))

    def answer_in_parts(self, state: State, folder: Path) -> None:
        model, nodes, allowed = state.trained.model, self.history.nodes, self.allowed
        ends = {"src": (self.sources, SOURCE), "dst": (np.flatnonzero(allowed.since < self.time), DESTINATION)}
        types = {name: self.schema.ids(nodes, *end).dtype for name, end in ends.items()}  # The same in every part

        def answer(rows: slice) -> pd.DataFrame:
            part = replace(self, sources=self.sources[rows])
            return pd.DataFrame(part.columns(part.ranking(model))).astype(types)

        self._announce(model)
        asked = np.array([self.time, self.k or 0, allowed.pairs]), self.sources, allowed.since, nodes.hashes
        most = min(_PART_SOURCES, _PART_ROWS // (self.k or 1))
        write_parts(folder, state.fingerprint(*asked), len(self.sources), most, answer)

    def _announce(self, model: Model) -> None:
        clock, horizon = self.schema.clock, model.task.horizon
        if logger.isEnabledFor(logging.INFO):
            period = clock.show_duration(horizon) if horizon else "event"
            logger.info(f"Forecasting the next {period} from {clock.show(self.time)}.")

    def ranking(self, model: Model) -> Ranking:
        if not len(self.sources):
            lists = Lists.empty(self.sources, self.sources)
            return Ranking(lists, model.score(self.history, lists))
        with stage("Forecasting", len(self.sources)) as advance:
            return top_lists(model, self.history, self.sources, self.time, self.k, self.allowed, advance)

    def columns(self, ranking: Ranking) -> dict[str, Any]:
        history, (lists, scores) = self.history, ranking
        src, dst, _ = lists.rows()
        return {
            "src": self.schema.ids(history.nodes, src, SOURCE),
            "rank": lists.places + 1,
            "dst": self.schema.ids(history.nodes, dst, DESTINATION),
            **_score_columns(scores, slice(None)),
            "known": history.known(lists.src, self.time)[lists.owners],
        }


@dataclass(frozen=True)
class PairRequest:
    """A checked request for scores."""

    state: State
    history: History
    src: Ints
    dst: Ints
    time: Ints

    @classmethod
    def read(cls, state: State, table: Table, options: ReadOptions, in_sample: bool) -> "PairRequest":
        chosen, nodes = (options.src, options.dst, options.time), state.history.nodes
        places = columns.find_event_columns(table, chosen, state.schema.names, needs_time=False)
        table, found = event_rows(table, places, options.where, options.drop_invalid, options.time_format)
        nodes, src = number_ids(nodes, found[0], SOURCE)
        nodes, dst = number_ids(nodes, found[1], DESTINATION)
        time = asked_times(state, table, found[2] if len(found) == 3 else None, options, in_sample)
        return cls(state, state.history.with_nodes(nodes), src, dst, time)

    def answer(self) -> pd.DataFrame:
        return self._pairs().assign(**self._scores(slice(None)))

    def answer_in_parts(self, folder: Path) -> None:
        pairs, job = self._pairs(), self.state.fingerprint(self.src, self.dst, self.time, self.history.nodes.hashes)
        write_parts(folder, job, len(pairs), _PART_ROWS, lambda rows: pairs[rows].assign(**self._scores(rows)))

    def _pairs(self) -> pd.DataFrame:
        schema, nodes = self.state.schema, self.history.nodes
        ends = {"src": schema.ids(nodes, self.src, SOURCE), "dst": schema.ids(nodes, self.dst, DESTINATION)}
        return pd.DataFrame({**ends, "time": schema.clock.values(self.time)})

    def _scores(self, rows: slice) -> dict[str, Any]:
        history, src, dst, time = self.history, self.src[rows], self.dst[rows], self.time[rows]
        order = np.lexsort((src, time))  # Pairs with one source and time share their search.
        with stage("Scoring", len(src)) as advance:
            lists = Lists.from_rows(src[order], time[order], dst[order])
            scores = pair_scores(self.state.trained.model, history, lists, advance)
        unsorted = np.empty_like(order)
        unsorted[order] = np.arange(len(order))
        return {**_score_columns(scores, unsorted), "known": history.known(src, time) & history.known(dst, time)}


def events_of(state: State, node: str | int, side: str, limit: int) -> pd.DataFrame:
    require_choice("side", side, ("src", "dst"))
    schema, history = state.schema, state.history
    nodes, [number] = node_list([node], schema, history.nodes, DESTINATION if side == "dst" else SOURCE)
    most = min(whole_number("limit", limit, 1, 10**8), 2 * len(history))
    others, times, sent = (
        column[0, ::-1] for column in history.with_nodes(nodes).walk(np.array([number]), BOTH, NEVER, most)
    )
    kept = (others >= 0) & (sent | (others != number))  # A loop is in both of its node's timelines.
    others, times, sent = others[kept], times[kept], sent[kept]
    return pd.DataFrame(
        {
            "src": schema.ids(nodes, np.where(sent, number, others), SOURCE),
            "dst": schema.ids(nodes, np.where(sent, others, number), DESTINATION),
            "time": schema.clock.values(times),
            "sent": sent,
        }
    )


def asked_times(state: State, table: Table, column: Column | None, options: ReadOptions, in_sample: bool) -> Ints:
    """The times in a column of a request; with no column, the model's default time."""
    clock = state.schema.clock
    if column is None:
        logger.info(f"{table.name} has no time column, so its rows are answered as of {clock.show(state.until)}.")
        return np.full(len(table), state.until)
    times = clock.ticks(column, options.time_format, options.time_unit)
    if not in_sample and (early := times < state.answers_from).any():
        raise column.error(int(column.codes[early.argmax()]), in_sample_problem(state))
    return times


def in_sample_problem(state: State) -> str:
    return (
        f"is inside the training period, which runs until {state.schema.clock.show(state.trained.task.until)}, "
        "so the weights have seen the answer. Ask about a later time, or give --in-sample."
    )


def _score_columns(scores: Scores, rows: Ints | slice) -> dict[str, object]:
    named = {"score": scores.score, "probability": scores.probability}
    return {name: column[rows] for name, column in named.items() if column is not None}
