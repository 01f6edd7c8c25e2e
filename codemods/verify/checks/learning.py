"""Checks that a repair leaves no parameter to learn at first and then never again."""

from __future__ import annotations

from ...core.faults import Reuse
from .comparison import Comparison, Unproven

_ENOUGH = 2  # later backwards without it


def check_learning_goes_on(runs: Comparison) -> None:
    fault, before, after = runs.fault, runs.before, runs.after
    if not isinstance(fault, Reuse) or fault.route not in ("carried", "reused") or not runs.faulty:
        return
    first = runs.faulty[0]
    later = range(first, len(after.backwards))
    if len(set(after.at(after.backwards[first].site)).intersection(later)) < _ENOUGH:
        return
    # What starts each epoch learns once in each, and a run may be too short to show the next.
    loops = [level.span for level in fault.backward.stack if level.kind == "loop"]
    has_outer_loop = loops[:1] != [fault.loop]
    learning = set().union(*after.users[0 if has_outer_loop else first :])
    held = {leaf for step in before.steps if not step.by_hand for leaf in step.fed}
    for leaf in sorted(held.intersection(before.trained[first]) - learning):
        name = leaf.partition("#")[0] or "a parameter"
        raise Unproven("refuted", f"With the repair, {name} stops learning.")
