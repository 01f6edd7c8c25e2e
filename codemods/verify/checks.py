"""Turns what was observed before and after a repair into a verdict."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..core.faults import DRIVER, Span, overlaps
from ..core.findings import Evidence, Method, Verdict
from ..files.shifts import inverse, shift_span
from ..live.history import History
from .trial import Trial

_CONFLICTS = ("freed", "outdated", "stale")
_TROUBLES = {
    "freed": "raised on a graph that was already freed",
    "outdated": "raised on a graph whose saved tensors had changed",
    "stale": "used a graph built on weights since stepped",
    "no-graph": "raised on a loss with no graph",
    "error": "raised an error",
}
# A variable keeps its last value while the next is made, so two turns' graphs can be no pile.
_PILE = 3


class _Unproven(Exception):
    def __init__(self, verdict: Verdict, reason: str) -> None:
        super().__init__(reason)
        self.verdict = verdict


def shows_fault(trial: Trial, before: History) -> bool:
    """Whether the original's run got as far as the fault, so that a second run is worth making."""
    history, fault = before, trial.fault
    if fault.kind == "growth":
        return bool(_piles(trial, history))
    return bool(_faulty_backwards(trial, history))


def judge(trial: Trial, before: History, after: History, method: Method) -> Evidence:
    """Applies the four checks. Both runs start from one seed; `before` may end at its failure.

    The caller answers for the rest: that the changed statements ran, and that nothing else raised.
    """
    try:
        summary = _Comparison(trial, before, after, method).summary()
    except _Unproven as failure:
        return Evidence(failure.verdict, method, str(failure))
    return Evidence("verified", method, summary)


def patched_spans(trial: Trial) -> list[Span]:
    """What the edits wrote, in the positions of the patched text."""
    spans = []
    for edit in inverse(trial.edits, trial.before):
        source = trial.after.source(edit.path)
        text = source.text[edit.start : edit.end]
        start = edit.start + len(text) - len(text.lstrip())
        if text.strip():
            end = start + len(text.strip())
            spans.append(Span(edit.path, *source.position(start), *source.position(end)))
    return spans


def where(site: Sequence[Any]) -> str:
    return "a call from outside the file" if site[0] == DRIVER else f"line {site[1]}"


def _faulty_backwards(trial: Trial, history: History) -> list[int]:
    fault = trial.fault
    indices = history.at(fault.backward.span) if fault.backward else []
    if fault.kind == "severed":
        return indices  # a lost term shows only beside the patched run
    return [index for index in indices if history.backwards[index].trouble in _CONFLICTS]


def _piles(trial: Trial, history: History) -> dict[Span, int]:
    """The piles at the sites that the fault names, or where there are none, all piles."""
    spans = trial.fault.used.span, trial.fault.built.span
    named = {
        site: turns
        for site, turns in history.alive.items()
        if turns > 1 and any(overlaps(site, span) for span in spans)
    }
    return named or {site: turns for site, turns in history.alive.items() if turns >= _PILE}


def _same(first: float | None, second: float | None, tolerance: float) -> bool:
    if first is None or second is None or (math.isnan(first) and math.isnan(second)):
        return True
    return math.isclose(first, second, rel_tol=tolerance, abs_tol=tolerance / 100)


def _fewer(routes: float, than: float) -> bool:
    return routes < than * (1 - 1e-9)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


class _Comparison:
    """A repair adds and removes no backward, so the two runs' backwards pair up in order."""

    def __init__(self, trial: Trial, before: History, after: History, method: Method) -> None:
        self.trial, self.fault = trial, trial.fault
        self.before, self.after = before, after
        self.method = method
        self.paired = range(min(len(before.backwards), len(after.backwards)))
        self.patched = patched_spans(trial)
        self.faulty = [] if self.fault.kind == "growth" else _faulty_backwards(trial, before)
        self.unchecked: list[str] = []

    def summary(self) -> str:
        self._check_alignment()
        if self.fault.kind == "growth":
            was, now = self._check_pile_is_gone()
        elif self.fault.kind == "severed":
            was, now = self._check_reconnection()
        else:
            was, now = self._check_conflict_is_gone()
        self._check_no_new_fault()
        self._check_retention()
        passed = [now, self._check_optimizers(), self._check_routes(), self._check_numbers()]
        summary = f"Before, {was}. After, {'; '.join(filter(None, passed))}."
        if self.unchecked:
            summary += f" Not checked: {'; '.join(self.unchecked)}."
        return summary

    def _check_alignment(self) -> None:
        # The real program stops at its failure, and may have been stopped at another point.
        if self.method == "rehearsal" and len(self.before.backwards) != len(self.after.backwards):
            raise _Unproven("inconclusive", "The two runs did not make the same backward passes.")
        if any(index not in self.paired for index in self.faulty[:1]):
            raise _Unproven("inconclusive", "The patched run ended before it met the fault.")
        self.faulty = [index for index in self.faulty if index in self.paired]
        if not self.faulty and self.fault.kind != "growth":
            raise _Unproven("inconclusive", "The original did not show the fault.")

    def _check_conflict_is_gone(self) -> tuple[str, str]:
        for index in self.faulty:
            backward = self.after.backwards[index]
            if backward.trouble:
                what = _TROUBLES[backward.trouble]
                place = where(self.before.backwards[index].site)
                raise _Unproven("refuted", f"After the repair, the backward at {place} {what}.")
        first = self.before.backwards[self.faulty[0]]
        if first.trouble == "stale" and not any(map(self._gradient_changes, self.paired)):
            raise _Unproven("inconclusive", "The repair changed no gradient in this run.")
        clean = sum(not backward.trouble for backward in self.after.backwards)
        return (
            f"the backward at {where(first.site)} {_TROUBLES[first.trouble]}",
            f"{_count(clean, 'backward')} ran cleanly",
        )

    def _gradient_changes(self, index: int) -> bool:
        old, new = self.before.backwards[index], self.after.backwards[index]
        return old.routes != new.routes or not _same(old.loss, new.loss, 1e-9)

    def _check_reconnection(self) -> tuple[str, str]:
        before, after = self.before, self.after
        place = where(before.backwards[self.faulty[0]].site)
        for index in self.faulty:
            # With no step in sight any leaf may learn, and the runs need not name leaves alike.
            learners = after.trained[index] if after.steps else None
            old, new = before.all_routes(index, learners), after.all_routes(index, learners)
            if _fewer(old, new):
                lost = "a part of the loss" if old else "the loss"
                return f"{lost} at {place} reached no learner", "it does, and changes the gradient"
        if any(after.steps_following(i) and not after.trained[i] for i in self.faulty):
            raise _Unproven("refuted", f"The loss at {place} still reaches no learner.")
        raise _Unproven("inconclusive", "The repair gave no learner a new gradient in this run.")

    def _check_pile_is_gone(self) -> tuple[str, str]:
        trial = self.trial
        piles = _piles(trial, self.before)
        if not piles:
            raise _Unproven("inconclusive", "No graphs piled up in the original's run.")
        at_use = {site: n for site, n in piles.items() if overlaps(site, self.fault.used.span)}
        left = 0
        for site, turns in (at_use or piles).items():
            moved = shift_span(site, trial.edits, trial.before, trial.after)
            held = max((n for s, n in self.after.alive.items() if overlaps(s, moved)), default=0)
            if held >= min(turns, _PILE):
                raise _Unproven(
                    "refuted",
                    f"After the repair, the graphs built at {where(site)} in {held} turns "
                    "of the loop were still alive together.",
                )
            left = max(left, held)
        for site, turns in self.after.alive.items():
            if turns >= _PILE and any(overlaps(site, span) for span in self.patched):
                undo = inverse(trial.edits, trial.before)
                was = shift_span(site, undo, trial.after, trial.before)
                if not any(overlaps(s, was) and n >= turns for s, n in self.before.alive.items()):
                    raise _Unproven("refuted", "The patched statements pile up graphs themselves.")
        return (
            f"the graphs of {max(piles.values())} turns of the loop were alive together",
            "no earlier turn's graph was" if left < 2 else "they no longer pile up",
        )

    def _check_no_new_fault(self) -> None:
        # Another fault, present in both runs, is not this repair's to answer for.
        known = {
            Span(*self.after.backwards[index].site)
            for index in self.paired
            if self.before.backwards[index].trouble and index not in self.faulty
        }
        for index, backward in enumerate(self.after.backwards):
            if not backward.trouble or Span(*backward.site) in known:
                continue
            if index in self.paired:
                site = self.before.backwards[index].site
            else:
                undo = inverse(self.trial.edits, self.trial.before)
                site = shift_span(Span(*backward.site), undo, self.trial.after, self.trial.before)
            what = _TROUBLES[backward.trouble]
            # Past the original's end there is no telling a new fault from one that was hidden.
            is_new = index in self.paired or backward.trouble == "no-graph"
            raise _Unproven(
                "refuted" if is_new else "inconclusive",
                f"After the repair, the backward at {where(site)} {what}.",
            )

    def _check_retention(self) -> None:
        added = [
            index
            for index in self.paired
            if self.after.backwards[index].retains and not self.before.backwards[index].retains
        ]
        if added and self.trial.effect != "retain":
            raise _Unproven("refuted", "It adds `retain_graph=True`, which only hides the fault.")
        for index in self.faulty if added else ():
            first = min(self.after.backwards[index].met, default=index)
            if any(first < step.after <= index for step in self.after.steps):
                raise _Unproven("refuted", "It keeps the graph across an optimizer step.")

    def _check_optimizers(self) -> str:
        before, after = self.before, self.after
        for index in self.paired:
            steps = after.steps_following(index)
            starved = [
                step for number, step in steps.items() if number not in after.steps_with_gradient
            ]
            was_starved = set(before.steps_following(index)) - before.steps_with_gradient
            is_new = len(starved) > len(was_starved) and bool(before.steps_following(index))
            if starved and (is_new or (index in self.faulty and not after.trained[index])):
                place = where(before.backwards[index].site)
                # A cut cannot give a gradient, so one that was lacking before is not its doing.
                raise _Unproven(
                    "refuted" if is_new or self.trial.effect != "cut" else "inconclusive",
                    f"After the repair, the optimizer that steps after the backward at {place} "
                    "gets no gradient from its loss.",
                )
        steps = {n: step for n, step in enumerate(after.steps) if not step.by_hand}
        if not steps:
            self.unchecked.append("optimizers' gradients, as none stepped")
            return ""
        fed = len(after.steps_with_gradient & set(steps))
        if fed == len(steps):
            return "every optimizer step got a gradient from its own loss"
        return f"{fed} of {len(steps)} optimizer steps got a gradient from their own loss"

    def _learners(self, index: int) -> set[str]:
        """Where the original failed before its step, the patched run shows whom it trains."""
        if self.before.trained[index] or self.before.is_stepped_after(index):
            return self.before.trained[index]
        steps = self.after.steps_following(index).values()
        return self.after.trained[index].union(*(step.fed for step in steps))

    def _check_routes(self) -> str:
        """Every route from a loss to its learners survives, save those through the faulty value."""
        before, after, fault = self.before, self.after, self.fault
        # Carried state and constants have learners behind them that are meant to lose that route.
        gives_up = bool(fault.constant) or fault.route in ("carried", "summed")
        kept: dict[str, bool] = {}
        checked = False
        for index in self.paired:
            was = before.backwards[index]
            is_faulty = bool(was.met if fault.kind == "growth" else was.trouble)
            for leaf in self._learners(index):
                checked = True
                routes = after.routes(index, leaf)
                if gives_up and is_faulty:
                    holds = not _fewer(routes, before.fresh_routes(index, leaf))
                    kept[leaf] = kept.get(leaf, False) or holds
                elif _fewer(routes, before.routes(index, leaf)) and not (
                    gives_up and self._may_lose(index, leaf)
                ):
                    raise self._lost(index, leaf)
            if index in self.faulty and self.trial.effect == "recompute" and after.trained[index]:
                behind = after.behind(index, self.patched)
                if behind is not None and not behind & after.trained[index]:
                    raise _Unproven("refuted", "The repeated forward pass reaches no learner.")
        for leaf, holds in kept.items():
            if not holds:
                raise self._lost(self.faulty[0] if self.faulty else 0, leaf)
        if not checked:
            self.unchecked.append("routes to learners, as the run showed none")
            return ""
        save = ", save through the value that was cut" if gives_up and self.faulty else ""
        return f"no learner lost a route to its loss{save}"

    def _may_lose(self, index: int, leaf: str) -> bool:
        """Whether an earlier backward may have reached `leaf` through the faulty value too."""
        before = self.before
        if self.fault.constant:
            return any(before.routes(k, leaf) > before.fresh_routes(k, leaf) for k in self.faulty)
        still_learns = self.after.routes(index, leaf) > 0
        return still_learns and any(index in before.backwards[k].met for k in self.faulty)

    def _lost(self, index: int, leaf: str) -> _Unproven:
        part = "part of its" if self.after.routes(index, leaf) else "its"
        place = where(self.before.backwards[index].site)
        name = leaf.partition("#")[0]
        return _Unproven(
            "refuted", f"After the repair, {name} loses {part} gradient from the loss at {place}."
        )

    def _check_numbers(self) -> str:
        """Losses and weights agree until a gradient that the repair is meant to change is used."""
        before, after = self.before, self.after
        is_cut = self.trial.effect in ("cut", "retain")
        if not is_cut and self.method == "run":
            self.unchecked.append("equal weights, as a changed forward pass shifts random draws")
            return ""
        tolerance = 1e-9 if self.method == "rehearsal" else 1e-4
        changed = (index for index in self.paired if self._may_change(index, is_cut))
        horizon = next(changed, len(self.paired))
        old_steps = [step for step in before.steps if step.after <= horizon]
        new_steps = [step for step in after.steps if step.after <= horizon]
        for old, new in zip(old_steps, new_steps, strict=False):
            if not _same(old.weights, new.weights, tolerance):
                raise _Unproven(
                    "refuted",
                    f"The repair changes the weights of the step at {where(old.site)}.",
                )
        losses = self.paired[: horizon + is_cut]
        for index in losses:
            was = before.backwards[index]
            if not _same(was.loss, after.backwards[index].loss, tolerance):
                raise _Unproven("refuted", f"The repair changes the loss at {where(was.site)}.")
        agreed = [
            _count(number, noun)
            for number, noun in (
                (len(losses), "loss value"),
                (min(len(old_steps), len(new_steps)), "weight update"),
            )
            if number
        ]
        if not agreed:
            reason = "the first backward is the one repaired" if self.paired else "no backward ran"
            self.unchecked.append(f"equal losses and weights, as {reason}")
            return ""
        return f"{' and '.join(agreed)} matched the original's"

    def _may_change(self, index: int, is_cut: bool) -> bool:
        old, new = self.before.backwards[index], self.after.backwards[index]
        if old.trouble or index in self.faulty:
            return True
        if is_cut:
            # A lost route is `_check_routes`' to judge; it matters here if a step would use it.
            used = self.before.users[index] | self._learners(index)
            if not self.before.is_stepped_after(index):
                used |= set(old.routes)
            return any(self.before.routes(index, u) != self.after.routes(index, u) for u in used)
        return (
            len(old.routes) != len(new.routes)
            or self.before.behind(index, [self.fault.built.span]) is not None
            or self.after.behind(index, self.patched) is not None
        )
