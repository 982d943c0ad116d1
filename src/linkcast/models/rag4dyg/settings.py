"""The settings of SimpleDyG and RAG4DyG. The defaults are sized for a CPU; the presets are the paper's."""

from dataclasses import dataclass, fields

from linkcast.errors import InputError
from linkcast.models.contract import Settings, choice, setting

_PAPER: dict[str, object] = {
    "history": 512,
    "outcome": 64,
    "lines": "last_window",
    "time_tokens": "absolute",
    "objective": "every_token",
    "copy": "nothing",
    "centre": "id",
    "likely_enough": 1.0,
    "vocabulary": 1_000_000,
    "exact_softmax": 10**9,
    "dropout": 0.1,
    "id_dropout": 0.0,
    "lateness": 0.0,
    "batch": 32,
    "epochs": 100.0,
    "most_steps": 10_000_000,
    "learning_rate": 1e-4,
    "weight_decay": 0.0,
    "demonstrations": 7,
    "overlap_weight": 0.0,
    "mask": 0.8,
    "retriever_epochs": 50.0,
    "fusion_epochs": 50.0,
    "fusion_rate": 1e-3,
}
_PAPER_BY_DATA: dict[str, dict[str, object]] = {
    "uci": {"layers": 6, "heads": 8, "width": 768, "decay": 1e-3, "context_weight": 1.0, "crop": 0.4}
    | {"retriever_layers": 4, "retriever_width": 512, "retriever_batch": 64, "retriever_rate": 1e-5, "positives": 0},
    "hepth": {"layers": 12, "heads": 2, "width": 256, "decay": 0.2, "context_weight": 0.4, "crop": 0.6}
    | {"retriever_batch": 128, "retriever_rate": 1e-4, "positives": 0},
    "mmconv": {"layers": 2, "heads": 2, "width": 256, "decay": 10.0, "context_weight": 1.0, "crop": 0.6}
    | {"retriever_batch": 128, "retriever_rate": 1e-5, "positives": 4},
}
_RETRIEVER_HEADS = 2


@dataclass(frozen=True)
class BackboneSettings(Settings):
    history: int = setting(32, 8, 1024)  # Tokens
    outcome: int = setting(12, 1, 256)  # Nodes
    lines: str = choice("every_window", "last_window")
    most_lines: int = setting(100_000, 10, 100_000_000)
    time_tokens: str = choice("relative", "absolute")
    objective: str = choice("any_order", "every_token")
    copy: str = choice("everything", "history", "nothing")
    centre: str = choice("features", "id")
    likely_enough: float = setting(0.08, 0.0, 1.0)  # Generation goes on past END for a node with this chance.
    vocabulary: int = setting(20_000, 1, 10_000_000)
    exact_softmax: int = setting(10_000, 0, 10**9)  # With more tokens than this, training samples them.
    layers: int = setting(2, 1, 48)
    heads: int = setting(2, 1, 64)
    width: int = setting(64, 4, 4096)
    dropout: float = setting(0.0, 0.0, 0.9)
    id_dropout: float = setting(0.1, 0.0, 1.0)
    lateness: float = setting(1.0, 0.0, 10.0)
    batch: int = setting(64, 1, 65_536)
    epochs: float = setting(4.0, 0.001, 10_000.0)
    most_steps: int = setting(1500, 1, 10_000_000)  # In each stage
    learning_rate: float = setting(0.003, 1e-7, 1e6)
    weight_decay: float = setting(0.7, 0.0, 100.0)

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise InputError(f"The setting width ({self.width}) must be a multiple of heads ({self.heads}).")


@dataclass(frozen=True)
class RagSettings(BackboneSettings):
    demonstrations: int = setting(16, 1, 256)
    pool: int = setting(20_000, 1, 10_000_000)
    exact_search: int = setting(20_000, 0, 10**9)  # In a larger pool, only a shortlist is compared.
    retriever: str = choice("contrastive", "bm25", "jaccard")
    overlap_weight: float = setting(0.8, 0.0, 1.0)
    threshold: float = setting(0.8, 0.0, 1.0)
    positives: int = setting(4, 0, 1_000_000)  # For each line; 0 for all
    decay: float = setting(0.05, 0.0, 1000.0)  # Lambda, for each window
    temperature: float = setting(0.1, 0.001, 100.0)
    context_weight: float = setting(1.0, 0.0, 100.0)  # Alpha
    mask: float = setting(0.3, 0.0, 1.0)
    crop: float = setting(0.3, 0.0, 1.0)
    retriever_layers: int = setting(0, 0, 48)  # 0 to start from the backbone
    retriever_width: int = setting(64, 4, 4096)  # Only with layers of its own
    retriever_batch: int = setting(64, 2, 65_536)
    retriever_epochs: float = setting(0.25, 0.001, 10_000.0)
    retriever_rate: float = setting(0.001, 1e-7, 1e6)
    fusion: str = choice("graph", "concatenation", "mlp", "none")
    fusion_epochs: float = setting(1.0, 0.001, 10_000.0)
    fusion_rate: float = setting(0.005, 1e-7, 1e6)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.retriever_width % _RETRIEVER_HEADS:
            raise InputError("The setting retriever_width must be even.")

    @property
    def own_retriever(self) -> tuple[int, int, int] | None:
        """The layers, width and heads of a retriever that does not start from the backbone."""
        return (self.retriever_layers, self.retriever_width, _RETRIEVER_HEADS) if self.retriever_layers else None


for _kind in (BackboneSettings, RagSettings):
    _keys = {field.name for field in fields(_kind)}
    _kind.presets = {
        f"paper-{data}": {key: value for key, value in (_PAPER | own).items() if key in _keys}
        for data, own in _PAPER_BY_DATA.items()
    }
