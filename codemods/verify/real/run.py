"""One finished run of the command, with all that can be read off it."""

from __future__ import annotations

import re
from collections import Counter
from functools import cached_property
from typing import Literal

from ...core.faults import LOST_ERRORS, REFUSALS, Leak, Reuse, Span
from ...detect.wrappers import hazards
from ...live.reading import Reading, Sighting, Unexplained
from ...live.tracing import Traced
from ...runtime.confinement.variables import MARK
from ..behaviour import Behaviour
from .compiled import take_over
from .launch import Ended

# How the protections fail a write that they can neither allow nor throw away.
_DENIED = re.compile(
    "Permission denied|Operation not permitted|Read-only file system|readonly database"
    "|Invalid cross-device link|Value too large for defined data type"
)
_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")


class Run:
    def __init__(self, ended: Ended, compiled: Ended | None = None) -> None:
        """`compiled` is the same text with `torch.compile` on, where the program uses that."""
        self.status, self.timed_out, self.output = ended.status, ended.timed_out, ended.output
        self.protection, self.steps, self.refused = ended.protection, ended.steps, ended.refused
        self.recordings = sorted(ended.recordings, key=lambda recording: recording["process"])
        namesakes: Counter[str] = Counter()
        for recording in self.recordings:  # a script may run one program twice
            namesakes[recording["process"]] += 1
            recording["process"] += f" {namesakes[recording['process']]}"

        self.compiled = Run(compiled) if compiled else None
        self.compiled_errors: list[Unexplained] = []  # which the probed run did not raise
        if self.compiled:
            self.compiled_errors += take_over(self.recordings, self.compiled.recordings)

    @cached_property
    def processes(self) -> list[Traced]:
        """Those that built a graph or tried to send one backward."""
        return [Traced(one) for one in self.recordings if one["rows"] or one["events"]]

    @property
    def trained(self) -> bool:
        return any(traced.backwards for traced in self.processes)

    @property
    def went_past_a_crash(self) -> bool:
        return any(traced.errors for traced in self.processes)

    @property
    def failed(self) -> bool:
        return bool(self.status) and not self.was_held_back

    @property
    def refusal(self) -> str:
        """Torch's error, if the program died of a write, an export or a lost parameter."""
        known = (*REFUSALS, *LOST_ERRORS)
        is_refusal = self.failed and any(words in self.last_words for words in known)
        return self.last_words if is_refusal else ""

    @property
    def was_held_back(self) -> bool:
        """Whether it died of what the protection refused, and so by no fault of its own."""
        last = self.output.rpartition("\n")[2]
        return bool(self.status) and (MARK in last or _DENIED.search(last) is not None)

    @property
    def was_denied_a_write(self) -> bool:
        return _DENIED.search(self.output) is not None

    @property
    def cut_short_by(self) -> Literal["steps", "timeout"] | None:
        if any(recording["ending"] == "steps" for recording in self.recordings):
            return "steps"
        return "timeout" if self.timed_out else None

    @property
    def horizon(self) -> int | None:
        """How many backwards it made, if a crash in one of them kept it from making more."""
        if not (self.status and self.went_past_a_crash):
            return None
        return max(len(traced.backwards) for traced in self.processes)

    @property
    def last_words(self) -> str:
        lines = self.output.splitlines()
        errors = [line for line in lines if "Error" in line.partition(":")[0]]
        return (errors or lines or [f"exit status {self.status}"])[-1].strip()[:200].rstrip(".")

    @cached_property
    def _readings(self) -> list[Reading]:
        return [Reading(traced) for traced in self.processes]

    @cached_property
    def unexplained(self) -> list[Unexplained]:
        errors = [error for reading in self._readings for error in reading.unexplained_errors()]
        faults = [one.fault for one in self.sightings if isinstance(one.fault, Reuse)]
        explained = {place.span for f in faults for place in (f.backward, f.expiry)}
        errors += [error for error in self.compiled_errors[::-1] if error.span not in explained]
        return list({error.span: error for error in errors}.values())

    @cached_property
    def hazards(self) -> frozenset[str]:
        return frozenset().union(*(hazards(traced.trace) for traced in self.processes))

    @cached_property
    def sightings(self) -> list[Sighting]:
        found: dict[object, Sighting] = {}
        for reading in self._readings:
            for sighting in reading.sightings():
                fault = sighting.fault
                found.setdefault((fault.used.span, isinstance(fault, Leak)), sighting)
        return list(found.values())

    @cached_property
    def behaviour(self) -> Behaviour | None:
        """Of all its processes. Of what it shows, only the numbers that end its output are seen."""
        histories = [traced.history for traced in self.processes]
        if not any(history.backwards for history in histories):
            return None
        printed = map(float, _NUMBER.findall(self.output))
        return Behaviour(
            tuple(backward.loss for history in histories for backward in history.backwards),
            tuple(step.weights for history in histories for step in history.steps),
            ([("", (), [number], 0.0) for number in printed],),
            cancelled=frozenset(),
        )

    @cached_property
    def statements(self) -> set[Span]:
        return {Span(*span) for recording in self.recordings for span in recording["ran"]}
