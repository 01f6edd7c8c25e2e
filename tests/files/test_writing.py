import errno
import os
import signal
import subprocess
import sys

import pytest
from gradmend.core.findings import Edit
from gradmend.files.project import Project
from gradmend.files.writing import write_all
from saved_forms import write_tree

OLD, NEW = "x = 1\n", "x = 2\n"


@pytest.fixture
def folder(tmp_path):
    write_tree(tmp_path, {"p/a.py": OLD, "p/b.py": OLD})
    return tmp_path / "p"


def write(folder, *names, roots=None, meanwhile=lambda: None):
    project, paths = Project(), [str(folder / name) for name in names]
    for path in paths:
        project.source(path)
    meanwhile()
    edits = [Edit(path, 4, 5, "2") for path in paths]
    problems = write_all(project, edits, [str(root) for root in roots or [folder]])
    return [problem.message for problem in problems]


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def fail_on_call(monkeypatch, name, number, error):
    real, calls = getattr(os, name), []

    def failing(*arguments):
        calls.append(arguments)
        if len(calls) == number:
            raise error
        return real(*arguments)

    monkeypatch.setattr(os, name, failing)


def test_mode_and_owner_are_kept_and_the_time_is_new(folder):
    path = folder / "a.py"
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    path.chmod(0o2751)
    os.utime(path, (0, 0))
    before = path.stat()
    assert write(folder, "a.py", "b.py") == []
    after = path.stat()
    assert contents(folder) == {"a.py": NEW, "b.py": NEW}
    assert (after.st_mode, *after[4:6]) == (before.st_mode, *before[4:6])
    assert after.st_mtime > 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_file_whose_owner_cannot_be_kept_is_left_alone(folder, monkeypatch):
    os.chown(folder / "a.py", 1234, 5678)
    fail_on_call(monkeypatch, "chown", 1, PermissionError())
    assert "owner could not be kept" in write(folder, "a.py")[0]
    assert contents(folder) == {"a.py": OLD, "b.py": OLD}


def test_a_read_only_file_holds_back_its_whole_group(folder):
    (folder / "b.py").chmod(0o444)
    assert write(folder, "a.py", "b.py") == [
        "not written: it is read-only",
        "not written: its repair also needs b.py",
    ]
    assert contents(folder) == {"a.py": OLD, "b.py": OLD}


def test_a_file_that_changed_since_it_was_read_is_left_alone(folder):
    messages = write(folder, "a.py", "b.py", meanwhile=lambda: (folder / "b.py").write_text("y"))
    assert "changed on disk" in messages[0]
    assert contents(folder) == {"a.py": OLD, "b.py": "y"}


def test_a_file_that_was_deleted_stays_deleted(folder):
    assert "no such file" in write(folder, "a.py", meanwhile=(folder / "a.py").unlink)[0]
    assert contents(folder) == {"b.py": OLD}


@pytest.mark.parametrize(("call", "number"), [("fsync", 1), ("fsync", 3), ("replace", 2)])
def test_a_full_disk_changes_nothing(folder, monkeypatch, call, number):
    fail_on_call(monkeypatch, call, number, OSError(errno.ENOSPC, "No space left on device"))
    assert write(folder, "a.py", "b.py")[0] == "not written: no space left on device"
    assert contents(folder) == {"a.py": OLD, "b.py": OLD}


@pytest.mark.parametrize(("call", "number"), [("fsync", 2), ("replace", 1), ("replace", 2)])
def test_an_interrupt_changes_nothing(folder, monkeypatch, call, number):
    fail_on_call(monkeypatch, call, number, KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        write(folder, "a.py", "b.py")
    assert contents(folder) == {"a.py": OLD, "b.py": OLD}


KILLED = """
import os, signal, sys
from gradmend.core.findings import Edit
from gradmend.files.project import Project
from gradmend.files.writing import write_all
setattr(os, sys.argv[2], lambda *arguments: os.kill(os.getpid(), signal.SIGKILL))
write_all(Project(), [Edit(sys.argv[1], 4, 5, "2")], [sys.argv[1]])
"""


@pytest.mark.parametrize(("call", "text"), [("fsync", OLD), ("replace", OLD), ("unlink", NEW)])
def test_a_killed_process_leaves_a_whole_file(folder, call, text):
    run = subprocess.run([sys.executable, "-c", KILLED, folder / "a.py", call])
    assert run.returncode == -signal.SIGKILL
    assert (folder / "a.py").read_text() == text
    assert sorted(path.name for path in folder.glob("*.py")) == ["a.py", "b.py"]


def test_a_link_within_the_folder_stays_a_link(folder):
    (folder / "link.py").symlink_to("a.py")
    assert write(folder, "link.py", "a.py") == []
    assert (folder / "link.py").is_symlink()
    assert (folder / "a.py").read_text() == NEW


@pytest.mark.parametrize("name", ["link.py", "linked/c.py"])
def test_a_link_out_of_the_folder_is_refused_unless_it_is_named(folder, tmp_path, name):
    write_tree(tmp_path, {"p-other/c.py": OLD})
    (folder / "link.py").symlink_to("../p-other/c.py")
    (folder / "linked").symlink_to("../p-other")
    for roots in ([folder], [folder / "a.py"]):
        assert "symbolic link" in write(folder, name, roots=roots)[0]
    assert (folder / name).read_text() == OLD
    assert write(folder, name, roots=[folder / name]) == []
    assert (folder / name).read_text() == NEW


def test_a_module_beside_the_named_script_is_written_also_in_a_linked_folder(folder, tmp_path):
    (tmp_path / "link").symlink_to("p")
    assert write(tmp_path / "link", "b.py", roots=[tmp_path / "link/a.py"]) == []
    assert (folder / "b.py").read_text() == NEW
