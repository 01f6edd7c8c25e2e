"""`fix -i`: asking about each repair, and then about each choice."""

from __future__ import annotations

import sys

import click

from ...core.findings import Finding, Repair
from ...engine.picks import in_the_way, picked
from ...report import wording
from ...report.outcome import Outcome
from ..job import Job
from .output import say, show_findings
from .progress import progress_bar

_ANSWERS = {"y": "yes", "n": "no", "a": "all", "q": "quit"}


class _Quit(Exception):
    pass


def review(job: Job, outcome: Outcome) -> Outcome:
    """The outcome with only the repairs that the user takes, verified as that set."""
    offered = [finding for finding in outcome.findings if finding.accepted]
    taken: list[Finding] = []
    try:
        _review_repairs(outcome, offered, taken)
        _review_choices(outcome, [f for f in outcome.findings if f.choices], taken)
    except _Quit:
        pass
    if taken == offered:
        return outcome
    with progress_bar(at_once=job.options.verify) as progress:
        return job.showing(progress).keep_only(outcome, taken)


def _review_repairs(outcome: Outcome, offered: list[Finding], taken: list[Finding]) -> None:
    for index, finding in enumerate(offered):
        show_findings(outcome, [finding], sys.stderr)
        answer = _ask(
            f"({index + 1}/{len(offered)}) Apply this repair? [y]es, [n]o, [a]ll, [q]uit",
            _ANSWERS,
            "y: take it; n: leave it; a: take it and the other repairs; q: leave it and the rest",
        )
        if answer == "y":
            taken.append(finding)
        elif answer == "a":
            taken += offered[index:]
            return


def _review_choices(outcome: Outcome, undecided: list[Finding], taken: list[Finding]) -> None:
    for index, finding in enumerate(undecided):
        # One repair may end two faults, and is then decided once.
        edits = [other.repair.edits for other in taken if other.repair]
        choice = next((one for one in finding.choices if one.edits in edits), None)
        if choice is None:
            show_findings(outcome, [finding], sys.stderr)
            choice = _pick(outcome, finding, taken, f"(choice {index + 1}/{len(undecided)})")
        if choice is not None:
            taken.append(picked(finding, choice))


def _pick(outcome: Outcome, finding: Finding, taken: list[Finding], count: str) -> Repair | None:
    numbered = {str(number): choice for number, choice in enumerate(finding.choices, 1)}
    while True:
        answer = _ask(
            f"{count} Which did you mean? [{'/'.join(numbered)}], [n]one, [q]uit",
            {**{number: number for number in numbered}, "n": "none", "q": "quit"},
            "a number: take that choice; n: leave the code as it is; q: leave it and the rest",
        )
        if answer == "n":
            return None
        rival = in_the_way(numbered[answer], taken)
        if rival is None:
            return numbered[answer]
        at = outcome.region(rival.span)
        say(
            f"Choice {answer} edits the same text as the repair that you took for "
            f"{wording.place(at.path, at.cell, at.line)}. Answer n, and run `gradmend fix -i` "
            "again once that is written."
        )


def _ask(prompt: str, answers: dict[str, str], hint: str) -> str:
    """The short form of the answer."""
    while True:
        typed: str = click.prompt(prompt, err=True).strip().lower()
        for short, long in answers.items():
            if typed in (short, long):
                say("")
                if short == "q":
                    raise _Quit
                return short
        say(hint)
