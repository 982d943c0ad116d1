"""Tables and graphs in memory. They are known by what they offer, so that their libraries are never imported."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from linkcast.arrays import Arrays
from linkcast.errors import InputError
from linkcast.io.tables import Table, as_lists


def is_table(source: object) -> bool:
    return any(hasattr(source, name) for name in ("__arrow_c_stream__", "collect_schema")) and not _is_column(source)


def _is_column(source: object) -> bool:
    return isinstance(source, pa.Array | pa.ChunkedArray) or type(source).__name__ == "Series"


def read_object(source: Any) -> Table:
    if isinstance(source, pd.DataFrame):
        return read_frame(source)
    if is_table(source):
        table = pa.table(source.collect() if hasattr(source, "collect") else source)  # Polars's lazy frames
        return Table("the table", table.column_names, range(1, len(table) + 1), table.column, "Arrow table")
    if type(source).__name__ == "TemporalData":
        return _read_temporal_data(source)
    if hasattr(source, "is_multigraph") and hasattr(source, "adj"):
        return _read_graph(source)
    raise InputError(
        "Expected a path, a pandas, Polars or Arrow table, PyG's TemporalData or a NetworkX graph, "
        f"not {type(source).__name__}."
    )


def read_frame(frame: pd.DataFrame, name: str = "the data frame", layout: str = "data frame") -> Table:
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None:
        frame = frame.rename_axis("time")
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)

    def fetch(position: int) -> pa.Array:
        cells = frame.iloc[:, position]
        if isinstance(cells.dtype, pd.PeriodDtype):
            cells = cells.dt.start_time
        if isinstance(cells.dtype, pd.CategoricalDtype) or cells.dtype == object:
            cells = cells.astype(object).infer_objects()
        if cells.dtype == object and pd.api.types.infer_dtype(cells) == "decimal":
            return pa.array(cells, from_pandas=True)
        if cells.dtype == object and (lists := as_lists(name, str(frame.columns[position]), cells)):
            return lists
        return pa.array(cells.astype("string") if cells.dtype == object else cells, from_pandas=True)

    has_header = not isinstance(frame.columns, pd.RangeIndex)
    return Table(name, [str(name) for name in frame.columns], range(1, len(frame) + 1), fetch, layout, has_header)


def read_arrays(name: str, layout: str, columns: Arrays, features: Any = None) -> Table:
    """Named columns, and a matrix whose columns become f1, f2 and so on."""
    if features is not None:
        columns = columns | {f"f{number}": column for number, column in enumerate(np.c_[features].T, 1)}
    return read_frame(pd.DataFrame(columns, copy=False), name, layout)


def _read_temporal_data(data: Any) -> Table:
    held = {key: data[key].detach().cpu().numpy() for key in ("src", "dst", "t", "y", "msg") if key in data}
    names = {"src": "src", "dst": "dst", "t": "time", "y": "label"}
    columns = {
        name: held[key].ravel() for key, name in names.items() if key in held and held[key].size == len(data.src)
    }
    return read_arrays("the TemporalData", "PyG", columns, held.get("msg"))


def _read_graph(graph: Any) -> Table:
    """An edge's attributes are its columns."""
    edges = list(graph.edges(data=True))
    ends = pd.DataFrame([edge[:2] for edge in edges], columns=["src", "dst"], dtype=object)
    attributes = pd.DataFrame([edge[2] for edge in edges]).drop(columns=["src", "dst"], errors="ignore")
    table = read_frame(pd.concat([ends, attributes], axis=1), "the graph", "NetworkX")
    return replace(table, is_undirected=not graph.is_directed())
