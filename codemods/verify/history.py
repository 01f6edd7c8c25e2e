"""Reads one run's observations: who was meant to learn from each backward."""

from __future__ import annotations

import bisect

from ..core.faults import Span, overlaps
from ..runtime.observations import Observations, StepSeen

CONFLICTS = ("freed", "outdated", "stale")


class History:
    def __init__(self, observations: Observations) -> None:
        self.backwards = observations["backwards"]
        self.steps = observations["steps"]
        self.piles = {Span(*site): turns for site, turns in observations["piles"]}
        self.learners: list[set[str]] = [
            set() if backward["fills_grad"] else set(backward["routes"])
            for backward in self.backwards
        ]
        # The steps that got a gradient from a loss of their own, by index.
        self.nourished: set[int] = set()
        # The leaves whose steps used each backward's gradient, bystanders too.
        self.users: list[set[str]] = [set(learners) for learners in self.learners]
        # By how many backwards came before them.
        self._optimizer_steps: dict[int, dict[int, StepSeen]] = {}
        first_use: dict[int, int] = {}
        for number, step in enumerate(self.steps):
            if not step["by_hand"]:
                self._optimizer_steps.setdefault(step["after"], {})[number] = step
            for leaf, sources in step["fed"].items():
                for index in sources:
                    self.users[index].add(leaf)
                    # Whoever uses it only after another step and a later backward is a bystander.
                    if first_use.setdefault(index, step["after"]) == step["after"]:
                        self.learners[index].add(leaf)
                        self.nourished.add(number)
        self._rounds = sorted(self._optimizer_steps)

    def at(self, span: Span) -> list[int]:
        """The backwards that ran at `span`."""
        return [k for k, backward in enumerate(self.backwards) if overlaps(backward["site"], span)]

    def steps_following(self, index: int) -> dict[int, StepSeen]:
        """The first optimizer steps after a backward, up to the backward that follows them."""
        later = bisect.bisect_right(self._rounds, index)
        return self._optimizer_steps[self._rounds[later]] if later < len(self._rounds) else {}

    def is_stepped_after(self, index: int) -> bool:
        return bool(self.steps) and self.steps[-1]["after"] > index

    def behind(self, index: int, spans: list[Span]) -> set[str] | None:
        """The leaves that a backward reaches through `spans`; None if it does not pass there."""
        backward = self.backwards[index]
        masks = [m for site, m in backward["through"] if any(overlaps(site, s) for s in spans)]
        if not masks:
            return None
        leaves = enumerate(backward["routes"])
        return {leaf for bit, leaf in leaves if any(mask >> bit & 1 for mask in masks)}

    def routes(self, index: int, leaf: str) -> float:
        return self.backwards[index]["routes"].get(leaf, (0, 0))[0]

    def fresh_routes(self, index: int, leaf: str) -> float:
        return self.backwards[index]["routes"].get(leaf, (0, 0))[1]

    def all_routes(self, index: int, leaves: set[str] | None) -> float:
        routes = self.backwards[index]["routes"]
        return sum(routes[leaf][0] for leaf in routes if leaves is None or leaf in leaves)
