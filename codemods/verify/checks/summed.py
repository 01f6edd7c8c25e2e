"""A repair that adds losses up: the original's backwards, read as the one that replaces them."""

from __future__ import annotations

from dataclasses import replace

from ...core.faults import Reuse, overlaps
from ...live.history import BackwardSeen, History
from ..trial import Trial
from .comparison import Comparison, Unproven, fewer, same

_ROUNDING = 1e-2  # of a sum in half precision


def as_summed(trial: Trial, before: History) -> History:
    """The history in which each backward that the repair takes away is a part of the next."""
    if trial.effect != "merge":
        return before
    fault = trial.fault
    if not (isinstance(fault, Reuse) and fault.wrapped and fault.wrapped.together):
        return before  # the sum mends a fault that another repair has uncovered
    *removed, kept = (place.span for place in fault.wrapped.together)
    backwards: list[BackwardSeen] = []
    waiting: list[int] = []
    numbers: dict[int, int] = {}  # the index of each backward in the new history
    for index, backward in enumerate(before.backwards):
        if any(overlaps(backward.site, span) for span in removed):
            waiting.append(index)
            continue
        numbers[index] = len(backwards)
        if overlaps(backward.site, kept):
            for earlier in reversed(waiting):
                numbers[earlier] = len(backwards)
                backward = _sum(before.backwards[earlier], backward)
            waiting = []
        met = {numbers[k] for k in backward.met if k in numbers} - {len(backwards)}
        # A fault at any of them is found at the sum.
        site = fault.backward.span if overlaps(backward.site, kept) else backward.site
        backwards.append(backward._replace(met=sorted(met), site=site))
    steps = [
        step._replace(
            after=len({number for index, number in numbers.items() if index < step.after}),
            fed={
                leaf: sorted({numbers[k] for k in sources if k in numbers})
                for leaf, sources in step.fed.items()
            },
        )
        for step in before.steps
    ]
    return replace(before, backwards=backwards, steps=steps)


def _sum(first: BackwardSeen, second: BackwardSeen) -> BackwardSeen:
    routes = dict(second.routes)
    for leaf, (every, fresh) in first.routes.items():
        other_every, other_fresh = routes.get(leaf, (0, 0))
        routes[leaf] = every + other_every, fresh + other_fresh
    return second._replace(
        trouble=first.trouble or second.trouble,
        loss=first.loss + second.loss,
        routes=routes,
        met=[*first.met, *second.met],
    )


def check_sum(runs: Comparison) -> None:
    """The one backward has each loss once: no term is lost, doubled or taken from elsewhere."""
    if runs.trial.effect != "merge":
        return
    if not runs.faulty:
        raise Unproven("inconclusive", "The original shows no losses to compare the sum with.")
    before, after, first = runs.before, runs.after, runs.faulty[0]
    if not same(before.backwards[first].loss, after.backwards[first].loss, _ROUNDING):
        raise Unproven("refuted", "With the repair, the loss is not the sum of the original's.")
    for index in runs.faulty:
        for leaf in sorted(after.trained[index]):
            if fewer(before.routes(index, leaf), after.routes(index, leaf)):
                name = leaf.partition("#")[0]
                raise Unproven("refuted", f"With the repair, {name} gets a gradient more often.")
    runs.passed.append("The loss of the one backward pass is the sum of the original's.")
