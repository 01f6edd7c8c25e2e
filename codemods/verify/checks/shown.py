"""Checks on what only real torch shows: printed and logged values, and the random numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...core.faults import Span, overlaps
from ...runtime.rehearsal.messages import Shown
from .comparison import Comparison, Unproven, counted, same, where

_TOLERANCE = 1e-4  # a total of floats has more digits than one of tensors
_LEAST = 1e-5  # what rounding may leave of terms that cancel
_COARSE = {"torch.float16": 1e-2, "torch.bfloat16": 5e-2}


def agree(first: Sequence[Shown] | None, second: Sequence[Shown] | None) -> bool:
    """What came from a fake agrees with anything."""
    return first is None or second is None or not _difference(first, second)


def _difference(first: Sequence[Shown], second: Sequence[Shown]) -> str:
    if len(first) != len(second):
        return "number of values"
    for old, new in zip(first, second, strict=True):
        (old_type, old_shape, old_numbers, old_slack), (new_type, new_shape, numbers, slack) = (
            old,
            new,
        )
        if old_type and new_type and old_type != new_type:
            return "dtype of a value"
        # A number may stand for a tensor of one element.
        is_number = not (old_type and new_type) and math.prod((*old_shape, *new_shape)) == 1
        if list(old_shape) != list(new_shape) and not is_number:
            return "shape of a value"
        tolerance = max(_COARSE.get(dtype, _TOLERANCE) for dtype in (old_type, new_type))
        for one, other in zip(old_numbers, numbers, strict=False):
            if not (
                same(one, other, tolerance)
                or abs(one - other) <= 1.01 * max(old_slack, slack, _LEAST)
            ):
                return "value"
    return ""


def check_shown(runs: Comparison, horizon: int) -> None:
    """A cut changes nothing that is shown, until a gradient that it is meant to change is used."""
    before, after = runs.before.observations, runs.after.observations
    if before is None or after is None or runs.trial.effect not in ("cut", "retain"):
        return
    if not before["has_numbers"]:
        return
    if before["doubts"] != after["doubts"] and runs.trial.makes_numbers:
        # A tensor makes a tensor of a fake, and a float does not, so a test may go another way.
        runs.unchecked.append("what the program shows, as that depends on data out of sight")
        return
    # Past an error that the repair ends, the original has nothing right to show.
    ended = [
        at for error, at in before["shown_before"].items() if error not in after["shown_before"]
    ]
    end = min(ended, default=None)
    old, new = ([one for one in run["shown"][:end] if one[1] <= horizon] for run in (before, after))
    compared = 0
    for (site, _, was), (_, _, now) in zip(old, new, strict=False):
        if was is not None and now is not None:
            compared += len(was)
            if what := _difference(was, now):
                raise Unproven("refuted", f"The repair changes the {what} shown at {where(site)}.")
    if len(old) != len(new):
        raise Unproven("refuted", "The repair changes how much the program prints or logs.")
    pairs = zip(before["marks"][: horizon + 1], after["marks"], strict=False)
    if not ended and any(was[0] != now[0] for was, now in pairs):
        raise Unproven("refuted", "The repair changes the random numbers that are drawn.")
    if compared:
        runs.passed.append(f"{counted(compared, 'printed or logged value')} matched too.")


def check_noise(runs: Comparison) -> None:
    """A forward pass may draw its dropout again, but not the noise that it was given."""
    before, after = runs.before.observations, runs.after.observations
    if before is None or after is None or runs.trial.effect != "recompute":
        return
    if sum(n for _, n in after["draws"]) <= sum(n for _, n in before["draws"]):
        return
    for site, _ in after["draws"]:
        if any(overlaps(site, span) for span in runs.patched):
            place = where(runs.in_original(Span(*site)))
            raise Unproven(
                "refuted", f"At {place}, the repair draws noise again that the original reused."
            )
