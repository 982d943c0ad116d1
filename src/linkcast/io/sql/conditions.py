"""`--where`: one SQL expression, which DuckDB works out on the columns that it names."""

import numpy as np
import pyarrow as pa

from linkcast.arrays import Bools
from linkcast.data.clock import Clock
from linkcast.errors import InputError
from linkcast.io.tables import Table


def rows_where(
    table: Table, condition: str, time_format: str | None, remembered: Clock | None = None, zone: str | None = None
) -> Bools:
    """As in SQL, a comparison with an empty cell is neither true nor false, and such a row is left out.

    `remembered` is the clock of the model's own log, which says how a later file writes its dates.
    Dates are compared as the clocks of `zone` showed them.
    """
    from linkcast.io.sql.binding import Binder
    from linkcast.io.sql.engine import Engine, SqlError
    from linkcast.io.sql.parsing import parsed
    from linkcast.io.sql.readings import Calendar

    try:
        with Engine() as engine:
            tree = parsed(engine, table, condition)
            binder = Binder(engine, table, Calendar(time_format, remembered, zone))
            binder.bind_condition(tree)
            rows = engine.rows_where(tree, pa.table({"row": np.arange(len(table), dtype=np.int32), **binder.cells}))
    except RecursionError:
        raise InputError("--where is nested deeper than the limit.") from None
    except SqlError as error:
        place = "" if error.row is None else f"{table.place(error.row)}: "
        raise InputError(f"{place}--where {condition[:200]!r} {error}") from None
    kept = np.zeros(len(table), bool)
    kept[rows] = True
    return kept
