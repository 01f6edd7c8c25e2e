import os
import subprocess

import pytest
from gradmend.core.findings import SetupError
from gradmend.files.discovery import discover
from gradmend.frontends.settings import SettingsFinder
from saved_forms import write_tree


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def found(*paths, excludes=()):
    files, problems = discover(paths or ["."], excludes, SettingsFinder([]).for_path)
    assert problems == []
    return sorted(os.path.relpath(file) for file in files)


def test_scripts_and_notebooks_outside_the_usual_clutter(tmp_path):
    wanted = ["a.py", "env/cartpole.py", "é d/n.ipynb"]
    clutter = [".venv/x.py", "build/lib/a.py", ".ipynb_checkpoints/n.ipynb", "._a.py", "a.txt"]
    write_tree(tmp_path, [*wanted, *clutter, "any/pyvenv.cfg", "any/x.py", "d.py/x.txt"])
    os.mkfifo("pipe.py")
    assert found() == wanted


def test_gitignore_agrees_with_git(tmp_path):
    names = ["a.py", "gen_a.py", "gen_keep.py", "top.py", "mine.py", "sp ace.py", "#x.py"]
    folders = ["", "s/", "s/runs/", "s/t/", "logs/", "logs/keep/", "only/", "only/d/", "x/y/z/"]
    write_tree(tmp_path, [folder + name for folder in folders for name in names])
    subprocess.run(["git", "init", "-q"], check=True)
    ignores = {
        ".gitignore": "\ufeffgen_*\r\n!gen_keep.py\n/top.py\nruns/\nlogs/*\n!logs/keep\n"
        "a.py/\n\\#x.py\n!\nbad\\\n[q-b]\nx/**/a.py\nsp ace.py  \n",
        "s/.gitignore": "!gen_a.py\n/a.py\n!runs/a.py\n",
        "only/.gitignore": "*\n!*/\n!a.py\n",
        ".git/info/exclude": "mine.py\n",
    }
    write_tree(tmp_path, ignores)
    for folder in (".", "s", "only/d"):
        command = ["git", "ls-files", "-zo", "--exclude-standard", f"{folder}/*.py"]
        listed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        assert found(folder) == sorted(listed.split("\0")[:-1])


def test_a_repository_within_another_has_its_own_ignores(tmp_path):
    write_tree(tmp_path, {".gitignore": "a.py", "a.py": "", "in/.git": "", "in/a.py": ""})
    assert found() == ["in/a.py"]


def test_what_is_named_is_taken_whatever_excludes_it(tmp_path):
    write_tree(tmp_path, [".git/HEAD", "runs/a.py", "old/b.py", "build/c.py", "script"])
    settings = '[tool.gradmend]\nexclude = ["old"]'
    write_tree(tmp_path, {".gitignore": "runs/", "pyproject.toml": settings})
    assert found() == []
    assert found("runs", "old", "build") == ["build/c.py", "old/b.py", "runs/a.py"]
    assert found("runs/a.py", "script", excludes=["*"]) == ["runs/a.py", "script"]
    assert found("old", excludes=["old"]) == ["old/b.py"]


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
    files, (problem,) = discover(["gone.py", "a.py"])
    assert files == [str(tmp_path / "a.py")]
    assert problem.path.endswith("gone.py") and "no such file" in problem.message
