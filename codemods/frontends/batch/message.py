"""The message of the commit that holds a repository's repairs."""

from __future__ import annotations

import textwrap

from ... import __version__
from ...report import wording
from ...report.outcome import Outcome

_WIDTH = 72


def commit_message(outcome: Outcome) -> str:
    paragraphs = []
    for finding in outcome.findings:
        if not finding.accepted or finding.repair is None:
            continue
        at, evidence = outcome.region(finding.span), finding.repair.evidence
        verdict = wording.verdict(evidence).capitalize()
        lines = [
            finding.message,
            *(f"Assuming: {assumption}" for assumption in finding.fault.assumptions),
            f"Repair: {finding.repair.description}",
            f"{verdict}: {evidence.headline}" if evidence.summary else f"{verdict}.",
            *(f"{mark} {check}" for mark, check in wording.checklist(evidence)),
        ]
        heading = f"{wording.place(at.path, at.cell, at.line)}: {finding.rule}"
        paragraphs.append("\n".join([wording.printable(heading), *map(_indented, lines)]))
    subject = f"Repair {wording.count(len(paragraphs), 'autograd graph bug')}"
    closing = f"Made by gradmend {__version__}. Line numbers are those before this commit."
    return "\n\n".join([subject, *paragraphs, closing]) + "\n"


def _indented(text: str) -> str:
    return textwrap.fill(
        wording.printable(text),
        _WIDTH,
        initial_indent="  ",
        subsequent_indent="    ",
        break_on_hyphens=False,
    )
