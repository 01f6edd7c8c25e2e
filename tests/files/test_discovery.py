import os
import subprocess

import pytest
from gradmend.core.findings import SetupError
from gradmend.files.discovery import Excludes, discover
from gradmend.frontends.settings import SettingsFinder
from saved_forms import write_tree


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


def discovered(*paths, excludes=(), forced=False):
    settings = SettingsFinder([])
    excludes = Excludes(excludes, lambda path: settings.for_path(path).exclude, forced)
    result = discover(paths or ["."], excludes)
    assert result.problems == []
    notices = {os.path.relpath(notice.path): notice.message for notice in result.notices}
    return sorted(os.path.relpath(file) for file in result.files), notices


def found(*paths, **options):
    return discovered(*paths, **options)[0]


def git(*arguments):
    settings = "user.name=a", "user.email=a@example.org", "protocol.file.allow=always"
    command = ["git", *(part for one in settings for part in ("-c", one)), *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def commit(folder, files):
    write_tree(folder, files)
    git("init", "-q", folder)
    git("-C", folder, "add", "-Af")
    git("-C", folder, "commit", "-qm", "start")


def test_scripts_and_notebooks_outside_the_usual_clutter(tmp_path):
    wanted = ["a.py", "env/cartpole.py", "é d/n.ipynb"]
    clutter = [".venv/x.py", ".ipynb_checkpoints/n.ipynb", "._a.py", "a.txt", "dist/a.whl"]
    write_tree(tmp_path, [*wanted, *clutter, "any/pyvenv.cfg", "any/x.py", "d.py/x.txt"])
    os.mkfifo("pipe.py")
    assert discovered() == (wanted, {})
    git("init", "-q")
    assert discovered() == (wanted, {})


def test_a_package_named_like_build_output_is_read_and_the_output_gets_a_notice(tmp_path):
    wanted = ["dist/__init__.py", "dist/sync.py", "pkg/__init__.py", "pkg/build/model.py"]
    write_tree(tmp_path, [*wanted, "build/lib/pkg/__init__.py"])
    files, notices = discovered()
    assert (files, list(notices)) == (wanted, ["build"])


def test_tracked_files_are_read_whatever_would_ignore_them(tmp_path):
    tracked = ["build/train.py", "runs/old.py", "x_gen.py"]
    commit(tmp_path, [*tracked, "deleted.py"])
    write_tree(tmp_path, {".gitignore": "runs/\n*_gen.py", "runs/new.py": "", "y_gen.py": ""})
    os.remove("deleted.py")
    assert discovered() == (tracked, {})
    assert found("runs") == ["runs/old.py"]


def test_a_committed_environment_is_passed_over_with_a_notice(tmp_path):
    commit(tmp_path, ["a.py", "env/pyvenv.cfg", "env/lib/x.py", ".ipynb_checkpoints/n.ipynb"])
    files, notices = discovered()
    assert (files, sorted(notices)) == (["a.py"], [".ipynb_checkpoints", "env"])


def test_every_means_of_ignoring_counts_also_in_a_linked_worktree(tmp_path):
    commit(tmp_path / "main", ["a.py"])
    git("-C", "main", "worktree", "add", "-q", "../linked")
    write_tree(tmp_path, {"main/.git/info/exclude": "info.py", "everywhere": "global.py"})
    git("config", "--global", "core.excludesFile", tmp_path / "everywhere")
    write_tree(tmp_path / "linked", ["info.py", "global.py", "new.py", "d/nested.py"])
    write_tree(tmp_path, {"linked/d/.gitignore": "nested.py"})
    assert found("linked") == ["linked/a.py", "linked/new.py"]


def test_submodules_and_nested_repositories_answer_for_themselves(tmp_path):
    commit(tmp_path / "library", {"tracked.py": "", ".gitignore": "*.py"})
    commit(tmp_path / "p", {".gitignore": "tracked.py\nignored/"})
    for name in ("sub", "absent"):
        git("-C", "p", "submodule", "add", "-q", tmp_path / "library", name)
    git("-C", "p", "commit", "-qm", "submodules")
    git("-C", "p", "submodule", "deinit", "-f", "absent")
    for name in ("clone", "ignored"):
        git("clone", "-q", "library", f"p/{name}")
    write_tree(tmp_path, ["p/sub/scratch.py", "p/clone/scratch.py"])
    assert discovered("p") == (["p/clone/tracked.py", "p/sub/tracked.py"], {})
    assert found("p/absent") == []


def test_the_variables_of_a_hook_do_not_lead_to_another_repository(tmp_path, monkeypatch):
    commit(tmp_path / "other", ["other.py"])
    commit(tmp_path / "p", {"a.py": "", ".gitignore": "*.py"})
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "other/.git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "other/.git/index"))
    assert found("p") == ["p/a.py"]


def test_the_file_monitor_of_a_repository_is_not_run(tmp_path):
    commit(tmp_path, ["a.py"])
    git("config", "core.fsmonitor", "touch ran; false")
    assert found() == ["a.py"]
    assert not os.path.exists("ran")
    git("ls-files", "-o")
    assert os.path.exists("ran")


def test_a_partial_clone_fetches_nothing(tmp_path):
    commit(tmp_path / "origin", {"a.py": "", "d/.gitignore": "b.py"})
    git("-C", "origin", "config", "uploadpack.allowFilter", "true")
    git("clone", "-q", "--sparse", "--filter=blob:none", (tmp_path / "origin").as_uri(), "p")
    git("-C", "p", "config", "remote.origin.uploadpack", f"touch {tmp_path}/ran; false")
    git("-C", "p", "config", "protocol.file.allow", "always")
    write_tree(tmp_path, ["p/d/c.py"])
    assert found("p") == ["p/a.py", "p/d/c.py"]
    assert not os.path.exists("ran")


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [("PATH", "", "cannot be started"), ("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1", "ownership")],
)
def test_without_an_answer_from_git_the_ignore_files_decide(
    tmp_path, monkeypatch, variable, value, cause
):
    commit(tmp_path, {"d/a.py": "", ".gitignore": "b.py"})
    write_tree(tmp_path, {"d/b.py": "", "d/c.py": "", ".git/info/exclude": "c.py"})
    monkeypatch.setenv(variable, value)
    files, notices = discovered("d")
    assert files == ["d/a.py"] and cause in notices["d"]


def test_outside_git_the_ignore_files_mean_what_they_do_to_git(tmp_path):
    names = ["a.py", "gen_a.py", "gen_keep.py", "top.py", "sp ace.py", "#x.py"]
    folders = ["", "s/", "s/runs/", "s/t/", "logs/", "out/", "only/", "only/d/", "x/y/z/"]
    write_tree(tmp_path, [folder + name for folder in folders for name in names])
    ignores = {
        ".gitignore": "\ufeffgen_*\r\n!gen_keep.py\n/top.py\nruns/\nlogs/*\n!logs/a.py\n"
        "a.py/\n\\#x.py\n!\nbad\\\n[q-b]\nx/**/a.py\nsp ace.py  \nout/**\n!out/top.py",
        "s/.gitignore": "!gen_a.py\n/a.py\n!runs/a.py\n",
        "only/.gitignore": "*\n!*/\n!a.py\n",
    }
    write_tree(tmp_path, ignores)
    outside = found()
    git("init", "-q")
    listed = git("ls-files", "-zo", "--exclude-standard", "*.py").split("\0")[:-1]
    assert outside == found() == sorted(listed)


def test_what_is_named_is_taken_whatever_excludes_it(tmp_path):
    write_tree(tmp_path, ["runs/a.py", "old/b.py", "old/b_1.py", "build/c.py", "script"])
    git("init", "-q")
    settings = '[tool.gradmend]\nexclude = ["old", "*_1.py"]'
    write_tree(tmp_path, {".gitignore": "runs/", "pyproject.toml": settings})
    assert found() == []
    assert found("runs", "old", "build") == ["build/c.py", "old/b.py", "runs/a.py"]
    assert found("runs/a.py", "script", excludes=["*"]) == ["runs/a.py", "script"]
    assert found("old", excludes=["old"]) == ["old/b.py"]


def test_forced_excludes_also_apply_to_what_is_named(tmp_path):
    names = ["a.py", "b.py", "old/deep/c.py"]
    write_tree(tmp_path, names)
    write_tree(tmp_path, {"pyproject.toml": '[tool.gradmend]\nexclude = ["old/"]'})
    assert found(*names, "old", excludes=["b.py"], forced=True) == ["a.py"]


@pytest.mark.parametrize("pattern", ["old", "old/", "p/old", "./p/old/", "**/old/*", "{}/p/old"])
def test_an_exclude_may_be_a_name_a_path_or_a_pattern(tmp_path, pattern):
    write_tree(tmp_path, ["p/old/a.py", "p/older.py"])
    for path in (".", "p"):
        assert found(path, excludes=[pattern.format(tmp_path)]) == ["p/older.py"]


def test_an_invalid_exclude_is_refused():
    with pytest.raises(SetupError, match="not a valid pattern"):
        found(excludes=["!"])


def test_links_neither_loop_nor_give_a_file_twice(tmp_path):
    write_tree(tmp_path, ["d/real.py"])
    links = {"d/up": "..", "self.py": "self.py", "gone.py": "nowhere", "alias.py": "d/real.py"}
    for link, target in links.items():
        os.symlink(target, link)
    assert found(".", "d", "d/real.py") == ["d/real.py"]


def test_a_missing_path_is_a_problem_and_the_rest_go_on(tmp_path):
    write_tree(tmp_path, ["a.py"])
    result = discover(["gone.py", "a.py"], Excludes())
    (problem,) = result.problems
    assert result.files == [str(tmp_path / "a.py")]
    assert problem.path.endswith("gone.py") and "no such file" in problem.message
