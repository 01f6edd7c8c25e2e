"""Findings in the manner of a compiler: the story of a graph, told on the user's own lines."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator

from rich.cells import cell_len
from rich.text import Text

from ..core.findings import Finding, Note, Repair
from . import wording
from .hunks import Hunk, Line, hunks
from .outcome import Outcome, Region, in_a_file

_SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow"}
_VERDICT_STYLES = {
    "verified": "bold green",
    "refuted": "bold red",
    "inconclusive": "bold yellow",
    "not-run": "bold",
}
_FRAME_STYLE = "bold blue"
_CHOICE_STYLE = "bold magenta"
_NUMBER_WIDTH = 4
_MARGIN = " " * _NUMBER_WIDTH
_TAB_SIZE = 4
_LEAST_WRAP = 30  # a note with less room than this goes on a line of its own


def finding_text(outcome: Outcome, finding: Finding, width: int, *, with_diff: bool) -> Text:
    style = _SEVERITY_STYLES[finding.severity]
    lines = [
        *_wrapped(Text(f"{finding.severity}[{finding.rule}]", style), finding.message, width, 2),
        *_frames(outcome, finding, width),
    ]
    for assumption in finding.fault.assumptions:
        lines += _remark("assuming", assumption, width)
    lines += _repair(outcome, finding, width, with_diff)
    return Text("\n").join([*lines, Text()])


def patch_text(outcome: Outcome) -> Text:
    """All accepted repairs, for a terminal: a notebook's by cell, not as the JSON on disk."""
    lines = _diff(hunks(outcome, outcome.report.edits, context=3), seen=None)
    return Text("\n").join([*lines, Text()])


def _repair(outcome: Outcome, finding: Finding, width: int, with_diff: bool) -> Iterator[Text]:
    if repair := finding.repair:
        label = "repaired" if outcome.applied(finding) else "repair"
        shown = wording.worth_showing(finding)
        yield from _remark(label if shown else "tried", repair.description, width)
        if shown and with_diff:
            yield from _edits(outcome, finding, repair)
        yield from _evidence(outcome, repair, width)
    if finding.why_no_patch:
        yield from _remark("no patch", finding.why_no_patch, width)
    for number, choice in enumerate(finding.choices, 1):
        yield _gutter()
        yield from _remark(f"choice {number}", choice.description, width, _CHOICE_STYLE)
        if choice.consequence:
            yield from _remark("then", choice.consequence, width)
        yield from _edits(outcome, finding, choice)
        yield from _evidence(outcome, choice, width)
    if wording.needs_advice(finding):
        yield from _remark("advice", finding.advice, width)


def _edits(outcome: Outcome, finding: Finding, repair: Repair) -> Iterator[Text]:
    at = outcome.region(finding.span)
    return _diff(hunks(outcome, repair.edits, context=1), seen=(at.path, at.cell))


def _evidence(outcome: Outcome, repair: Repair, width: int) -> Iterator[Text]:
    evidence = repair.evidence
    if evidence.verdict != "not-run" or outcome.action != "check":
        style = _VERDICT_STYLES[evidence.verdict]
        yield from _remark(wording.verdict(evidence), evidence.headline, width, style)
    for mark, check in wording.checklist(evidence):
        first, rest = f"{_MARGIN}   {mark} ", f"{_MARGIN}     "
        yield from map(Text, _wrap(wording.printable(check), width, first, rest))


def _frames(outcome: Outcome, finding: Finding, width: int) -> Iterator[Text]:
    notes = list(finding.trace)
    if all(note.span != finding.span for note in notes):
        notes.append(Note(finding.span, ""))
    main = outcome.region(finding.span)
    yield _arrow("-->", wording.place(main.path, main.cell, main.line, main.column))
    yield _gutter()
    unit, line = (main.path, main.cell), None
    for note in notes:
        if not in_a_file(note.span):
            yield from _remark("note", note.text, width)
            continue
        at = outcome.region(note.span)
        if (at.path, at.cell) != unit:
            unit, line = (at.path, at.cell), None
            yield _arrow(":::", wording.place(at.path, at.cell, at.line, at.column))
        code = wording.printable(outcome.line_at(note.span))
        if at.line != line:
            if line is not None and at.line != line + 1:
                yield Text(_MARGIN + " :", _FRAME_STYLE)
            yield _gutter(at.line) + Text(" " + code.expandtabs(_TAB_SIZE))
            line = at.line
        if note.span == finding.span:
            yield from _underline(
                code, at, note.text, "^", _SEVERITY_STYLES[finding.severity], width
            )
        else:
            yield from _underline(code, at, note.text, "-", _FRAME_STYLE, width)
    yield _gutter()


def _underline(code: str, at: Region, note: str, mark: str, style: str, width: int) -> list[Text]:
    end = at.end_column - 1 if at.end_line == at.line else len(code.rstrip())
    left, right = (cell_len(code[:stop].expandtabs(_TAB_SIZE)) for stop in (at.column - 1, end))
    marks = " " * left + mark * max(right - left, 1)
    room = width - _NUMBER_WIDTH - 3
    note = wording.printable(note)
    if len(marks) + 1 + len(note) <= room:
        rows = [f"{marks} {note}".rstrip()]
    else:
        indent = " " * max(0, min(left, room - _LEAST_WRAP))
        rows = [marks, *_wrap(note, room, indent, indent)]
    return [_gutter() + Text(" " + row, style) for row in rows]


def _diff(changes: Iterable[Hunk], seen: tuple[str, int | None] | None) -> Iterator[Text]:
    for index, hunk in enumerate(changes):
        if (hunk.path, hunk.cell) != seen:
            seen = hunk.path, hunk.cell
            yield _arrow(":::", wording.place(*seen))
        elif index:
            yield Text(_MARGIN + " :", _FRAME_STYLE)
        for block in hunk.blocks:
            if block.changed:
                yield from (_diff_line(line, "-", "red") for line in block.old)
                yield from (_diff_line(line, "+", "green") for line in block.new)
            else:
                yield from (_diff_line(line, "|", "") for line in block.new)


def _diff_line(line: Line, sign: str, style: str) -> Text:
    code = wording.printable(line.text).expandtabs(_TAB_SIZE)
    margin = f"{line.number:>{_NUMBER_WIDTH}} {sign}"
    return Text.assemble((margin, style or _FRAME_STYLE), (f" {code}".rstrip(), style))


def _remark(label: str, text: str, width: int, style: str = "bold") -> list[Text]:
    lead = Text.assemble((_MARGIN + " = ", _FRAME_STYLE), (label, style))
    return _wrapped(lead, text, width, _NUMBER_WIDTH + 3)


def _wrapped(lead: Text, text: str, width: int, indent: int) -> list[Text]:
    rows = _wrap(wording.printable(text), width, " " * (len(lead) + 2), " " * indent)
    if not rows:
        return [lead]
    return [Text.assemble(lead, ": ", rows[0].lstrip()), *map(Text, rows[1:])]


def _wrap(text: str, width: int, first: str, rest: str) -> list[str]:
    return textwrap.wrap(
        text,
        width,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _gutter(number: int | None = None) -> Text:
    return Text.assemble((f"{number or '':>{_NUMBER_WIDTH}} |", _FRAME_STYLE))


def _arrow(arrow: str, place: str) -> Text:
    return Text.assemble((_MARGIN + arrow, _FRAME_STYLE), " ", wording.printable(place))
