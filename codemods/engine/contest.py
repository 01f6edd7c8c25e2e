"""Between repairs that all end a fault and train differently: which one the runs leave standing."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from ..core.findings import Evidence, Repair
from ..intent.reading import Reading
from ..verify.trial import Trial, Verifier

_MOST_TRIED = 4  # of one reading's patches
_CANCELS = "a term of the loss would then compare a value with itself"


@dataclass
class Entrant:
    reading: Reading
    repair: Repair | None = None  # its best patch that is not refuted, with its evidence
    trial: Trial | None = None
    struck_out: str = ""


@dataclass
class Result:
    winner: Repair | None = None
    choices: list[Repair] = field(default_factory=list)
    beaten: list[str] = field(default_factory=list)
    why_no_winner: str = ""


def enter(
    reading: Reading,
    patches: Iterator[Repair],
    put_on_trial: Callable[[Repair], tuple[Evidence, Trial]] | None,
) -> Entrant:
    """A reading for which no patch can be written is not struck out by that."""
    entrant = Entrant(reading)
    for patch in islice(patches, _MOST_TRIED):
        evidence, trial = put_on_trial(patch) if put_on_trial else (Evidence(), None)
        if evidence.verdict != "refuted":
            repair = replace(patch, evidence=evidence, consequence=reading.consequence)
            return Entrant(reading, repair, trial)
        entrant.struck_out = entrant.struck_out or _as_clause(evidence.headline)
    return entrant


def decide(entrants: list[Entrant], verifier: Verifier | None) -> Result:
    behaviours = {id(e): verifier.behaviour(e.trial) for e in entrants if verifier and e.trial}
    shown = [one for one in behaviours.values() if one]
    groups: list[list[Entrant]] = []
    for entrant in entrants:
        own = behaviours.get(id(entrant))
        if own and any(len(own.cancelled) > len(other.cancelled) for other in shown):
            entrant.struck_out = _CANCELS
        if entrant.struck_out:
            continue
        theirs = ((group, behaviours.get(id(group[0]))) for group in groups)
        alike = next((group for group, other in theirs if own and other and own.like(other)), None)
        if alike is None:
            groups.append(alike := [])
        alike.append(entrant)
    beaten = [e.reading.struck_out(e.struck_out) for e in entrants if e.struck_out]
    best = [min((e.repair for e in g if e.repair), key=_size, default=None) for g in groups]
    if len(best) == 1 and best[0]:
        return Result(winner=best[0], beaten=beaten)
    if not groups:
        return Result(why_no_winner=" ".join(beaten))
    actions = " or by ".join(group[0].reading.action for group in groups)
    why = f"It is mended by {actions}"
    why += ", and the code does not show which is meant." if len(groups) > 1 else "."
    unwritten = [g[0].reading.action for g, repair in zip(groups, best, strict=True) if not repair]
    if unwritten:
        why += f" There is no safe patch for {' or '.join(unwritten)}."
    return Result(choices=list(filter(None, best)), beaten=beaten, why_no_winner=why)


def _size(repair: Repair) -> tuple[bool, int]:
    changed = sum(len(edit.text) + edit.end - edit.start for edit in repair.edits)
    return repair.evidence.verdict != "verified", changed


def _as_clause(sentence: str) -> str:
    clause = sentence.removeprefix("With the repair, ").removesuffix(".")
    return clause[:1].lower() + clause[1:]
