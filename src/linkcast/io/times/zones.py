"""Times with a zone and without one. A column must not mix them, as the two may be hours out of step."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linkcast.arrays import Ints
from linkcast.data.calendar import Calendar
from linkcast.io.tables import Column
from linkcast.progress import counted, logger

_HOUR = r"(:\d\d|T\d+|\d \d\d)([.,]\d+)?\s*([AaPp][Mm])?\s*"
_ZONE = _HOUR + r"(Z|[-+]\d\d?(:?\d\d)?)$| (UTC|GMT)$"
_OFFSET = _HOUR + r"[-+][0:]*[1-9][\d:]*$"
_SAMPLED = 1000


def refuse_mixed_zones(column: Column) -> None:
    has_zone = pc.match_substring_regex(column.text(), _ZONE)
    if 0 < (zoned := pc.sum(has_zone).as_py()) < len(has_zone):
        is_odd_zoned = 2 * zoned < len(has_zone)
        odd, usual = (pc.index(has_zone, wanted).as_py() for wanted in (is_odd_zoned, not is_odd_zoned))
        raise column.error(
            odd,
            f"has {'a' if is_odd_zoned else 'no'} time zone, unlike {str(column.values[usual])[:60]!r}, so the two may "
            "be hours out of step. Give every time its zone, or write them all in one zone without it.",
        )


def has_zones(column: Column, format: str | None) -> bool:
    """Whether a column of dates tells instants, rather than what local clocks showed. They are never mixed."""
    if pa.types.is_timestamp(column.values.type):
        return column.values.type.tz is not None
    first = replace(column, values=column.values[:1])
    return "%z" in (format or "").lower() or bool(pc.any(pc.match_substring_regex(first.text(), _ZONE)).as_py())


def has_offsets(column: Column) -> bool:
    """Whether a column of times is text with offsets other than UTC's."""
    return column.is_text and bool(pc.any(pc.match_substring_regex(_sample(column).text(), _OFFSET)).as_py())


def require_zones(column: Column, format: str | None, zone: str) -> None:
    """For the times that are added to a log which has offsets. Numbers are Unix times, which need none."""
    first = replace(column, values=column.values[:1])
    if len(first.values) and not (first.is_number()[0].as_py() or has_zones(first, format)):
        raise column.error(
            0,
            "has no time zone, unlike the model's log, so the two may be hours out of step. "
            f'Give every time its zone, such as Z for UTC, or --timezone "{zone}" if they are in that one.',
        )


def instants(calendar: Calendar, column: Column, local: Ints) -> Ints:
    """When the zone's clocks showed each of a column's distinct values. A midnight is the start of its day."""
    ticks = calendar.instant(local)
    if not calendar.changes_clocks:
        return ticks
    has_hour = local % calendar.day != 0
    if (is_skipped := has_hour & (calendar.local(ticks) != local)).any():
        raise column.error(
            int(is_skipped.argmax()),
            f"never happened in {calendar.zone}, whose clocks went forward over it. Mend it. If the times are in "
            "another zone, write them with it, such as Z for UTC.",
        )
    if (is_repeated := has_hour & calendar.is_repeated(ticks)).any():
        rows = np.append(is_repeated, False)[column.codes]
        logger.warning(
            f"{column.table.place(int(rows.argmax()), column.name)}: the clocks of {calendar.zone} showed this time "
            f"twice, and it is taken as the first ({counted(int(rows.sum()), 'time')} in all). An offset settles it."
        )
    return ticks


def _sample(column: Column) -> Column:
    places = range(0, len(column.values), len(column.values) // _SAMPLED + 1)
    return replace(column, values=column.values.take(pa.array(places, pa.int64())))
