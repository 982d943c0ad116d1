"""CSV and its relatives, read as text: no cell is retyped and no row with content is dropped."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from linkcast.arrays import Ints
from linkcast.errors import InputError

SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar", " ": "space"}

_HEAD_BYTES = 1 << 20
_HEAD_LINES = 200
_NUMBER_OR_DATE = re.compile(r"[-+]?\.?\d[-+\d.,/:eTZ ]*([AP]M|UTC)?", re.IGNORECASE)
_COMMENT_MARKS = ("# ", "% ")


@dataclass(frozen=True)
class Delimited:
    names: list[str]
    cells: pa.Table
    lines: Ints
    separator: str
    has_header: bool
    konect_kind: str | None = None


def read_delimited(path: Path, needs_header: bool) -> Delimited:
    try:
        with pa.input_stream(path) as stream:
            head = stream.read(_HEAD_BYTES).decode("utf-8-sig", errors="replace")
        if "\0" in head:
            raise InputError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8, or as Parquet.")
        lines = list(islice(io.StringIO(head, newline=""), _HEAD_LINES))
        if not head.strip():
            return Delimited([], pa.table({}), np.empty(0, np.int64), ",", True)
        separator, width = _separator_and_width(lines, needs_header)
        skipped, first, has_header = _first_row(lines, separator, width, needs_header)
        cells = _read_cells(path, separator, len(first), skipped).slice(int(has_header))
    except (OSError, pa.ArrowException, csv.Error) as error:
        if "invalid UTF8" in str(error):
            row = re.search(r"Row #(\d+)", str(error))
            raise InputError(f"{path}{f', row {row[1]}' if row else ''}: not UTF-8. Save the file as UTF-8.") from None
        raise InputError(f"{path} cannot be read as CSV: {error}") from None

    filled = reduce(pc.or_, [pc.not_equal(column, "") for column in cells.columns])
    numbers = np.flatnonzero(filled.to_numpy()) + skipped + has_header + 1
    if len(numbers) and cells.columns[-1][-1].as_py().endswith(("\n", "\r")):
        raise InputError(f'{path}, row {numbers[-1]}: a quotation mark (") is never closed.')
    names = first if has_header else [str(position + 1) for position in range(len(first))]
    konect = re.match(r"% (bip|sym|asym)\b", head)
    cells = cells if len(numbers) == len(cells) else cells.filter(filled)
    return Delimited(names, cells, numbers, separator, has_header, konect[1] if konect else None)


def _split(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]


def _separator_and_width(lines: list[str], may_be_one_column: bool) -> tuple[str, int]:
    """The separator that cuts the most lines into the same number of fields."""
    content = [line for line in lines if line.strip() and not line.startswith(_COMMENT_MARKS)] or lines
    choices: list[tuple[int, int, str]] = []
    for separator in SEPARATORS:
        widths = Counter(len(_split(line, separator)) for line in content)
        count, width = max((count, width) for width, count in widths.items())
        if width > 1 and (separator != " " or not (choices or may_be_one_column)):
            choices.append((count, width, separator))
    _, width, separator = max(choices, key=lambda choice: choice[:2], default=(0, 1, ","))
    return separator, width


def _first_row(lines: list[str], separator: str, width: int, needs_header: bool) -> tuple[int, list[str], bool]:
    """The number of lines above the table, its first row, and whether that row is a header."""
    titles: list[tuple[int, list[str], bool]] = []
    for number, line in enumerate(lines):
        cells = _split(line, separator)
        if not any(cells) or line.startswith(_COMMENT_MARKS):
            continue
        row = (number, cells, needs_header or not any(_NUMBER_OR_DATE.fullmatch(cell) for cell in cells))
        if len(cells) >= width and sum(map(bool, cells)) >= min(width, 2):
            # Without a header below it, a short line may be a broken event: reading from there reports it.
            return row if row[2] or not titles else titles[-1]
        titles.append(row)
    return titles[0] if titles else (0, [""] * width, True)


def _read_cells(path: Path, separator: str, width: int, skipped: int) -> pa.Table:
    broken = []

    def on_wrong_width(row: arrow_csv.InvalidRow) -> str:
        if not row.text.replace(separator, "").strip():
            return "skip"
        broken.append(row)
        return "error"

    names = [str(position) for position in range(width)]
    try:
        return arrow_csv.read_csv(
            path,
            # Arrow numbers rows only when it reads on one thread.
            arrow_csv.ReadOptions(column_names=names, skip_rows=skipped, use_threads=False, block_size=1 << 22),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_wrong_width,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        if not broken:
            raise
        row = broken[0]
        raise InputError(
            f"{path}, row {row.number}: {row.actual_columns} fields where the first row has {width}: "
            f"{row.text[:60]!r}. Mend the row; a value that holds a {SEPARATORS[separator]} needs double quotes."
        ) from None
