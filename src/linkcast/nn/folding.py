"""Scaling folded into a layer's weights, so that its inputs are read once."""

from typing import Any


def folded(weight: Any, bias: Any, mean: Any, scale: Any) -> tuple[Any, Any]:
    """For arrays or tensors. There is no matrix product here, which mixed precision would round."""
    scaled = weight * scale
    return scaled, bias - (scaled * mean).sum(1)
