"""What the temporal peers share: batches of 200 in order of time, each event set against one random destination."""

import time
from collections.abc import Iterator

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from benchmarks.streams import BATCH, Stream, batch_means


def batches(start: int, stop: int) -> list[slice]:
    return [slice(at, min(at + BATCH, stop)) for at in range(start, stop, BATCH)]


class Peer(nn.Module):
    """A subclass gives `build`, `reset`, `observe` and `logits`."""

    stops_mid_epoch = False  # Whether it is so slow that it is judged before an epoch is over
    ranked_events = BATCH * 15

    def __init__(self, stream: Stream, learning_rate: float, seed: int, device: str = "cpu"):
        super().__init__()
        torch.manual_seed(seed)
        events, self.stream, self.nodes = stream.events, stream, len(stream.history.nodes)
        seconds = (events.time - events.time[0]) // 10**stream.training.schema.clock.digits
        self.src, self.dst, self.time = (torch.tensor(column).long() for column in (events.src, events.dst, seconds))
        self.messages = torch.tensor(events.features) if events.features.size else torch.zeros(len(events), 1)
        for name in ("src", "dst", "time", "messages"):
            setattr(self, name, getattr(self, name).to(device))
        self.build(self.messages.shape[1])
        self.to(device)
        self.optimiser = torch.optim.Adam(self.parameters(), learning_rate, fused=True)
        self.seen = 0  # The events that its state holds

    def move_to(self, event: int) -> None:
        """Bring the state to just before an event, without learning."""
        if event < self.seen:
            self.reset()
            self.seen = 0
        with torch.no_grad():
            for rows in batches(self.seen, event):
                self.observe(rows)
        self.seen = event

    def steps(self) -> Iterator[tuple[float, int, bool]]:
        """Train without end. After each batch: the seconds and events so far, and whether an epoch has ended."""
        end, seconds, events = len(self.stream.training.events), 0.0, 0
        pool = self.dst[:end].unique()
        while True:
            for rows in batches(0, end):
                self.train()
                self.move_to(rows.start)  # Undoes any judging, and is not counted.
                started = time.perf_counter()
                rivals = pool[torch.randint(len(pool), (rows.stop - rows.start,), device=pool.device)]
                true, false = self.logits(rows, torch.stack([self.dst[rows], rivals]))
                self.learn(rows, functional.softplus(-true).mean() + functional.softplus(false).mean())
                true.sum().item()  # Waits for a GPU, as the examples do by reading the loss.
                self.seen, seconds, events = rows.stop, seconds + time.perf_counter() - started, events + len(true)
                yield seconds, events, rows.stop == end

    def learn(self, rows: slice, loss: torch.Tensor) -> None:
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        self.observe(rows)

    @torch.no_grad()
    def figures(self, judged: list[slice]) -> dict[str, float]:
        self.eval()
        scores, rivals = [], torch.tensor(self.stream.rivals).to(self.dst)
        for rows in judged:
            self.move_to(rows.start)
            scores.append(self.logits(rows, torch.stack([self.dst[rows], rivals[rows]])).cpu().numpy())
        return batch_means(*np.hstack(scores))

    @torch.no_grad()
    def ranking(self, start: int, events: int, at_once: int) -> tuple[float, np.ndarray]:
        """The seconds to score all destinations for some events, and the scores."""
        self.eval()
        self.move_to(start)
        pool, scores, started = self.dst.unique(), [], time.perf_counter()
        for rows in batches(start, start + events):
            self.move_to(rows.start)
            for at in range(rows.start, rows.stop, at_once):
                scores.append(self.scores_of_all(slice(at, min(at + at_once, rows.stop)), pool).numpy())
        return time.perf_counter() - started, np.vstack(scores)


class TgmNeighbours:
    """tgm-lib's sampler of each node's latest events. Its hook looks up and remembers in one call; this parts them."""

    def __init__(self, peer: Peer, count: int):
        from tgm import DGraph
        from tgm.data import DGData
        from tgm.hooks import RecencyNeighborHook

        self.graph = DGraph(DGData.from_raw(peer.time, torch.stack([peer.src, peer.dst], 1).int(), peer.messages))
        self.hook, self.count = RecencyNeighborHook(peer.nodes, [count], ["edge_src"], ["edge_time"]), count
        self.hook._initialize_nbr_feats_if_needed(self.graph)

    def of(self, nodes: torch.Tensor, times: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        others, met, messages = self.hook._get_recency_neighbors(nodes.int(), times, self.count)
        return others.long(), met, messages

    def insert(self, rows: slice) -> None:
        self.hook._update(self.graph.slice_events(rows.start, rows.stop).materialize())
