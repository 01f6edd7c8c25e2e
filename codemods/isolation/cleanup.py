"""Ending every process of a run, and deleting its folder."""

from __future__ import annotations

import contextlib
import os
import shutil
import time

import psutil

from ..runtime.confinement.variables import SHORTCUT
from ..runtime.probe.records import FOLDER_VARIABLE

# These free the shared memory of processes that have died, and then end by themselves.
_CLEANERS = ("multiprocessing.resource_tracker", "torch_shm_manager")
_SECONDS_TO_CLEAN = 1.0
_SECONDS_TO_DIE = 20.0


def is_alive(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


def end_run(folder: str, ancestor: psutil.Process | None = None) -> None:
    """Kills the descendants of `ancestor`, and whatever was started with the run's environment."""
    start = time.monotonic()
    while (left := _members(folder, ancestor)) and time.monotonic() < start + _SECONDS_TO_DIE:
        for process in left:
            with contextlib.suppress(psutil.Error):
                is_cleaner = any(name in " ".join(process.cmdline()) for name in _CLEANERS)
                if not is_cleaner or time.monotonic() > start + _SECONDS_TO_CLEAN:
                    process.kill()
        time.sleep(0.01)


def _members(folder: str, ancestor: psutil.Process | None) -> list[psutil.Process]:
    found = ancestor.children(recursive=True) if ancestor else []
    if not (ancestor and psutil.LINUX):  # there, orphans are adopted
        for process in psutil.process_iter(["environ"]):
            if (process.info["environ"] or {}).get(FOLDER_VARIABLE) == folder:
                found.append(process)
    return [process for process in found if is_alive(process.pid)]


def discard(folder: str) -> None:
    """It follows no link: those in a throwaway copy lead to the user's real files."""
    for parent, names, _ in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            if not os.path.islink(path):
                with contextlib.suppress(OSError):
                    os.chmod(path, 0o700)
    with contextlib.suppress(OSError):
        os.unlink(SHORTCUT.format(os.path.basename(folder)))
    shutil.rmtree(folder, ignore_errors=True)
