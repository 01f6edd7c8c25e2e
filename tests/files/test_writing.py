import errno
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from gradmend.core.findings import Edit
from gradmend.files.journal import recover
from gradmend.files.project import Project
from gradmend.files.writing import write_all
from saved_forms import write_tree

OLD, NEW = "x = 1\n", "x = 2\n"


@pytest.fixture(autouse=True)
def journals(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state/gradmend/journal"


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
    message = write(folder, "a.py", "b.py")[0]
    assert message.startswith("not written: ") and message.endswith(": no space left on device")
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
call, number, *paths = sys.argv[1:]
real, calls = getattr(os, call), []
def counting(path, *others):
    calls.append(path)
    if len(calls) == int(number):
        os.kill(os.getpid(), signal.SIGKILL)
    return real(path, *others)
setattr(os, call, counting)
write_all(Project(), [Edit(path, 4, 5, "2") for path in paths], paths)
"""


def kill_at(folder, call, number, names=("a.py", "b.py")):
    paths = [folder / name for name in names]
    run = subprocess.run([sys.executable, "-c", KILLED, call, str(number), *paths])
    assert run.returncode == -signal.SIGKILL


def recovered(folder):
    return " ".join(notice.message for notice in recover([str(folder)]))


@pytest.mark.parametrize(("call", "text"), [("fsync", OLD), ("replace", OLD), ("unlink", NEW)])
def test_a_killed_process_leaves_a_whole_file(folder, call, text):
    kill_at(folder, call, 1, ["a.py"])
    assert (folder / "a.py").read_text() == text
    assert sorted(path.name for path in folder.glob("*.py")) == ["a.py", "b.py"]


@pytest.mark.parametrize(
    ("call", "number", "text"),
    [("fsync", 2, OLD), ("replace", 1, OLD), ("replace", 2, OLD), ("unlink", 2, NEW)],
)
def test_after_a_kill_a_repair_is_whole_or_absent(folder, journals, call, number, text):
    kill_at(folder, call, number)
    recovered(folder)
    assert contents(folder) == {"a.py": text, "b.py": text}
    assert not list(journals.iterdir())


def test_the_next_command_on_these_files_settles_it(folder, tmp_path, gradmend):
    kill_at(folder, "replace", 2)
    write_tree(tmp_path, ["elsewhere/c.py"])
    assert gradmend("check", "--format", "json", "elsewhere").json["notices"] == []
    assert (folder / "a.py").read_text() == NEW
    notices = gradmend("check", "--format", "json", "p/b.py").json["notices"]
    assert [notice["path"] for notice in notices] == ["p/a.py", "p/b.py"]
    assert contents(folder) == {"a.py": OLD, "b.py": OLD}


@pytest.mark.parametrize(
    ("edits", "others", "said"),
    [
        ({"a.py": NEW + "mine"}, {"b.py": NEW}, "finished"),
        ({"b.py": OLD + "mine"}, {"a.py": OLD}, "undone"),
        ({"a.py": "mine", "b.py": "also mine"}, {}, "reached only a.py"),
    ],
)
def test_what_was_edited_since_the_kill_is_kept(folder, edits, others, said):
    kill_at(folder, "replace", 2)
    write_tree(folder, edits)
    assert said in recovered(folder)
    assert contents(folder) == edits | others


def test_an_undoing_that_fails_is_taken_up_again(folder, monkeypatch):
    with monkeypatch.context() as patch:
        fail_on_call(patch, "replace", 2, OSError(errno.EIO, "Input/output error"))
        fail_on_call(patch, "replace", 3, OSError(errno.EIO, "Input/output error"))
        assert "half written" in write(folder, "a.py", "b.py")[0]
    assert "undone" in recovered(folder)
    assert contents(folder) == {"a.py": OLD, "b.py": OLD}


def test_the_journal_of_a_live_command_is_left_to_it(folder, monkeypatch):
    replace, said = os.replace, []
    monkeypatch.setattr(os, "replace", lambda *a: (said.append(recovered(folder)), replace(*a)))
    assert write(folder, "a.py", "b.py") == []
    assert (said, contents(folder)) == (["", ""], {"a.py": NEW, "b.py": NEW})


def test_a_journal_that_came_with_the_code_is_not_obeyed(folder, journals, monkeypatch):
    kill_at(folder, "replace", 2)
    shutil.copytree(journals.parent, folder / "state/gradmend")
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "state"))
    assert "not obeyed" in recovered(folder)
    assert (folder / "a.py").read_text() == NEW


def test_a_journal_of_a_later_format_is_kept_and_not_obeyed(folder, journals):
    kill_at(folder, "replace", 2)
    (journal,) = journals.iterdir()
    journal.write_text(json.dumps(json.loads(journal.read_text()) | {"version": 2}))
    assert "not obeyed" in recovered(folder)
    assert journal.exists() and (folder / "a.py").read_text() == NEW


def test_without_room_for_a_journal_only_single_files_are_written(folder, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "a.py"))
    assert "no journal can be kept" in write(folder, "a.py", "b.py")[0]
    assert write(folder, "b.py") == []
    assert contents(folder) == {"a.py": OLD, "b.py": NEW}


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
