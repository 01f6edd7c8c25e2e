"""Checks that the fault is gone, and is neither hidden nor traded for another."""

from __future__ import annotations

from ...core.faults import Leak, Reuse, Severed, overlaps
from ...files.shifts import shift_span
from .comparison import LEAK, Comparison, Unproven, counted, fewer, leaks, same, where

_TROUBLES = {
    "freed": "raised an error, as its graph was already freed",
    "outdated": "raised an error, as a tensor that it needs was modified in place",
    "stale": "used a graph that was built before its parameters were last updated",
    "no-graph": "raised an error, as its loss does not require grad",
    "error": "raised an error",
}


def check_fault_is_gone(runs: Comparison) -> str:
    """Returns a sentence on what went wrong in the original."""
    checks = {Leak: _check_leak_is_gone, Severed: _check_reconnection}
    was, now = checks.get(type(runs.fault), _check_backward_is_clean)(runs)
    runs.passed.append(f"With the repair, {now}.")
    return f"In the original, {was}."


def _check_backward_is_clean(runs: Comparison) -> tuple[str, str]:
    before, after = runs.before.backwards, runs.after.backwards
    for index in runs.faulty:
        if after[index].trouble:
            raise Unproven("refuted", _trouble_with(runs, index))
    first = runs.faulty[0]
    if before[first].trouble == "stale" and all(
        before[k].routes == after[k].routes and same(before[k].loss, after[k].loss, 1e-9)
        for k in runs.paired
    ):
        raise Unproven("inconclusive", "The repair changed no gradient in this run.")
    clean = sum(not backward.trouble for backward in after)
    return (
        f"the backward pass at {runs.place(first)} {_TROUBLES[before[first].trouble]}",
        f"{counted(clean, 'backward pass')} ran cleanly",
    )


def _trouble_with(runs: Comparison, index: int) -> str:
    what = _TROUBLES[runs.after.backwards[index].trouble]
    return f"With the repair, the backward pass at {runs.place(index)} {what}."


def _check_reconnection(runs: Comparison) -> tuple[str, str]:
    before, after = runs.before, runs.after
    loss = f"the loss at {runs.place(runs.faulty[0])}"
    for index in runs.faulty:
        # With no step in sight any leaf may learn, and the runs need not name leaves alike.
        trained = after.trained[index] if after.steps else None
        old, new = before.all_routes(index, trained), after.all_routes(index, trained)
        if fewer(old, new):
            lost = f"a part of {loss}" if old else loss
            return f"the gradient of {lost} did not reach the parameters", "it reaches them"
    if any(after.steps_following(index) and not after.trained[index] for index in runs.faulty):
        raise Unproven("refuted", f"With the repair, {loss} still trains no parameter.")
    raise Unproven("inconclusive", "The repair gave no parameter a new gradient in this run.")


def _check_leak_is_gone(runs: Comparison) -> tuple[str, str]:
    trial, before, after = runs.trial, runs.before.alive, runs.after.alive
    leaked = leaks(trial, runs.before)
    if not leaked:
        raise Unproven("inconclusive", "The original did not keep graphs in memory in this run.")
    at_use = {site: n for site, n in leaked.items() if overlaps(site, runs.fault.used.span)}
    left = 0
    for site, iterations in (at_use or leaked).items():
        moved = shift_span(site, trial.edits, trial.before, trial.after)
        held = max((n for s, n in after.items() if overlaps(s, moved)), default=0)
        if held >= min(iterations, LEAK):
            raise Unproven(
                "refuted",
                f"With the repair, the graphs built at {where(site)} in {held} iterations "
                "were still in memory together.",
            )
        left = max(left, held)
    for site, iterations in after.items():
        if iterations >= LEAK and any(overlaps(site, span) for span in runs.patched):
            was = runs.in_original(site)
            if not any(overlaps(s, was) and n >= iterations for s, n in before.items()):
                raise Unproven("refuted", "The patched statements leak graphs themselves.")
    return (
        f"the graphs of {max(leaked.values())} iterations were in memory together",
        "no earlier iteration's graph is kept" if left < 2 else "they no longer accumulate",
    )


def check_no_new_fault(runs: Comparison) -> None:
    # Another fault, present in both runs, is not this repair's to answer for.
    known = {
        runs.after.backwards[index].site
        for index in runs.paired
        if runs.before.backwards[index].trouble and index not in runs.faulty
    }
    for index, backward in enumerate(runs.after.backwards):
        if backward.trouble and backward.site not in known:
            # Past the original's end there is no telling a new fault from one that was hidden.
            is_new = index in runs.paired or backward.trouble == "no-graph"
            raise Unproven("refuted" if is_new else "inconclusive", _trouble_with(runs, index))


def check_nothing_is_hidden(runs: Comparison) -> None:
    before, after = runs.before.backwards, runs.after.backwards
    if not any(after[index].retains and not before[index].retains for index in runs.paired):
        return
    if runs.trial.effect != "retain":
        raise Unproven("refuted", "It adds `retain_graph=True`, which only hides the fault.")
    if isinstance(runs.fault, Reuse) and runs.fault.constant:
        raise Unproven("refuted", "It sends a gradient through a value that is a constant.")
    for index in runs.faulty:
        first = min(after[index].met, default=index)
        between = (step for step in runs.after.steps if first < step.after <= index)
        if any(not after[index].routes.keys().isdisjoint(step.fed) for step in between):
            raise Unproven("refuted", "It keeps the graph across a step of its parameters.")
