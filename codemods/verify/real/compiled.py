"""What a run with `torch.compile` on adds to the probed run of the same text, which has it off."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, cast

from ...core.faults import Span
from ...live.reading import Unexplained
from ...runtime.probe.records import Raised
from ...runtime.recorder.recording import RecordedEvent, Recording, SiteSeen


def compiles(recordings: list[Recording]) -> bool:
    return any(recording.get("compiles") for recording in recordings)


def take_over(probed: list[Recording], compiled: list[Recording]) -> Iterator[Unexplained]:
    """Writes what torch raised into the probed backwards. Yields what only compiled code raised."""
    by_process = {recording["process"]: recording for recording in probed}
    for recording in compiled:
        twin = by_process.get(recording["process"])
        backwards = _backwards(twin) if twin else []
        for raised in (Raised(*one) for one in cast(Any, recording)["raised"]):
            turns = [
                index
                for index, (span, _) in enumerate(backwards)
                if span.path == raised.path and span.line <= raised.line <= span.end_line
            ]
            if not turns:
                yield Unexplained(Span(raised.path, *(raised.line, 0) * 2), raised.error, 0)
                continue
            # The compiler draws other random numbers, so one run may have made more of them.
            index = turns[min(raised.turn, len(turns) - 1)]
            span, facts = backwards[index]
            if raised.trouble == "retain":
                facts.update(retain_graph=False, retain_refused=True)
            elif facts["trouble"]:
                continue
            elif raised.trouble != "error":
                facts.update(trouble=raised.trouble, error=raised.error, only_compiled=True)
            yield Unexplained(span, raised.error, index)


def _backwards(recording: Recording) -> list[tuple[Span, dict[str, Any]]]:
    spans = {key: Span(*SiteSeen(*site).span) for key, site in recording["sites"]}
    events = (RecordedEvent(*event) for event in recording["events"])
    return [(spans[event.site], event.facts) for event in events if event.kind == "backward"]
