"""`fix -i`: asking about each repair."""

from __future__ import annotations

import sys

import click

from ...core.findings import Finding
from ...report.outcome import Outcome
from ..job import Job
from .output import say, show_findings
from .progress import progress_bar

_ANSWERS = {"y": "yes", "n": "no", "a": "all", "q": "quit"}


def review(job: Job, outcome: Outcome) -> Outcome:
    """The outcome with only the repairs that the user takes, verified as that set."""
    offered = [finding for finding in outcome.findings if finding.accepted]
    chosen: list[Finding] = []
    for index, finding in enumerate(offered):
        show_findings(outcome, [finding], sys.stderr)
        answer = _ask(f"({index + 1}/{len(offered)}) Apply this repair?")
        if answer == "yes":
            chosen.append(finding)
        elif answer == "all":
            chosen += offered[index:]
        if answer in ("all", "quit"):
            break
    if len(chosen) == len(offered):
        return outcome
    with progress_bar(at_once=job.options.verify) as progress:
        return job.showing(progress).keep_only(outcome, chosen)


def _ask(question: str) -> str:
    while True:
        prompt = f"{question} [y]es, [n]o, [a]ll, [q]uit"
        answer: str = click.prompt(prompt, err=True).strip().lower()
        if answer in _ANSWERS or answer in _ANSWERS.values():
            say("")
            return _ANSWERS[answer[0]]
        say("y: take it; n: leave it; a: take it and the rest; q: leave it and the rest")
