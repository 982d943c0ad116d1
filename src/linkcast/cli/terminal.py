"""Notes and progress bars, on standard error."""

import logging
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from linkcast.progress import Advance, logger, shown_by

_WORTH_A_LINE = 1.0  # Seconds


def printable(text: str) -> str:
    """Text from users' files must not reach a terminal as escape sequences."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def _bar(label: str, total: int) -> Iterator[Advance]:
    started = time.perf_counter()
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as progress:
            task = progress.add_task(label, total=total)
            yield lambda done: progress.advance(task, done)
    else:
        yield lambda _: None
    if (seconds := time.perf_counter() - started) >= _WORTH_A_LINE:
        note(f"{label}: {seconds:.0f} s")


@contextmanager
def reporting() -> Iterator[None]:
    handler, level = _Notes(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with shown_by(_bar):
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
