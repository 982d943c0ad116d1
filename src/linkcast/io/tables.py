"""Any source as named columns of Arrow values."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from linkcast.arrays import Bools, Floats, Ints
from linkcast.errors import InputError
from linkcast.io.formulas import unguard
from linkcast.progress import counted

_CELLS_SAMPLED = 100_000
_SMALL_UNSIGNED = (pa.uint8(), pa.uint16(), pa.uint32())
_LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
_PYTHON_LISTS = (list, set, np.ndarray)  # A tuple may be an id, as in NetworkX's grids, and is read as its text.
_NO_NUMBER = pa.array(["", "na", "n/a", "nan", "null", "none", "nat", "#n/a", "\\n", "-"], pa.large_string())


class Broken(NamedTuple):
    """Rows of a file that could not be cut into its columns."""

    rows: int
    problem: str  # With the first of them


@dataclass(frozen=True)
class Place:
    """Says where a cell is, for messages, without keeping the table alive."""

    table: str
    row_numbers: Ints | range
    files: tuple[Ints, list[str]] | None = None  # For several files: that of each row, and their names

    def __call__(self, row: int, column: str | None = None) -> str:
        number, name = self.row_numbers[row], self.files[1][self.files[0][row]] if self.files else self.table
        return f"{name}, row {number}{'' if column is None else f', column {column!r}'}" if number else name

    def take(self, rows: Bools) -> "Place":
        return Place(
            self.table, np.asarray(self.row_numbers)[rows], self.files and (self.files[0][rows], self.files[1])
        )


@dataclass(frozen=True)
class Column:
    """One column, stored once for each distinct value so that parsing does no work twice."""

    table: "Table"
    name: str
    values: pa.Array | pa.ChunkedArray
    codes: Ints  # For each row, its place in `values`; -1 where the cell is empty.

    @property
    def is_text(self) -> bool:
        return bool(pa.types.is_large_string(self.values.type))

    @property
    def holds_integers(self) -> bool:
        values = self.values
        if pa.types.is_floating(values.type):
            return bool(pc.all(pc.equal(pc.floor(values), values)).as_py())
        if pa.types.is_decimal(values.type):
            return not pc.any(pc.match_substring(self.text(), ".")).as_py()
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
        if pa.types.is_decimal(kind := self.values.type):
            return _decimal_text(self.values)
        try:
            values = self.values.cast(pa.int64()) if self.holds_integers else self.values
            return values.cast(pa.large_string())
        except pa.ArrowException:
            raise InputError(f"{self.table.name}: column {self.name!r} holds {kind}; make it text.") from None

    def ids(self) -> pa.Array:
        """The distinct values as ids, unless they are numbers too long to have been kept exactly."""
        if self.table.from_sheet or self.table.separator:  # As a spreadsheet saves a long number
            is_rounded = pc.match_substring_regex(self.text(), r"^-?\d[.,]\d+E\+(1[1-9]|[2-9]\d)$")
        elif pa.types.is_floating(self.values.type):
            is_rounded = pc.greater(pc.abs(self.values), 2.0 ** (53 if self.values.type == pa.float64() else 24))
        else:
            return self.text()
        if (first := pc.index(is_rounded, True).as_py()) >= 0:
            raise self.error(first, "is an id that was stored as a number and lost digits. Store ids as text.")
        return self.text()

    def by_row(self, values: pa.Array) -> pa.Array:
        """From something for each distinct value to something for each row."""
        return values.take(pa.array(self.codes, mask=self.codes < 0))

    def cells(self, as_text: bool) -> pa.Array:
        return self.by_row(self.text() if as_text else self.values)

    def without_placeholders(self) -> "Column":
        """With NA, null and the like as empty cells. Not for ids, which may be just that."""
        if not self.is_text:
            return self
        return self.mapped(lambda values: pc.if_else(pc.is_in(pc.utf8_lower(values), _NO_NUMBER), None, values))

    def mapped(self, change: Callable[[pa.Array], pa.Array]) -> "Column":
        """`with_values` of a change to each value. A long column is not copied where nothing changes."""
        chunks = getattr(self.values, "chunks", [self.values])
        if all(change(chunk).equals(chunk) for chunk in chunks):
            return self
        return self.with_values(pa.chunked_array(list(map(change, chunks)), self.values.type))

    def with_values(self, values: pa.Array) -> "Column":
        """Each value replaced by another, or by null."""
        values, merged = _distinct(values)
        return replace(self, values=values, codes=np.append(merged, np.int32(-1))[self.codes])

    @cached_property
    def numerals(self) -> pa.Array:
        """The distinct values as text, with a decimal point and no marks for thousands, where that is clear."""
        text = self.text()
        if not self.is_text or not pc.any(pc.match_substring_regex(text, r"^[-+]?[\d.]+,\d|^\x{2212}")).as_py():
            return text

        def has(pattern: str) -> bool:
            return bool(pc.any(pc.match_substring_regex(text, f"^[-+]?(?:{pattern})$")).as_py())

        text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
        if has(r"\d{1,3}(,\d{3})+\.\d+"):
            return pc.if_else(
                pc.match_substring_regex(text, r"^[-+]?\d{1,3}(,\d{3})+(\.\d+)?$"),
                pc.replace_substring(text, ",", ""),
                text,
            )
        if has(r"\d{1,3}(\.\d{3})+,\d+"):
            text = pc.if_else(
                pc.match_substring_regex(text, r"^[-+]?\d{1,3}(\.\d{3})+(,\d+)?$"),
                pc.replace_substring(text, ".", ""),
                text,
            )
        elif self.table.separator != ";" and not has(r"\d+,(\d\d?|\d{4,})"):
            return text
        return pc.replace_substring(text, ",", ".")

    def is_number(self) -> pa.Array:
        return pc.match_substring_regex(self.numerals, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$")

    def is_number_or_blank(self) -> pa.Array:
        return pc.or_(self.is_number(), pc.is_in(pc.utf8_lower(self.text()), _NO_NUMBER))

    def floats(self) -> pa.Array:
        """The distinct values as numbers, with null for NA and the like."""
        if pa.types.is_boolean(self.values.type):
            return self.values.cast(pa.float64())
        if (bad := pc.index(self.is_number_or_blank(), False).as_py()) >= 0:
            raise self.error(bad, "is not a number.")
        if pc.any(pc.match_substring_regex(self.text(), r"^[^.]*,\d+$")).as_py():
            is_unchanged = pc.equal(self.text(), self.numerals)
            grouped = pc.and_(is_unchanged, pc.match_substring_regex(self.text(), r"^[-+]?[1-9]\d{0,2}\.\d{3}$"))
            if (first := pc.index(grouped, True).as_py()) >= 0:
                raise self.error(first, "stands among decimal commas, so its point may mark thousands. Remove it.")
        return pc.if_else(self.is_number(), self.numerals, None).cast(pa.float64())

    def numbers(self) -> Floats:
        """A number for each row; NaN where there is none."""
        values = self.floats().to_numpy(zero_copy_only=False)
        if (huge := np.abs(values) > np.finfo(np.float32).max).any():
            raise self.error(int(huge.argmax()), "is too large; numbers go up to 3e38.")
        return np.append(values, np.nan).astype(np.float32)[self.codes]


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
    is_undirected: bool = False  # Whether the source itself says so
    from_sheet: bool = False
    is_cleaned: bool = False  # Whether spaces and guards against formulas have been taken off the cells
    broken: tuple[Broken, ...] = ()
    files: tuple[Ints, list[str]] | None = None

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def place(self) -> "Place":
        return Place(self.name, self.row_numbers, self.files)

    def take(self, rows: Bools) -> "Table":
        place = self.place.take(rows)
        return replace(
            self, row_numbers=place.row_numbers, files=place.files, fetch=lambda at: self._cells(at).filter(rows)
        )

    def with_lists_printed(self) -> "Table":
        """With each list as its JSON text, where `column` would refuse it."""

        def fetch(position: int) -> pa.Array | pa.ChunkedArray:
            if not holds_lists(cells := self.fetch(position)):
                return cells
            if pa.types.is_nested(cells.type.value_type):
                raise _nested(self.name, self.names[position])
            lists = [json.dumps(cell or [], ensure_ascii=False, default=str) for cell in cells.to_pylist()]
            return pa.array(lists, pa.large_string())

        return replace(self, fetch=fetch)

    def refuse_broken(self, fix: str = "Mend the file.") -> "Table":
        if self.broken:
            count = counted(sum(broken.rows for broken in self.broken), "broken row")
            raise InputError(
                f"{self.broken[0].problem} In all there {'is' if count[:2] == '1 ' else 'are'} {count}. {fix}"
            )
        return self

    def numbers(self, position: int) -> Floats:
        """`Column.numbers`, in one step where every cell is plainly a number."""
        with suppress(pa.ArrowException):
            cells = self._cells(position)
            if not pa.types.is_temporal(cells.type):
                values: Floats = cells.cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False)
                if not np.isinf(values).any():
                    return values
        return self.column(position).numbers()

    def _cells(self, position: int) -> pa.Array | pa.ChunkedArray:
        cells = self.fetch(position)
        if pa.types.is_dictionary(cells.type):
            values = cells.type.value_type
            if values == pa.string_view():  # As from Polars. Arrow cannot look such values up.
                cells, values = cells.cast(pa.dictionary(cells.type.index_type, pa.large_string())), pa.large_string()
            cells = cells.cast(values)
        if pa.types.is_decimal(cells.type) and cells.type.bit_width < 128:  # Few of Arrow's functions take these.
            return cells.cast(pa.decimal128(cells.type.precision, cells.type.scale))
        if cells.type in (pa.string(), pa.string_view(), pa.null()):
            return cells.cast(pa.large_string())
        return cells.cast(pa.duration("ns")) if pa.types.is_duration(cells.type) else cells

    def column(self, position: int, may_repeat: bool = False) -> Column:
        """With `may_repeat`, a long column of mostly different values is not searched for the few that are equal."""
        try:
            cells = self._cells(position)
            if holds_lists(cells):
                raise _nested(self.name, self.names[position])
            if may_repeat and _hardly_repeats(cells):
                values, codes = cells, np.arange(len(cells), dtype=np.int32)
            else:
                values, codes = _distinct(cells)  # type: ignore[assignment]
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(f"{self.name}: cannot read column {self.names[position]!r}: {error}") from None
        return Column(self, self.names[position], values, codes).mapped(self._cleaned)

    def _cleaned(self, values: pa.Array) -> pa.Array:
        if self.separator and not self.is_cleaned:
            values = unguard(pc.utf8_trim_whitespace(values))
        if pa.types.is_large_string(values.type):
            return pc.if_else(pc.equal(values, ""), None, values)
        return pc.if_else(pc.is_nan(values), None, values) if pa.types.is_floating(values.type) else values


def _decimal_text(values: pa.Array) -> pa.Array:
    """Without the zeros that only fill the column's scale. Arrow writes the smallest values as 0E-9 or 1.5E-7."""
    text = values.cast(pa.large_string())
    if pc.any(pc.match_substring(text, "E")).as_py():
        has_exponent = pc.match_substring(text, "E").to_numpy(zero_copy_only=False)
        written_out = pa.array([f"{value:f}" for value in values.filter(has_exponent).to_pylist()], text.type)
        text = pc.replace_with_mask(text, has_exponent, written_out)
    return pc.replace_substring_regex(text, r"\.0*$|(\.\d*[1-9])0+$", r"\1")


def _hardly_repeats(cells: pa.Array | pa.ChunkedArray) -> bool:
    is_long = len(cells) > 2 * _CELLS_SAMPLED and not cells.null_count
    return is_long and len(pc.unique(cells[:_CELLS_SAMPLED])) > _CELLS_SAMPLED // 2


def _distinct(cells: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, Ints]:
    encoded = pc.dictionary_encode(cells if len(cells) else pa.array([], cells.type))
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return encoded.dictionary, encoded.indices.fill_null(-1).to_numpy()


def holds_lists(cells: pa.Array | pa.ChunkedArray) -> bool:
    return isinstance(cells.type, _LIST_TYPES)


def as_lists(table: str, column: str, cells: Iterable[Any]) -> pa.Array | None:
    """Python's values as lists of text, if any is a list. A lone value among them is a list of one."""
    kinds = set(map(type, cells))
    if not kinds & {dict, *_PYTHON_LISTS}:
        return None

    def text(item: Any) -> str | None:
        if isinstance(item, (dict, *_PYTHON_LISTS)):
            raise _nested(table, column)
        return None if pd.isna(item) else str(item)

    lists = [list(map(text, cell if isinstance(cell, _PYTHON_LISTS) else [cell])) for cell in cells]
    return pa.array(lists, pa.large_list(pa.large_string()))


def _nested(table: str, column: str) -> InputError:
    return InputError(
        f"{table}: column {column!r} holds lists or objects. Give one row for each event, with one value in each "
        "cell, as pandas' explode and to_json(orient='records') do. A node feature may be a list of plain values."
    )


def lone_value(option: str, value: object) -> Column:
    """An option's value as a column, so that it is parsed as the same value in a file would be."""
    return Table(option, [option], range(1), lambda _: pa.array([str(value).strip()])).column(0).complete()
