"""The process between gradmend and one run. It stays outside the protection.

When its standard input closes, as it does however gradmend ends, it kills the run and deletes the
run's folder.
"""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import sys
from pathlib import Path

import psutil

from . import connections, kernel
from .cleanup import discard, end_run
from .protections import Started, Unprotected, start
from .protocol import STATE, Request, Status

_POLL_MILLISECONDS = 20


def main(folder: str) -> None:
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(1))
    try:
        if sys.platform == "linux":
            kernel.adopt_orphans()
        request: Request = json.loads(sys.stdin.buffer.readline())
        try:
            started = start(request, folder)
        except (OSError, Unprotected) as error:
            reason = (
                f"{request['words'][0]}: {error.strerror}" if isinstance(error, OSError) else ""
            )
            _tell(folder, {"error": reason or str(error)})
            sys.stdin.buffer.read()
        else:
            _attend(started, folder)
    finally:
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, signal.SIG_IGN)
        end_run(folder, psutil.Process())
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        discard(folder)


def _attend(started: Started, folder: str) -> None:
    _tell(folder, {"protection": started.protection})
    waiting = select.poll()
    waiting.register(sys.stdin, select.POLLIN)
    if started.listener is not None:
        waiting.register(started.listener, select.POLLIN)
    while True:
        for descriptor, events in waiting.poll(_POLL_MILLISECONDS):
            if descriptor != started.listener:
                return
            if events & select.POLLIN:
                connections.answer(descriptor)
            else:  # no process is left to ask
                waiting.unregister(descriptor)
        if started.process.returncode is None and (status := started.process.poll()) is not None:
            _tell(folder, {"protection": started.protection, "status": status})


def _tell(folder: str, state: Status) -> None:
    draft = Path(folder, f"{STATE}.draft")
    while True:
        with contextlib.suppress(OSError):
            draft.write_text(json.dumps(state), encoding="ascii")
            draft.replace(Path(folder, STATE))
            return
        if select.select([sys.stdin], [], [], 0.1)[0]:  # gradmend has seen that the disk is full
            return
