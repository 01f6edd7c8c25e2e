"""A write barrier that needs no namespace, and so holds in a default container."""

from __future__ import annotations

import os
import struct

from .kernel import give_up_privileges, libc

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION, _PATH_BENEATH = 1, 1
_WRITE_FILE = 1 << 1
_MAKE_OR_REMOVE = 0x1FF0
_REFER, _TRUNCATE = 1 << 13, 1 << 14  # since versions 2 and 3


def forbid_writes_outside(folder: str) -> None:
    """For this process and its descendants. Devices and shared memory stay open."""
    version = libc("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
    to_write = _WRITE_FILE | _TRUNCATE * (version >= 3)
    rights = to_write | _MAKE_OR_REMOVE | _REFER * (version >= 2)
    ruleset = libc("syscall", _CREATE_RULESET, struct.pack("Q", rights), 8, 0)
    allowed = {folder: rights, "/dev/shm": rights, "/dev": to_write, "/proc": to_write}
    for path in filter(os.path.isdir, allowed):
        rule = struct.pack("=Qi", allowed[path], os.open(path, os.O_PATH))
        libc("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
    give_up_privileges()
    libc("syscall", _RESTRICT_SELF, ruleset, 0)
