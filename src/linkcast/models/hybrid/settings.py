"""The default model's settings. One set of defaults serves all data."""

from dataclasses import dataclass

from linkcast.graph.evidence import Reach
from linkcast.models.contract import Settings, setting


@dataclass(frozen=True)
class HybridSettings(Settings):
    candidates: int = setting(384, 8, 10_000)  # Retrieved for each source
    windows: int = setting(16, 1, 1000)  # The latest windows that training uses
    training_pairs: int = setting(1_600_000, 1000, 100_000_000)  # The most (source, destination, time) examples
    effort: float = setting(1.0, 0.001, 100.0)  # Multiplies the number of training steps
    members: int = setting(2, 1, 32)  # Networks that are trained side by side and averaged
    hidden: int = setting(96, 4, 1024)  # Width of the network's first layer
    learning_rate: float = setting(0.006, 1e-6, 1e6)
    weight_decay: float = setting(0.1, 0.0, 100.0)


def reach_for(horizon: int | None) -> Reach:
    """A window is asked about once for each source, and the next event once for each event, so it searches less."""
    if horizon:
        return Reach(
            horizon, 2048, seeds=32, fanout=128, peers=48, peer_depth=48, demonstrations=128, outcome=48, lookback=16
        )
    return Reach(0, 256, seeds=12, fanout=24, peers=16, peer_depth=16, demonstrations=24, outcome=3, lookback=12)
