"""Dates written as text. Day-first and month-first are told apart by the values, never by a guess."""

import datetime
import re
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from linkcast.errors import InputError
from linkcast.io.tables import Column
from linkcast.io.times.zones import refuse_mixed_zones

ISO = "ISO8601"
DAY_NUMBERS = "excel"  # As a spreadsheet stores dates
DIGIT_FORMATS = {"%Y%m%d": 8, "%Y%m%d%H": 10, "%Y%m%d%H%M": 12, "%Y%m%d%H%M%S": 14}

_PARSED_AT_ONCE = 500_000
_YEAR_FIRST = re.compile(r"\d{4}[-/.]\d{1,2}([-/.]\d{1,2}|$)|\d{8}T")
_NUMERIC_DAYS = [
    f"{a}{mark}{b}{mark}{year}" for a, b in (("%d", "%m"), ("%m", "%d")) for mark in "/-." for year in ("%Y", "%y")
]
_NAMED_DAYS = ["%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"]
_NAMED_DAYS += [f"{weekday}, {day}" for weekday in ("%a", "%A") for day in _NAMED_DAYS] + ["%d %b %y", "%d/%b/%Y"]
_YEAR_FIRST_DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日"]
_DAYS = _NUMERIC_DAYS + _NAMED_DAYS + _YEAR_FIRST_DAYS
_HOURS = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%I:%M%p"]
_TIMES_OF_DAY = ["", *(f"{gap}{hours}{zone}" for gap, hours, zone in product((" ", ", "), _HOURS, ("", "%z", " %z")))]
_NO_YEAR = re.compile(r"([A-Za-z]{3,9} +\d\d?|\d\d?[ -][A-Za-z]{3,9}|\d\d?[-/]\d\d?)(,? +\d\d?:[\d:.]+( ?[AP]M)?)?")
_YEARS_AHEAD = 5  # A year of two digits that would be further in the future may be of the last century.
_FIX = 'Mend it, or give the pattern, as in --time-format "%d/%m/%Y %H:%M".'
_YEAR_FIX = "so the events cannot be put in order. Add the year to each time in the file."


def parse_dates(column: Column, given: str | None, remembered: str | None) -> tuple[pd.DatetimeIndex, str]:
    """The column's distinct values, as UTC if they have no zone, and their format.

    A remembered format settles the order of day and month.
    """
    if given and given not in (ISO, DAY_NUMBERS):
        _refuse_partial_format(given)
    dates, pattern = _read(column, given, remembered)
    if pattern == ISO:
        _refuse_partial_dates(column)
    if pattern not in (DAY_NUMBERS, *DIGIT_FORMATS):
        refuse_mixed_zones(column)
    if "%y" in pattern and dates.max().year > datetime.date.today().year + _YEARS_AHEAD:
        year = dates.max().year
        problem = f"could be in {year - 100} or in {year}. Write all the column's years with four digits."
        raise column.error(int(dates.argmax()), problem)
    return dates, pattern


def has_date_type(column: Column) -> bool:
    """Whether the source itself typed the column as dates, so that there is no text to parse."""
    return bool(pa.types.is_timestamp(column.values.type) or pa.types.is_date(column.values.type))


def typed_dates(column: Column) -> pd.DatetimeIndex:
    """The distinct values, in UTC, of a column that `has_date_type`."""
    dates: pd.DatetimeIndex = pd.to_datetime(pd.Index(column.values.to_pandas(date_as_object=False)), utc=True)
    return dates


def possible_readings(column: Column) -> list[pd.DatetimeIndex]:
    """The distinct values under each spelling that fits the first, with gaps where it does not fit."""
    text = _text(column)
    if _is_iso(text):
        return [_parse(text, ISO)]
    return [dates for dates, _ in filter(None, (_read_as(text, day) for day in _DAYS))]


def _refuse_partial_format(pattern: str) -> None:
    """What a pattern leaves out would be filled in with 1900 and January."""
    parts = set(re.findall("%(.)", pattern))
    if not parts:
        raise InputError(f'--time-format {pattern!r} is not a pattern, such as "%d/%m/%Y %H:%M".')
    if not parts & set("YyGcx"):
        raise InputError(f"--time-format {pattern!r} has no year, {_YEAR_FIX}")
    if "d" in parts and not parts & set("mbB"):
        raise InputError(f"--time-format {pattern!r} has a day but no month. The month is %m, and the minute is %M.")


def _refuse_partial_dates(column: Column) -> None:
    """ISO 8601 allows 2024 and 2024-05. Among finer dates they would pass for the first day of that period."""
    text = column.text()
    lengths = pc.binary_length(pc.ascii_trim_whitespace(text)).to_numpy()
    if lengths.min() > len("2024-05"):
        return
    parts = np.digitize(lengths, [len("2024"), len("2024-05")], right=True)
    if (is_partial := parts < parts.max()).any():
        first, example = int(is_partial.argmax()), text[int(parts.argmax())].as_py()
        lacks = ("month", "day")[parts[first]]
        raise column.error(first, f"has no {lacks}, unlike {example!r}. Write the whole date, or remove the row.")


def _text(column: Column) -> "pd.Index[str]":
    text: pd.Index[str] = pd.Index(column.text().to_pandas())
    if text.str.endswith((" UTC", " GMT")).any():
        text = text.str.removesuffix(" UTC").str.removesuffix(" GMT")
    return text


def _is_iso(text: "pd.Index[str]") -> bool:
    return bool(_YEAR_FIRST.match(text[0])) and not _parse(text[:1], ISO).hasnans


def _read(column: Column, given: str | None, remembered: str | None) -> tuple[pd.DatetimeIndex, str]:
    text = _text(column)
    if given == DAY_NUMBERS or (remembered == DAY_NUMBERS and column.is_number()[0].as_py()):
        days = column.floats().to_numpy(zero_copy_only=False)
        seconds = np.where(np.abs(days) < 3e6, np.round(days * 86_400), np.nan)
        dates = pd.to_datetime(seconds, unit="s", origin="1899-12-30", utc=True)
        return _complete(column, dates, "is not a spreadsheet's number for a day."), DAY_NUMBERS
    if given:
        try:
            dates = _parse(text, given)
        except (ValueError, re.error) as error:
            raise column.error(0, f"cannot be read with the time format {given!r}: {error}") from None
        return _complete(column, dates, f"is not a date in the format {given!r}."), given
    if remembered and remembered != ISO and not (dates := _parse(text, remembered)).hasnans:
        return dates, remembered
    if remembered in DIGIT_FORMATS and not dates.isna().all():
        return _complete(column, dates, f"is not a date like the others ({remembered}). Mend it."), remembered
    if _is_iso(text):
        return _complete(column, _parse(text, ISO), f"is not a date like the first, {text[0]!r}. {_FIX}"), ISO

    days = _DAYS
    if remembered and remembered.startswith(("%d", "%m")):
        days = [day for day in days if day not in _NUMERIC_DAYS or day[:2] == remembered[:2]]
    readings = sorted(filter(None, (_read_as(text, day) for day in days)), key=lambda found: np.sum(found[0].isna()))
    if not readings:
        if _NO_YEAR.fullmatch(text[0]):
            raise column.error(0, f"has no year, {_YEAR_FIX}")
        earlier = f" like those the model was fitted on ({remembered})" if remembered else ""
        raise column.error(0, f"is not a number or a date{earlier}. {_FIX}")
    dates, pattern = readings[0]
    _complete(column, dates, f"is not a date like the others ({pattern}). {_FIX}")
    for rival, rival_pattern in readings[1:]:
        if not rival.hasnans and (differs := rival != dates).any():
            raise column.error(
                int(differs.argmax()),
                f'could be day-first or month-first. Give --time-format "{pattern}" or "{rival_pattern}".',
            )
    if not remembered and (short := re.match(r"%[dm](.)%[dm].%y", pattern)):
        # Nearly any 13/01/24 could be year-first too, so ask only if that would make the log more compact.
        year_first = _read_as(text, short[1].join(["%y", "%m", "%d"]))
        if year_first and not year_first[0].hasnans and _extent(year_first[0]) < _extent(dates):
            raise column.error(0, f'could start with the year. Give --time-format "{year_first[1]}" or "{pattern}".')
    return dates, pattern


def _extent(dates: pd.DatetimeIndex) -> pd.Timedelta:
    return dates.max() - dates.min()


def _parse(text: "pd.Index[str]", pattern: str) -> pd.DatetimeIndex:
    if len(text) > _PARSED_AT_ONCE:  # pandas makes a Python object of each.
        first, *others = (
            _parse(text[at : at + _PARSED_AT_ONCE], pattern) for at in range(0, len(text), _PARSED_AT_ONCE)
        )
        return pd.DatetimeIndex(first.append(others))
    if pattern in DIGIT_FORMATS:  # pandas would take 2024113 too, and saves a column with a gap as 20240113.0.
        text = text.str.removesuffix(".0")
        text = text.where(text.str.len() == DIGIT_FORMATS[pattern])
    # pandas reads "now" and "today" as the present moment under any format.
    return pd.to_datetime(text.where(~text.isin(["now", "today"])), format=pattern, utc=True, errors="coerce")


def _read_as(text: "pd.Index[str]", day: str) -> tuple[pd.DatetimeIndex, str] | None:
    """Read with one spelling of the day. The time of day may vary: spreadsheets leave out midnight and zero seconds."""
    if pd.to_datetime(text[:1], format=day, exact=False, errors="coerce").hasnans:  # Spares trying each time of day
        return None
    dates = np.full(len(text), np.datetime64("NaT"), "datetime64[us]")
    patterns = []
    while (unread := np.flatnonzero(np.isnat(dates))).size:
        example = text[unread[:1]]
        times = _TIMES_OF_DAY[1:] if ":" in example[0] else [""]
        pattern = next((day + time for time in times if not _parse(example, day + time).hasnans), None)
        if pattern is None:
            break
        parsed = _parse(text[unread], pattern).tz_localize(None).to_numpy()
        dates = dates.astype(np.promote_types(dates.dtype, parsed.dtype))
        dates[unread] = parsed
        patterns.append(pattern)
    return (pd.DatetimeIndex(dates, tz="UTC"), patterns[0]) if patterns else None


def _complete(column: Column, dates: pd.DatetimeIndex, problem: str) -> pd.DatetimeIndex:
    if dates.hasnans:
        raise column.error(int(dates.isna().argmax()), problem)
    return dates
