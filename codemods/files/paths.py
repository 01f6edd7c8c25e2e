"""Questions about absolute paths that need no disk."""

from __future__ import annotations

import os
from collections.abc import Iterator


def ancestors(folder: str) -> Iterator[str]:
    """The folder itself, then each one above it."""
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        yield (folder := parent)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))
