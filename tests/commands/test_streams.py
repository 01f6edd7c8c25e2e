"""Full disks, closed pipes, and names that try to pass for output."""

import json
import os
import re
import resource
import subprocess

import pytest
from harness import COMMAND, PATIENCE, environment, make_repository, write_files
from programs import LEAKY, MENDED

COMMAND_TO_CI = re.compile(r"^\s*::error::|##\[error\]", re.MULTILINE)


def run(folder, *arguments, variables=(), **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    env = environment(**dict(variables))
    return subprocess.run([*COMMAND, *arguments], cwd=folder, env=env, timeout=PATIENCE, **streams)


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("arguments", [["fix", "-", "--no-verify"], ["check", "-"], ["rule"]])
def test_output_that_is_cut_short_is_a_failure(tmp_path, arguments, unbuffered):
    with open(tmp_path / "out", "wb") as file:
        done = run(
            tmp_path,
            *arguments,
            variables={"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"},
            input=LEAKY.encode(),
            stdout=file,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        )
    assert done.returncode == 2
    assert done.stderr.endswith(b"gradmend: cannot write to standard output: File too large\n")


@pytest.mark.parametrize(
    ("script", "code", "told"),
    [(MENDED, 0, b"No findings"), (LEAKY, 1, b"1 finding"), ("def f(:", 2, b"error: train.py:1")],
    ids=["clean", "finding", "error"],
)
def test_a_reader_that_has_left_changes_nothing(tmp_path, script, code, told):
    write_files(tmp_path, {"train.py": script})
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = run(tmp_path, "check", "--format=json", stdout=pipe)
        assert done.returncode == code and told in done.stderr
        assert run(tmp_path, "check", stdout=pipe, stderr=pipe).returncode == code


def test_a_closed_stream_sends_nothing_to_the_other(tmp_path):
    write_files(tmp_path, {"train.py": LEAKY})
    done = run(tmp_path, "check", "--format=json", preexec_fn=lambda: os.close(2))
    assert done.returncode == 1 and len(json.loads(done.stdout)["findings"]) == 1
    done = run(tmp_path, "fix", "--no-verify", preexec_fn=lambda: os.closerange(0, 2))
    assert done.returncode == 0 and (tmp_path / "train.py").read_text() == MENDED


def test_a_closed_standard_input_is_an_error(tmp_path):
    done = run(tmp_path, "check", "-", preexec_fn=lambda: os.close(0))
    assert done.returncode == 2 and b"standard input is closed" in done.stderr


@pytest.mark.parametrize("name", ["text", "json", "sarif", "github", "html"])
def test_no_name_starts_a_workflow_command(gradmend, tmp_path, name):
    metadata = {"language_info": {"name": "R\n::error::from-metadata"}}
    files = {
        "a\n::error::broken.py": "def f(:",
        "b\r::error::leaky.py": LEAKY,
        "c ##[error]leaky.py": LEAKY,
        "n.ipynb": json.dumps({"cells": [], "nbformat": 4, "metadata": metadata}),
    }
    write_files(tmp_path, files)
    ran = gradmend("check", "--format", name)
    assert ran.code == 2 and "broken.py" in ran.err and "leaky.py" in ran.out
    assert not COMMAND_TO_CI.search(f"{ran.out}\n{ran.err}".replace("\r", "\n"))
    if name == "json":
        assert [finding["path"] for finding in ran.json["findings"]] == list(files)[1:3]


@pytest.mark.parametrize(
    "arguments",
    [["check"], ["check", "--a\n::error::b"], ["batch", "--no-verify", "::error::repository"]],
    ids=["settings", "usage", "batch"],
)
def test_nor_does_one_in_a_complaint_or_a_table(gradmend, tmp_path, arguments):
    write_files(tmp_path / "a\n::error::b", {"a.py": "", "pyproject.toml": "[tool.gradmend]\nx=1"})
    make_repository(tmp_path / "::error::repository", {"a\n::error::b.py": "def f(:"})
    ran = gradmend(*arguments)
    assert ran.code == 2 and ":error::" in ran.err
    assert not COMMAND_TO_CI.search(f"{ran.out}\n{ran.err}")
