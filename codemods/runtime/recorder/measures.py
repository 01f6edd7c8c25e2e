"""What is read straight off tensors, on whatever device they are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch


def digest(tensors: Sequence[torch.Tensor]) -> float:
    """A number that two runs share where they have the same weights."""
    tensors = [t for t in tensors if t.numel() and (t.is_floating_point() or t.is_complex())]
    if not tensors:
        return 0.0
    with torch.no_grad():
        norms = sum(float(norm) for norm in torch._foreach_norm(tensors))
        # A norm is blind to signs. This is at most half of it, so the two never cancel.
        sums = sum(t.mean().item().real * t.numel() ** 0.5 / 2 for t in tensors)
    return norms + float(sums)


def leaves_behind(roots: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    pending: list[Any] = [root.grad_fn for root in roots]
    seen = set()
    while pending:
        node = pending.pop()
        if node is not None and node not in seen:
            seen.add(node)
            pending += (parent for parent, _ in node.next_functions)
    return [node.variable for node in seen if type(node).__name__ == "AccumulateGrad"]
