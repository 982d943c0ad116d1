"""Which reader a source needs."""

import glob
import os
import sys
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from linkcast.data.sources import archives, objects, public
from linkcast.data.sources.delimited import read_delimited
from linkcast.data.sources.json_records import read_json_records
from linkcast.data.sources.sheets import SHEET_SUFFIXES, read_sheet
from linkcast.data.sources.stacking import stacked
from linkcast.data.sources.streams import COMPRESSIONS, Stream
from linkcast.data.tables import Table
from linkcast.errors import InputError

MOST_FILES = 100_000

Location = str | os.PathLike[str]
# Or a data frame, an Arrow table, PyG's TemporalData or a NetworkX graph, none of whose libraries need be installed.
Source = Any


@dataclass(frozen=True)
class File:
    """A file, a pattern or several of them, with how to open them. It goes wherever a path does."""

    path: Location | Sequence[Location]
    encoding: str | None = None
    sheet: str | None = None


def is_location(source: object) -> bool:
    return isinstance(source, File | str | os.PathLike)


def open_table(source: Source, needs_header: bool = False) -> Table:
    """`needs_header` is for tables of nodes, which may have one column and any values."""
    if isinstance(source, Table):
        return source
    is_list = (
        isinstance(source, list | tuple) and len(source) and all(isinstance(one, str | os.PathLike) for one in source)
    )
    if not (is_location(source) or is_list):
        return objects.read_object(source)
    file = source if isinstance(source, File) else File(source)
    given = [os.fspath(one) for one in ([file.path] if isinstance(file.path, str | os.PathLike) else file.path)]
    # A file that two patterns match is read once.
    paths = list({os.path.realpath(path): path for one in given for path in _matches(one)}.values())
    if len(paths) > MOST_FILES:
        raise InputError(f"{given[0]} matches {len(paths):,} files, and the limit is {MOST_FILES:,}.")
    tables = [_open_one(path, file, needs_header) for path in paths]
    return tables[0] if len(tables) == 1 else stacked(given[0] if len(given) == 1 else f"{given[0]} and others", tables)


def _matches(location: str) -> list[str]:
    location = os.path.expanduser(location)  # noqa: PTH111
    if location == "-" or public.is_public(location) or os.path.lexists(location):
        return [location]
    if found := sorted(glob.glob(location, recursive=True)):  # noqa: PTH207
        return found
    raise InputError(f"{location} {'matches no file' if glob.has_magic(location) else 'is missing'}.")


def _open_one(location: str, file: File, needs_header: bool) -> Table:
    if public.is_public(location):
        return public.read_public(location, lambda path: _open_one(str(path), File(path), needs_header))
    path = Path(location)
    if path.is_dir():
        pattern = path / ("*.parquet" if any(path.glob("*.parquet")) else "*.csv")
        raise InputError(f'{path} is a folder. Give a file, or a pattern such as "{pattern}".')
    try:
        if location == "-":
            return _read(Stream("standard input", sys.stdin.buffer.read(), file.encoding), file.sheet, needs_header)
        # A pipe can be read only once.
        stream = Stream(location, path if path.is_file() else path.read_bytes(), file.encoding)
        if path.suffix.lower() != ".zip":
            return _read(stream, file.sheet, needs_header)
        with zipfile.ZipFile(path) as archive:
            if archives.is_dyglib(archive):
                return archives.read_dyglib(location, archive, needs_header)
            return _read(replace(stream, **archives.only_member(location, archive)), file.sheet, needs_header)
    except (OSError, zipfile.BadZipFile, NotImplementedError) as error:
        raise InputError(f"{location} cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def _read(stream: Stream, sheet: str | None, needs_header: bool) -> Table:
    name = Path(stream.name.lower())
    suffix = (name.with_suffix("") if name.suffix in COMPRESSIONS else name).suffix
    if suffix in SHEET_SUFFIXES:
        return read_sheet(stream, sheet, needs_header)
    if suffix in (".parquet", ".pq"):
        return _read_parquet(stream)
    if suffix in (".jsonl", ".ndjson", ".json") or (not suffix and stream.head().lstrip().startswith('{"')):
        return read_json_records(stream)
    return read_delimited(stream, needs_header)


def _read_parquet(stream: Stream) -> Table:
    """A column is read only when it is asked for, and the file is not held open meanwhile."""

    def opened() -> pq.ParquetFile:
        return pq.ParquetFile(stream.content if isinstance(stream.content, Path) else pa.BufferReader(stream.content))

    def fetch(position: int) -> pa.ChunkedArray:
        with opened() as file:
            return file.read([names[position]]).column(0)

    try:
        with opened() as file:
            names, rows = file.schema_arrow.names, file.metadata.num_rows
    except pa.ArrowException as error:
        raise InputError(f"{stream.name} is not a readable Parquet file: {error}") from None
    return Table(stream.name, names, range(1, rows + 1), fetch, "Parquet")
