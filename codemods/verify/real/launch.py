"""Running the command once: watching its progress, stopping it, and leaving no process behind."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ...core.findings import SetupError
from ...runtime.probe.records import ORDERS, PRESENCE, RECORDING, STOP, Orders
from ...runtime.recorder.recording import Recording
from .command import Command

_POLL_SECONDS = 0.02
_SECONDS_TO_CATCH_UP = 1.0  # for the other ranks, once one has made its last step
_SECONDS_TO_SAVE = 20.0
_TAIL_BYTES = 4000
_TAIL_LINES = 20
# Python's own way into the main script, and the probe's, in a traceback.
_OUR_FRAMES = re.compile(
    r'(?m)^  File "(?:<gradmend>|<frozen runpy>|.*[/\\]runtime[/\\]probe[/\\]\w+\.py)"'
    r".*\n(?:    .*\n)*"
)


class Ended(NamedTuple):
    recordings: list[Recording]
    status: int | None  # None where it was stopped
    timed_out: bool
    was_probed: bool  # a Python process started the probe
    output: str  # its end


def launch(command: Command, orders: Orders, timeout: float, count: Callable[[int], None]) -> Ended:
    """`count` is told, again and again, how many steps have been made."""
    with tempfile.TemporaryDirectory(prefix="gradmend-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / ORDERS).write_text(json.dumps(orders), encoding="ascii")
        process = _start(command, folder)
        try:
            timed_out = _wait(process, folder, time.monotonic() + timeout, count)
            status = None if timed_out or _has_stopped(folder) else process.poll()
            _collect(folder)
        finally:
            _kill(process, folder)
        paths = sorted(folder.glob(f"*{RECORDING}"), key=os.path.getmtime)
        recordings = [json.loads(path.read_bytes()) for path in paths]
        was_probed = any(folder.glob(f"*{PRESENCE}"))
        return Ended(recordings, status, timed_out, was_probed, _tail(folder / "output"))


def _start(command: Command, folder: Path) -> subprocess.Popen[bytes]:
    with open(folder / "output", "wb") as output:
        try:
            # In a session of its own, Ctrl-C does not reach it, and so runs none of its handlers.
            return subprocess.Popen(
                command.words,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=command.environment(str(folder)),
                start_new_session=True,
            )
        except OSError as error:
            reason = f"{command.words[0]}: {error.strerror}"
            raise SetupError(f"--run: cannot start `{command.text}`: {reason}") from None


def _has_stopped(folder: Path) -> bool:
    return any(not p.name.endswith(f".exit{RECORDING}") for p in folder.glob(f"*{RECORDING}"))


def _steps(folder: Path) -> dict[str, int]:
    counts = {}
    for path in folder.glob(f"*{PRESENCE}"):
        with contextlib.suppress(OSError, ValueError):
            counts[path.stem] = int(path.read_bytes())
    return counts


def _wait(
    process: subprocess.Popen[bytes], folder: Path, deadline: float, count: Callable[[int], None]
) -> bool:
    """Until it ends or stops itself. True where the time ran out first."""
    while process.poll() is None and not _has_stopped(folder):
        if time.monotonic() > deadline:
            return True
        count(max(_steps(folder).values(), default=0))
        time.sleep(_POLL_SECONDS)
    deadline = time.monotonic() + _SECONDS_TO_CATCH_UP
    while time.monotonic() < deadline and _unsaved(folder) & _steps(folder).keys():
        time.sleep(_POLL_SECONDS)
    return False


def _unsaved(folder: Path) -> set[str]:
    done = [*folder.glob(f"*{RECORDING}"), *folder.glob(f"*.{STOP}")]
    return {str(pid) for pid in _living(folder)} - {path.name.partition(".")[0] for path in done}


def _collect(folder: Path) -> None:
    (folder / STOP).touch()
    deadline = time.monotonic() + _SECONDS_TO_SAVE
    while _unsaved(folder) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


def _living(folder: Path) -> list[int]:
    """Each probed process holds a lock, so a process id that was used again is not taken for it."""
    pids = []
    for path in folder.glob(f"*{PRESENCE}"):
        try:
            with open(path, "ab") as file:
                if sys.platform == "win32":
                    file.close()
                    os.rename(path, path)  # refused while the process has it open
                else:
                    import fcntl

                    fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            pids.append(int(path.stem))
    return pids


def _kill(process: subprocess.Popen[bytes], folder: Path) -> None:
    if sys.platform == "win32":
        for pid in (*_living(folder), *([process.pid] if process.poll() is None else [])):
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True)
    else:
        # A launcher such as torchrun gives each worker a session of its own.
        groups = [process.pid]
        for pid in _with_descendants([process.pid] * (process.poll() is None) + _living(folder)):
            with contextlib.suppress(OSError):
                groups.append(os.getpgid(pid))
        for group in dict.fromkeys(groups):
            with contextlib.suppress(OSError):
                os.killpg(group, signal.SIGKILL)
    process.wait()
    deadline = time.monotonic() + _SECONDS_TO_SAVE
    while _living(folder) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


def _with_descendants(pids: list[int]) -> list[int]:
    """Also those that are no Python and have left the group, where `ps` can tell."""
    with contextlib.suppress(OSError, ValueError, subprocess.SubprocessError):
        listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="]) if pids else b""
        pairs = [tuple(map(int, line.split())) for line in listing.splitlines()]
        for known in pids:
            pids += [pid for pid, parent in pairs if parent == known and pid not in pids]
    return pids


def _tail(path: Path) -> str:
    with open(path, "rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        text = _OUR_FRAMES.sub("", file.read().decode(errors="replace"))
    return "\n".join([line for line in text.splitlines() if line.strip()][-_TAIL_LINES:])
