"""What goes to which stream: results to standard output, all else to standard error."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, TextIO

from ... import __version__
from ...core.findings import Finding
from ...report import wording
from ...report.outcome import Outcome

if TYPE_CHECKING:
    from rich.console import Console

_WIDEST = 100


def show(outcome: Outcome, output_format: str, stream: TextIO, *, reviewed: bool = False) -> None:
    if output_format != "text":
        write_bytes(stream, _document(outcome, output_format).encode(errors="backslashreplace"))
    elif reviewed:
        show_findings(outcome, (f for f in outcome.findings if not f.accepted), stream)
    elif outcome.action == "diff":
        _show_diff(outcome, stream)
    else:
        show_findings(outcome, outcome.findings, stream)
    for notice in outcome.report.notices:
        say(f"note: {outcome.shown(notice.path)}: {notice.message}")
    for problem in outcome.report.problems:
        place = wording.place(outcome.shown(problem.path), problem.cell, problem.line)
        say(f"error: {place}: {problem.message}")
    say(wording.summary(outcome))
    for sentence in wording.limits(outcome):
        say(sentence)


def show_findings(
    outcome: Outcome, findings: Iterable[Finding], stream: TextIO, *, patch_follows: bool = False
) -> None:
    if not (findings := list(findings)):
        return  # a clean run never pays for rich
    from ...report.text import finding_text

    console = console_on(stream)
    for finding in findings:
        with_diff = not (patch_follows and finding.accepted)
        text = finding_text(outcome, finding, console.width, with_diff=with_diff)
        console.print(text, soft_wrap=True)


def console_on(stream: TextIO) -> Console:
    from rich.console import Console

    plain = bool(os.environ.get("NO_COLOR"))  # rich alone would still send bold
    console = Console(
        file=stream, color_system=None if plain else "auto", highlight=False, markup=False
    )
    console.width = min(console.width, _WIDEST) if stream.isatty() else _WIDEST
    return console


def say(message: str) -> None:
    print(wording.printable(message), file=sys.stderr)


def complain(message: str) -> None:
    first, *others = message.split("\n")
    say(f"gradmend: {first}")
    for line in others:  # marked, since a file's name may be what broke the line
        say(f"| {line}")


def write_bytes(stream: TextIO, data: bytes) -> None:
    stream.flush()
    stream.buffer.write(data)
    stream.buffer.flush()


def json_text(document: object) -> str:
    import json

    # CI runners obey `##[error]` anywhere in a line. The escape reads back as the same text.
    return json.dumps(document, indent=2).replace("##", "#\\u0023") + "\n"


def _show_diff(outcome: Outcome, stream: TextIO) -> None:
    on_terminal = stream.isatty()
    findings_stream = stream if on_terminal else sys.stderr
    show_findings(outcome, outcome.findings, findings_stream, patch_follows=True)
    if not outcome.report.edits:
        return
    if on_terminal:
        from ...report.text import patch_text

        console_on(stream).print(patch_text(outcome), soft_wrap=True)
        return
    from ...report.patch import patch_folder, patch_of

    write_bytes(stream, patch_of(outcome))
    if (folder := patch_folder(outcome)) != os.path.realpath(outcome.base):
        say(f"note: the patch applies in {folder}")


def _document(outcome: Outcome, output_format: str) -> str:
    from ...report.results import as_json, result_of

    if output_format == "html":
        from ...report.html.page import page, section_of

        return page([section_of(outcome, os.path.basename(outcome.base))])
    result = result_of(outcome)
    if output_format == "github":
        from ...report.github import workflow_commands

        return "".join(line + "\n" for line in workflow_commands(result))
    if output_format == "sarif":
        from ...report.sarif import as_sarif
        from ...rules import RULES

        return json_text(as_sarif(result, RULES.values(), __version__))
    return json_text(as_json(result))
