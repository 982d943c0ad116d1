"""The one training loop."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from linkcast.errors import InputError, TrainingError
from linkcast.progress import Advance

_threads_lock = threading.Lock()
_threads_before: list[int] = []


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    learning_rate: float
    weight_decay: float


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: PyTorch finds no GPU here. Use --device cpu.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the initial weights of networks built inside, without disturbing the caller's own random numbers."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep torch to the calling thread, as `linkcast.parallel` expects. Results then do not depend on the cores."""
    with _threads_lock:
        _threads_before.append(_threads_before[0] if _threads_before else torch.get_num_threads())
        torch.get_num_threads()  # Makes torch set this thread up now, which would otherwise undo the next line.
        torch.set_num_threads(1)
    try:
        yield
    finally:
        with _threads_lock:
            torch.set_num_threads(_threads_before.pop())


@single_threaded()
@torch.enable_grad()
def train(
    network: nn.Module, loss: Callable[[Tensor], Tensor], examples: int, schedule: Schedule, seed: int, advance: Advance
) -> None:
    """Minimise `loss`, which is given the numbers of a batch of examples. The rate rises briefly, then falls to 0."""
    optimiser = torch.optim.AdamW(
        network.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
    batches = _shuffled_batches(examples, schedule.batch, torch.Generator().manual_seed(seed))
    network.train()
    for step in range(1, schedule.steps + 1):
        progress = step / (schedule.steps + 1)
        optimiser.param_groups[0]["lr"] = schedule.learning_rate * min(progress / 0.05, (1 - progress) / 0.95)
        optimiser.zero_grad()
        value = loss(next(batches))
        if not value.isfinite():
            raise TrainingError("Training diverged: the loss is not a number. Try a lower --set learning_rate=...")
        value.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        advance(1)
    network.eval()


def _shuffled_batches(examples: int, batch: int, generator: torch.Generator) -> Iterator[Tensor]:
    while True:
        yield from torch.randperm(examples, generator=generator).tensor_split(math.ceil(examples / batch))
