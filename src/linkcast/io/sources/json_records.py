"""JSON Lines, or one JSON array of objects. Numbers stay as they were typed, since they may be ids."""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from linkcast.errors import InputError
from linkcast.io.sources.headers import MOST_COLUMNS
from linkcast.io.sources.streams import MOST_LINE, Stream
from linkcast.io.tables import Broken, Table, as_lists

# pandas writes 7.0 for the 7 of a column that has a gap.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=lambda text: text.removesuffix(".0"), parse_constant=lambda _: None
)


def read_json_records(stream: Stream) -> Table:
    records, numbers, broken = [], [], []
    keys: dict[str, Any] = {}
    try:
        for number, record in _array(stream) if stream.head().lstrip().startswith("[") else _lines(stream):
            if isinstance(record, dict):
                keys.update(record)
                records.append(record)
                numbers.append(number)
            else:
                broken.append(number)
    except UnicodeError:
        raise stream.undecodable() from None
    if len(keys) > MOST_COLUMNS:
        raise InputError(f"{stream.name} has {len(keys):,} different keys, and the limit is {MOST_COLUMNS:,}.")
    problems = [Broken(len(broken), f"{stream.name}, row {row}: not one whole JSON object.") for row in broken[:1]]
    names = list(keys)

    def fetch(position: int) -> pa.Array:
        cells = [record.get(names[position]) for record in records]
        return as_lists(stream.name, names[position], cells) or as_text(cells)

    return Table(stream.name, names, np.array(numbers, int), fetch, "JSON", broken=tuple(problems))


def as_text(cells: Iterable[object]) -> pa.Array:
    """JSON values as the cells of a text file would hold them."""
    text = [cell if cell is None or isinstance(cell, str) else json.dumps(cell) for cell in cells]
    return pa.array(text, pa.large_string())


def _lines(stream: Stream) -> Iterator[tuple[int, Any]]:
    with stream.text() as text:
        for number, line in enumerate(iter(partial(text.readline, MOST_LINE + 1), ""), 1):
            if len(line) > MOST_LINE:
                raise stream.too_long()
            if line := line.strip("\ufeff \t\r\n"):
                try:
                    yield number, _DECODER.decode(line)
                except (ValueError, RecursionError):
                    yield number, None


def _array(stream: Stream) -> Iterator[tuple[int, Any]]:
    with stream.text() as text:
        content = text.read().removeprefix("\ufeff")
    try:
        return enumerate(_DECODER.decode(content), 1)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{stream.name} is neither JSON Lines nor one JSON array of objects: {error}.") from None
