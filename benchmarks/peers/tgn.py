"""TGN as torch-geometric and tgm-lib ship it, with their examples' sizes: 100 wide and 10 neighbours."""

import torch
from torch import nn

from benchmarks.peers.temporal import Peer, TgmNeighbours

WIDTH, NEIGHBOURS = 100, 10


class Tgn(Peer):
    """A subclass gives the library's memory and attention, and its way of finding neighbours."""

    def build(self, message_width):
        self.build_encoder(message_width)
        self.ends, self.last = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(2)), nn.Linear(WIDTH, 1)

    def _ends(self, rows, destinations):
        """Each distinct node is embedded once."""
        asked, places = torch.cat([self.src[rows], destinations.flatten()]).unique(return_inverse=True)
        states, count = self.embed(asked, self.time[rows.start]), rows.stop - rows.start
        return self.ends[0](states[places[:count]]), self.ends[1](states[places[count:].view_as(destinations)])

    def logits(self, rows, destinations):
        return self.last(torch.add(*self._ends(rows, destinations)).relu())[..., 0]

    def scores_of_all(self, rows, pool):
        sources, destinations = self._ends(rows, pool)
        return torch.cat([self.last((some[:, None] + destinations).relu_())[..., 0] for some in sources.split(8)])

    def learn(self, rows, loss):
        self.observe(rows)  # The examples update the memory before the backward pass.
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        self.memory.detach()

    def remember(self, rows):
        self.memory.update_state(self.src[rows], self.dst[rows], self.time[rows], self.messages[rows])


class GeometricTgn(Tgn):
    def build_encoder(self, message_width):
        from torch_geometric.nn import TGNMemory, TransformerConv
        from torch_geometric.nn.models.tgn import IdentityMessage, LastAggregator, LastNeighborLoader

        message = IdentityMessage(message_width, WIDTH, WIDTH)
        self.memory = TGNMemory(self.nodes, message_width, WIDTH, WIDTH, message, LastAggregator())
        self.attention = TransformerConv(WIDTH, WIDTH // 2, heads=2, dropout=0.1, edge_dim=message_width + WIDTH)
        self.neighbours = LastNeighborLoader(self.nodes, NEIGHBOURS, self.src.device)

    def reset(self):
        self.memory.reset_state()
        self.neighbours.reset_state()

    def observe(self, rows):
        self.remember(rows)
        self.neighbours.insert(self.src[rows], self.dst[rows])

    def embed(self, asked, time):
        nodes, edges, events = self.neighbours(asked)
        states, updated = self.memory(nodes)
        ages = self.memory.time_enc((updated[edges[0]] - self.time[events]).float())
        states = self.attention(states, edges, torch.cat([ages, self.messages[events]], 1))
        return states[torch.searchsorted(nodes, asked)]


class TgmTgn(Tgn):
    def build_encoder(self, message_width):
        from tgm.nn.encoder.tgn import GraphAttentionEmbedding, IdentityMessage, LastAggregator, TGNMemory

        message = IdentityMessage(message_width, WIDTH, WIDTH)
        self.memory = TGNMemory(self.nodes, message_width, WIDTH, WIDTH, message, LastAggregator())
        self.attention = GraphAttentionEmbedding(WIDTH, WIDTH, message_width, self.memory.time_enc)
        self.neighbours = TgmNeighbours(self, NEIGHBOURS)

    def reset(self):
        self.memory.reset_state()
        self.neighbours.hook.reset_state()

    def observe(self, rows):
        self.remember(rows)
        self.neighbours.insert(rows)

    def embed(self, asked, time):
        others, times, messages = self.neighbours.of(asked, time.repeat(len(asked)))
        present = others >= 0
        nodes = torch.cat([asked, others[present]]).unique()
        edges = torch.searchsorted(nodes, torch.stack([others[present], asked[:, None].expand_as(others)[present]]))
        states = self.attention(*self.memory(nodes), edges, times[present], messages[present])
        return states[torch.searchsorted(nodes, asked)]
