"""The default model's settings. One set of defaults serves all data."""

from dataclasses import dataclass

from linkcast.models.contract import Settings, choice, setting
from linkcast.retrieval import evidence


@dataclass(frozen=True)
class HybridSettings(Settings):
    candidates: int = setting(384, 8, 10_000)  # Retrieved for each source
    windows: int = setting(24, 1, 1000)  # The latest windows that training uses, or more if they are small
    training_pairs: int = setting(1_600_000, 1000, 100_000_000)  # For sets, up to twice that on a large log
    effort: float = setting(1.0, 0.001, 100.0)  # Multiplies the number of training steps
    members: int = setting(2, 1, 32)  # Networks that are trained side by side and averaged
    hidden: int = setting(96, 4, 1024)  # Width of the network's first layer
    learning_rate: float = setting(0.006, 1e-6, 1e6)
    weight_decay: float = setting(0.05, 0.0, 100.0)
    idle_weight: float = setting(0.05, 0.0, 100.0)  # Of old pairs as negatives of the next event, against random ones
    state_epochs: float = setting(25.0, 0.001, 10_000.0)
    state_dropout: float = setting(0.3, 0.0, 0.95)
    goes_with: str = choice("auto", "never")  # With auto, a part is kept if it pays on held-out history.
    follows: str = choice("auto", "never")
    encoder: str = choice("auto", "never", "always")  # With always, it is tried on any log.
    calendar: str = choice("auto", "never")
    level: str = choice("auto", "never")

    @property
    def allowed_parts(self) -> list[str]:
        choices = {
            evidence.GOES_WITH: self.goes_with,
            evidence.FOLLOWS: self.follows,
            evidence.SEQUENCE: self.encoder,
            evidence.CALENDAR: self.calendar,
            evidence.LEVEL: self.level,
        }
        return [part for part, chosen in choices.items() if chosen != "never"]
