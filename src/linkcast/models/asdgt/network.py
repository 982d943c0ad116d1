"""The dynamic graph transformer (3.2), time projection (Eq. 4.4), and the heads for links and states (3.3)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from linkcast.models.asdgt.marks import MARKS
from linkcast.models.asdgt.sequences import GROUPS, OTHER_GROUP, TIME_CODE
from linkcast.models.asdgt.settings import AsdgtSettings
from linkcast.nn.standardised import Standardised
from linkcast.nn.transformer import Block


class Encoding(NamedTuple):
    embeddings: Tensor
    tokens: Tensor  # The final state of each input token
    significance: Tensor  # The centre's attention to each token times the norm of its value, in the last layer
    attention: Tensor


class Encoder(nn.Module):
    def __init__(self, inputs: int, convolved: int, settings: AsdgtSettings) -> None:
        super().__init__()
        width, self.convolved = settings.width, convolved
        self.input = Standardised(inputs - convolved, width)
        self.convolution = Standardised(convolved, width) if convolved else None
        self.global_nodes = nn.Parameter(torch.randn(settings.global_nodes, width))
        self.blocks = nn.ModuleList(Block(width, settings.heads, 0.0, expansion=2) for _ in range(settings.layers))
        self.norm = nn.LayerNorm(width)
        self.aggregation = nn.Linear((GROUPS - 1) * width, 2 * width)  # One matrix for each band of age
        self.feed = nn.Linear(2 * width, width)

    def forward(self, inputs: Tensor, groups: Tensor) -> Encoding:
        states, length = self.input(inputs[..., self.convolved :]), groups.shape[1]
        if self.convolution:
            states = states + self.convolution(inputs[..., : self.convolved]).relu()
        states = torch.cat([states, self.global_nodes.expand(len(states), -1, -1)], 1)
        groups = functional.pad(groups, (0, len(self.global_nodes)), value=OTHER_GROUP)
        visible = (groups > 0)[:, None, None]
        for block in self.blocks:
            centres = states[:, 0]
            states, (keys, values) = block(states, visible, None)
        with torch.no_grad():
            attention = block.attention_of(centres, keys, visible)  # type: ignore[operator]
            significance = (attention * torch.linalg.vector_norm(values, dim=-1)).mean(1)
        states = self.norm(states)
        members = (groups[:, None] == torch.arange(1, GROUPS, device=groups.device)[:, None]).to(states.dtype)
        sums = members * members.sum(2, keepdim=True).clamp(1).rsqrt() @ states
        embeddings = self.feed(self.aggregation(sums.flatten(1)).relu())
        return Encoding(embeddings, states[:, :length], significance[:, :length].float(), attention.mean(1))


class Projection(nn.Module):
    """Scales a state by 1 + W x (the code of the time that has passed). W starts at zero."""

    def __init__(self, width: int, settings: AsdgtSettings) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(TIME_CODE, width), requires_grad=settings.projection == "on")

    def forward(self, states: Tensor, gaps: Tensor) -> Tensor:
        return states * (1 + gaps @ self.weight)


class LinkNetwork(nn.Module):
    """An MLP on the two ends' embeddings; with marks, also on their product and on the sums of marked tokens."""

    def __init__(self, inputs: int, convolved: int, settings: AsdgtSettings) -> None:
        super().__init__()
        width, self.has_marks = settings.width, settings.pairing == "marks"
        self.encoder, self.projection = Encoder(inputs, convolved, settings), Projection(width, settings)
        self.mark_width = width // 2
        marks = len(MARKS) * self.mark_width
        self.marks, self.mark_projection = nn.Linear(width, marks), Projection(marks, settings)
        self.head = nn.Sequential(
            nn.Linear(3 * width + 2 * marks if self.has_marks else 2 * width, 2 * width),
            nn.ReLU(),
            nn.Linear(2 * width, width),
            nn.ReLU(),
            nn.Linear(width, 1),
        )

    def mark_sums(self, values: Tensor, bags: Tensor, starts: Tensor) -> Tensor:
        """`values` are `marks` of some sequences' tokens, and the bags come from `marked`."""
        sums = functional.embedding_bag(bags, values.reshape(-1, self.mark_width), starts, mode="sum")
        return sums.view(-1, len(MARKS) * self.mark_width)

    def forward(self, embeddings: Tensor, gaps: Tensor, marks: Tensor) -> Tensor:
        """The inputs are (pair, end, channel)."""
        ends = self.projection(embeddings, gaps)
        inputs = ends.flatten(1)
        if self.has_marks:
            inputs = torch.cat([inputs, ends[:, 0] * ends[:, 1], self.mark_projection(marks, gaps).flatten(1)], 1)
        logits: Tensor = self.head(inputs)[:, 0].float()
        return logits


class StateNetwork(nn.Module):
    offsets: Tensor

    def __init__(self, inputs: int, convolved: int, classes: int, settings: AsdgtSettings) -> None:
        super().__init__()
        width = settings.width
        self.encoder, self.projection = Encoder(inputs, convolved, settings), Projection(width, settings)
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, classes))
        self.register_buffer("offsets", torch.zeros(classes))

    def forward(self, inputs: Tensor, groups: Tensor, gaps: Tensor) -> Tensor:
        logits: Tensor = self.head(self.projection(self.encoder(inputs, groups).embeddings, gaps))
        return logits
