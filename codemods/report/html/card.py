"""One finding on the page: its story, its picture, and its repair side by side."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest
from xml.etree.ElementTree import Element

from ...core.findings import Finding, Note, Repair
from .. import wording
from ..hunks import Hunk, Line, hunks
from ..outcome import Outcome, in_a_file
from .markup import prose, tag
from .picture import picture


def status_of(finding: Finding) -> str:
    if finding.repair:
        return finding.repair.evidence.verdict
    return "choice" if finding.choices else "advice"


def card(outcome: Outcome, finding: Finding) -> Element:
    at, status = outcome.region(finding.span), status_of(finding)
    assumptions = finding.fault.assumptions
    return tag(
        "article",
        "finding",
        tag(
            "header",
            "",
            tag("span", f"badge {finding.severity}", finding.severity),
            tag("h3", "", finding.rule),
            tag("code", "place", wording.place(at.path, at.cell, at.line, at.column)),
            tag("span", "badge verified", "written") if outcome.applied(finding) else None,
            tag("span", f"badge {status}", status),
        ),
        tag("p", "message", *prose(finding.message)),
        tag("div", "scroll", picture(outcome, finding)),
        tag("table", "trace", *(_step(outcome, note) for note in finding.trace)),
        _remark("Assuming", "; ".join(assumptions)) if assumptions else None,
        *(_repair(outcome, finding, finding.repair) if finding.repair else ()),
        _remark("No patch", finding.why_no_patch) if finding.why_no_patch else None,
        *(_choice(outcome, number, one) for number, one in enumerate(finding.choices, 1)),
        _remark("Advice", finding.advice) if wording.needs_advice(finding) else None,
        data_rule=finding.rule,
        data_severity=finding.severity,
        data_status=status,
    )


def _step(outcome: Outcome, note: Note) -> Element:
    place, code = "", tag("code")
    if in_a_file(note.span):
        at, line = outcome.region(note.span), outcome.line_at(note.span)
        start, end = at.column - 1, at.end_column - 1 if at.end_line == at.line else len(line)
        place = wording.place(at.path, at.cell, at.line)
        code = tag("code", "", line[:start].lstrip(), tag("mark", "", line[start:end]), line[end:])
    return tag(
        "tr", "", tag("td", "place", place), tag("td", "", code), tag("td", "", *prose(note.text))
    )


def _repair(outcome: Outcome, finding: Finding, repair: Repair) -> Iterator[Element]:
    shown = wording.worth_showing(finding)
    yield _remark("Repair" if shown else "Tried", repair.description)
    if shown:
        yield from map(_side_by_side, hunks(outcome, repair.edits, context=2))
    yield from _evidence(repair)


def _choice(outcome: Outcome, number: int, choice: Repair) -> Element:
    return tag(
        "div",
        "option",
        _remark(f"Choice {number}", choice.description),
        _remark("Then", choice.consequence) if choice.consequence else None,
        *map(_side_by_side, hunks(outcome, choice.edits, context=2)),
        *_evidence(choice),
    )


def _evidence(repair: Repair) -> Iterator[Element]:
    if repair.evidence.verdict != "not-run":
        yield _remark(wording.verdict(repair.evidence).capitalize(), repair.evidence.headline)
    if checks := wording.checklist(repair.evidence):
        items = (tag("li", "", *prose(check), data_mark=mark) for mark, check in checks)
        yield tag("ul", "checks", *items)


def _side_by_side(hunk: Hunk) -> Element:
    rows = [
        tag("tr", "", *_half(old, "old" * block.changed), *_half(new, "new" * block.changed))
        for block in hunk.blocks
        for old, new in zip_longest(block.old, block.new)
    ]
    return tag("table", "diff", tag("caption", "", wording.place(hunk.path, hunk.cell)), *rows)


def _half(line: Line | None, change: str) -> tuple[Element, Element]:
    if line is None:
        return tag("td", "number absent"), tag("td", "absent")
    return tag("td", f"number {change}", str(line.number)), tag("td", change, line.text)


def _remark(label: str, text: str) -> Element:
    return tag("p", "remark", tag("strong", "", f"{label}: "), *prose(text))
