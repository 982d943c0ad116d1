"""From JSON rows to tables, and from results to JSON."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
from pydantic import BaseModel
from starlette.responses import Response

from linkcast.data.sources.json_records import as_text
from linkcast.data.tables import Table
from linkcast.errors import InputError
from linkcast.progress import collected_notes
from linkcast.report.records import plain_records
from linkcast.server.schemas import MOST_COLUMNS


def table_of(items: Sequence[BaseModel], required: Sequence[str]) -> Table:
    """As a file with the same cells would be read."""
    rows = [item.model_dump(exclude_none="time" not in required) for item in items]
    names = list(dict.fromkeys([*required, *(name for row in rows for name in row)]))
    if len(names) > MOST_COLUMNS:
        raise InputError(f"The rows have {len(names):,} different keys, and the limit is {MOST_COLUMNS:,}.")

    def fetch(position: int) -> pa.Array:
        return as_text(row.get(names[position]) for row in rows)

    return Table("the request", names, range(1, len(rows) + 1), fetch)


def answered(ask: Callable[[], pd.DataFrame | Mapping[str, Any]]) -> Response:
    with collected_notes() as notes:
        result = ask()
    body = {"rows": plain_records(result), "notes": notes, **getattr(result, "attrs", {})}
    return Response(json.dumps(body, allow_nan=False), media_type="application/json")
