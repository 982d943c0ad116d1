"""Several workers on one job, as started by `torchrun`. Outside `distributed` there is one, and nothing here acts."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from linkcast.errors import ClusterError

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor
    from torch._C._distributed_c10d import Store

_PATIENCE = timedelta(hours=24)  # A worker that has finished its share waits for the slowest.
_place: ContextVar[tuple[int, int]] = ContextVar("place", default=(0, 1))


def is_launched() -> bool:
    return all(name in os.environ for name in ("RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"))


def rank() -> int:
    return _place.get()[0]


def size() -> int:
    return _place.get()[1]


@contextmanager
def distributed() -> Iterator[None]:
    """Share the work of `fit`, `refit`, `predict_to` and `score_to` among the workers that `torchrun` started.

    Every worker must make the same calls inside it. In a process that was started alone, it does nothing.

    Returns:
        A context manager.

    Example:
        >>> with linkcast.distributed():
        ...     linkcast.load("orders.model").predict_to("top.parquet")
    """
    import torch
    import torch.distributed as peers

    is_ours = is_launched() and not peers.is_initialized()
    if is_ours:
        # The optimiser imports this. Any later, its default arguments keep the group, whose threads can abort the exit.
        import torch.distributed.nn

        store, own, count = next(peers.rendezvous("env://"))  # type: ignore[attr-defined]
        store = peers.PrefixStore(_fresh_prefix(store, own, count), store)  # type: ignore[attr-defined]
        backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() and peers.is_nccl_available() else "gloo"
        peers.init_process_group(backend, store=store, rank=own, world_size=count, timeout=_PATIENCE)
    token = _place.set((peers.get_rank(), peers.get_world_size()) if peers.is_initialized() else (0, 1))
    try:
        yield
    finally:
        _place.reset(token)
        if is_ours:
            peers.destroy_process_group()


def _fresh_prefix(store: "Store", own: int, count: int) -> str:
    """A name that all living workers agree on, and that no earlier group has used.

    torchrun keeps its store over restarts, with the addresses of the workers that died, and gives attempts no common
    number: each machine counts only its own failures. So every worker draws a new ticket, and the first worker answers
    all tickets, of the living and the dead, with a name of its own until everyone has taken that up.
    """
    if own:
        prefix = store.get(f"linkcast/ticket/{store.add('linkcast/tickets', 1)}").decode()
        store.add(f"{prefix}/joined", 1)
        return prefix
    prefix, answered = f"linkcast/{uuid.uuid4().hex}", 0
    deadline = time.monotonic() + store.timeout.total_seconds()  # type: ignore[attr-defined]
    while (missing := count - 1 - store.add(f"{prefix}/joined", 0)) > 0:
        if time.monotonic() > deadline:
            raise ClusterError(f"{missing} of the {count} workers did not join. Their own output says why.")
        drawn = store.add("linkcast/tickets", 0)
        for ticket in range(answered + 1, drawn + 1):
            store.set(f"linkcast/ticket/{ticket}", prefix)
        answered = drawn
        time.sleep(0.01)
    return prefix


def add_up(values: "Tensor | NDArray[Any]") -> None:
    """Replace each worker's values by their sum over all workers."""
    if size() == 1:
        return
    import torch
    import torch.distributed as peers

    try:
        peers.all_reduce(torch.as_tensor(values))
    except RuntimeError as error:
        raise ClusterError("Another worker has stopped, so this one does too. Its own output says why.") from error


def everyones(number: int) -> list[int]:
    """The number that each worker gives. None goes on until all have got here."""
    import numpy as np

    numbers = np.zeros(size(), np.int64)
    numbers[rank()] = number
    add_up(numbers)
    return [int(one) for one in numbers]


def agreed(decision: bool) -> bool:
    """The first worker's, as unlike processors may round a close call differently."""
    return bool(everyones(decision)[0])


def wait_for_all() -> None:
    everyones(0)


def require_alone(what: str) -> None:
    if size() > 1:
        raise ClusterError(f"Several workers cannot share {what}. Do that in one process, without torchrun.")


def require_same(fingerprint: bytes, what: str) -> None:
    if len(set(everyones(int.from_bytes(fingerprint[:7])))) > 1:
        raise ClusterError(f"The workers do not all have the same {what}. Give each the same files and options.")
