"""What every rule provides."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module

from ..core.faults import Fault
from ..core.findings import Repair
from ..files.project import Project

Proposer = Callable[[Project, Fault], Iterator[Repair]]


@dataclass(frozen=True)
class Rule:
    name: str
    severity: str  # of its findings that crash or train wrongly; held memory is always a warning
    summary: str
    explanation: str  # Markdown
    owns: Callable[[Fault], bool]
    message: Callable[[Fault, str], str]  # from the fault and the text of the expression used
    advice: str
    repairs: tuple[str, ...]  # modules of `repairs`, in the order in which they are tried

    def candidates(self, project: Project, fault: Fault) -> Iterator[Repair]:
        # Imported here because they bring libcst, which a clean file should not wait for.
        for name in self.repairs:
            propose: Proposer = import_module(f"..repairs.{name}", __package__).propose
            yield from propose(project, fault)


def listed(names: tuple[str, ...], otherwise: str) -> str:
    quoted = [f"`{name}`" for name in names[:3]]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]])) or otherwise
