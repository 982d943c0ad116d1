"""Which zone a log is in: the one that the user names, or the one that its times show."""

import difflib
import re
import zoneinfo
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from linkcast.data.calendar import OFFSET, SECONDS_IN_DAY, UTC, Calendar
from linkcast.data.clock import Clock
from linkcast.errors import InputError
from linkcast.io.tables import Column
from linkcast.io.times.dates import possible_readings
from linkcast.io.times.placeholders import Spellings
from linkcast.io.times.zones import has_offsets
from linkcast.progress import logger

_NAMES_OF_UTC = r"(etc/)?(utc|uct|gmt[-+]?0?|universal|zulu|greenwich)|z|[-+]00:00"
# Many zones change their clocks alike. One stands for each of the common rules.
_CHANGING_ZONES = [
    *("Europe/London", "Europe/Berlin", "Europe/Athens", "Asia/Jerusalem", "Africa/Cairo"),
    *("America/St_Johns", "America/Halifax", "America/New_York", "America/Chicago", "America/Denver"),
    *("America/Los_Angeles", "America/Anchorage", "America/Mexico_City", "America/Sao_Paulo", "America/Santiago"),
    *("Australia/Adelaide", "Australia/Sydney", "Pacific/Auckland"),
]
_MINUTES = r"(\d:)\d\d(?::\d\d(?:[.,]\d+)?)?(\s*(?:[AaPp][Mm])?\s*[-+Z])"
_WRITTEN_OFFSET = r"([-+])(\d\d?):?(\d\d)?$"


def zone_named(name: object) -> str:
    """The usual spelling of a zone's name, or of an offset such as +05:30."""
    text = str(name).strip()
    if re.fullmatch(_NAMES_OF_UTC, text, re.IGNORECASE):
        return UTC
    if re.fullmatch(OFFSET, text):
        return text
    zones, wanted = _zones(), text.casefold().replace(" ", "_")
    if wanted in zones:
        return zones[wanted]
    cities = {key.rpartition("/")[2]: zone for key, zone in zones.items() if "/" in key and not key.startswith("etc/")}
    close = difflib.get_close_matches(wanted.rpartition("/")[2], cities, 1, 0.8)
    fix = f"Did you mean {cities[close[0]]}?" if close else "Give a name such as Europe/Berlin, or an offset: +05:30."
    raise InputError(f"--timezone {text[:60]!r} is not a time zone. {fix}")


@cache
def _zones() -> dict[str, str]:
    """Without `localtime`, which would mean another zone on another machine."""
    return {zone.casefold(): zone for zone in sorted(zoneinfo.available_timezones() - {"localtime", "Factory"})}


def require_in_zone(clock: Clock, named: str | None) -> None:
    if named and not clock.timezone:
        raise InputError("--timezone is for dates and Unix times, and this log holds plain numbers. Leave it out.")
    if named not in (None, clock.timezone):
        raise InputError(
            f'--timezone "{named}" differs from the model\'s zone, {clock.timezone}, which only a new fit can change. '
            "Leave it out, and write times of another zone with their offsets."
        )


def own_zone(column: Column) -> str | None:
    """The zone of a typed column, or one that has the offsets of a column of text. None for UTC, and if none does."""
    if pa.types.is_timestamp(column.values.type) and column.values.type.tz:
        with suppress(InputError):
            return None if (named := zone_named(column.values.type.tz)) == UTC else named
    if not has_offsets(column):
        return None
    zone = _zone_of_offsets(column)
    found = f"are those of {zone}, so days follow that zone" if zone else "fit no one zone, so days follow UTC"
    logger.info(f"{column.table.name}: the times' offsets {found}. Give --timezone to name another.")
    return zone


def _zone_of_offsets(column: Column) -> str | None:
    """Judged by every distinct hour, as a sample would depend on the order of the rows."""
    hours = replace(column, values=pc.unique(pc.replace_substring_regex(column.text(), _MINUTES, r"\100\2")))
    hours = replace(hours, codes=np.arange(len(hours.values)))
    hours = replace(hours, values=hours.values.filter(~Spellings.of(hours, None).suspects))
    written = pd.Series(hours.values.to_pandas()).str.extract(_WRITTEN_OFFSET)
    sizes = written[[1, 2]].astype(float).fillna(0).to_numpy() @ [3600, 60]
    offsets = np.where(written[0] == "-", -sizes, sizes).astype(np.int64)
    for dates in possible_readings(hours) if len(hours.values) else []:
        if 2 * len(dates.dropna()) <= len(dates):
            continue
        seconds, own = dates.dropna().to_numpy("datetime64[s]").view(np.int64), offsets[dates.notna()]
        if (own == own[0]).all():
            whole, minutes = divmod(abs(own[0]) // 60, 60)
            return f"{'-' if own[0] < 0 else '+'}{whole:02}:{minutes:02}" if own[0] else None
        for zone in _CHANGING_ZONES:
            if (Calendar(SECONDS_IN_DAY, zone).local(seconds) == seconds + own).all():
                return zone
    return None
