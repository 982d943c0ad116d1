"""Writing a result table, whole or not at all."""

import glob
import io
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from linkcast import disk
from linkcast.data.calendar import UTC
from linkcast.errors import InputError
from linkcast.io.formulas import guard

_MOST_SHEET_ROWS = 1_048_575
_SHEET_DIGITS = 15
ID_COLUMNS = ("src", "dst", "node")


def _with_offsets(frame: pd.DataFrame) -> pd.DataFrame:
    """Times of a zone as ISO text. pandas would write JSON in UTC, and Arrow knows zones only in some builds."""
    zoned = {str(name): times for name, times in frame.select_dtypes("datetimetz").items() if str(times.dt.tz) != UTC}
    for name, times in zoned.items():
        codes, distinct = pd.factorize(times)
        text = pd.array([time.isoformat() for time in distinct], dtype="str")
        frame = frame.assign(**{name: text.take(codes, allow_fill=True)})
    return frame


def write_csv(frame: pd.DataFrame, file: BinaryIO) -> None:
    table = pa.Table.from_pandas(_with_offsets(frame), preserve_index=False)
    needs_quotes = False
    for place, column in enumerate(table.columns):
        if pa.types.is_large_string(column.type):
            encoded = column.combine_chunks().dictionary_encode()
            values = guard(encoded.dictionary)
            needs_quotes |= bool(pc.any(pc.match_substring_regex(values, '[,"\r\n]')).as_py())
            table = table.set_column(place, table.column_names[place], values.take(encoded.indices))
    file.write(frame[:0].to_csv(index=False, lineterminator="\n").encode())
    # Arrow's "needed" quotes every string, so it is kept for tables that do need it.
    options = arrow_csv.WriteOptions(include_header=False, quoting_style="needed" if needs_quotes else "none")
    arrow_csv.write_csv(table, file, options)


def _write_parquet(frame: pd.DataFrame, file: BinaryIO) -> None:
    frame.to_parquet(file, index=False)


def _write_json_lines(frame: pd.DataFrame, file: BinaryIO) -> None:
    _with_offsets(frame).to_json(
        file, orient="records", lines=True, date_format="iso", date_unit="ns", double_precision=15
    )


def _write_sheet(frame: pd.DataFrame, file: BinaryIO) -> None:
    if len(frame) > _MOST_SHEET_ROWS:
        raise InputError(f"{len(frame):,} rows do not fit an Excel sheet. Write .csv or .parquet instead.")
    frame = frame.astype({name: str for name in ID_COLUMNS if name in frame})
    frame = frame.assign(**{str(name): _by_the_clock(frame[name]) for name in frame.select_dtypes("datetimetz")})
    frame = frame.assign(**{str(name): _as_text(column) for name, column in frame.items() if _would_round(column)})
    content = io.BytesIO()  # XlsxWriter's own temporary files would fail in ways of their own, and be left behind.
    with pd.ExcelWriter(content, engine="xlsxwriter", engine_kwargs={"options": {"in_memory": True}}) as writer:
        sheet = writer.book.add_worksheet("linkcast")
        sheet.add_write_handler(str, type(sheet).write_string)  # Text is never taken for a formula or a link.
        frame.to_excel(writer, sheet_name="linkcast", index=False)
    file.write(content.getbuffer())


def _by_the_clock(times: "pd.Series[Any]") -> "pd.Series[Any]":
    """A sheet has no zones. Where the clocks showed one of these times twice, they are text with their offsets."""
    local = times.dt.tz_localize(None)
    return local if local.dt.tz_localize(times.dt.tz, ambiguous="NaT").count() == times.count() else _as_text(times)


def _would_round(column: "pd.Series[Any]") -> bool:
    """Whether a sheet would change a time or whole number. It keeps 15 digits, and milliseconds from March 1900."""
    values = column.dropna()
    if column.dtype.kind == "M":
        return bool(((values != values.dt.floor("ms")) | (values < pd.Timestamp("1900-03-01"))).any())
    if column.dtype.kind in "iu" or (column.dtype.kind == "f" and column.name == "time"):
        distinct = values.unique().tolist()
        return any(abs(one) >= 10**_SHEET_DIGITS or float(f"{one:.{_SHEET_DIGITS}g}") != one for one in distinct)
    return False


def _as_text(column: "pd.Series[Any]") -> "pd.Series[str]":
    return column.astype(str).where(column.notna())


_WRITERS = {".csv": write_csv, ".parquet": _write_parquet, ".jsonl": _write_json_lines, ".xlsx": _write_sheet}


def check_result_path(path: Path, inputs: list[Path], suffixes: Collection[str] = _WRITERS) -> None:
    """Refuse a path before the work that would fill it."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write {path}: the name must end in {', '.join(suffixes)}.")
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Choose another name.")
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is a device or a pipe. Choose another name.")
    check_room(path)
    matches = [Path(name) for source in inputs for name in glob.glob(str(source.expanduser()), recursive=True)]  # noqa: PTH207
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs + matches):
        raise InputError(f"Cannot write {path}: it is also an input. Choose another name.")


def write_result(frame: pd.DataFrame, path: Path) -> None:
    write_whole(path, lambda file: _WRITERS[path.suffix.lower()](frame, file))


def write_whole(path: Path, write: Callable[[BinaryIO], object]) -> None:
    """Once it returns the file is on disk. An earlier one is replaced only by one that is."""
    with writing(path):
        target = path.resolve()
        disk.replace_file(target, write)
        disk.sync_folder(target.parent)


def check_room(path: Path) -> None:
    with writing(path):
        if not path.resolve().parent.is_dir():
            raise InputError(f"Cannot write {path}: it is not in a writable folder.")
        disk.try_writing(path.resolve().parent)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {disk.cause(error)}.") from None
