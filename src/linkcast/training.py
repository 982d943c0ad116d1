"""The one training loop."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, nn

from linkcast.arrays import Arrays
from linkcast.errors import InputError, TrainingError
from linkcast.parallel import workers
from linkcast.progress import Advance

Batch = TypeVar("Batch")

_threads_lock = threading.Lock()
_threads_before: list[int] = []
_this_thread = threading.local()


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    weight_decay: float
    largest_gradient: float | None = None


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: PyTorch finds no GPU here. Use --device cpu.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def weights_of(network: nn.Module) -> Arrays:
    return {name: tensor.numpy() for name, tensor in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Arrays) -> None:
    network.load_state_dict({name: torch.tensor(weights[name]) for name in network.state_dict()})
    network.eval()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed initial weights and dropout, without disturbing the caller's own random numbers."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep torch to the calling thread, as `linkcast.parallel` expects. Results then do not depend on the cores."""
    if getattr(_this_thread, "is_single", False):
        yield
        return
    with _threads_lock:
        _threads_before.append(_threads_before[0] if _threads_before else torch.get_num_threads())
        torch.get_num_threads()  # Makes torch set this thread up now, which would otherwise undo the next line.
        torch.set_num_threads(1)
    _this_thread.is_single = True
    try:
        yield
    finally:
        _this_thread.is_single = False
        with _threads_lock:
            torch.set_num_threads(_threads_before.pop())


@single_threaded()
@torch.enable_grad()
def train(
    network: nn.Module,
    loss: Callable[[Batch], Tensor],
    batches: Iterator[Batch] | Iterator[list[Batch]],
    schedule: Schedule,
    advance: Advance,
) -> None:
    """Minimise `loss` over the parameters that require gradients. The rate rises briefly, then falls to 0.

    A batch that is a list is split over the cores, and the losses of its parts add up.
    """
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(parameters, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True)

    @single_threaded()
    def gradients(part: Batch) -> tuple[Tensor | None, ...]:
        value = loss(part)
        if not value.isfinite():
            raise TrainingError("Training diverged: the loss is not a number. Try a lower --set learning_rate=...")
        return torch.autograd.grad(value, parameters, allow_unused=True)

    network.train()
    with workers() as side_by_side:
        for step in range(1, schedule.steps + 1):
            progress = step / (schedule.steps + 1)
            optimiser.param_groups[0]["lr"] = schedule.learning_rate * min(progress / 0.05, (1 - progress) / 0.95)
            batch = next(batches)
            parts = side_by_side(gradients, batch if isinstance(batch, list) else [batch])
            for parameter, first, *others in zip(parameters, *parts, strict=True):
                parameter.grad = None if first is None else sum(others, first).contiguous()
            if schedule.largest_gradient:
                nn.utils.clip_grad_norm_(parameters, schedule.largest_gradient, foreach=True)
            optimiser.step()
            advance(1)
    optimiser.zero_grad()
    network.eval()


def shuffled_batches(examples: int, batch: int, seed: int) -> Iterator[Tensor]:
    generator = torch.Generator().manual_seed(seed)
    while True:
        yield from torch.randperm(examples, generator=generator).tensor_split(math.ceil(examples / batch))
