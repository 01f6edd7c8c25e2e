"""Running repositories side by side, each in a process of its own, so that none stops another."""

from __future__ import annotations

import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import NamedTuple

from ...core.findings import SetupError
from ...engine.lifeline import SECONDS_TO_STOP, end_with_parent
from ...isolation.cleanup import end_run
from ...runtime.probe.records import FOLDER_VARIABLE
from .mend import BatchPlan, failure, mend
from .store import Record, Store
from .targets import Target


class _Worker(NamedTuple):
    target: Target
    process: BaseProcess
    scratch: tempfile.TemporaryDirectory[str]  # ours to remove, however the process ends


def run_batch(
    targets: Sequence[Target],
    plan: BatchPlan,
    store: Store,
    jobs: int,
    progress: Callable[[str, int, int], None],
) -> dict[Target, Record]:
    """Each target's record, in the order given."""
    waiting = list(reversed(targets))
    running: dict[Connection, _Worker] = {}
    records: dict[Target, Record] = {}
    jobs_each = max(1, jobs // len(targets))
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                pipe, worker = _start(waiting.pop(), plan, store, jobs_each)
                running[pipe] = worker
            progress("Repositories", len(records), len(targets))
            ready = wait(list(running))
            for pipe in [pipe for pipe in running if pipe in ready]:
                records[running[pipe].target] = _collect(pipe, running[pipe])
                _dismiss(running.pop(pipe))
    finally:
        for worker in running.values():
            worker.process.terminate()
        for worker in running.values():
            _dismiss(worker)
    return {target: records[target] for target in targets}


def _start(target: Target, plan: BatchPlan, store: Store, jobs: int) -> tuple[Connection, _Worker]:
    if sys.platform == "win32":
        os.environ["PYTHONSAFEPATH"] = "1"  # or a new Python imports from the current folder
        context = multiprocessing.get_context("spawn")
    else:
        context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    scratch = tempfile.TemporaryDirectory(prefix="gradmend-", ignore_cleanup_errors=True)
    arguments = theirs, target, plan, store, os.path.realpath(scratch.name), jobs
    process = context.Process(target=_work, args=arguments)
    # The child inherits this, so Ctrl-C during its start prints no traceback; we stop it anyway.
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        process.start()
    finally:
        signal.signal(signal.SIGINT, on_interrupt)
    theirs.close()
    return ours, _Worker(target, process, scratch)


def _collect(pipe: Connection, worker: _Worker) -> Record:
    with pipe:
        try:
            record: Record = pipe.recv()
        except (EOFError, OSError):
            worker.process.join()
            code = worker.process.exitcode or 0
            ending = f"was killed by signal {-code}" if code < 0 else f"ended with exit {code}"
            return failure(worker.target, f"the process that examined it {ending}")
    return record


def _dismiss(worker: _Worker) -> None:
    worker.process.join(SECONDS_TO_STOP)
    worker.process.kill()
    worker.process.join()
    if worker.process.exitcode:
        end_run(os.path.realpath(worker.scratch.name))
    worker.scratch.cleanup()


def _work(
    pipe: Connection, target: Target, plan: BatchPlan, store: Store, scratch: str, jobs: int
) -> None:
    signal.signal(signal.SIGINT, _leave)
    end_with_parent(_leave)
    os.environ[FOLDER_VARIABLE] = scratch  # by this, `end_run` knows git and its helpers
    try:
        record = mend(target, plan, store, scratch, jobs)
    except (SetupError, OSError) as error:
        record = failure(target, str(error).replace(os.path.join(scratch, ""), ""))
    except Exception as error:
        record = failure(target, f"internal error: {error!r}")
    except SystemExit:
        end_run(scratch)
        raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)  # the parent may be gone
    pipe.send(record)


def _leave(number: int, frame: object) -> None:
    """By an exception, so that git and the verifier are stopped on the way out."""
    sys.exit(128 + number)
