"""The repositories that a batch is given: folders and URLs, as arguments or in a list file."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from ...core.findings import SetupError

# `scheme://...`, or scp's `[user@]host:path`. One letter before the colon is a Windows drive.
_URL = re.compile(r"[A-Za-z][\w+.-]*://|[^/\\:]{2,}:")
_SECRET = re.compile(r"(?<=://)[^/\s]*:[^/\s]*@|(?<=http://)[^/\s]*@|(?<=https://)[^/\s]*@")


class Target(NamedTuple):
    name: str  # as the user gave it, less any password or token
    location: str  # the URL, or the absolute path
    is_url: bool

    @property
    def key(self) -> str:
        """A file name that is readable, unique, and the same in every run."""
        identity = without_secrets(self.location)
        parts = [part for part in re.split(r"[/\\:]", identity.removesuffix(".git")) if part]
        words = re.sub(r"[^\w+.-]", "_", "-".join(parts[-2:]), flags=re.ASCII).lstrip(".-")
        return f"{words[-60:]}-{hashlib.sha256(os.fsencode(identity)).hexdigest()[:8]}"


def without_secrets(text: str) -> str:
    return _SECRET.sub("", text)


def gather(arguments: Iterable[str], list_files: Iterable[str]) -> list[Target]:
    """Each repository once, in the order given."""
    targets = [_target(argument, os.curdir) for argument in arguments]
    for path in list_files:
        targets += [_target(line, os.path.dirname(path)) for line in _lines_of(path)]
    unique: dict[str, Target] = {}
    for target in targets:
        unique.setdefault(target.key, target)
    return list(unique.values())


def _target(text: str, folder: str) -> Target:
    path = os.path.join(folder, os.path.expanduser(text))
    if _URL.match(text) and not os.path.isdir(path):
        return Target(without_secrets(text), text, is_url=True)
    return Target(text, os.path.realpath(path), is_url=False)


def _lines_of(path: str) -> list[str]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            lines = [line.strip() for line in file]
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SetupError(f"cannot read {path}: it is not UTF-8 text") from None
    return [line for line in lines if line and not line.startswith("#")]
