"""How often a wrong patch would be called verified.

Each repair of a golden case is mutated. A mutant goes through what a candidate must pass, and those
that pass are really run beside the case's reference, by the oracle of the golden tests.
"""

from __future__ import annotations

import argparse
import difflib
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from gradmend.core.faults import Fault
from gradmend.core.findings import Effect, Finding, Repair, Report
from gradmend.engine.examine import keep_only, mend, rehearser, wanted
from gradmend.engine.mending import Mending
from gradmend.engine.observing import Analyser
from gradmend.engine.options import Options
from gradmend.engine.patches import collide, merged
from gradmend.engine.survey import survey
from gradmend.engine.vetting import Vetter
from gradmend.files.errors import SourceError
from gradmend.files.project import Project
from gradmend.intent import readings
from gradmend.verify.trial import Verifier
from measuring import heading, row
from mutations import mutants

_TESTS = Path(__file__).resolve().parent.parent / "tests"
sys.path += [str(_TESTS), str(_TESTS / "golden")]

from golden_cases import CASES, Case, as_scripts, lay_out  # noqa: E402
from oracles import difference, leaks, program_of, reference_of, watch  # noqa: E402

_OPTIONS = Options(verify=True, jobs=1)
# The contest's words for a reading, and the effect of a repair that follows it.
_ACTIONS = {
    "detaching": "cut",
    "resetting": "reset",
    "starting": "reset",
    "computing": "recompute",
    "keeping the graph": "retain",
    "keeping a total": "split",
}
_AT_ONCE = 200  # programs for one start of the oracle, which has a time limit


@dataclass
class Attempt:
    case: Case
    kind: str
    files: dict[str, bytes]
    is_vetted: bool = False  # the analysis finds the fault gone, and none new
    is_ruled_out: bool = False  # the contest has evidence against it
    is_rehearsed: bool = False  # the verifier passes it
    rung: str = ""
    flaw: str = ""  # what the oracle has against it

    @property
    def is_verified(self) -> bool:
        return self.is_vetted and self.is_rehearsed and not self.is_ruled_out


class Bench:
    """One case as gradmend repairs it, into which other patches can be put."""

    def __init__(self, case: Case, folder: Path, verifier: Verifier) -> None:
        self.case, self._verifier = case, verifier
        self._paths = {name: str(folder / name) for name in case.before}
        self._project = Project([str(folder)])
        found = survey(self._project, list(self._paths.values()), _OPTIONS)
        self._vetter = Vetter(Analyser(found))
        self.report = Report()
        mending = Mending(self._project, self._vetter, verifier, _OPTIONS)
        mend(self.report, wanted(self._project, found.faults, _OPTIONS), mending, _OPTIONS)

    def attempts(self, each: int, seed: int) -> Iterator[Attempt]:
        """At most `each` different mutants of each kind."""
        by_kind = defaultdict(list)
        for finding in self.report.findings:
            if finding.accepted:
                for mutant in mutants(self._project, finding.fault, finding.repair):
                    by_kind[mutant.description].append((finding.repair, mutant))
        seen = [self.case.before, self._files(self.report.findings)]
        for kind, pairs in by_kind.items():
            Random(f"{self.case.name} {kind} {seed}").shuffle(pairs)
            enough = len(seen) + each
            for right, mutant in pairs:
                findings = self._swapped(right, mutant)
                if len(seen) < enough and (files := self._files(findings)) and files not in seen:
                    seen.append(files)
                    yield self._tried(Attempt(self.case, kind, files), findings, mutant)

    def _swapped(self, right: Repair, mutant: Repair) -> list[Finding]:
        return [
            replace(finding, repair=mutant) if finding.repair.edits == right.edits else finding
            for finding in self.report.findings
            if finding.accepted
        ]

    def _files(self, findings: list[Finding]) -> dict[str, bytes] | None:
        """None where the edits run into each other, or do not parse."""
        edits = merged(finding.repair.edits for finding in findings if finding.accepted)
        if collide(edits, edits):
            return None
        try:
            after = self._project.patched(edits)
            sources = {name: after.source(path) for name, path in self._paths.items()}
            return {name: source.data for name, source in sources.items() if source.tree}
        except SourceError:
            return None

    def _tried(self, attempt: Attempt, findings: list[Finding], mutant: Repair) -> Attempt:
        project, vetter = self._project, self._vetter
        edits = merged(finding.repair.edits for finding in findings)
        attempt.is_vetted = vetter.ends(project, [finding.fault for finding in findings], edits)
        judged = keep_only(project, Report(findings), findings, vetter, self._verifier, _OPTIONS)
        attempt.is_rehearsed = all(finding.accepted for finding in judged.findings)
        attempt.rung = judged.findings[0].repair.evidence.rung or ""
        faults = (finding.fault for finding in findings if finding.repair is mutant)
        attempt.is_ruled_out = any(self._rules_out(fault, mutant.effect) for fault in faults)
        return attempt

    def _rules_out(self, fault: Fault, effect: Effect) -> bool:
        """Whether the contest objects to each reading that is repaired in this way.

        The mutant does not meet the right repair in it. That would make a choice of any patch that
        trains differently, and the question is what happens when the right one is not proposed.
        """
        actions = tuple(action for action, follows in _ACTIONS.items() if follows == effect)
        alike = [one for one in readings(self._project, fault) if one.action.startswith(actions)]
        return bool(alike) and all(reading.objection for reading in alike)


def consult_oracle(attempts: list[Attempt]) -> None:
    for start in range(0, len(attempts), _AT_ONCE):
        some = attempts[start : start + _AT_ONCE]
        programs = {index: program_of(one.case, one.files) for index, one in enumerate(some)}
        runs = watch(programs | {one.case: reference_of(one.case) for one in some})
        for index, one in enumerate(some):
            flaw = difference(runs[index], runs[one.case])
            if flaw in ("", one.case.known_difference):
                flaw = "it leaks graphs" if leaks(runs[index]) else ""
            one.flaw = flaw


def show(attempts: list[Attempt], with_verifier_alone: bool) -> None:
    columns = "generated", "verified", "verified but wrong", "verifier alone", "of those, wrong"
    heading("Mutated patches", "kind", *columns)
    for kind in [*sorted({one.kind for one in attempts}), "all"]:
        own = [one for one in attempts if kind in (one.kind, "all")]
        verified = [one for one in own if one.is_verified]
        rehearsed = [one for one in own if one.is_rehearsed]
        wrong = [sum(bool(one.flaw) for one in some) for some in (verified, rehearsed)]
        row(kind, len(own), len(verified), wrong[0], len(rehearsed), wrong[1])
    for one in attempts:
        if one.flaw and (one.is_verified or with_verifier_alone):
            passed = "verified" if one.is_verified else "the verifier alone"
            print(f"\n{one.case.name}: {one.kind}: {passed} ({one.rung}), but {one.flaw}")
            old, new = as_scripts(one.case.before), as_scripts(one.files)
            for name in old:
                lines = difflib.unified_diff(old[name].split("\n"), new[name].split("\n"), n=1)
                print(*(f"    {line.rstrip()}\n" for line in list(lines)[2:]), sep="", end="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", metavar="TEXT", help="cases with this in their name")
    parser.add_argument("--sample", type=int, metavar="N", help="N cases, drawn at random")
    parser.add_argument("--each", type=int, default=2, help="mutants of each kind for a case")
    parser.add_argument("--seed", type=int, default=0, help="draws other cases and mutants")
    parser.add_argument(
        "--all", action="store_true", help="also list what the verifier alone passes"
    )
    given = parser.parse_args()
    cases = [case for case in CASES if case.expect == "repair"]
    cases = [case for case in cases if any(text in case.name for text in given.only or [""])]
    if given.sample is not None:
        cases = Random(given.seed).sample(cases, max(0, min(given.sample, len(cases))))
    if not cases:
        parser.error("no golden case with a repair is selected")
    attempts, repaired = [], 0
    with tempfile.TemporaryDirectory() as folder, closing(rehearser(_OPTIONS)) as verifier:
        root = lay_out(Path(folder), cases)
        for case in cases:
            bench = Bench(case, root / case.name, verifier)
            repaired += any(finding.accepted for finding in bench.report.findings)
            attempts += bench.attempts(given.each, given.seed)
    consult_oracle([one for one in attempts if one.is_rehearsed])
    # A verifier that refused everything would let no wrong patch through either.
    print(f"gradmend's own repair is verified in {repaired} of {len(cases)} cases.")
    show(attempts, given.all)


if __name__ == "__main__":
    main()
