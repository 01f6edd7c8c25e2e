"""Which candidate repairs hold up when the patched project is looked at again."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..core.faults import Fault
from ..core.findings import Edit, Effect, Repair
from ..files.project import Project
from ..files.source import SourceError
from ..rules import rule_for
from .observing import Observer, Version
from .patches import collide, composed

_MOST_CANDIDATES = 12
_MOST_UNCOVERED = 3  # faults in a row that one repair may uncover and go on to repair
# A repair made of several is verified as the one that changes the computation most.
_BY_WEIGHT: tuple[Effect, ...] = ("cut", "retain", "split", "reset", "recompute", "reconnect")


class Outcome(NamedTuple):
    version: Version
    remaining: list[Fault]  # the faults that it leaves as they were, in the old positions
    uncovered: list[Fault]  # those that are new, or now stand where the repaired one did


class Vetter:
    def __init__(self, observer: Observer) -> None:
        self.observer = observer

    def survivors(self, project: Project, fault: Fault, depth: int = 0) -> Iterator[Repair]:
        """Repairs after which the fault is gone and none is new, best first."""
        seen: set[tuple[Edit, ...]] = set()
        for repair in itertools.islice(
            rule_for(fault).candidates(project, fault), _MOST_CANDIDATES
        ):
            if repair.edits in seen:
                continue
            seen.add(repair.edits)
            completed = self._completed(project, fault, repair, depth)
            if completed is not None:
                yield completed if depth else self._tidied(project, fault, completed)

    def outcome(
        self, project: Project, faults: Sequence[Fault], edits: Sequence[Edit]
    ) -> Outcome | None:
        """What edits meant to repair `faults` lead to; None where they break the program."""
        version = Version.of(project, edits)
        edited = frozenset(edit.path for edit in edits)
        try:
            for path in edited:
                _ = version.after.source(path).tree  # it must parse
            before = self.observer.observe(project, faults[0], edited)
            after = self.observer.observe(version.after, faults[0], edited)
        except SourceError:
            return None
        if after.mistakes > before.mistakes or after.cuts_more_than(before):
            return None
        unmoved = Version.of(project, ())
        others = [o for o in before.faults if not any(unmoved.at_same_place(f, o) for f in faults)]
        remaining = [
            o for o in others if any(version.at_same_place(o, new) for new in after.faults)
        ]
        uncovered = [
            n for n in after.faults if not any(version.at_same_place(o, n) for o in remaining)
        ]
        return Outcome(version, remaining, uncovered)

    def _completed(
        self, project: Project, fault: Fault, repair: Repair, depth: int
    ) -> Repair | None:
        for _ in range(_MOST_UNCOVERED - depth + 1):
            outcome = self.outcome(project, [fault], repair.edits)
            if outcome is None:
                return None
            if not outcome.uncovered:
                return repair
            following = outcome.uncovered[0]
            if depth >= _MOST_UNCOVERED - 1 or not _may_follow(
                fault, repair, following, outcome.version
            ):
                return None
            sequel = next(self.survivors(outcome.version.after, following, depth + 1), None)
            if sequel is None:
                return None
            repair = joined(project, repair, sequel)
        return None

    def _tidied(self, project: Project, fault: Fault, repair: Repair) -> Repair:
        """The repair, and the removal of each `retain_graph=True` that it makes needless."""
        from ..repairs.retain import without_flag

        drops = [
            drop
            for span in fault.retains
            for drop in without_flag(project, span)
            if not collide(drop.edits, repair.edits)
        ]
        if not drops:
            return repair
        base = self.outcome(project, [fault], repair.edits)
        edits = repair.edits
        for drop in drops:
            outcome = self.outcome(project, [fault], (*edits, *drop.edits))
            if (
                base
                and outcome
                and not outcome.uncovered
                and len(outcome.remaining) <= len(base.remaining)
            ):
                edits = (*edits, *drop.edits)
        if edits == repair.edits:
            return repair
        return replace(
            repair, description=f"{repair.description} {drops[0].description}", edits=edits
        )


def _may_follow(fault: Fault, repair: Repair, following: Fault, version: Version) -> bool:
    """A cut hides whatever it was put there to silence. Any other repair may only reveal a second
    fault at its own backward: one elsewhere is of its own making."""
    if fault.kind == "severed":
        return following.kind != "severed" or version.at_same_place(fault, following)
    if repair.effect == "cut" and following.kind == "growth" and fault.kind != "growth":
        return True  # the faulty backward made this pile look needed
    if following.route == "carried" and not following.stepped_between:
        return False  # the backward is misplaced, and a cut would lie within one step
    is_other_rule = rule_for(following) is not rule_for(fault)
    return following.kind != "severed" and is_other_rule and version.at_same_place(fault, following)


def joined(project: Project, first: Repair, second: Repair) -> Repair:
    """`second` refers to the text that `first` gives."""
    return Repair(
        f"{first.description} {second.description}",
        max(first.effect, second.effect, key=_BY_WEIGHT.index),
        composed(project, first.edits, second.edits),
        makes_numbers=first.makes_numbers or second.makes_numbers,
    )
