"""Work is spread over cores in one way: whole pieces of it on plain threads, each piece single-threaded.

Kernels and torch release the GIL. Unlike OpenMP's workers these threads never spin, so a busy machine slows a job
only in proportion to the load.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREAD_NAME = "linkcast-worker"


def cores() -> int:
    if (chosen := os.environ.get("LINKCAST_THREADS", "")).isdecimal():
        return max(int(chosen), 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`. Inside a piece of work it is `map`."""
    items = list(items)
    threads = min(cores(), len(items))
    if threads < 2 or threading.current_thread().name.startswith(_THREAD_NAME):
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads, _THREAD_NAME) as pool:
        yield from pool.map(work, items)
