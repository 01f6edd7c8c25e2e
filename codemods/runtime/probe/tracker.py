"""The parts of the probe that need torch, put together once the program has imported it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any

import torch

from .flow import Level, Thread
from .graphs import Graphs
from .holders import Held, holders, in_frame
from .journal import Journal
from .stores import Stores
from .training import Training
from .values import Values

# Of one loop: every turn at first, and then only the turns with which it starts again.
_EARLY_SNAPSHOTS = 16
_MOST_SNAPSHOTS = 32


class Tracker:
    def __init__(
        self,
        journal: Journal,
        thread: Thread,
        count: Callable[[int], None],
    ) -> None:
        self.journal = journal
        self.graphs = Graphs(journal)
        self.values = Values(self.graphs)
        self.stores = Stores(self.graphs, self.values)
        self.training = Training(self.graphs, self.values, thread, count)
        self.training.install()
        self.is_grad_enabled = torch.is_grad_enabled
        self._snapshots: Counter[int] = Counter()  # by the key of their loop

    def snapshot(self, turn: Level, frame: FrameType) -> None:
        self._snapshot(turn, lambda: in_frame(self.graphs, frame, turn.site.scope))

    def snapshot_subjects(
        self, turn: Level, subjects: Iterable[tuple[str, Callable[[], Any]]]
    ) -> None:
        """A library's loop has no frame in the project: its state is on the objects it calls."""
        roots = ((name, subject(), None) for name, subject in subjects)
        self._snapshot(turn, lambda: holders(self.graphs, roots))

    def _snapshot(self, turn: Level, held: Callable[[], list[Held]]) -> None:
        loop = turn.site
        if self._snapshots[loop.key] < (_MOST_SNAPSHOTS if turn.turn < 2 else _EARLY_SNAPSHOTS):
            self._snapshots[loop.key] += 1
            self.journal.event("snapshot", loop, turn, held=held())

    def saved(self) -> dict[str, Any]:
        return {
            **self.journal.saved(self.graphs.leaves),
            "torch": str(torch.__version__),
            "optimizers": self.training.optimizers,
        }
