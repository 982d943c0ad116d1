"""Top lists and pair scores, in the user's ids and times."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from linkcast.api.inputs import NodeList, node_list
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
        if len(sources) * (length or 1) > MOST_RESULT_ROWS:
            raise InputError(
                f"{len(sources):,} lists of {length:,} pass the limit of {MOST_RESULT_ROWS:,} rows. "
                "Give a smaller -k, or fewer --nodes at a time."
            )
        return cls(schema, history, time, length, sources, allowed)

    def answer(self, model: Model) -> dict[str, Any]:
        clock, horizon = self.schema.clock, model.task.horizon
        if logger.isEnabledFor(logging.INFO):
            period = clock.show_duration(horizon) if horizon else "event"
            logger.info(f"Forecasting the next {period} from {clock.show(self.time)}.")
        return self.columns(self.ranking(model))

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


def score_pairs(state: State, table: Table, options: ReadOptions, in_sample: bool) -> pd.DataFrame:
    schema, nodes = state.schema, state.history.nodes
    places = columns.find_event_columns(table, (options.src, options.dst, options.time), schema.names, needs_time=False)
    table, found = event_rows(table, places, options.where, options.drop_invalid, options.time_format)
    nodes, src = number_ids(nodes, found[0], SOURCE)
    nodes, dst = number_ids(nodes, found[1], DESTINATION)
    time = asked_times(state, table, found[2] if len(found) == 3 else None, options, in_sample)
    history, model = state.history.with_nodes(nodes), state.trained.model
    order = np.lexsort((src, time))  # Pairs with one source and time share their search.
    with stage("Scoring", len(table)) as advance:
        scores = pair_scores(model, history, Lists.from_rows(src[order], time[order], dst[order]), advance)
    unsorted = np.empty_like(order)
    unsorted[order] = np.arange(len(order))
    return pd.DataFrame(
        {
            "src": schema.ids(nodes, src, SOURCE),
            "dst": schema.ids(nodes, dst, DESTINATION),
            "time": schema.clock.values(time),
            **_score_columns(scores, unsorted),
            "known": history.known(src, time) & history.known(dst, time),
        }
    )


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
