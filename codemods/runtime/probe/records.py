"""What gradmend and the probe tell each other, through files in one folder. It imports no torch."""

from __future__ import annotations

from typing import NamedTuple, TypedDict

FOLDER_VARIABLE = "GRADMEND_PROBE"
ORDERS = "orders.json"
STOP = "stop"  # once it exists, every process saves what it has
PRESENCE = ".process"  # after a process id: it holds its count of steps
RECORDING = ".recording"


class Orders(TypedDict):
    roots: list[str]  # the folders of the project's own code
    overlay: dict[str, str]  # the texts that stand for files, by path
    steps: int
    parent: int  # the process that gave the orders
    compiles: bool  # the code runs as it is, with `torch.compile` on, and no graph is recorded


class Raised(NamedTuple):
    """A backward that raised in such a run."""

    path: str
    line: int
    turn: int  # how many that line had made before
    trouble: str  # a `Trouble`; or "retain", where compiled code refused to keep its graph
    error: str
