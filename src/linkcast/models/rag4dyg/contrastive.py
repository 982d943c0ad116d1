"""Training the retriever: the time-aware and the context-aware loss (Eq. 4 to 8)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from linkcast.arrays import Ints
from linkcast.graph.overlap import bags, similar_pairs
from linkcast.graph.sequences import BARE_LENGTH, MASK, PAD, SPECIALS, Lines
from linkcast.models.rag4dyg.encoder import Encoder, Lexicon
from linkcast.models.rag4dyg.settings import RagSettings
from linkcast.models.rag4dyg.stages import bucketed_batches, run_stage


def fit_retriever(
    encoder: Encoder, lexicon: Lexicon, lines: Lines, horizon: int, settings: RagSettings, rng: np.random.Generator
) -> None:
    lines = lines[: settings.pool]
    outcomes = bags(lines.y - SPECIALS, len(lexicon.tokens))
    pairs = similar_pairs(outcomes, settings.threshold, settings.positives, rng)
    has_pairs = bool(len(pairs))
    if not has_pairs:  # No two outcomes agree, so only the context loss can learn.
        pairs = np.tile(np.arange(len(lines))[:, None], 2)
    windows = (lines.last_seen - lines.last_seen.min()) / horizon

    def encoded(x: Ints) -> Tensor:
        return encoder.pooled(lexicon, lexicon.tensor(x[:, -int((x != PAD).sum(axis=1).max()) :]))

    def loss(batch: Ints) -> Tensor:
        both = pairs[batch].T.ravel()
        time_aware = has_pairs * contrastive_loss(
            encoded(lines.x[both]), settings.temperature, lexicon.tensor(windows[both]).float(), settings.decay
        )
        if not settings.context_weight:
            return time_aware
        x = lines.x[pairs[batch, 0]]
        views = np.concatenate([masked(x, settings.mask, rng), cropped(x, settings.crop, rng)])
        return time_aware + settings.context_weight * contrastive_loss(encoded(views), settings.temperature)

    # Lines of one length would make easy batches harder than retrieval is, so these are not bucketed.
    batches = bucketed_batches(np.zeros(len(pairs), int), np.ones(len(pairs)), settings.retriever_batch, rng)
    steps = settings.retriever_epochs * len(pairs) / settings.retriever_batch
    run_stage("Training the retriever", encoder, loss, batches, steps, settings.retriever_rate, settings)


def contrastive_loss(vectors: Tensor, temperature: float, times: Tensor | None = None, decay: float = 0) -> Tensor:
    """Of 2N vectors, each of the first N should pick out the one N places on, among all but itself (Eq. 6 and 7)."""
    count = len(vectors) // 2
    similarity = vectors[:count] @ vectors.T
    if times is not None:
        similarity = similarity * torch.exp(-decay * (times[:count, None] - times).abs())  # Eq. 4 and 5
    own = torch.eye(count, 2 * count, dtype=torch.bool, device=vectors.device)
    logits = (similarity / temperature).masked_fill(own, -torch.inf)
    return functional.cross_entropy(logits, torch.arange(count, 2 * count, device=vectors.device))


def _inner_places(x: Ints) -> tuple[Ints, Ints]:
    """Each token's place among the steps and partners of its line, and their number. Markers and centre are outside."""
    inner = (x != PAD).sum(axis=1, keepdims=True) - BARE_LENGTH
    return np.arange(x.shape[1]) - (x.shape[1] - 3 - inner), inner


def masked(x: Ints, share: float, rng: np.random.Generator) -> Ints:
    places, inner = _inner_places(x)
    return np.where((places >= 0) & (places < inner) & (rng.random(x.shape) < share), MASK, x)


def cropped(x: Ints, share: float, rng: np.random.Generator) -> Ints:
    """Delete one stretch of each line, and close the gap."""
    places, inner = _inner_places(x)
    length = (share * inner).astype(int)
    start = rng.integers(inner - length + 1)
    kept = np.where((places >= start) & (places < start + length), PAD, x)
    return np.take_along_axis(kept, np.argsort(kept != PAD, axis=1, kind="stable"), axis=1)
