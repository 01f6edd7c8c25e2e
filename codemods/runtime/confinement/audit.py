"""The weakest write barrier: it refuses what would get past the redirection into the copy."""

from __future__ import annotations

import errno
import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from .mirror import Mirror, is_within
from .redirects import WRITING, Redirects
from .variables import COPY, refusal

_PYTHON = re.compile(r"(python|pypy)[\d.]*t?", re.IGNORECASE)
_SKIPS_THE_PROBE = re.compile(r"-[a-zA-Z]*[IES][a-zA-Z]*")
_STARTUP = os.path.join(os.path.dirname(os.path.dirname(__file__)), "probe", "startup")


def is_watchable(words: Sequence[Any], environment: Mapping[Any, Any]) -> bool:
    """Whether this command starts a Python that gets the same barrier."""
    variables = {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}
    program, *arguments = map(os.fsdecode, words)
    found = shutil.which(program, path=variables.get("PATH"))
    if found is None:  # starting it will fail, with the better message
        return True
    with open(found, "rb") as file:
        first = os.fsdecode(file.readline(256))
    if first.startswith("#!") and not _PYTHON.fullmatch(os.path.basename(program)):
        program, *arguments = [w for w in first[2:].split() if not w.endswith("/env")] or [""]
    options = []
    while arguments and arguments[0].startswith("-") and arguments[0] not in ("-m", "-c"):
        options.append(arguments.pop(0))
        del arguments[: options[-1] in ("-W", "-X")]
    return (
        _PYTHON.fullmatch(os.path.basename(program)) is not None
        and not any(map(_SKIPS_THE_PROBE.fullmatch, options))
        and _STARTUP in variables.get("PYTHONPATH", "").split(os.pathsep)
        and COPY in variables
    )


def forbid_unseen_writes(folder: str, mirror: Mirror, redirects: Redirects) -> None:
    def refuse(what: str) -> None:
        message = refusal(folder, f"{what}, as on this system its writes cannot be held back")
        raise PermissionError(errno.EACCES, message)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            if arguments[2] & WRITING and not isinstance(arguments[0], int):
                real = redirects.real_path(os.fsdecode(arguments[0]))
                if not (is_within(real, folder) or mirror.is_exempt(real)):
                    refuse(f"to open {real}")
        elif event in ("subprocess.Popen", "os.exec", "os.posix_spawn"):
            words = [arguments[0], *arguments[1][1:]]
            if not is_watchable(words, arguments[-1] or os.environ):
                refuse(f"to start `{os.fsdecode(words[0])}`")
        elif event == "os.system":
            refuse(f"to start `{os.fsdecode(arguments[0])}`")
        elif event == "sqlite3.connect":
            name = os.fsdecode(arguments[0])
            if name.startswith("file:") and not re.search(r"mode=ro|memory", name):
                refuse(f"to open {name}")

    sys.addaudithook(audit)
