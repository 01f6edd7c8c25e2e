"""What gradmend asks of a warden, on its standard input, and what the warden answers in a file."""

from __future__ import annotations

from typing import TypedDict

from ..core.findings import Protection

STATE = "state.json"


class Request(TypedDict):
    words: list[str]
    environment: dict[str, str]
    allow_network: bool
    protection: str  # the only one to try, if it is not empty


class Status(TypedDict, total=False):
    error: str  # why the command was not started
    protection: Protection
    status: int  # once its first process has ended
