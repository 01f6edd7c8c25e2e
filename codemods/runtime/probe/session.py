"""One process's part in a run: saying that it lives, stopping, and saving what it recorded."""

from __future__ import annotations

import _thread
import atexit
import contextlib
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn

from ..recorder.recording import Ending
from .records import PRESENCE, RECORDING, STOP, Orders

_POLL_SECONDS = 0.1


class Session:
    def __init__(self, folder: str, orders: Orders) -> None:
        self._folder, self._orders = folder, orders
        self.recorded: Callable[[], dict[str, Any]] | None = None

    def install(self) -> None:
        self._begin()
        atexit.register(self._save, "exit")
        end_process = os._exit

        def saving_first(status: int) -> NoReturn:
            self._save("exit")  # a child of `multiprocessing` ends this way, without `atexit`
            end_process(status)

        os._exit = saving_first
        os.register_at_fork(after_in_child=self._begin_after_fork)

    def _begin(self) -> None:
        self._lock, self._is_saved, self._has_news = threading.Lock(), False, True
        self._stem = os.path.join(self._folder, str(os.getpid()))
        self._presence = os.open(self._stem + PRESENCE, os.O_WRONLY | os.O_CREAT)
        # Hidden from `threading`, as a program may wait for every thread that is listed there.
        _thread.start_new_thread(self._watch, ())

    def _begin_after_fork(self) -> None:
        with contextlib.suppress(OSError):
            self._begin()
        # A loader's worker inherits the whole recording, and has nothing to add to it.
        self._has_news = False

    def count(self, steps: int) -> None:
        self._has_news = True
        with contextlib.suppress(OSError):
            os.lseek(self._presence, 0, os.SEEK_SET)
            os.write(self._presence, b"%12d" % steps)
        if steps >= self._orders["steps"]:
            self.stop("steps")

    def stop(self, ending: Ending) -> None:
        """Waits to be killed. An exception would run the user's `finally`, which may save weights,
        and an exit would let a launcher or a shell script go on to its next command."""
        self._has_news = True
        self._save(ending)
        while True:
            time.sleep(1)

    def _save(self, ending: Ending) -> None:
        with self._lock, contextlib.suppress(OSError):
            if self._is_saved or self.recorded is None or not self._has_news:
                return
            self._is_saved = True
            recording = {**self.recorded(), "process": _process_name(), "ending": ending}
            with open(self._stem, "w", encoding="ascii") as file:
                file.write(json.dumps(recording, separators=(",", ":")))
            # The ending is in the name, so that gradmend sees it without reading the file.
            os.replace(self._stem, f"{self._stem}.{ending}{RECORDING}")

    def _watch(self) -> None:
        while os.path.isdir(self._folder) and self._parent_lives():
            if os.path.exists(os.path.join(self._folder, STOP)):
                self._save("told")
                with contextlib.suppress(OSError):
                    open(f"{self._stem}.{STOP}", "w").close()
            time.sleep(_POLL_SECONDS)
        # Both gradmend and the warden are gone. The command has a process group of its own.
        os.killpg(0, signal.SIGKILL)

    def _parent_lives(self) -> bool:
        try:
            os.kill(self._orders["parent"], 0)
        except OSError as error:
            return not isinstance(error, ProcessLookupError)
        return True


def _process_name() -> str:
    multiprocessing = sys.modules.get("multiprocessing")
    child = multiprocessing.current_process().name if multiprocessing else "MainProcess"
    return f"{os.environ.get('RANK', '0'):>6} {child} {os.path.basename(''.join(sys.argv[:1]))}"
