"""The patch of a notebook costs what its code does, however much output is saved with it."""

import difflib
import json
import tracemalloc

import pytest
from gradmend.core.findings import Report
from gradmend.files.project import Project
from gradmend.report.outcome import Outcome
from gradmend.report.patch import patch_of
from harness import git
from saved_forms import replacing


def with_logs(epochs, indent=1):
    log = [f"batch {number} of 200\n" for _ in range(epochs) for number in range(200)]
    outputs = [{"output_type": "stream", "name": "stdout", "text": log}]
    cells = [
        {"cell_type": "code", "outputs": outputs, "source": ["same = 0\n", f"{name} = 1"]}
        for name in ("first", "other", "last")
    ]
    return json.dumps({"cells": cells}, indent=indent).encode()


def repaired(folder, data):
    project, path = Project(), str(folder / "a.ipynb")
    project.add(path, data)
    source = project.source(path)
    edits = [replacing(source, "first", "new = 2\nFIRST"), replacing(source, "last", "LAST")]
    outcome = Outcome("diff", project, Report(edits=edits), (path,), (path,), str(folder))
    return outcome, source.patched(edits)


def test_the_work_of_comparing_does_not_grow_with_the_output(tmp_path, monkeypatch):
    compared, compare = [], difflib.SequenceMatcher.set_seqs

    def counting(matcher, old, new):
        compared.append(len(old) + len(new))
        compare(matcher, old, new)

    monkeypatch.setattr(difflib.SequenceMatcher, "set_seqs", counting)
    for epochs in (1, 20):
        patch_of(repaired(tmp_path, with_logs(epochs))[0])
    small, large = compared
    assert small == large


def test_the_patch_takes_less_memory_than_two_copies_of_the_notebook(tmp_path):
    data = with_logs(100)
    outcome, _ = repaired(tmp_path, data)
    tracemalloc.start()
    patch_of(outcome)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2 * len(data)


@pytest.mark.parametrize(("epochs", "indent"), [(0, 1), (3, 1), (3, None)])
def test_it_is_the_patch_of_the_whole_file(tmp_path, epochs, indent):
    data = with_logs(epochs, indent)
    outcome, after = repaired(tmp_path, data)
    (tmp_path / "a.ipynb").write_bytes(data)
    git("apply", cwd=tmp_path, stdin=patch_of(outcome))
    assert (tmp_path / "a.ipynb").read_bytes() == after.data
    whole = difflib.unified_diff(data.decode().splitlines(), after.data.decode().splitlines())
    headers = [line for line in patch_of(outcome).decode().splitlines(True) if line[0] == "@"]
    assert headers == [line for line in whole if line[0] == "@"]
