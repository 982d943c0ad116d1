"""A small causal transformer over a source's latest partners, which gives the chance of each destination next."""

import math
import threading
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from linkcast.arrays import Arrays, Bools, Floats, Ints, run_starts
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
    _last: threading.local = field(default_factory=threading.local, init=False)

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

    def _encode(self, tokens: Tensor, sizes: Tensor) -> Tensor:
        """For each row: its last state; the log of its total, and its best logit; and its best tokens."""
        states = self.network(tokens)[torch.arange(len(tokens)), (sizes - 1).clamp(0)]
        logits = torch.addmm(self.network.biases.weight.T, states, self.network.tokens.weight.T)
        best = logits.topk(min(_NOMINATED, logits.shape[1]))
        return torch.column_stack([states, logits.logsumexp(1), best.values[:, 0], best.indices])

    def _encoded(self, history: History, asked: Lists) -> tuple[Floats, Bools]:
        """With whether each source has a sequence. A thread asks for nominees and then for their inputs."""
        read, last = np.column_stack(self._read(history, asked)), vars(self._last)
        if not np.array_equal(last.get("read", ()), read):
            last.update(rows=in_blocks(self._encode, _LISTS_AT_ONCE, read[:, :-1], read[:, -1]), read=read)
        return last["rows"], read[:, -1] > 0

    def nominees(self, history: History, asked: Lists) -> Ints:
        """For each source, the likeliest destinations, best first. Any may be -1."""
        rows, has_sequence = self._encoded(history, asked)
        return np.where(has_sequence[:, None], np.append(self.nodes, -1)[rows[:, WIDTH + 2 :].astype(int)], -1)

    def inputs(self, history: History, lists: Lists) -> Floats:
        """For each destination: its chance, against an even one and against the best; and whether it has a token."""
        encoded, has_sequence = self._encoded(history, lists)
        rows, tokens = encoded[lists.owners, : WIDTH + 2], self._tokens(lists.dst)
        vectors, biases = (
            table.weight.detach().numpy()[tokens] for table in (self.network.tokens, self.network.biases)
        )
        logits = np.einsum("rw,rw->r", rows[:, :WIDTH], vectors) + biases[:, 0]
        lift, below_best = logits - rows[:, WIDTH] + math.log(len(self.nodes) + 1), logits - rows[:, WIDTH + 1]
        columns = np.logaddexp(lift + 4, 0), np.logaddexp(below_best + 4, 0), np.ones(len(logits))
        inputs: Floats = np.column_stack(columns) * ((tokens < len(self.nodes)) & has_sequence[lists.owners])[:, None]
        return inputs
