"""Writing a result table, whole or not at all."""

import glob
import os
import uuid
from collections.abc import Callable, Collection
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from linkcast.data.formulas import guard
from linkcast.errors import InputError

_MOST_SHEET_ROWS = 1_048_575
ID_COLUMNS = ("src", "dst", "node")


def write_csv(frame: pd.DataFrame, file: BinaryIO) -> None:
    table = pa.Table.from_pandas(frame, preserve_index=False)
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
    frame.to_json(file, orient="records", lines=True, date_format="iso", date_unit="ns", double_precision=15)


def _write_sheet(frame: pd.DataFrame, file: BinaryIO) -> None:
    if len(frame) > _MOST_SHEET_ROWS:
        raise InputError(f"{len(frame):,} rows do not fit an Excel sheet. Write .csv or .parquet instead.")
    frame = frame.astype({name: str for name in ID_COLUMNS if name in frame})
    frame = frame.assign(**{str(n): frame[n].dt.tz_localize(None) for n in frame.select_dtypes("datetimetz")})
    with pd.ExcelWriter(file, engine="xlsxwriter") as writer:
        sheet = writer.book.add_worksheet("linkcast")
        sheet.add_write_handler(str, type(sheet).write_string)  # Text is never taken for a formula or a link.
        frame.to_excel(writer, sheet_name="linkcast", index=False)


_WRITERS = {".csv": write_csv, ".parquet": _write_parquet, ".jsonl": _write_json_lines, ".xlsx": _write_sheet}


def check_result_path(path: Path, inputs: list[Path], suffixes: Collection[str] = _WRITERS) -> None:
    """Refuse a path before the work that would fill it."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write {path}: the name must end in {', '.join(suffixes)}.")
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Choose another name.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"Cannot write {path}: it is not in a writable folder.")
    matches = [Path(name) for source in inputs for name in glob.glob(str(source.expanduser()), recursive=True)]  # noqa: PTH207
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs + matches):
        raise InputError(f"Cannot write {path}: it is also an input. Choose another name.")


def write_result(frame: pd.DataFrame, path: Path) -> None:
    write_whole(path, lambda file: _WRITERS[path.suffix.lower()](frame, file))


def write_whole(path: Path, write: Callable[[BinaryIO], object]) -> None:
    target = path.resolve()
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            write(file)
        partial.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        partial.unlink(missing_ok=True)
