"""Running the command once, under a warden: watching its progress, and stopping it."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, get_args

import psutil

from ...core.findings import Protection, SetupError
from ...isolation.cleanup import discard, end_run, is_alive
from ...isolation.protocol import STATE, Request, Status
from ...runtime.confinement.mirror import Mirror
from ...runtime.confinement.variables import PROTECTION, REFUSED
from ...runtime.probe.records import ORDERS, PRESENCE, RECORDING, STOP, Orders
from ...runtime.recorder.recording import Recording
from .command import Command

_POLL_SECONDS = 0.02
_SECONDS_TO_CATCH_UP = 1.0  # for the other ranks, once one has made its last step
_SECONDS_TO_SAVE = 20.0
_TAIL_BYTES = 4000
_TAIL_LINES = 20
_MOST_REFUSALS = 5
_LEAST_ROOM = 1 << 20
# Python's own way into the main script, and the probe's, in a traceback.
_OUR_FRAMES = re.compile(
    r'(?m)^  File "(?:<gradmend>|<frozen runpy>|.*/runtime/(?:probe|recorder|confinement)/\w+\.py)"'
    r".*\n(?:    .*\n)*"
)
# The warden imports nothing from the user's folders, and gradmend need not be installed.
_PACKAGES = (Path(__file__).parents[2], Path(psutil.__file__).parents[1])
_WARDEN = """
import sys, types
sys.modules["gradmend"] = types.ModuleType("gradmend")
sys.modules["gradmend"].__path__ = [sys.argv[2]]
sys.path.append(sys.argv[3])
from gradmend.isolation.warden import main
main(sys.argv[1])
"""


class Ended(NamedTuple):
    recordings: list[Recording]
    status: int | None  # None where it was stopped
    timed_out: bool
    was_probed: bool  # a Python process started the probe
    output: str  # its end
    protection: Protection
    steps: int
    refused: list[str]  # what the protection did not let it do


def launch(command: Command, orders: Orders, timeout: float, count: Callable[[int], None]) -> Ended:
    """`count` is told, again and again, how many steps have been made."""
    with _warden(command, orders) as (warden, folder):
        deadline = time.monotonic() + timeout
        while not (_state(folder).keys() & {"status", "error"} or _has_stopped(folder)):
            if warden.poll() is not None:
                output = _tail(folder) if folder.exists() else "it was killed"
                raise SetupError(f"--run: the process that watches the run ended: {output}")
            _require_room(folder)
            if time.monotonic() > deadline and _state(folder):
                return _collect(folder, timed_out=True)
            count(max(_steps(folder).values(), default=0))
            time.sleep(_POLL_SECONDS)
        if error := _state(folder).get("error"):
            _require_room(folder)
            raise SetupError(f"--run: cannot start `{command.text}`: {error}")
        _wait_while(lambda: _unsaved(folder) & _steps(folder).keys(), _SECONDS_TO_CATCH_UP)
        return _collect(folder, timed_out=False)


@contextlib.contextmanager
def _warden(command: Command, orders: Orders) -> Iterator[tuple[subprocess.Popen[bytes], Path]]:
    """On leaving, every process of the run has ended, and its folder is gone."""
    protection = os.environ.get(PROTECTION, "")
    if sys.platform == "win32":
        raise SetupError("--run cannot protect your files on Windows. Use it under WSL")
    if protection not in ("", *get_args(Protection)):
        raise SetupError(f"{PROTECTION} must be one of: {', '.join(get_args(Protection))}")

    folder = os.path.realpath(tempfile.mkdtemp(prefix="gradmend-"))
    request = Request(
        words=command.words,
        environment=command.environment(folder, orders["compiles"]),
        allow_network=command.allow_network,
        protection=protection,
    )
    try:
        Path(folder, ORDERS).write_text(json.dumps(orders), encoding="ascii")
        with (
            open(Path(folder, "output"), "ab") as output,
            # In a session of its own, Ctrl-C reaches neither it nor the program's handlers.
            subprocess.Popen(
                [sys.executable, "-I", "-c", _WARDEN, folder, *map(str, _PACKAGES)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            ) as warden,
        ):
            try:
                assert warden.stdin is not None
                warden.stdin.write(json.dumps(request).encode() + b"\n")
                warden.stdin.flush()
                yield warden, Path(folder)
            finally:
                warden.communicate()
    finally:
        if os.path.exists(folder):  # the warden did not live to see to it
            end_run(folder)
            discard(folder)


def _collect(folder: Path, timed_out: bool) -> Ended:
    state = _state(folder)
    status = None if timed_out or _has_stopped(folder) else state.get("status")
    _require_room(folder, bool(status) and os.strerror(errno.ENOSPC) in _tail(folder))
    (folder / STOP).touch()
    _wait_while(lambda: _unsaved(folder), _SECONDS_TO_SAVE)
    paths = sorted(folder.glob(f"*{RECORDING}"), key=os.path.getmtime)
    (folder / REFUSED).touch()
    refused = dict.fromkeys((folder / REFUSED).read_text().splitlines())
    return Ended(
        [json.loads(path.read_bytes()) for path in paths],
        status,
        timed_out,
        any(folder.glob(f"*{PRESENCE}")),
        _tail(folder),
        state["protection"],
        max(_steps(folder).values(), default=0),
        [json.loads(line) for line in refused][:_MOST_REFUSALS],
    )


def _require_room(folder: Path, was_full: bool = False) -> None:
    """On a full disk a run fails, or cannot save its recording, by no fault of the program's."""
    with contextlib.suppress(FileNotFoundError):
        room = shutil.disk_usage(folder)
        if was_full or room.free < min(room.total, _LEAST_ROOM):
            raise SetupError(
                f"--run: {folder.parent} is full, and it holds what the run writes. "
                "Set TMPDIR to a folder with more room"
            )


def _wait_while(condition: Callable[[], object], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while condition() and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


def _state(folder: Path) -> Status:
    with contextlib.suppress(FileNotFoundError):
        state: Status = json.loads((folder / STATE).read_bytes())
        return state
    return {}


def _has_stopped(folder: Path) -> bool:
    return any(not p.name.endswith(f".exit{RECORDING}") for p in folder.glob(f"*{RECORDING}"))


def _steps(folder: Path) -> dict[str, int]:
    counts = {}
    for path in folder.glob(f"*{PRESENCE}"):
        with contextlib.suppress(OSError, ValueError):
            counts[path.stem] = int(path.read_bytes())
    return counts


def _unsaved(folder: Path) -> set[str]:
    """The ids of the living processes that have not yet saved their recording."""
    done = [*folder.glob(f"*{RECORDING}"), *folder.glob(f"*.{STOP}")]
    probed = {path.stem for path in folder.glob(f"*{PRESENCE}")}
    waiting = probed - {path.name.partition(".")[0] for path in done}
    return {pid for pid in waiting if is_alive(int(pid))}


def _tail(folder: Path) -> str:
    with open(folder / "output", "rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        text = _OUR_FRAMES.sub("", file.read().decode(errors="replace"))
    text = text.replace(Mirror(str(folder)).root, "")
    return "\n".join([line for line in text.splitlines() if line.strip()][-_TAIL_LINES:])
