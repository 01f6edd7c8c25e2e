"""Workflow commands, which GitHub Actions shows as annotations on a pull request."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from . import wording
from .results import Finding, Result

_IN_MESSAGE = {ord("%"): "%25", ord("\r"): "%0D", ord("\n"): "%0A"}
_IN_PROPERTY = _IN_MESSAGE | {ord(":"): "%3A", ord(","): "%2C"}


def workflow_commands(result: Result) -> Iterator[str]:
    for finding in result.findings:
        where = {"title": f"gradmend ({finding.rule})", "file": finding.path, **_range(finding)}
        yield _command(finding.severity, where, "\n".join(_story(finding)))
    for error in result.errors:
        line = error.line if error.cell is None else None
        message = wording.in_cell(error.message, error.cell, error.line)
        yield _command("error", {"title": "gradmend", "file": error.path, "line": line}, message)
    for notice in result.notices:
        yield _command("notice", {"title": "gradmend", "file": notice.path}, notice.message)


def _range(finding: Finding) -> dict[str, int]:
    if finding.cell is not None:  # a cell's line is not the file's
        return {}
    lines = {"line": finding.line, "endLine": finding.end_line}
    if finding.line != finding.end_line:  # GitHub takes columns only within one line
        return lines
    return lines | {"col": finding.column, "endColumn": finding.end_column}


def _story(finding: Finding) -> Iterator[str]:
    # The job's log shows only the message, so it repeats the place.
    at = wording.place(finding.path, finding.cell, finding.line, finding.column)
    yield f"{at}: {finding.message}"
    for note in finding.trace:
        yield f"  {wording.place(note.path, note.cell, note.line)}: {note.note}"
    for assumption in finding.assumptions:
        yield f"assuming: {assumption}"
    if finding.why_no_patch:
        yield f"no patch: {finding.why_no_patch}"
    for number, choice in enumerate(finding.choices, 1):
        yield f"choice {number} ({choice.verdict}): {choice.description} {choice.consequence}"
    if finding.choices:
        yield wording.ON_A_CHOICE
    elif finding.fix and finding.fix.verdict != "refuted":
        yield f"repair ({finding.fix.verdict}): {finding.fix.description}"
    elif finding.advice:
        yield f"advice: {finding.advice}"


def _command(level: str, properties: Mapping[str, object], message: str) -> str:
    pairs = (f"{k}={str(v).translate(_IN_PROPERTY)}" for k, v in properties.items() if v)
    return f"::{level}" + wording.printable(f" {','.join(pairs)}::{message.translate(_IN_MESSAGE)}")
