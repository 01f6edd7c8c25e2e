"""A correct program does under each protection what it does on its own, and changes nothing."""

import os
import subprocess
import sys

import pytest
from gradmend.core.findings import SetupError
from harness import COMMAND, environment
from real_runs import PYTHON, is_permitted, snapshot, write_project

START = """
    import os, pathlib, shutil, subprocess, sys, tempfile
    top = pathlib.Path(sys.argv[1])
"""
LINKS = """
    print(sorted(os.path.join(at, name) for at, _, names in os.walk(".") for name in names))
    open("saved/1.pt", "w").write("new")
    print(open("latest").read(), pathlib.Path("latest").resolve().name)
    if os.path.islink("latest"):
        os.unlink("latest")
    os.symlink("saved/2.pt", "latest")

    open("out/old", "w").write("through one name")
    print((top / "far/best").read_text(), os.listdir("out/.."))
    (top / "alias/note").write_text("through an alias of the project")
    print(open("note").read())
    with tempfile.TemporaryDirectory() as folder:
        os.symlink(top / "scratch", f"{folder}/link")
        os.remove(f"{folder}/link/run/old")
    print(os.listdir("out"))
    os.rename(top / "scratch", top / "empty")
    print(os.path.exists("out"), os.unlink("out"))
"""
LIBRARY = """
    import logging.handlers, pickle, platform, shelve, threading
    print([pickle.loads(pickle.dumps(f)) is f for f in (open, os.remove, os.rename, os.scandir)])
    for thread in set(threading.enumerate()) - {threading.current_thread()}:
        thread.join()
    print(platform.processor(), platform.architecture())

    (top / "new").mkdir()
    subprocess.run([sys.executable, "-c", "open('made.py', 'w').write('x = 1')"], cwd=top / "new")
    sys.path.append(str(top / "new"))
    print(__import__("made").x)
    print(__import__("runpy").run_path(str(top / "new/made.py"))["x"])
    with __import__("unittest.mock").mock.patch("builtins.open"):
        print((top / "absent").exists())
    os.chdir(top / "new")
    log = logging.handlers.RotatingFileHandler(top / "far/log", maxBytes=9, backupCount=2)
    for _ in range(5):
        log.emit(logging.makeLogRecord({"msg": "a line"}))
    print(sorted(os.listdir("../far")))
    with shelve.open(str(top / "scratch/cache")) as cache:
        cache["features"] = 1
    try:
        os.open(top / "scratch/run/old", os.O_CREAT | os.O_EXCL | os.O_TRUNC | os.O_WRONLY)
    except FileExistsError:
        print((top / "scratch/run/old").read_text())
"""


def furnish(top):
    files = ["project/saved/1.pt", "project/saved/2.pt", "scratch/run/old", "far/log"]
    write_project(top, dict.fromkeys(files, "old"))
    (top / "empty").mkdir()
    (top / "alias").symlink_to("project")
    (top / "project/latest").symlink_to("saved/1.pt")
    (top / "project/out").symlink_to(top / "scratch/run")
    (top / "far/best").symlink_to(top / "scratch/run/old")


@pytest.mark.parametrize("main", [LINKS, LIBRARY], ids=["links", "library"])
def test_it_prints_what_it_prints_on_its_own(protection, watch, tmp_path, main):
    furnish(tmp_path)
    arguments = f"main.py {tmp_path}"
    watched = watch({"main.py": START + main}, arguments)
    before = snapshot(tmp_path)
    run = watched.program.run(watched.project)
    assert snapshot(tmp_path) == before
    plain = subprocess.run(f"{PYTHON} {arguments}", shell=True, capture_output=True, text=True)
    assert (plain.returncode, run.output, run.refused) == (0, plain.stdout.strip(), [])


def test_what_gets_past_the_redirection_changes_nothing(protection, watch, tmp_path):
    furnish(tmp_path)
    main = """
    import contextlib, posix, sqlite3
    for attempt in (
        lambda: posix.unlink(top / "far/log"),
        lambda: posix.rename(top / "scratch", top / "moved"),
        lambda: sqlite3.Connection(top / "far/runs.db").execute("create table scores (x)"),
        lambda: subprocess.run([sys.executable, "-c", f"open('{top}/far/log', 'w')"], env={}),
    ):
        with contextlib.suppress(OSError, sqlite3.Error):
            attempt()
    print("ended")
    """
    watched = watch({"main.py": START + main}, f"main.py {tmp_path}")
    before = snapshot(tmp_path)
    assert watched.output.endswith("ended")
    assert snapshot(tmp_path) == before


def test_a_signal_handler_may_write_in_the_midst_of_a_write(protection, watch, tmp_path):
    main = """
    import signal
    def note(*_):
        (top / "heartbeat").touch()
        signal.setitimer(signal.ITIMER_REAL, 0.001)
    signal.signal(signal.SIGALRM, note)
    note()
    for _ in range(300):
        (top / "log").write_text("a line")
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    print("ended")
    """
    assert watch({"main.py": START + main}, f"main.py {tmp_path}").output == "ended"


def test_a_traceback_names_the_real_file(protection, watch):
    watched = watch({"main.py": "1 / 0"})
    with pytest.raises(SetupError, match=f'File "{watched.folder}/main.py"'):
        watched.faults  # noqa: B018


def test_a_long_temporary_folder_leaves_room_for_sockets(watch, tmp_path, monkeypatch):
    monkeypatch.setenv("GRADMEND_PROTECTION", "audit-hook")
    (long := tmp_path / ("x" * 60)).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(long))
    main = "import os, multiprocessing.connection as c; c.Listener(); print(os.environ['TMPDIR'])"
    assert not os.path.lexists(watch({"main.py": main}).output)
    assert not os.listdir(long)


@pytest.mark.parametrize("ending", ["", "import time; time.sleep(600)"])
def test_a_full_temporary_disk_is_named(tmp_path, ending):
    if sys.platform != "linux" or not is_permitted("overlay"):
        pytest.skip("this system does not permit namespaces")
    main = (
        f"import os; os.write(os.open('big', os.O_CREAT | os.O_WRONLY), bytes(9 << 20))\n{ending}"
    )
    write_project(tmp_path, {"project/main.py": main, "small/kept": ""})
    script = 'mount -t tmpfs -o size=8m x "$TMPDIR" && exec "$@"'
    ran = subprocess.run(
        ["unshare", "-Urm", "sh", "-c", script, "-", *COMMAND, "check", f"--run={PYTHON} main.py"],
        cwd=tmp_path / "project",
        env=environment(TMPDIR=str(tmp_path / "small")),
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 2 and "small is full" in ran.stderr, ran.stderr
