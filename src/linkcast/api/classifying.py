"""Node states, in the user's ids, times and class names."""

import re

import numpy as np
import pandas as pd

from linkcast.api.answering import asked_times
from linkcast.api.inputs import NodeList, located, node_table
from linkcast.api.state import State
from linkcast.data import columns
from linkcast.data.node_tables import read_node_rows
from linkcast.data.nodes import SOURCE
from linkcast.data.reading import ReadOptions
from linkcast.data.sources.opening import is_location
from linkcast.errors import InputError
from linkcast.models.contract import CLASSIFY
from linkcast.models.ranking import for_moments
from linkcast.progress import stage


def states(state: State, listed: NodeList, options: ReadOptions, in_sample: bool) -> pd.DataFrame:
    schema, trained = state.schema, state.trained
    trained.model.require(CLASSIFY, "Fit with --label, and --model hybrid or asdgt.")
    if not trained.task.classes:
        raise InputError("This model has learnt no states. Fit it with --label and the column that holds them.")
    table = node_table(located(listed, options) if is_location(listed) else listed)
    key = None if options.src is None else columns.find_chosen(table, options.src, "--src")
    nodes, asked, key = read_node_rows(table, schema, state.history.nodes, SOURCE, key)
    place = columns.find_time(table, options.time, schema.names[2], [key])
    column = None if place is None else columns.time_column(table, place).complete()
    times, history = asked_times(state, table, column, options, in_sample), state.history.with_nodes(nodes)
    with stage("Classifying", len(asked)) as advance:
        chances = for_moments(trained.model.classify, history, asked, times, advance)
    classes = schema.classes[: trained.task.classes]
    are_integers = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name) for name in classes)
    return pd.DataFrame(
        {
            "node": schema.ids(nodes, asked, SOURCE),
            "time": schema.clock.values(times),
            "label": pd.Series(np.array(classes)[chances.argmax(axis=1)]).astype("int64" if are_integers else "str"),
            **{f"p_{name}": column for name, column in zip(classes, chances.T, strict=True)},
            "known": history.known(asked, times),
        }
    )
