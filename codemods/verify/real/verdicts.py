"""Judging a repair by the real program's runs before and after it."""

from __future__ import annotations

import ast
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from ...core.faults import Leak, Lost, Span
from ...core.findings import Evidence, Verdict
from ...files.shifts import inverse, shift_span
from ...live.history import History
from ...live.retention import graphs_alive
from ...live.tracing import Traced
from ..checks import judge
from ..checks.comparison import counted, same, shows_fault, where
from ..checks.summed import as_summed
from ..trial import Trial
from .run import Run

_NOISE = 1e-6  # between two runs of one text; well within what the checks allow
_ENOUGH_COMPILED_STEPS = 3  # what one step leaves behind shows in the next two


def _evidence(verdict: Verdict, headline: str) -> Evidence:
    return Evidence(verdict, "run", headline, rung="program")


def conclude(trial: Trial, before: Run, after: Run, repeat: Callable[[], Run]) -> Evidence:
    """`repeat` runs the text before the repair once more."""
    objection = _with_compile_on(before, after, after.compiled) if after.compiled else None
    if objection and objection.verdict == "refuted":
        return objection
    evidence = _by_probed_runs(trial, before, after, repeat)._replace(rung="program")
    if evidence.verdict == "refuted":
        return evidence
    if hazards := after.hazards - before.hazards:  # of a wrapper that the analysis may not see
        return _evidence("refuted", f"The repair {min(hazards)}.")
    if objection or evidence.verdict != "verified" or after.compiled is None:
        return objection or evidence
    confirmed = f"It also ran with `torch.compile` on, for {counted(after.compiled.steps, 'step')}."
    return evidence._replace(passed=(*evidence.passed, confirmed))


def _with_compile_on(before: Run, after: Run, compiled: Run) -> Evidence | None:
    """What speaks against the repair in the command as the user runs it."""
    lead = "With the repair and `torch.compile` on"
    was = before.compiled
    if compiled.failed and not after.failed:
        if was and was.failed and was.last_words == compiled.last_words:
            reason = f"the program fails with and without the repair: {compiled.last_words}"
            return _evidence("inconclusive", f"With `torch.compile` on, {reason}.")
        return _evidence("refuted", f"{lead}, the program failed: {compiled.last_words}.")
    # An error that another fault raises in both runs is not this repair's to answer for.
    known = {error.error for error in before.compiled_errors}
    for error in after.compiled_errors:
        if error.error not in known:
            quoted = error.error.partition(". ")[0]
            return _evidence("refuted", f'{lead}, a backward pass raised "{quoted}".')
    if compiled.timed_out and compiled.steps < min(after.steps, _ENOUGH_COMPILED_STEPS):
        return _evidence("inconclusive", f"{lead}, the time limit came too soon. Raise --timeout.")
    if compiled.was_held_back and not after.was_held_back:
        return _evidence("inconclusive", f"{lead}, the run was stopped: {compiled.last_words}.")
    return None


def _by_probed_runs(trial: Trial, before: Run, after: Run, repeat: Callable[[], Run]) -> Evidence:
    if after.failed and not (after.went_past_a_crash and before.failed):
        return _evidence("refuted", f"With the repair, the program failed: {after.last_words}.")
    if trial.fault.is_refusal:
        return _past_refusal(trial, before, after)
    patched = {traced.recording["process"]: traced for traced in after.processes}
    loop = trial.fault.loop if isinstance(trial.fault, Leak) else None
    moved = loop and shift_span(loop, trial.edits, trial.before, trial.after)
    verdicts = []
    for old in before.processes:
        new = patched.get(old.recording["process"])
        if new is None:
            continue
        was, now = _history(old, loop), _history(new, moved)
        if shows_fault(trial, was):
            evidence: Evidence | None = judge(trial, was, now, "run")
        else:
            evidence = _harm(as_summed(trial, was), now)
        if evidence and evidence.verdict == "refuted":
            evidence = _allowing_for_chance(trial, old, was, now, repeat) or evidence
        if evidence and evidence.verdict == "verified" and _lost_a_backward(trial, was, now):
            evidence = _evidence("inconclusive", "The two runs did not make the same backwards.")
        if evidence:
            verdicts.append((evidence, new))
    for evidence, _ in verdicts:
        if evidence.verdict == "refuted":
            return evidence
    if unrun := _unreached(trial, after):
        return _evidence("inconclusive", f"The real program never reached {where(unrun)}.")
    for evidence, new in verdicts:
        if evidence.verdict == "verified":
            return _with_extent(evidence, new)
    if verdicts:
        return verdicts[0][0]
    return _evidence("inconclusive", "The real program did not show the fault in this run.")


def _past_refusal(trial: Trial, before: Run, after: Run) -> Evidence:
    """The original died at its statement, so it may have recorded nothing."""
    span = trial.fault.used.span
    is_there = f'{os.path.basename(span.path)}", line {span.line}' in before.output
    # A lost parameter raises further on, where it is missed.
    if not (before.refusal and (is_there or isinstance(trial.fault, Lost))):
        return _evidence("inconclusive", "The real program did not show the fault in this run.")
    if unrun := _unreached(trial, after):
        return _evidence("inconclusive", f"The real program never reached {where(unrun)}.")
    was, now = (
        run.processes[0].history if run.processes else History([], []) for run in (before, after)
    )
    evidence = judge(trial, replace(was, errors=[(span, before.refusal)]), now, "run")
    is_shown = evidence.verdict == "verified" and after.processes
    return _with_extent(evidence, after.processes[0]) if is_shown else evidence


def _lost_a_backward(trial: Trial, was: History, now: History) -> bool:
    """Then they do not pair up, as where another repair in the same text adds losses up."""
    old, new = ({one.site for one in run.backwards} for run in (as_summed(trial, was), now))
    return len(new) < len(old)


def _history(traced: Traced, loop: Span | None) -> History:
    if loop is None:
        return traced.history
    return replace(traced.history, alive=graphs_alive(traced.recording, loop))


def _harm(before: History, after: History) -> Evidence | None:
    """Where the run shows no such fault, it can still show that the repair takes a gradient."""
    for index, (old, new) in enumerate(zip(before.backwards, after.backwards, strict=False)):
        if old.trouble:
            break
        place = where(old.site)
        if new.trouble not in ("", "stale"):
            return _evidence(
                "refuted", f"With the repair, the backward pass at {place} raised an error."
            )
        for leaf in sorted(before.trained[index]):
            if after.routes(index, leaf) < before.routes(index, leaf):
                return _evidence(
                    "refuted",
                    f"The real program does not show the fault, and with the repair "
                    f"{leaf.partition('#')[0]} loses gradient from the loss at {place}.",
                )
    return None


def _allowing_for_chance(
    trial: Trial, old: Traced, was: History, now: History, repeat: Callable[[], Run]
) -> Evidence | None:
    """A program that differs from run to run can be compared only as far as it repeats itself."""
    if _agreement(was, now) is None:
        return None
    name = old.recording["process"]
    again = next((t for t in repeat().processes if t.recording["process"] == name), None)
    steady = _agreement(was, again.history) if again else None
    if steady is None:
        return None
    was, now = was.first(steady), now.first(steady)
    passes = counted(steady, "backward pass")
    note = f"program does not repeat itself from one seed beyond {passes}"
    if not (steady and shows_fault(trial, was)):
        return _evidence("inconclusive", f"The {note}, so two runs cannot be compared.")
    evidence = judge(trial, was, now, "run")
    return evidence._replace(
        unchecked=(*evidence.unchecked, f"Not checked: the rest, as the {note}.")
    )


def _agreement(first: History, second: History) -> int | None:
    """For how many backwards two runs have the same numbers; None if they do throughout."""

    losses = enumerate(zip(first.backwards, second.backwards, strict=False))
    steps = zip(first.steps, second.steps, strict=False)
    partings = [index for index, (a, b) in losses if not same(a.loss, b.loss, _NOISE)]
    partings += [max(a.after - 1, 0) for a, b in steps if not same(a.weights, b.weights, _NOISE)]
    return min(partings, default=None)


def _unreached(trial: Trial, after: Run) -> Span | None:
    """A statement that the repair wrote or changed and that never ran, in the old positions."""
    undo = inverse(trial.edits, trial.before)
    for edit in undo:
        source = trial.after.source(edit.path)
        for node in ast.walk(source.tree):
            if not isinstance(node, ast.stmt) or isinstance(node, ast.Global | ast.Nonlocal):
                continue
            span = Span(edit.path, node.lineno, node.col_offset, *_end(node))
            start, end = source.extent(span)
            body = getattr(node, "body", None)
            if body:  # only its header
                end = source.offset(body[0].lineno, body[0].col_offset)
                end = len(source.text[:end].rstrip())
            if start < edit.end and edit.start < end and span not in after.statements:
                return shift_span(span, undo, trial.after, trial.before)
    return None


def _end(node: ast.stmt) -> tuple[int, int]:
    return node.end_lineno or node.lineno, node.end_col_offset or 0


def _with_extent(evidence: Evidence, traced: Traced) -> Evidence:
    """Adds how far the patched program ran, and which of its optimizers had gradients."""
    steps, backwards = traced.recording["steps"], len(traced.history.backwards)
    length = counted(steps, "optimizer step") if steps else counted(backwards, "backward pass")
    extent = f"The real program was run, for {length}"
    names = Counter((o.name, is_starved) for o, is_starved in traced.starved.items())
    for starved, outcome in ((False, "got gradients"), (True, "got none")):
        listed = [
            f"`{name}`" if count == 1 else f"{count} optimizers `{name}`"
            for (name, is_starved), count in names.items()
            if is_starved == starved
        ]
        extent += f"; {' and '.join(listed)} {outcome}" if listed else ""
    if traced.errors:
        extent += ". It was carried past a backward pass that raises for another fault"
    return evidence._replace(passed=(*evidence.passed, f"{extent}."))
