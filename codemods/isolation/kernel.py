"""The calls into Linux that Python has no function for."""

from __future__ import annotations

import ctypes
import os

_SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVILEGES = 36, 38


def libc(function: str, *arguments: int | bytes | None) -> int:
    """The function's result. Raises `OSError` where it fails."""
    words = [ctypes.c_long(one) if isinstance(one, int) else one for one in arguments]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def adopt_orphans() -> None:
    """A descendant that detaches itself stays a descendant of this process."""
    libc("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def give_up_privileges() -> None:
    """Landlock and seccomp ask this of a process that is not root."""
    libc("prctl", _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
