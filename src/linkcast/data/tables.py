"""Files and data frames as columns of Arrow values."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from linkcast.arrays import Floats, Ints
from linkcast.data.delimited import SEPARATORS, read_delimited
from linkcast.data.formulas import unguard
from linkcast.errors import InputError

Source = str | os.PathLike[str] | pd.DataFrame

_SMALL_UNSIGNED = (pa.uint8(), pa.uint16(), pa.uint32())
_NO_NUMBER = pa.array(["", "na", "n/a", "nan", "null", "none"], pa.large_string())


@dataclass(frozen=True)
class Place:
    """Says where a cell is, for messages, without keeping the table alive."""

    table: str
    row_numbers: Ints | range

    def __call__(self, row: int, column: str) -> str:
        number = self.row_numbers[row]
        return f"{self.table}, row {number}, column {column!r}" if number else self.table


@dataclass(frozen=True)
class Column:
    """One column, stored once for each distinct value so that parsing does no work twice."""

    table: "Table"
    name: str
    values: pa.Array
    codes: Ints  # For each row, its place in `values`; -1 where the cell is empty.

    @property
    def is_text(self) -> bool:
        return bool(pa.types.is_large_string(self.values.type))

    @property
    def holds_integers(self) -> bool:
        values = self.values
        if pa.types.is_floating(values.type):
            return bool(pc.all(pc.equal(pc.floor(values), values)).as_py())
        return bool(
            pa.types.is_signed_integer(values.type)
            or pa.types.is_duration(values.type)
            or values.type in _SMALL_UNSIGNED
        )

    def error(self, value: int, problem: str) -> InputError:
        """An error that points at the first row holding `values[value]`."""
        row = int(np.argmax(self.codes == value))
        return InputError(f"{self.table.place(row, self.name)}: {str(self.values[value])[:60]!r} {problem}")

    def complete(self) -> "Column":
        if (empty := np.flatnonzero(self.codes < 0)).size:
            place = self.table.place(int(empty[0]), self.name)
            raise InputError(f"{place}: the cell is empty ({empty.size:,} in this column). Fill or remove such rows.")
        return self

    def text(self) -> pa.Array:
        """The distinct values as text. A frame's 7.0 is 7, as it was before an empty cell made the column float."""
        try:
            values = self.values.cast(pa.int64()) if self.holds_integers else self.values
            return values.cast(pa.large_string())
        except pa.ArrowException:
            raise InputError(f"{self.table.name}: column {self.name!r} holds {values.type}; make it text.") from None

    def numerals(self) -> pa.Array:
        """The distinct values as text, with a point for the decimal comma of a semicolon-separated file."""
        text = self.text()
        return pc.replace_substring(text, ",", ".") if self.table.separator == ";" else text

    def is_number(self) -> pa.Array:
        return pc.match_substring_regex(self.numerals(), r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$")

    def is_number_or_blank(self) -> pa.Array:
        return pc.or_(self.is_number(), pc.is_in(pc.utf8_lower(self.text()), _NO_NUMBER))

    def numbers(self) -> Floats:
        """A number for each row; NaN where there is none."""
        if (bad := pc.index(self.is_number_or_blank(), False).as_py()) >= 0:
            raise self.error(bad, "is not a number.")
        values = pc.if_else(self.is_number(), self.numerals(), None).cast(pa.float32()).to_numpy(zero_copy_only=False)
        if np.isinf(values).any():
            raise self.error(int(np.isinf(values).argmax()), "is too large; numbers go up to 3e38.")
        return np.append(values, np.float32("nan"))[self.codes]


@dataclass(frozen=True)
class Table:
    """Named columns that are converted only when asked for."""

    name: str
    names: list[str]
    row_numbers: Ints | range  # As the user sees them; 0 for a lone value.
    fetch: Callable[[int], pa.Array | pa.ChunkedArray]
    layout: str = "data frame"
    has_header: bool = True
    separator: str | None = None
    konect_kind: str | None = None  # bip, sym or asym, from the first line of a KONECT file

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def place(self) -> "Place":
        return Place(self.name, self.row_numbers)

    def column(self, position: int) -> Column:
        try:
            cells = self.fetch(position)
            if pa.types.is_dictionary(cells.type):
                cells = cells.cast(cells.type.value_type)
            if cells.type in (pa.string(), pa.string_view(), pa.null()):
                cells = cells.cast(pa.large_string())
            elif pa.types.is_duration(cells.type):
                cells = cells.cast(pa.duration("ns"))
            values, codes = _distinct(cells)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{self.name}: cannot read column {self.names[position]!r}: {error}") from None
        if self.separator:
            values = unguard(pc.utf8_trim_whitespace(values))
        if pa.types.is_large_string(values.type):
            values = pc.if_else(pc.equal(values, ""), None, values)
        elif pa.types.is_floating(values.type):
            values = pc.if_else(pc.is_nan(values), None, values)
        values, merged = _distinct(values)
        return Column(self, self.names[position], values, np.append(merged, np.int32(-1))[codes])


def _distinct(cells: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, Ints]:
    encoded = pc.dictionary_encode(cells)
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return encoded.dictionary, encoded.indices.fill_null(-1).to_numpy()


def lone_value(option: str, value: object) -> Column:
    """An option's value as a column, so that it is parsed as the same value in a file would be."""
    return Table(option, [option], range(1), lambda _: pa.array([str(value).strip()])).column(0).complete()


def open_table(source: Source, needs_header: bool = False) -> Table:
    if isinstance(source, pd.DataFrame):
        return _from_frame(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected a path or a pandas data frame, not {type(source).__name__}.")
    path = Path(source)
    if not path.is_file():
        raise InputError(
            f"{path} is {'not a regular file' if path.exists() else 'missing'}. Give a CSV or Parquet file."
        )
    if path.suffix.lower() in (".parquet", ".pq"):
        return _from_parquet(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".json", ".jsonl", ".zip"):
        raise InputError(f"{path}: {path.suffix} files cannot be read. Save the table as CSV or Parquet.")
    return _from_delimited(path, needs_header)


def _from_frame(frame: pd.DataFrame) -> Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)

    def fetch(position: int) -> pa.Array:
        cells = frame.iloc[:, position]
        if isinstance(cells.dtype, pd.PeriodDtype):
            cells = cells.dt.start_time
        if isinstance(cells.dtype, pd.CategoricalDtype) or cells.dtype == object:
            cells = cells.astype(object).infer_objects()
        return pa.array(cells.astype("string") if cells.dtype == object else cells, from_pandas=True)

    names = [str(name) for name in frame.columns]
    has_header = not isinstance(frame.columns, pd.RangeIndex)
    return Table("the data frame", names, range(1, len(frame) + 1), fetch, has_header=has_header)


def _from_parquet(path: Path) -> Table:
    try:
        file = pq.ParquetFile(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from None
    names = file.schema_arrow.names
    rows = range(1, file.metadata.num_rows + 1)
    return Table(str(path), names, rows, lambda i: file.read([names[i]]).column(0), "Parquet")


def _from_delimited(path: Path, needs_header: bool) -> Table:
    file = read_delimited(path, needs_header)
    layout = f"CSV, {SEPARATORS[file.separator]}-separated{'' if file.has_header else ', no header'}"
    return Table(
        str(path), file.names, file.lines, file.cells.column, layout, file.has_header, file.separator, file.konect_kind
    )
