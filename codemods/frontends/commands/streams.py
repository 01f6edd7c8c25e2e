"""Standard streams that never raise, so that a failed write stops no work and hides no error."""

from __future__ import annotations

import io
import os
import select
import sys
from typing import Any, TextIO


class _Outlet(io.FileIO):
    """Remembers the first write that failed, and drops what comes after it."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        while self.failure is None:
            try:
                return os.write(self.fileno(), data)
            except BlockingIOError:  # the caller made its pipe non-blocking
                select.select([], [self], [])
            except OSError as error:
                self.failure = error
        return len(data)


class StandardStreams:
    """Takes the place of standard output and standard error, for the rest of the process."""

    def __init__(self) -> None:
        # In this order, each closed one gets its own number back, which no file may take.
        sys.stdin = sys.stdin or open(os.devnull, "w")  # noqa: SIM115 (closed stays unreadable)
        sys.stdout, output = _guarded(sys.stdout)
        sys.stderr, errors = _guarded(sys.stderr)
        self._outlets = {"standard output": output, "standard error": errors}

    def failures(self) -> list[str]:
        """Why output was lost. A reader that has left, as `head` does, wanted no more."""
        sys.stdout.flush()
        sys.stderr.flush()
        return [
            f"cannot write to {name}: {outlet.failure.strerror}"
            for name, outlet in self._outlets.items()
            if outlet.failure and not isinstance(outlet.failure, ConnectionError)
        ]


def _guarded(stream: TextIO | None) -> tuple[TextIO, _Outlet]:
    outlet = _Outlet(stream.fileno() if stream else os.open(os.devnull, os.O_WRONLY), "w", False)
    # A buffer, whatever PYTHONUNBUFFERED says, since only that finishes a partial write.
    text = io.TextIOWrapper(
        io.BufferedWriter(outlet),
        encoding=stream.encoding if stream else None,
        errors="backslashreplace",  # a name that the locale cannot spell
        line_buffering=True,
    )
    return text, outlet
