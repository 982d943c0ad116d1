"""A small causal transformer over a source's latest partners, which gives the chance of each destination next."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from linkcast.arrays import Arrays, Floats, Ints, run_starts
from linkcast.index.history import History
from linkcast.index.lists import Lists
from linkcast.index.lookups import SENDING
from linkcast.nn.blocks import in_blocks
from linkcast.nn.training import load_weights, weights_of
from linkcast.nn.transformer import Decoder
from linkcast.retrieval.tables import rows_of

PREFIX = "encoder."
WIDTH, _LAYERS, _HEADS, _EXPANSION = 64, 2, 2, 2
_LISTS_AT_ONCE = 16
_NOMINATED = 192


class Network(nn.Module):
    """The last token stands for every node without one of its own."""

    def __init__(self, nodes: int, length: int) -> None:
        super().__init__()
        self.tokens, self.places = nn.Embedding(nodes + 1, WIDTH), nn.Embedding(length, WIDTH)
        self.biases = nn.Embedding(nodes + 1, 1)
        self.decoder = Decoder(_LAYERS, WIDTH, _HEADS, 0, _EXPANSION)
        for table in (self.tokens, self.places):
            nn.init.normal_(table.weight, std=0.02)

    def forward(self, tokens: Tensor, shown: Tensor | None = None) -> Tensor:
        """A state after each token. Rows are padded at the end, which no earlier token sees."""
        states = self.tokens(tokens) * math.sqrt(WIDTH) + self.places.weight
        states = states if shown is None else states * shown
        encoded: Tensor = self.decoder(states, torch.ones_like(tokens, dtype=torch.bool))[0]
        return encoded


@dataclass(frozen=True, eq=False)
class Encoder:
    nodes: Ints  # Of each token, or -1 for a forgotten one
    network: Network

    def to_arrays(self) -> Arrays:
        return {
            PREFIX + name: array.copy() for name, array in (weights_of(self.network) | {"nodes": self.nodes}).items()
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Encoder":
        own = {name.removeprefix(PREFIX): array for name, array in arrays.items() if name.startswith(PREFIX)}
        with torch.random.fork_rng([]):
            network = Network(len(own["nodes"]), len(own["places.weight"]))
        load_weights(network, own)
        return cls(own["nodes"], network)

    @property
    def length(self) -> int:
        return self.network.places.num_embeddings

    @cached_property
    def _tokens_of_nodes(self) -> Ints:
        rows = rows_of(self.nodes)
        return np.where(rows < 0, len(self.nodes), rows).astype(np.int64)

    def _tokens(self, nodes: Ints) -> Ints:
        return self._tokens_of_nodes[np.minimum(nodes, len(self._tokens_of_nodes) - 1)]

    def _read(self, history: History, asked: Lists) -> tuple[Ints, Ints]:
        """Each source's latest tokens, oldest first, and how many."""
        others, times, _ = history.walk(asked.src, SENDING, asked.time, self.length)
        is_new = np.zeros(others.size, bool)
        is_new[run_starts(np.arange(others.size) // self.length, others.ravel(), times.ravel())[:-1]] = True
        met = Lists.from_matrix(asked.src, asked.time, np.where(is_new.reshape(others.shape), others, -1))
        tokens = np.full(others.shape, len(self.nodes))
        tokens[met.owners, met.sizes[met.owners] - 1 - met.places] = self._tokens(met.dst)
        return tokens, met.sizes

    def _logits(self, tokens: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
        states = self.network(tokens)[torch.arange(len(tokens)), (sizes - 1).clamp(0)]
        return states, torch.addmm(self.network.biases.weight.T, states, self.network.tokens.weight.T)

    def nominees(self, history: History, asked: Lists) -> Ints:
        """For each source, the likeliest destinations, best first. Any may be -1."""

        def best(tokens: Tensor, sizes: Tensor) -> Tensor:
            return self._logits(tokens, sizes)[1].topk(min(_NOMINATED, len(self.nodes))).indices

        tokens, sizes = self._read(history, asked)
        return np.where(
            sizes[:, None] > 0, np.append(self.nodes, -1)[in_blocks(best, _LISTS_AT_ONCE, tokens, sizes)], -1
        )

    def inputs(self, history: History, lists: Lists) -> Floats:
        """For each destination: its chance, against an even one and against the best; and whether it has a token."""

        def summary(tokens: Tensor, sizes: Tensor) -> Tensor:
            states, logits = self._logits(tokens, sizes)
            return torch.column_stack([states, logits.logsumexp(1), logits.amax(1)])

        read, sizes = self._read(history, lists)
        rows, tokens = in_blocks(summary, _LISTS_AT_ONCE, read, sizes)[lists.owners], self._tokens(lists.dst)
        vectors, biases = (
            table.weight.detach().numpy()[tokens] for table in (self.network.tokens, self.network.biases)
        )
        logits = np.einsum("rw,rw->r", rows[:, :WIDTH], vectors) + biases[:, 0]
        lift, below_best = logits - rows[:, WIDTH] + math.log(len(self.nodes) + 1), logits - rows[:, WIDTH + 1]
        columns = np.logaddexp(lift + 4, 0), np.logaddexp(below_best + 4, 0), np.ones(len(logits))
        inputs: Floats = np.column_stack(columns) * ((tokens < len(self.nodes)) & (sizes[lists.owners] > 0))[:, None]
        return inputs
