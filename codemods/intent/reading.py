"""One thing that the author may have meant."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..core.faults import Fault
from ..repairs.proposals import Proposer


class Reading(NamedTuple):
    fault: Fault  # as it is under this reading
    action: str = ""  # what its repairs do, such as "detaching it"
    consequence: str = ""  # a sentence on how the program then trains
    objection: str = ""  # the evidence that strikes it out, as a clause
    repairs: Sequence[Proposer[Any]] | None = None  # None for those of the fault's rule

    def struck_out(self, reason: str = "") -> str:
        return f"Ruled out: {self.action}, as {reason or self.objection}."
