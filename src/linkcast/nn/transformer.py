"""A pre-norm transformer in the manner of GPT-2, with a key/value cache."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from linkcast.nn.attention import attention


@dataclass(frozen=True)
class Cache:
    """What a decoder keeps of the tokens so far."""

    present: Tensor  # row, token: False for padding
    layers: list[tuple[Tensor, Tensor]]  # Keys and values: row, head, token, channel

    def rows(self, chosen: Tensor) -> "Cache":
        return Cache(self.present[chosen], [(keys[chosen], values[chosen]) for keys, values in self.layers])


class Block(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float, expansion: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm, self.feed_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.into_heads, self.from_heads = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feed = nn.Sequential(nn.Linear(width, expansion * width), nn.GELU(), nn.Linear(expansion * width, width))
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, states: Tensor, visible: Tensor, earlier: tuple[Tensor, Tensor] | None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        heads = self.into_heads(self.attention_norm(states)).unflatten(-1, (3, self.heads, -1))
        queries, keys, values = heads.permute(2, 0, 3, 1, 4)
        if earlier:
            keys, values = torch.cat([earlier[0], keys], 2), torch.cat([earlier[1], values], 2)
        attended = attention(queries, keys, values, visible)
        states = states + self.dropout(self.from_heads(attended.transpose(1, 2).flatten(2)))
        return states + self.dropout(self.feed(self.feed_norm(states))), (keys, values)

    def attention_of(self, states: Tensor, keys: Tensor, visible: Tensor) -> Tensor:
        """The weights (row, head, token) with which one token of each row attended, given the keys of `forward`."""
        queries = self.into_heads(self.attention_norm(states)).unflatten(-1, (3, self.heads, 1, -1))[:, 0]
        logits: Tensor = (queries * keys).sum(-1) / math.sqrt(keys.shape[-1])
        return logits.masked_fill(~visible[:, :, 0], -math.inf).softmax(-1)


class Decoder(nn.Module):
    """Each token sees those before it, in this call and in the cache."""

    def __init__(self, layers: int, width: int, heads: int, dropout: float, expansion: int = 4) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(Block(width, heads, dropout, expansion) for _ in range(layers))
        self.norm = nn.LayerNorm(width)

    def forward(self, states: Tensor, present: Tensor, cache: Cache | None = None) -> tuple[Tensor, Cache]:
        if cache:
            present = torch.cat([cache.present, present], 1)
        places = torch.arange(present.shape[1], device=states.device)
        own = places[-states.shape[1] :, None]
        visible = (present[:, None, None] & (places < own)) | (places == own)  # Padding must see something: itself.
        layers = []
        for number, block in enumerate(self.blocks):
            states, kept = block(states, visible, cache.layers[number] if cache else None)
            layers.append(kept)
        return self.norm(states), Cache(present, layers)
