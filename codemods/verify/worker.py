"""The process that has torch: choosing its interpreter, starting it, and talking to it."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any

from ..core.findings import SetupError
from ..core.search_path import holds_installed_packages
from ..runtime.rehearsal.messages import Found, Plan, RehearsalResult

_LAUNCHER = Path(__file__).parent.parent / "runtime" / "rehearsal" / "start.py"
_SECONDS_TO_START = 300.0
_SECONDS_OF_GRACE = 5.0
# What an interpreter may need to find torch and its libraries. No token or key gets through.
_INHERITED = (
    "PATH",
    "HOME",
    "USERPROFILE",
    "APPDATA",
    "SYSTEMROOT",
    "PYTHONHOME",
    "PYTHONUSERBASE",
)
_INHERITED_LISTS = ("PYTHONPATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
# Its input ends when this process does, however that comes about, and even in mid-rehearsal.
_WATCHER = ("/bin/sh", "-c", 'read -r line; kill -s KILL -- "-$0"; rmdir "$1"')
_ADVICE = (
    "install it with `pip install 'gradmend[torch]'`, name a Python that has it with --python, "
    "or go on without verification with --no-verify"
)


class Stopped(Exception):
    """A rehearsal ended without an outcome, for the reason that the message gives."""


def choose_python(requested: str | None) -> str:
    """Never one that the scanned folder or its settings name: only the caller's own choices."""
    if requested:
        found = shutil.which(requested) or _python_in(requested)
        if found is None:
            raise SetupError(f"--python {requested}: no such interpreter")
        return os.path.abspath(found)
    if importlib.util.find_spec("torch") is not None:
        return sys.executable
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if os.environ.get(variable) and (found := _python_in(os.environ[variable])):
            return os.path.abspath(found)
    raise SetupError(f"verifying a repair needs torch: {_ADVICE}")


def _python_in(environment: str) -> str | None:
    paths = (Path(environment, name) for name in ("bin/python", "Scripts/python.exe", "python.exe"))
    return next((str(path) for path in paths if path.is_file()), None)


def _environment() -> dict[str, str]:
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    for name in _INHERITED_LISTS:
        entries = [os.path.abspath(e) for e in os.environ.get(name, "").split(os.pathsep) if e]
        if name == "PYTHONPATH":
            entries = list(filter(holds_installed_packages, entries))
        if entries:
            environment[name] = os.pathsep.join(entries)
    return environment | {
        "CUDA_VISIBLE_DEVICES": "",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONHASHSEED": "0",  # both runs must walk a set in the same order
    }


def _read_messages(stream: IO[bytes], inbox: queue.SimpleQueue[dict[str, Any]]) -> None:
    with stream:
        for line in stream:
            with contextlib.suppress(ValueError):
                if isinstance(message := json.loads(line), dict):
                    inbox.put(message)
    inbox.put({"gone": True})


class Worker:
    """Starts at once and without waiting. Where it cannot fork, each run gets a new process."""

    def __init__(self, python: str, forks: bool) -> None:
        self._python = python
        self._forks = forks
        self._is_ending = False  # the last run has given its outcome, and is being torn down
        self._loaded: list[str] = []  # by the last run
        self._process: subprocess.Popen[bytes] | None = None
        self._start()

    def _start(self) -> None:
        self._folder = tempfile.mkdtemp(prefix="gradmend-")
        try:
            self._process = subprocess.Popen(
                [self._python, str(_LAUNCHER), "fork" if self._forks else "once"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                cwd=self._folder,
                env=_environment(),
                start_new_session=True,
            )
        except OSError as error:
            os.rmdir(self._folder)
            raise SetupError(f"cannot start {self._python}: {error.strerror}") from None
        if sys.platform != "win32":
            self._watcher = subprocess.Popen(
                [*_WATCHER, str(self._process.pid), self._folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._is_ready = False
        self._inbox: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        arguments = self._process.stdout, self._inbox
        threading.Thread(target=_read_messages, args=arguments, daemon=True).start()

    def run(
        self,
        plan: Plan,
        resolve: Callable[[str, str, int], Found],
        likely: Sequence[tuple[str, str]],
    ) -> RehearsalResult:
        """`likely` lists the paths and texts of modules that the run will probably import."""
        if self._is_ending and "ended" not in self._receive(time.monotonic() + _SECONDS_OF_GRACE):
            self.close()
        self._is_ending = False
        if self._process is None:
            self._start()
        self._await_start()
        self._send({"rehearse": plan, "likely": likely, "loaded": self._loaded})
        deadline = time.monotonic() + plan["seconds"] + _SECONDS_OF_GRACE
        while "import" in (message := self._receive(deadline)):
            self._send(resolve(*message["import"]))
        if "outcome" in message:
            self._is_ending = True
            outcome: RehearsalResult = message["outcome"]
            self._loaded = outcome["loaded"]
            return outcome
        if "ended" not in message:
            self.close()
        is_late = time.monotonic() >= deadline - _SECONDS_OF_GRACE
        raise Stopped(f"it took over {plan['seconds']:g} s" if is_late else "its process died")

    def _await_start(self) -> None:
        if self._is_ready:
            return
        message = self._receive(time.monotonic() + _SECONDS_TO_START)
        self._is_ready = "ready" in message
        if not self._is_ready:
            self.close()
            reason = message.get("unable", "it did not start as Python 3.9 or later would")
            raise SetupError(
                f"verifying a repair needs torch, which {self._python} could not load "
                f"({reason.splitlines()[0]}): {_ADVICE}"
            )

    def _send(self, message: object) -> None:
        if self._process is not None and self._process.stdin is not None:
            with contextlib.suppress(OSError):  # it has died, as `_receive` will say
                self._process.stdin.write(json.dumps(message).encode() + b"\n")
                self._process.stdin.flush()

    def _receive(self, deadline: float) -> dict[str, Any]:
        try:
            return self._inbox.get(timeout=max(deadline - time.monotonic(), 0))
        except queue.Empty:
            return {}

    def close(self) -> None:
        process, self._process, self._is_ending = self._process, None, False
        if process is None:
            return
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                process.kill()
            else:
                with self._watcher:
                    self._watcher.kill()
                os.killpg(process.pid, signal.SIGKILL)  # its own group, with any child
        with contextlib.suppress(OSError):
            if process.stdin is not None:
                process.stdin.close()
        process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)
