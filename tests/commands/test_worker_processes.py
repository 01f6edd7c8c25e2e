"""Workers end with the command, and import nothing from the code that it reads."""

import contextlib
import os
import shutil
import signal
import subprocess
import time

import psutil
import pytest
from harness import COMMAND, PATIENCE, environment, make_repository, write_files
from programs import LEAKY

STOPS = pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL], ids=["TERM", "KILL"])


def wait_for(condition, seconds):
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return met


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def survivors(folder, arguments, stop, is_under_way, **variables):
    """What is left of the command's processes, once it has been stopped in mid-work."""
    (scratch := folder / "scratch").mkdir()
    command = psutil.Popen(
        [*COMMAND, *arguments],
        cwd=folder,
        env=environment(TMPDIR=str(scratch), **variables),
        stdout=subprocess.DEVNULL,
    )
    assert wait_for(lambda: is_under_way(command.children(recursive=True)), PATIENCE)
    workers = command.children(recursive=True)
    command.send_signal(stop)
    command.wait()
    wait_for(lambda: not any(map(is_alive, workers)), 30)
    left = list(filter(is_alive, workers))
    for process in left:
        process.kill()
    return left + list(scratch.iterdir())


def executable(folder, name, script):
    path = write_files(folder, {name: f"#!/bin/sh\n{script}\n"}) / name
    path.chmod(0o755)
    return path


@STOPS
def test_the_pool_ends_with_check(tmp_path, stop):
    write_files(tmp_path, {f"{number}.py": LEAKY for number in range(1000)})
    assert not survivors(tmp_path, ["check", "-j2"], stop, lambda workers: len(workers) == 2)


@STOPS
def test_a_busy_rehearsal_worker_ends_with_diff(tmp_path, stop):
    write_files(tmp_path, {"train.py": LEAKY})
    python = executable(tmp_path, "python", "sleep 600; exit")  # deaf to its standard input
    arguments = ["diff", "--python", str(python)]
    assert not survivors(tmp_path, arguments, stop, lambda workers: len(workers) == 3)


@STOPS
def test_the_workers_and_git_end_with_batch(tmp_path, stop):
    urls = [make_repository(tmp_path / name, {"train.py": LEAKY}).as_uri() for name in "ab"]
    stalls = f'case "$*" in *" fetch "*) sleep 600 & echo >> {tmp_path}/stalled; wait;; esac'
    executable(tmp_path / "bin", "git", f'{stalls}\nexec {shutil.which("git")} "$@"')
    (stalled := tmp_path / "stalled").touch()
    path = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"
    arguments = ["batch", "--no-verify", "-j2", *urls]
    assert not survivors(
        tmp_path, arguments, stop, lambda _: stalled.stat().st_size == 2, PATH=path
    )


def test_git_ends_with_a_worker_that_was_killed(gradmend, tmp_path):
    url = make_repository(tmp_path / "a", {"train.py": LEAKY}).as_uri()
    kills = f"sleep 600 & echo $! > {tmp_path}/helper; kill -9 $PPID; wait"
    script = f'case "$*" in *" fetch "*) {kills};; esac\nexec {shutil.which("git")} "$@"'
    executable(tmp_path / "bin", "git", script)
    path = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"
    assert "killed by signal 9" in gradmend("batch", "--no-verify", url, PATH=path).err
    with contextlib.suppress(psutil.NoSuchProcess):
        assert not is_alive(psutil.Process(int((tmp_path / "helper").read_text())))


def test_a_current_folder_that_was_deleted_is_named(tmp_path):
    script = 'mkdir gone && cd gone && rmdir ../gone && exec "$@" check'
    ran = subprocess.run(
        ["sh", "-c", script, "-", *COMMAND], cwd=tmp_path, env=environment(), capture_output=True
    )
    assert ran.returncode == 2 and b"the current folder no longer exists" in ran.stderr


@pytest.mark.parametrize(
    ("arguments", "variables"),
    [(["batch", ".", "--no-verify"], {}), (["diff"], {"PYTHONPATH": f".{os.pathsep}src"})],
    ids=["batch", "rehearsal"],
)
def test_no_module_of_the_project_is_imported(gradmend, tmp_path, arguments, variables):
    names = ["signal", "typing", "json", "random", "multiprocessing", "click", "numpy", "torch"]
    module = f"open({str(tmp_path / 'executed')!r}, 'a').write(__file__)\n"
    files = {f"{folder}/{name}.py": module for name in names for folder in (".", "src")}
    project = make_repository(tmp_path / "project", {"deep/train.py": LEAKY, **files})
    ran = gradmend(*arguments, cwd=project, **variables)
    assert not (tmp_path / "executed").exists()
    assert ran.code == 1 and ("1 patch" in ran.err or "1 repair in the patch" in ran.err)
