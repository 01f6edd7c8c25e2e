"""What every rule provides."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic

from ..core.faults import Family, Reuse
from ..repairs.proposals import Proposer
from .story import Story


@dataclass(frozen=True)
class Rule(Generic[Family]):
    name: str
    severity: str  # of its findings that crash or train wrongly; held memory is always a warning
    summary: str
    explanation: str  # Markdown
    family: type[Family]
    owns: Callable[[Family], bool]  # of the faults of its family; true of exactly one rule
    cause: Callable[
        [Story[Family]], str
    ]  # what is wrong; the message goes on to what that leads to
    advice: Callable[[Story[Family]], str]  # what to do by hand, in this program
    # In the order in which they are tried. It imports them, so that a clean file need not wait.
    repairs: Callable[[], list[Proposer[Family]]]


def needs_new_pass(fault: Reuse) -> bool:
    """The backward must train what is behind the value, and neither a cut nor a flag allows it."""
    is_cut_off = any(stop.how != "grad" for stop in fault.stop_gradients)
    is_unusable = fault.route == "shared" and (fault.kind != "freed" or is_cut_off)
    return bool(fault.behind) and not fault.cuts and (fault.stepped_between or is_unusable)
