"""What a model cannot say in plain Python. The analysis and the rehearsal each have their own."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any


def known(value: Any, default: Any) -> Any:
    """The value, or `default` where the code in sight leaves it open."""
    return value


def iterations(loader: Any, owner: Any) -> Iterable[tuple[int, Any]]:
    """The numbered batches of a long loop, between which `owner` carries its state."""
    return enumerate(loader)
