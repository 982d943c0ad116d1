"""Results: to a file, as CSV to a pipe, or as a short table to a terminal."""

import json
import sys
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
from rich import box
from rich.console import Console
from rich.markup import escape
from rich.table import Table
from rich.text import Text

from linkcast.cli.terminal import note, printable
from linkcast.data.export import write_csv, write_result
from linkcast.progress import counted

_ROWS_SHOWN, _COLUMNS_SHOWN = 20, 8


def deliver(frame: pd.DataFrame, output: Path | None) -> None:
    if output:
        write_result(frame, output)
        note(f"Wrote {counted(len(frame), 'row')} to {output}.")
    elif sys.stdout.isatty():
        table = Table(*(escape(printable(name)) for name in frame.columns[:_COLUMNS_SHOWN]), box=box.SIMPLE_HEAD)
        for row in frame.iloc[:_ROWS_SHOWN, :_COLUMNS_SHOWN].to_dict("records"):
            table.add_row(*(Text(printable(_short(name, value))) for name, value in row.items()))
        Console().print(table)
        if len(frame) > _ROWS_SHOWN or frame.shape[1] > _COLUMNS_SHOWN:
            note(f"Part of {counted(len(frame), 'row')} and {frame.shape[1]} columns. Give -o FILE to write it all.")
    else:
        write_csv(frame, sys.stdout.buffer)
        sys.stdout.flush()


def _short(column: Hashable, value: object) -> str:
    if pd.isna([value])[0]:
        return ""
    if isinstance(value, pd.Timestamp):
        return str(value.tz_localize(None)).removesuffix(" 00:00:00")
    return f"{value:.4f}" if isinstance(value, float) and column != "time" else str(value)


def deliver_figures(figures: pd.DataFrame, output: Path | None, as_json: bool) -> None:
    protocol = figures.attrs["protocol"]
    if as_json:
        print(json.dumps({**protocol, "figures": json.loads(figures.to_json(orient="records"))}))
    else:
        show_figures(figures.to_dict("records"), protocol, sys.stdout if sys.stdout.isatty() else sys.stderr)
    if output or not (as_json or sys.stdout.isatty()):
        deliver(figures, output)


def show_figures(figures: Sequence[Mapping[Hashable, Any]], protocol: Mapping[str, Any], file: TextIO) -> None:
    """A block for each subset, with a row for each measure and a column for each model."""
    models = list(dict.fromkeys(figure["model"] for figure in figures))
    blocks: dict[str, dict[str, dict[str, str]]] = {}
    for figure in figures:
        measure = figure["metric"] + ("" if figure["negatives"] == "all" else f" {figure['negatives']}")
        rows = blocks.setdefault(figure["subset"], {})
        row = rows.setdefault(measure.replace("_error", ""), {"cases": f"{figure['cases']:,}"})
        margin = (figure["high"] - figure["low"]) / 2
        spread = "" if pd.isna(margin) else f" ±{margin:.3f}".replace("±0", "±")
        row[figure["model"]] = f"{figure['value']:.3f}{spread}"
    table = Table("", "cases", *models, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for subset, rows in blocks.items():
        if list(blocks) != ["all"]:
            table.add_row(Text(subset.upper(), style="bold"))
        for measure, cells in rows.items():
            table.add_row(measure, *(cells.get(column, "") for column in ("cases", *models)))
    console = Console(file=file, highlight=False, width=None if file.isatty() else 200)
    console.print(f"\nBacktest from {protocol['start']} to {protocol['end']},")
    console.print(f"trained until {protocol['trained_until']}; ± is half a 95% interval.\n")
    console.print(table, "")
