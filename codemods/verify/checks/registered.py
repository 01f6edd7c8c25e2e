"""Checks that lost parameters now learn, and that the network computes what it did."""

from __future__ import annotations

from collections import Counter

from ...core.faults import Lost
from ...core.findings import Evidence, Method
from ...live.history import History
from .comparison import Unproven, counted, lost_error, same, shows_loss, where

_TOLERANCE = 1e-5
_MOST_NAMES = 4


def check_parameters_learn(fault: Lost, before: History, after: History, by: Method) -> Evidence:
    if by == "rehearsal" and not after.observations:
        raise Unproven("inconclusive", "Only torch's own modules show what `parameters()` lists.")
    if not shows_loss(fault, before):
        raise Unproven("inconclusive", "The original did not show the fault.")
    _check_clean(fault, before, after)
    passed, unchecked = [_check_more_learn(fault, before, after)], []
    if not before.backwards or before.backwards[0].trouble:
        unchecked.append("Not checked: the first loss, as the original raised before it.")
    else:
        passed.append(_check_same_routes(before, after))
        if fault.kind == "fresh":
            unchecked.append("Not checked: equal losses, as the layer is now drawn earlier.")
        elif not same(before.backwards[0].loss, after.backwards[0].loss, _TOLERANCE):
            raise Unproven("refuted", "The repair changes the first loss.")
        elif by == "run" or (after.observations and after.observations["has_numbers"]):
            passed.append("The first loss is the original's.")
    if fault.raises:
        was = f"the program raised {lost_error(before).rstrip('.')}"
    else:
        was = "the loss depended on weights that no step changed"
    return Evidence("verified", by, f"In the original, {was}.", tuple(passed), tuple(unchecked))


def _check_clean(fault: Lost, before: History, after: History) -> None:
    known = {backward.site[1:] for backward in before.backwards if backward.trouble}
    for backward in after.backwards:
        if backward.trouble and (not known or fault.kind in ("rebound", "replaced")):
            raise Unproven("refuted", "With the repair, a backward pass fails.")
    # A gradient that two steps use: by two optimizers, or because nothing cleared it.
    if _reuses(after) and (fault.kind == "rebound" or (before.steps and not _reuses(before))):
        raise Unproven("refuted", "With the repair, two steps use the same gradient.")


def _reuses(history: History) -> bool:
    uses = Counter((leaf, k) for step in history.steps for leaf, ks in step.fed.items() for k in ks)
    return any(count > 1 for count in uses.values())


def _check_more_learn(fault: Lost, before: History, after: History) -> str:
    """Two runs need not name a parameter alike once it has moved, so they are counted."""
    gained: Counter[str] = Counter()
    for index, now in enumerate(after.users):
        if not after.is_stepped_after(index):
            break
        if index >= len(before.users) and not fault.raises:
            break
        was = before.users[index] if index < len(before.users) else set()
        if len(now) < len(was):
            place = where(before.backwards[index].site)
            raise Unproven("refuted", f"With the repair, the loss at {place} trains less.")
        if len(now) > len(was):
            gained |= Counter(map(_name, now)) - Counter(map(_name, was))
    if not gained:
        raise Unproven("refuted", "With the repair, no further parameter learns.")
    names = ", ".join([*sorted(gained)[:_MOST_NAMES], *["more"] * (len(gained) > _MOST_NAMES)])
    count = max(map(len, after.users)) - max(map(len, before.users), default=0)
    more = counted(count, "more parameter") if count > 0 else "the parameters"
    return f"With the repair, steps use the gradient of {more}: {names}."


def _name(leaf: str) -> str:
    name = leaf.partition("#")[0]
    return name if "`" in name or " " in name else f"`{name}`"


def _check_same_routes(before: History, after: History) -> str:
    was, now = (sorted(run.backwards[0].routes.values()) for run in (before, after))
    if was != now:
        raise Unproven("refuted", "The repair changes how the first loss reaches its parameters.")
    return f"The first loss reaches its {counted(len(now), 'parameter')} by the same routes."
