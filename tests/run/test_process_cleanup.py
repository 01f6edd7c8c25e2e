"""However a run or gradmend ends, no process and no file is left."""

import os
import signal
import subprocess

import psutil
import pytest
from harness import COMMAND, PATIENCE, environment
from real_runs import PYTHON, eventually, snapshot, write_project

# The second child detaches itself, and starts its own with nothing of the run's environment.
SPAWNS = """
    import os, subprocess, sys, time

    open("best.pt", "w").close()
    waiting = [sys.executable, "-c", "import time; time.sleep(1000)", sys.argv[1]]
    subprocess.Popen(waiting, start_new_session=True)
    if os.environ["GRADMEND_PROTECTION"] == "audit-hook":
        subprocess.Popen(waiting)
    elif not os.fork():
        subprocess.Popen(waiting, start_new_session=True, env={})
        os._exit(0)
    time.sleep(1000)
"""


def processes_of(folder, word="sleep"):
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if str(folder) in (words := process.info["cmdline"] or []) and word in " ".join(words)
    ]


def test_the_time_limit_ends_every_process(watch, tmp_path):
    watched = watch({"main.py": SPAWNS}, f"main.py {tmp_path}", timeout=2)
    assert watched.faults == []
    assert watched.program.summary().cut_short_by == "timeout"
    assert processes_of(tmp_path, "") == []
    assert not (watched.folder / "best.pt").exists()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_gradmend(protection, tmp_path, how):
    folder = write_project(tmp_path / "project", {"main.py": SPAWNS, "best.pt": "a week"})
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    before = snapshot(folder)
    process = subprocess.Popen(
        [*COMMAND, "check", "--run", f"{PYTHON} main.py {tmp_path}"],
        cwd=folder,
        env=environment(TMPDIR=str(temporary), GRADMEND_PROTECTION=protection),
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell may ignore it
    )
    assert eventually(lambda: len(processes_of(tmp_path)) == 2)
    os.kill(process.pid, how)
    assert b"Traceback" not in process.communicate(timeout=PATIENCE)[1]
    assert eventually(lambda: not processes_of(tmp_path, "") and not any(temporary.iterdir()))
    assert snapshot(folder) == before
