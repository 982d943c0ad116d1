"""Work is spread over cores in one way: whole pieces of it on plain threads, each piece single-threaded.

Kernels and torch release the GIL. Unlike OpenMP's workers these threads never spin, so a busy machine slows a job
only in proportion to the load.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREAD_NAME = "linkcast-worker"


def cores() -> int:
    if (chosen := os.environ.get("LINKCAST_THREADS", "")).isdecimal():
        return max(int(chosen), 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def workers() -> Iterator[Callable[[Callable[[Any], Any], list[Any]], Iterator[Any]]]:
    """A `map` over threads that are kept between calls. Inside a piece of work it is plain `map`."""
    if cores() < 2 or threading.current_thread().name.startswith(_THREAD_NAME):
        yield map
        return
    with ThreadPoolExecutor(cores(), _THREAD_NAME) as pool:
        yield lambda work, items: pool.map(work, items) if len(items) > 1 else map(work, items)


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    with workers() as side_by_side:
        yield from side_by_side(work, list(items))
