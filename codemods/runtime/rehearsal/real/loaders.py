"""Torch's `DataLoader` without workers, which gives fakes where its data set does."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch.utils import data

from ..stage import stage
from .fakes import ITEMS, Fake
from .state import SMALL_BATCH, state, within

_KEPT = ("batch_size", "shuffle", "sampler", "batch_sampler", "collate_fn", "drop_last")


class DataLoader(data.DataLoader):  # type: ignore[type-arg]
    def __init__(self, dataset: Any = None, *args: Any, **settings: Any) -> None:
        given = {**dict(zip(_KEPT[:4], args)), **settings}  # noqa: B905
        kept = {k: given[k] for k in _KEPT if k in given and not isinstance(given[k], Fake)}
        self._batches = Fake("batches") if _is_faked(dataset) else None
        if self._batches is None:
            super().__init__(dataset, **kept)
            return
        self._batches.is_tracked = isinstance(dataset, Fake) and dataset.is_tracked
        self._size = kept.get("batch_size") or SMALL_BATCH
        super().__init__(dataset, batch_size=self._size, sampler=range(ITEMS * self._size))

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        if self._batches is None:
            return super().__iter__()
        state.batch = self._size if stage.plan["second_guess"] else min(self._size, SMALL_BATCH)
        state.has_second_guess |= state.batch != self._size
        return iter(self._batches)


def _is_faked(dataset: Any) -> bool:
    if isinstance(dataset, Fake):
        return True
    if not hasattr(dataset, "__len__") or isinstance(dataset, data.IterableDataset):
        return False
    try:
        sample = dataset[0] if len(dataset) else Fake("sample")
    except Exception:
        return True
    has_graph = any(one.requires_grad for one in within([sample], torch.Tensor))
    return not has_graph and next(within([sample], Fake), None) is not None
