"""The user's pick among a finding's choices, and how it joins the other repairs."""

from __future__ import annotations

from dataclasses import replace

from ..core.findings import Finding, Repair
from ..files.project import Project
from .patches import collide, merged
from .vetting import Vetter


def picked(finding: Finding, choice: Repair) -> Finding:
    return replace(finding, repair=choice, accepted=True)


def in_the_way(repair: Repair, taken: list[Finding]) -> Finding | None:
    """The first of these whose repair edits the same text in another way."""
    return next((f for f in taken if f.repair and collide(repair.edits, f.repair.edits)), None)


def objection(project: Project, vetter: Vetter, pick: Finding, taken: list[Finding]) -> str:
    """Why the pick cannot join these repairs; empty if it can."""
    assert pick.repair
    if in_the_way(pick.repair, taken):
        return "It edits the same text as another repair. Run `gradmend fix -i` again."
    beside = [f for f in taken if entry_of(f) == entry_of(pick)]
    edits = merged(f.repair.edits for f in (*taken, pick) if f.repair)
    if taken and not vetter.ends(project, [f.fault for f in (pick, *beside)], edits):
        return "Together with the other repairs, it leaves a fault or brings a new one."
    return ""


def settled(finding: Finding, taken: list[Finding]) -> Finding:
    """Where a pick has failed verification, the choice is open again."""
    pick = next((one for one in taken if one.choices and one.fault is finding.fault), None)
    if pick is None or finding.accepted or finding.repair is None:
        return finding
    return reopened(pick, finding.repair.evidence.headline)


def reopened(pick: Finding, reason: str) -> Finding:
    why = f"The choice that you picked was not written. {reason}"
    return replace(pick, repair=None, accepted=False, why_no_patch=why)


def entry_of(finding: Finding) -> str:
    """The program that shows it."""
    return finding.fault.scenario.entry if finding.fault.scenario else ""
