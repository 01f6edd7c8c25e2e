"""Starting a command under the strongest protection that the system permits."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..core.findings import Protection
from ..runtime.confinement.audit import is_watchable
from ..runtime.confinement.mirror import Mirror
from ..runtime.confinement.variables import COPY, NETWORK, PROTECTION, SHORTCUT
from . import connections, landlock, namespaces
from .protocol import Request

# Trackers and hubs would retry for minutes. Told so, they work from their caches and files.
_OFFLINE = {
    **dict.fromkeys(["WANDB_MODE", "NEPTUNE_MODE", "COMET_MODE"], "offline"),
    **dict.fromkeys(["HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "CLEARML_OFFLINE_MODE"], "1"),
    "COMET_START_ONLINE": "0",
}
# Compiled code writes to these, and so past the redirection in Python.
_CACHES = "CUDA_CACHE_PATH TRITON_CACHE_DIR TORCHINDUCTOR_CACHE_DIR TORCH_EXTENSIONS_DIR"
_LONGEST_TMPDIR = 60  # loader workers put sockets there, whose paths must fit in 104 bytes
_NO_WRITES = """(version 1) (allow default) (deny file-write*)
    (allow file-write* (subpath (param "RUN")) (subpath "/dev"))"""
_NO_HOSTS = """(deny network-outbound (remote ip "*:*"))
    (allow network-outbound (remote ip "localhost:*"))"""


class Started(NamedTuple):
    process: subprocess.Popen[bytes]
    protection: Protection
    listener: int | None  # for `connections.answer`


class Unprotected(Exception):
    """No protection can be had for this command."""


def start(request: Request, folder: str) -> Started:
    """Raises `OSError` where the program cannot be executed."""
    starter = _Starter(request, folder)
    ladder = {"audit-hook": starter.under_audit_hook}
    if sys.platform == "linux":
        ladder = {"overlay": starter.in_overlay, "landlock": starter.behind_landlock, **ladder}
    if sys.platform == "darwin":
        ladder = {"seatbelt": starter.behind_seatbelt, **ladder}
    for name, attempt in ladder.items():
        if request["protection"] in ("", name):
            with contextlib.suppress(subprocess.SubprocessError):  # the system refused it
                return attempt()
    raise Unprotected(f"this system does not permit the protection `{request['protection']}`")


class _Starter:
    def __init__(self, request: Request, folder: str) -> None:
        self._request, self._folder = request, folder
        self._environment = dict(request["environment"])
        if not request["allow_network"]:
            self._environment |= {**_OFFLINE, NETWORK: "unguarded"}

    def in_overlay(self) -> Started:
        given = [word.rpartition("=")[2] for word in self._request["words"]]
        named = [*filter(os.path.isabs, [*given, *self._environment.values()]), "/var/tmp"]
        allow_network, was_writable = self._request["allow_network"], os.access(".", os.W_OK)
        variables = {}
        if not allow_network:
            variables = {NETWORK: "guarded", "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}

        def enter() -> None:
            namespaces.enter(self._folder, named, allow_network)
            if was_writable and not os.access(".", os.W_OK):
                raise PermissionError("the current folder takes no overlay")

        # Without root, an overlay changes only files of the user's own name and first group.
        facts = os.stat(".")
        if not os.geteuid() or (facts.st_uid, facts.st_gid) == (os.geteuid(), os.getegid()):
            with contextlib.suppress(subprocess.SubprocessError):
                return Started(self._spawn("overlay", variables, enter), "overlay", None)
        return Started(self._spawn("overlay", variables | self._copy(), enter), "overlay", None)

    def behind_landlock(self) -> Started:
        ours, theirs = socket.socketpair()

        def enter(guards_network: bool) -> None:
            landlock.forbid_writes_outside(self._folder)
            if guards_network:
                connections.submit_connections(theirs)

        if not self._request["allow_network"]:
            with contextlib.suppress(subprocess.SubprocessError):
                variables = self._copy() | {NETWORK: "guarded"}
                process = self._spawn("landlock", variables, lambda: enter(True))
                return Started(process, "landlock", socket.recv_fds(ours, 1, 1)[1][0])
        process = self._spawn("landlock", self._copy(), lambda: enter(False))
        return Started(process, "landlock", None)

    def behind_seatbelt(self) -> Started:
        profile = _NO_WRITES + _NO_HOSTS * (not self._request["allow_network"])
        sandbox = ["/usr/bin/sandbox-exec", "-D", f"RUN={self._folder}", "-p", profile]
        subprocess.run([*sandbox, "/usr/bin/true"], check=True, capture_output=True)
        return Started(self._spawn("seatbelt", self._copy(), None, sandbox), "seatbelt", None)

    def under_audit_hook(self) -> Started:
        words, variables = self._request["words"], self._copy()
        if not is_watchable(words, self._environment | variables):
            raise Unprotected(
                "on this system only the writes of Python processes can be held back. Give the "
                f"`python ...` command itself in place of `{words[0]}`, without -I, -E or -S"
            )
        return Started(self._spawn("audit-hook", variables, None), "audit-hook", None)

    def _copy(self) -> dict[str, str]:
        """Makes the throwaway copy, once. The variables that lead a program into it."""
        mirror = Mirror(self._folder)
        temporary = os.path.join(self._folder, "tmp")
        shortcut = SHORTCUT.format(os.path.basename(self._folder))
        if not os.path.exists(mirror.root):
            os.mkdir(temporary)
            if len(temporary) > _LONGEST_TMPDIR:
                with contextlib.suppress(OSError):
                    os.symlink(temporary, shortcut)
            mirror.seed(os.getcwd())
        caches = {name: os.path.join(temporary, name) for name in _CACHES.split()}
        caches["TMPDIR"] = shortcut if os.path.islink(shortcut) else temporary
        place = mirror.root + os.getcwd()
        return {COPY: place, "PWD": place, "PYTHONDONTWRITEBYTECODE": "1", **caches}

    def _spawn(
        self,
        protection: str,
        variables: dict[str, str],
        confine: Callable[[], None] | None,
        prefix: Sequence[str] = (),
    ) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [*prefix, *self._request["words"]],
            stdin=subprocess.DEVNULL,
            env={**self._environment, **variables, PROTECTION: protection},
            cwd=variables.get(COPY),
            preexec_fn=confine,
            start_new_session=True,
        )
