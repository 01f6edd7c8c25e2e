"""An evaluation that lacks `no_grad` is one finding, whatever number of lists and states it has."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from ..core.faults import Fault, Leak, Place, Span
from ..core.findings import Finding
from ..files.project import Project
from ..rules import rule_for, tell


def findings_of(
    project: Project,
    faults: list[Fault],
    is_selected: Callable[[str, Span], bool],
    is_silenced: Callable[[str, Span], bool],
) -> list[Finding]:
    """Both tests take a rule and a place."""
    leaks = [fault for fault in faults if isinstance(fault, Leak) and fault.evaluation]
    told = [tell(project, fault) for fault in faults if not any(fault is one for one in leaks)]
    groups = _evaluations(leaks)
    repeats = Counter(group[0].used.span for group in groups)
    for group in groups:
        places = [(rule_for(leak).name, leak.used.span) for leak in group]
        chosen = [leak for leak, place in zip(group, places, strict=True) if is_selected(*place)]
        first, caller = group[0], group[0].caller
        if any(is_silenced(*place) for place in places):
            # The author wants one of these graphs, which `no_grad` would take.
            rest = () if caller else chosen
            told += [tell(project, replace(leak, is_idle=False)) for leak in rest]
        elif caller and chosen:
            moves = caller.span.is_in_file and (first.is_callers or repeats[first.used.span] > 1)
            told.append(tell(project, _as_one(chosen, caller, moves)))
        elif len(chosen) > 1 and chosen[0] is first and _takes_no_grad(project, first):
            told.append(tell(project, _as_one(chosen)))
        else:
            told += [tell(project, leak) for leak in chosen]
    return [f for f in told if is_selected(f.rule, f.span) and not is_silenced(f.rule, f.span)]


def _evaluations(leaks: list[Leak]) -> list[list[Leak]]:
    """Those that one `no_grad` would end. The first of each group has the place for it."""

    def depth(leak: Leak) -> tuple[int, Span]:
        spans = [level.span for level in leak.used.stack]
        return spans.index(leak.evaluation) if leak.evaluation in spans else 0, leak.used.span

    groups: dict[object, list[Leak]] = {}
    for leak in sorted(leaks, key=depth):
        entry = leak.scenario and leak.scenario.entry
        around = ((entry, level.span) for level in leak.used.stack if level.span.is_in_file)
        is_driven = leak.caller and not leak.caller.span.is_in_file
        own = (entry, leak.loop if is_driven else leak.evaluation)
        groups.setdefault(next((key for key in around if key in groups), own), []).append(leak)
    return list(groups.values())


def _as_one(leaks: list[Leak], caller: Place | None = None, moves: bool = False) -> Leak:
    first, *others = leaks
    return replace(first, cuts=(), caller=caller, is_callers=moves, others=tuple(others))


def _takes_no_grad(project: Project, leak: Leak) -> bool:
    from ..repairs import grad_mode  # a clean file should not wait for libcst
    from ..repairs.proposals import Proposal

    return isinstance(next(grad_mode.propose(project, leak), None), Proposal)
