"""Ending a `multiprocessing` worker with its parent, even one that SIGKILL has ended."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable

SECONDS_TO_STOP = 5


def end_with_parent(on_terminate: Callable[..., object] | signal.Handlers = signal.SIG_DFL) -> None:
    """Call it in the worker, which gets SIGTERM once the parent has gone."""
    signal.signal(signal.SIGTERM, on_terminate)
    threading.Thread(target=_watch, daemon=True).start()


def _watch() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(SECONDS_TO_STOP)
    os._exit(1)
