"""TGN as torch-geometric and tgm-lib ship it, with their examples' sizes: 100 wide, 10 neighbours, batches of 200."""

import time

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from benchmarks.streams import BATCH, Stream, batch_means

WIDTH, NEIGHBOURS = 100, 10


class Tgn(nn.Module):
    """A subclass gives the library's memory and attention, and its way of finding neighbours."""

    def __init__(self, stream: Stream, learning_rate: float, seed: int):
        super().__init__()
        torch.manual_seed(seed)
        events, self.stream, self.nodes = stream.events, stream, len(stream.history.nodes)
        seconds = (events.time - events.time[0]) // 10**stream.training.schema.clock.digits
        self.src, self.dst, self.time = (torch.tensor(column).long() for column in (events.src, events.dst, seconds))
        self.messages = torch.tensor(events.features) if events.features.size else torch.zeros(len(events), 1)
        self.build(self.messages.shape[1])
        self.ends, self.last = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(2)), nn.Linear(WIDTH, 1)
        self.optimiser = torch.optim.Adam(self.parameters(), learning_rate)

    def logits(self, sources, destinations):
        return self.last((self.ends[0](sources) + self.ends[1](destinations)).relu())[..., 0]

    def train_epoch(self) -> float:
        """Its seconds."""
        started, end = time.perf_counter(), len(self.stream.training.events)
        self.train()
        self.reset()
        pool = self.dst[:end].unique()
        for rows in _batches(0, end):
            rivals = pool[torch.randint(len(pool), (rows.stop - rows.start,))]
            sources, *destinations = self.step(rows, rivals)
            true, false = self.logits(sources, torch.stack(destinations))
            self.optimiser.zero_grad()
            (functional.softplus(-true).mean() + functional.softplus(false).mean()).backward()
            self.optimiser.step()
            self.memory.detach()
        return time.perf_counter() - started

    @torch.no_grad()
    def figures(self) -> dict[str, float]:
        """Straight after an epoch, whose memory it carries on."""
        self.eval()
        start, stop, _ = self.stream.judged.indices(len(self.src))
        scores, rivals = [], torch.tensor(self.stream.rivals).long()
        for rows in [*_batches(len(self.stream.training.events), start), *_batches(start, stop)]:
            sources, *destinations = self.step(rows, rivals[rows])
            if rows.start >= start:
                scores.append(self.logits(sources, torch.stack(destinations)).numpy())
        return batch_means(*np.hstack(scores))

    def remember(self, rows):
        self.memory.update_state(self.src[rows], self.dst[rows], self.time[rows], self.messages[rows])


def _batches(start, stop):
    return [slice(at, min(at + BATCH, stop)) for at in range(start, stop, BATCH)]


class GeometricTgn(Tgn):
    def build(self, message_width):
        from torch_geometric.nn import TGNMemory, TransformerConv
        from torch_geometric.nn.models.tgn import IdentityMessage, LastAggregator, LastNeighborLoader

        message = IdentityMessage(message_width, WIDTH, WIDTH)
        self.memory = TGNMemory(self.nodes, message_width, WIDTH, WIDTH, message, LastAggregator())
        self.attention = TransformerConv(WIDTH, WIDTH // 2, heads=2, dropout=0.1, edge_dim=message_width + WIDTH)
        self.neighbours = LastNeighborLoader(self.nodes, NEIGHBOURS)

    def reset(self):
        self.memory.reset_state()
        self.neighbours.reset_state()

    def step(self, rows, rivals):
        """The states of the sources, destinations and rivals before the batch, which is then remembered."""
        asked = torch.stack([self.src[rows], self.dst[rows], rivals])
        nodes, edges, events = self.neighbours(asked.unique())
        states, updated = self.memory(nodes)
        ages = self.memory.time_enc((updated[edges[0]] - self.time[events]).float())
        states = self.attention(states, edges, torch.cat([ages, self.messages[events]], 1))
        self.remember(rows)
        self.neighbours.insert(self.src[rows], self.dst[rows])
        return states[torch.searchsorted(nodes, asked)]


class TgmTgn(Tgn):
    def build(self, message_width):
        from tgm import DGraph
        from tgm.data import DGData
        from tgm.hooks import RecencyNeighborHook
        from tgm.nn.encoder.tgn import GraphAttentionEmbedding, IdentityMessage, LastAggregator, TGNMemory

        message = IdentityMessage(message_width, WIDTH, WIDTH)
        self.memory = TGNMemory(self.nodes, message_width, WIDTH, WIDTH, message, LastAggregator())
        self.attention = GraphAttentionEmbedding(WIDTH, WIDTH, message_width, self.memory.time_enc)
        self.graph = DGraph(DGData.from_raw(self.time, torch.stack([self.src, self.dst], 1).int(), self.messages))
        keys = ["edge_src", "edge_dst", "neg"], ["edge_time", "edge_time", "neg_time"]
        self.neighbours = RecencyNeighborHook(self.nodes, [NEIGHBOURS], *keys)

    def reset(self):
        self.memory.reset_state()
        self.neighbours.reset_state()

    def step(self, rows, rivals):
        view = self.graph.slice_events(rows.start, rows.stop)
        batch = view.materialize()
        batch.neg, batch.neg_time = rivals.int(), batch.edge_time
        batch = self.neighbours(view, batch)
        asked, others = torch.stack([self.src[rows], self.dst[rows], rivals]), batch.nbr_nids[0].long()
        present = others >= 0
        nodes = torch.cat([asked.flatten(), others[present]]).unique()
        edges = torch.stack([others[present], asked.view(-1, 1).expand_as(others)[present]])
        edges = torch.searchsorted(nodes, edges)
        times, messages = batch.nbr_edge_time[0][present], batch.nbr_edge_x[0][present]
        states = self.attention(*self.memory(nodes), edges, times, messages)
        self.remember(rows)
        return states[torch.searchsorted(nodes, asked)]


LIBRARIES = {"torch-geometric": GeometricTgn, "tgm-lib": TgmTgn}
