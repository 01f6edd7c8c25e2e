"""The page around the findings: summary, filters, and its own style and script."""

from __future__ import annotations

import base64
import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from importlib.resources import files
from typing import TypedDict
from xml.etree.ElementTree import Element

from ... import __version__
from .. import wording
from ..outcome import Outcome
from .card import card, status_of
from .markup import serialised, tag, verbatim

_FILTERS = {"rule": "All rules", "severity": "All severities", "status": "All verdicts"}
_LEGEND = {
    "alive": "graph alive",
    "spent": "freed or outdated",
    "held": "held for good",
    "value": "value without a graph",
}


class Section(TypedDict):
    """One project's part of the page. It is JSON, because a batch stores it."""

    markup: str
    files: int
    errors: int
    findings: list[dict[str, str]]  # what the filters know of each


def section_of(outcome: Outcome, title: str) -> Section:
    report, shown = outcome.report, outcome.shown
    errors = [
        f"{wording.place(shown(p.path), p.cell, p.line)}: {p.message}" for p in report.problems
    ]
    notices = [f"{shown(notice.path)}: {notice.message}" for notice in report.notices]
    notices += wording.limits(outcome, listed=", ".join)
    return Section(
        markup=_section(title, errors, notices, [card(outcome, f) for f in outcome.findings]),
        files=len(outcome.files),
        errors=len(errors),
        findings=[
            {"rule": finding.rule, "severity": finding.severity, "status": status_of(finding)}
            for finding in report.findings
        ],
    )


def failed_section(title: str, message: str) -> Section:
    return Section(markup=_section(title, [message], [], []), files=0, errors=1, findings=[])


def page(sections: Sequence[Section]) -> str:
    style, script = (
        files(__package__).joinpath(name).read_text(encoding="utf-8")
        for name in ("page.css", "page.js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = tag(
        "head",
        "",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", "", "gradmend report"),
        verbatim("style", style),
    )
    parts = [
        '<!DOCTYPE html>\n<html lang="en">',
        serialised(head),
        "<body>",
        serialised(_summary(sections)),
        serialised(_filters([finding for section in sections for finding in section["findings"]])),
        "<main>",
        *(section["markup"] for section in sections),
        "</main>",
        serialised(tag("footer", "", f"gradmend {__version__}")),
        serialised(verbatim("script", script)),
        "</body></html>\n",
    ]
    return "\n".join(parts)


def _section(title: str, errors: list[str], notices: list[str], cards: list[Element]) -> str:
    return serialised(
        tag(
            "section",
            "",
            tag("h2", "", title),
            *(tag("p", "problem", error) for error in errors),
            *(tag("p", "notice", notice) for notice in notices),
            *cards,
            None if cards or errors else tag("p", "notice", "No findings."),
        )
    )


def _summary(sections: Sequence[Section]) -> Element:
    findings = [finding for section in sections for finding in section["findings"]]
    figures = {
        "repositories": len(sections) if len(sections) > 1 else None,
        "files": sum(section["files"] for section in sections),
        "findings": len(findings),
        "verified repairs": sum(finding["status"] == "verified" for finding in findings),
        "choices to make": sum(finding["status"] == "choice" for finding in findings) or None,
        "failures": sum(section["errors"] for section in sections) or None,
    }
    tiles = (
        tag("div", "", tag("dt", "", name), tag("dd", "", str(number)))
        for name, number in figures.items()
        if number is not None
    )
    return tag("header", "summary", tag("h1", "", "gradmend"), tag("dl", "", *tiles))


def _filters(findings: list[dict[str, str]]) -> Element:
    if not findings:
        return tag("nav", hidden="")
    legend = (
        tag("span", "", tag("svg", "", tag("line", f"bar {state}", x1=2, x2=26, y1=6, y2=6)), text)
        for state, text in _LEGEND.items()
    )
    return tag(
        "nav",
        "",
        *(_choice(key, (finding[key] for finding in findings)) for key in _FILTERS),
        tag("input", type="search", placeholder="Search paths and code", aria_label="Search"),
        tag("output"),
        tag("div", "legend", *legend),
    )


def _choice(key: str, values: Iterable[str]) -> Element:
    options = (
        tag("option", "", f"{value} ({number})", value=value)
        for value, number in sorted(Counter(values).items())
    )
    everything = tag("option", "", _FILTERS[key], value="")
    return tag("select", "", everything, *options, data_key=key, aria_label=key)
