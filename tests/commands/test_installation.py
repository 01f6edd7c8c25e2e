"""gradmend as people get it: from a wheel, from a git URL, and through pre-commit."""

import shutil
import subprocess
import sys
import zipfile

import pytest
from harness import PATIENCE, ROOT, environment, git, make_repository, run_gradmend, write_files
from programs import LEAKY, MENDED

pytestmark = pytest.mark.install

# A project whose own modules have the names of this checkout's.
NAMESAKES = dict.fromkeys(["cli.py", "codemods/__init__.py"], "raise SystemExit('not gradmend')\n")
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


def run(*command, cwd=None, **variables):
    return subprocess.run(
        command,
        cwd=cwd,
        env=environment(**variables),
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=PATIENCE,
    )


def succeed(*command):
    done = run(*command)
    assert done.returncode == 0, done.stdout


@pytest.fixture
def clone(tmp_path):
    """A repository with the package as it is on disk, committed or not."""
    folder = tmp_path / "clone"
    shutil.copytree(ROOT / "codemods", folder / "codemods", ignore=lambda *_: ["__pycache__"])
    names = ["pyproject.toml", "README.md", "LICENSE", "cli.py", ".pre-commit-hooks.yaml"]
    return make_repository(folder, {name: (ROOT / name).read_bytes() for name in names})


def install(requirement, folder):
    """The command, in a new environment that has no torch."""
    succeed(sys.executable, "-m", "venv", "--without-pip", folder)
    succeed(*PIP, "--python", folder / "bin/python", "install", "--no-compile", requirement)
    return [folder / "bin/gradmend"]


@pytest.mark.slow
def test_the_wheel_is_whole_and_verifies_under_another_python(clone, tmp_path):
    succeed(*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, clone)
    [wheel] = tmp_path.glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    tracked = git("ls-files", cwd=clone / "codemods").splitlines()
    assert packed == {f"gradmend/{name}" for name in tracked}

    project = write_files(tmp_path / "project", {"train.py": LEAKY, **NAMESAKES})
    where = {"cwd": project, "command": install(wheel, tmp_path / "env")}
    where |= {"VIRTUAL_ENV": "", "CONDA_PREFIX": ""}
    assert run_gradmend("check", **where).code == 1
    without_torch = run_gradmend("fix", **where)
    [line] = without_torch.err.splitlines()
    assert without_torch.code == 2 and "torch" in line and "--no-verify" in line
    assert run_gradmend("fix", "--python", sys.executable, **where).code == 0
    assert (project / "train.py").read_text() == MENDED


@pytest.mark.slow
def test_a_git_url_installs(clone, tmp_path):
    install(f"git+{clone.as_uri()}", tmp_path / "env")
    project = write_files(tmp_path / "project", {"train.py": LEAKY, **NAMESAKES})
    as_module = [tmp_path / "env/bin/python", "-m", "gradmend"]
    assert run_gradmend("fix", "--no-verify", cwd=project, command=as_module).code == 0
    assert (project / "train.py").read_text() == MENDED


@pytest.mark.slow
def test_pre_commit_runs_both_hooks(clone, tmp_path):
    config = f"""\
repos:
  - repo: {clone}
    rev: {git("rev-parse", "HEAD", cwd=clone).strip()}
    hooks:
      - id: gradmend
      - id: gradmend-fix
        args: [--python, {sys.executable}]
"""
    files = {"train.py": LEAKY, ".pre-commit-config.yaml": config}
    project = make_repository(tmp_path / "project", files)
    command = sys.executable, "-m", "pre_commit", "run", "--all-files"
    first = run(*command, cwd=project, PRE_COMMIT_HOME=str(tmp_path / "cache"))
    assert first.returncode == 1 and "warning[loss-total]" in first.stdout, first.stdout
    assert (project / "train.py").read_text() == MENDED
    assert run(*command, cwd=project, PRE_COMMIT_HOME=str(tmp_path / "cache")).returncode == 0
