"""Findings and verdicts from runs of the user's real program."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

from ..core.faults import Fault, Span
from ..core.findings import Evidence, Finding, Problem, Report, SetupError
from ..files.project import Project
from ..files.shifts import inverse, shift_span
from ..verify.behaviour import Behaviour
from ..verify.real import RealProgram
from ..verify.real.run import Run
from ..verify.trial import Trial, Verifier
from .examine import keep_only, mend, rehearser, wanted
from .mending import Mending
from .observing import Analyser, Observation, Observer, Version
from .options import Options
from .survey import Survey, survey
from .vetting import Vetter

_MOST_ROUNDS = 5  # of one crash hiding the next


def examine_run(project: Project, files: list[str], options: Options) -> Report:
    """The analysis knows every branch, so its repairs go first. The run takes on what is left."""
    with closing(_Judges(files, options)) as judges:
        watcher = _Watcher(judges.program, project)
        found = survey(project, files, options)
        notices = found.notices + judges.program.notices(project)
        analysed = Report(notices=notices, problems=found.problems)
        verifier = judges if options.verify else None
        mending = Mending(project, Vetter(Analyser(found)), verifier, options)
        mend(analysed, wanted(project, found.faults, options), mending, options)
        mending = Mending(project, Vetter(watcher), verifier, options)
        for _ in range(_MOST_ROUNDS):
            report = _with_rest(project, analysed, watcher, mending, options)
            if not watcher.look_further(Version.of(project, report.edits)):
                break
        run, report.run = judges.program.run(project), judges.program.summary()
    sent = (event.place.spans for traced in run.processes for event in traced.backwards)
    report.coverage = found.coverage(run.statements.union(*sent))
    report.problems.extend(_unexplained(project, run, report.findings))
    return report


def _unexplained(project: Project, run: Run, findings: list[Finding]) -> Iterator[Problem]:
    """The errors that torch raised and that no finding accounts for."""
    if run.refusal and not any(finding.fault.is_refusal for finding in findings):
        message = f'the program raised "{run.refusal}", and gradmend cannot tell the cause'
        yield Problem(os.getcwd(), message)
    explained = {finding.fault.anchor for finding in findings}
    for span, error, _ in run.unexplained:
        if span not in explained:
            source = project.source(span.path)
            start = source.locate(source.extent(span)[0])
            quoted = re.split(r"\.\s|\n", error)[0]
            message = f'this backward raised "{quoted}", and gradmend cannot tell the cause'
            yield Problem(span.path, message, start.line, start.cell)


def narrow_run(project: Project, report: Report, chosen: list[Finding], options: Options) -> Report:
    files = [finding.span.path for finding in report.findings]
    with closing(_Judges(files, options)) as judges:
        observer = _Either(Analyser(Survey()), judges.program)
        verifier = judges if options.verify else None
        return keep_only(project, report, chosen, Vetter(observer), verifier, options)


def _with_rest(
    project: Project, analysed: Report, watcher: _Watcher, mending: Mending, options: Options
) -> Report:
    """The analysis's report, with the faults that only the run shows or only it can repair."""
    same = Version.of(project, ()).at_same_place
    faults = watcher.known
    if analysed.edits:
        repaired = Version.of(project, analysed.edits)
        left = watcher.program.faults(repaired.after)
        faults = [f for f in faults if any(repaired.at_same_place(f, new) for new in left)]
    report = Report([], analysed.notices, list(analysed.problems), list(analysed.edits))
    mend(report, wanted(project, faults, options), mending, options)
    rivals = [finding for finding in analysed.findings if not finding.accepted]
    seen = [
        finding
        for finding in report.findings
        if finding.accepted or not any(same(rival.fault, finding.fault) for rival in rivals)
    ]
    kept = [
        finding
        for finding in analysed.findings
        if finding.accepted or not any(same(finding.fault, other.fault) for other in seen)
    ]
    return replace(report, findings=sorted(kept + seen, key=lambda finding: finding.span))


class _Watcher:
    """Shows the faults of each text, as far as the program is known to get."""

    def __init__(self, program: RealProgram, project: Project) -> None:
        self.program, self._project = program, project
        self.known = program.faults(project)  # in the positions of the unpatched text
        self._horizon = program.run(project).horizon

    def observe(self, project: Project, fault: Fault, edited: frozenset[str]) -> Observation:
        if project is self._project:
            return Observation(tuple(self.known), hazards=self.program.run(project).hazards)
        run, horizon = self.program.run(project), self._horizon
        if run.failed and not run.went_past_a_crash:
            return Observation((), mistakes=1)
        unexplained = [e for e in run.unexplained if horizon is None or e.backwards < horizon]
        if len(unexplained) > len(self.program.run(self._project).unexplained):
            return Observation((), mistakes=1)
        # A fault beyond where the original's crash ended it is not of the repair's making.
        return Observation(
            tuple(s.fault for s in run.sightings if horizon is None or s.backwards < horizon),
            hazards=run.hazards,
        )

    def look_further(self, version: Version) -> bool:
        """Learns the faults that these repairs have uncovered. Whether there are any."""
        if self._horizon is None or not version.edits:
            return False
        run = self.program.run(version.after)
        new = [
            _before(sighting.fault, version)
            for sighting in run.sightings
            if not any(version.at_same_place(old, sighting.fault) for old in self.known)
        ]
        self.known, self._horizon = self.known + new, run.horizon
        return bool(new)


def _before(fault: Fault, version: Version) -> Fault:
    """A fault of the patched text, in the positions of the original."""
    undo = inverse(version.edits, version.before)

    def moved(part: Any) -> Any:
        if isinstance(part, Span):
            return shift_span(part, undo, version.after, version.before)
        if isinstance(part, Fault):
            return type(part)(**{name: moved(value) for name, value in vars(part).items()})
        if not isinstance(part, tuple):
            return part
        return getattr(part, "_make", tuple)(map(moved, part))

    result: Fault = moved(fault)
    return result


class _Either:
    """Looks for each fault again by the means that found it."""

    def __init__(self, analyser: Observer, program: RealProgram) -> None:
        self._analyser, self._program = analyser, program

    def observe(self, project: Project, fault: Fault, edited: frozenset[str]) -> Observation:
        if fault.scenario:
            return self._analyser.observe(project, fault, edited)
        return Observation(tuple(self._program.faults(project)))


class _Judges:
    """The real program has the last word. A rehearsal is asked only where it has none."""

    def __init__(self, files: list[str], options: Options) -> None:
        assert options.run is not None
        folders = sorted({os.path.dirname(path) for path in files})
        self.program = RealProgram(
            options.run,
            options.steps,
            options.timeout,
            options.progress,
            folders,
            options.allow_network,
        )
        self._options = options
        self._rehearser: Verifier | None = None

    def verify(self, trial: Trial) -> Evidence:
        real = self.program.verify(trial)
        if real.verdict != "inconclusive" or trial.fault.scenario is None:
            return real
        self._rehearser = self._rehearser or rehearser(self._options)
        try:
            rehearsed = self._rehearser.verify(trial)
        except SetupError:  # only the command's environment has torch
            return real
        return rehearsed._replace(headline=f"{real.headline} {rehearsed.headline}")

    def behaviour(self, trial: Trial) -> Behaviour | None:
        """Only where the real program has decided, as two rungs cannot be compared."""
        is_decided = self.program.verify(trial).verdict != "inconclusive"
        return self.program.behaviour(trial) if is_decided else None

    def close(self) -> None:
        self.program.close()
        if self._rehearser is not None:
            self._rehearser.close()
