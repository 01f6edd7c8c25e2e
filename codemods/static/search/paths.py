"""Which way a run goes where the code leaves a condition open, and what is left to try."""

from __future__ import annotations

from ...core.faults import Span
from ..values import MISSING, Cell


class Path:
    """The decisions of one run. A run follows one path; other runs force the other sides."""

    def __init__(self, forced: dict[Span, bool]) -> None:
        self.forced = forced
        self.taken: dict[Span, bool] = {}  # the first outcome of each open test
        self.covered: set[tuple[Span, bool]] = set()
        # Sides that were worth running too, each with the tests to force for it.
        self.alternatives: dict[tuple[Span, bool], dict[Span, bool]] = {}
        self.relied_on: list[int] = []  # the guesses behind the test being evaluated
        self.insist = False  # the test being evaluated is forced, so defaults do not count
        self.test: Span | None = None  # the test being evaluated
        self._origins: list[Span | None] = [None]  # the test that made each guess, by its number

    def note_alternative(self, test: Span, outcome: bool, guesses: frozenset[int]) -> None:
        """A flag is turned where it is first tested, so that all its tests agree."""
        origins = (self._origins[guess] for guess in guesses)
        turned = {span: not self.taken[span] for span in origins if span in self.taken}
        self.alternatives.setdefault((test, outcome), {**turned, test: outcome})

    def decide(self, cell: Cell, prefer: bool) -> bool:
        """The truth of an unknown value, the same each time that it is asked."""
        if cell.negates is not None:
            return not self.decide(cell.negates, not prefer)
        if cell.truth is None:
            subject, constant = cell.claim or (None, None)
            if subject is not None and subject.equals is not MISSING:
                self.relied_on.append(subject.decision)
                return bool(subject.equals == constant)
            cell.decision = len(self._origins)
            self._origins.append(self.test)
            cell.truth = prefer if self.insist or cell.hint is MISSING else bool(cell.hint)
            if subject is not None and cell.truth:
                subject.equals, subject.truth = constant, bool(constant)
                subject.decision = cell.decision
            elif subject is not None and isinstance(constant, bool) and subject.truth is None:
                subject.truth, subject.decision = not constant, cell.decision
        if cell.decision:
            self.relied_on.append(cell.decision)
        return cell.truth
