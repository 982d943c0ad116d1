"""A mistyped year or a placeholder date would move a forecast to the wrong time, so it is refused."""

import numpy as np

from linkcast.data.clock import NANOSECONDS
from linkcast.data.reading import EventLog
from linkcast.errors import InputError

_MOST_STRAYS = 0.02  # Of all events. More than that are a log's second period, not a slip.


def refuse_strays(log: EventLog, fix: str, held: tuple[int, int, int] | None = None) -> None:
    """Refuse a few last events that follow a gap longer than a year and than all that came before.

    `held` is the number of events, the first time and the last time of a history that the log adds to.
    """
    clock = log.schema.clock
    if clock.kind == "number":
        return
    count, *ends = held or (0,)
    times = np.sort(np.append(log.events.time, np.array(ends, np.int64)))
    strays = max(int(_MOST_STRAYS * (count + len(log))), int(count + len(log) >= 20))
    tail = times[-strays - 1 :]
    year = 365 * NANOSECONDS["d"] * 10**clock.digits // NANOSECONDS[str(clock.unit)]
    is_gap = np.diff(tail) > np.maximum(tail[:-1] - times[0], year)
    is_gap &= tail[:-1] >= max(ends, default=times[0])
    if is_gap.any():
        before, stray = tail[is_gap.argmax() :][:2]
        place = log.place(int(np.argmax(log.events.time == stray)), log.schema.names[2])
        raise InputError(
            f"{place}: {clock.show(int(stray))} is long after the events before it, which end at "
            f"{clock.show(int(before))}. Mend the row, or {fix}"
        )
