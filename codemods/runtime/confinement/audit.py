"""The weakest write barrier: it refuses what would get past the redirection into the copy."""

from __future__ import annotations

import errno
import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

from .mirror import Mirror
from .redirects import WRITING, absolute
from .variables import COPY, SHORTCUT, refusal

_PYTHON = re.compile(r"(python|pypy)[\d.]*t?", re.IGNORECASE)
_SKIPS_THE_PROBE = re.compile(r"-[a-zA-Z]*[IES][a-zA-Z]*")
# Python's library and training scripts ask these about the machine and the commit.
_ONLY_READS = re.compile(
    r"(uname|file -b|lscpu|nproc|hostname$|ldconfig -p|nvidia-smi($| -L| --query)"
    r"|git (rev-parse|log|show-ref))(?!\w)"
)
# By audit event, the arguments that name what is changed. Most change a link, and not its target.
_CHANGED = {
    **dict.fromkeys(["os.remove", "os.rmdir", "os.mkdir", "os.utime", "os.chown"], (0,)),
    **dict.fromkeys(["os.link", "os.symlink", "socket.bind"], (1,)),
    "os.rename": (0, 1),
}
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


def forbid_unseen_writes(folder: str, mirror: Mirror) -> None:
    shortcut = SHORTCUT.format(os.path.basename(folder))

    def refuse(what: str) -> None:
        message = refusal(folder, f"{what}, as on this system its writes cannot be held back")
        raise PermissionError(errno.EACCES, message)

    def check(path: Any, follow: bool = True) -> None:
        if isinstance(path, (str, bytes, os.PathLike)) and (name := os.fsdecode(path))[:1] > "\0":
            whole = absolute(name).replace(shortcut, f"{folder}/tmp")
            place = whole if follow else os.path.dirname(whole)
            if mirror.locate(place) != (place, place):
                refuse(f"to change {mirror.original(whole)}")

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("os.chmod", "os.truncate") or (event == "open" and arguments[2] & WRITING):
            check(arguments[0], follow=event != "open" or not arguments[2] & os.O_EXCL)
        elif event in _CHANGED:
            for index in _CHANGED[event]:
                check(arguments[index], follow=False)
        elif event in ("subprocess.Popen", "os.exec", "os.posix_spawn"):
            words = [os.fsdecode(word) for word in (arguments[0], *arguments[1][1:])]
            only_reads = _ONLY_READS.match(" ".join([os.path.basename(words[0]), *words[1:]]))
            variables = os.environ if arguments[-1] is None else arguments[-1]
            if not (only_reads or is_watchable(words, variables)):
                refuse(f"to start `{words[0]}`")
        elif event == "os.system":
            refuse(f"to start `{os.fsdecode(arguments[0])}`")
        elif event == "sqlite3.connect":
            name = os.fsdecode(arguments[0])
            if not re.search(r"mode=ro|mode=memory|:memory:", name):
                check(unquote(urlsplit(name).path) if name.startswith("file:") else name)

    sys.addaudithook(audit)
