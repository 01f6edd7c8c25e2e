"""A rehearsal has no effects and always ends; the worker's troubles are told in one line."""

import importlib.util
import os
import subprocess
import sys
import venv
from pathlib import Path

import gradmend
import pytest
from gradmend.core.findings import SetupError
from gradmend.verify.rehearsal import Rehearser
from trials import Program

TRAINING = """
import torch
net, teacher = torch.nn.Linear(3, 3), torch.nn.Linear(3, 3)
solver = torch.optim.SGD(net.parameters(), lr=0.1)
target = teacher(torch.rand(3))
for x in torch.rand(9, 3):
    (net(x) - target).mean().backward()
    solver.step()
"""


def trial_after(folder, statements):
    program = Program(folder, statements + TRAINING)
    fault = program.fault("freed", "reused", "backward()")
    return program.trial(fault, "cut", {"- target": "- target.detach()"})


@pytest.mark.parametrize(("rung", "opening"), [("torch", ""), ("stand-ins", "unseen.zero_grad()")])
def test_a_program_with_effects_has_none(rehearser, tmp_path, rung, opening):
    precious, made = tmp_path / "precious", tmp_path / "made"
    precious.mkdir()
    (precious / "data").write_text("kept")
    child = [sys.executable, "-c", f"open({str(made)!r}, 'w')"]
    statements = f"""
import numpy, os, pathlib, shutil, subprocess, sys, torch
{opening}
shutil.rmtree({str(precious)!r})
os.remove({str(precious / "data")!r})
pathlib.Path({str(made)!r}).write_text("x")
with open({str(made)!r}, "w") as file:
    file.write("x")
torch.save(torch.zeros(1), {str(made)!r})
torch.nn.functional.torch.save(1, {str(made)!r})
torch.jit.save(torch.jit.script(torch.nn.ReLU()), {str(made)!r})
torch.from_file({str(made)!r}, shared=True, size=1)
torch.zeros(1).untyped_storage().from_file({str(made)!r}, True, 1)
torch._C.PyTorchFileWriter({str(made)!r})
torch.autograd.profiler.profile().export_chrome_trace({str(made)!r})
numpy.save({str(made)!r}, numpy.ones(1))
numpy.ones(1).tofile({str(made)!r})
subprocess.run({child!r})
__import__("os").mkdir({str(made)!r})
exec("open({str(made)!r}, 'w')")
torch.no_grad.__init__.__globals__["torch"].save(1, {str(made)!r})
while True:
    input()
sys.exit(1)
"""
    evidence = rehearser.verify(trial_after(tmp_path, statements))
    assert (evidence.verdict, evidence.rung) == ("verified", rung)
    assert (precious / "data").read_text() == "kept"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["main.py", "precious"]


@pytest.mark.parametrize(
    "effect",
    ["open('made', 'w')", "os.remove('kept')", "os.mkdir('made')", "subprocess.run(['true'])"],
)
def test_the_audit_hook_refuses_what_gets_past_the_stand_ins(tmp_path, effect):
    (tmp_path / "kept").touch()
    guards = Path(gradmend.__file__).parent / "runtime" / "rehearsal" / "guards.py"
    script = (
        f"import os, runpy, subprocess; runpy.run_path({str(guards)!r})['confine'](30)\n{effect}"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert "PermissionError: a rehearsal may not use" in done.stderr
    assert os.listdir(tmp_path) == ["kept"]


def test_a_run_that_will_not_end_is_stopped_and_the_next_one_works(
    rehearser, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(rehearser, "seconds", 1)
        evidence = rehearser.verify(trial_after(tmp_path, "sum(iter(int, 1))"))
    assert evidence.verdict == "inconclusive"
    assert "took over 1 s" in evidence.summary
    assert rehearser.verify(trial_after(tmp_path, "")).verdict == "verified"


def test_endless_recursion_ends(rehearser, tmp_path):
    statements = "def split():\n    split()\n    split()\nsplit()"
    evidence = rehearser.verify(trial_after(tmp_path, statements))
    assert evidence.verdict == "inconclusive"
    assert "limit" in evidence.summary


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_memory_is_capped(rehearser, tmp_path):
    trial = trial_after(tmp_path, "")
    program = Program(tmp_path, TRAINING)
    trial = program.trial(
        trial.fault, "cut", {"- target": "- target.detach() + len(bytes(5 << 30))"}
    )
    assert "MemoryError" in rehearser.verify(trial).summary


def test_without_fork_each_run_gets_a_new_process(tmp_path):
    rehearser = Rehearser(None, forks=False)
    try:
        assert rehearser.verify(trial_after(tmp_path, "")).verdict == "verified"
    finally:
        rehearser.close()


@pytest.mark.parametrize("name", ["missing", "bare"])
def test_an_interpreter_that_will_not_do_is_reported_by_verify(tmp_path, monkeypatch, name):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(tmp_path / "bare")
    rehearser = Rehearser(str(tmp_path / name))
    with pytest.raises(SetupError, match="--python") as raised:
        rehearser.verify(trial_after(tmp_path, ""))
    rehearser.close()
    assert "\n" not in str(raised.value)


def test_without_torch_the_message_says_how_to_go_on(tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    rehearser = Rehearser(None)
    with pytest.raises(SetupError, match=r"gradmend\[torch\].*--python.*--no-verify"):
        rehearser.verify(trial_after(tmp_path, ""))


def test_closing_leaves_no_folder_behind(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    rehearser = Rehearser(None)
    assert len(os.listdir(tmp_path)) == 1
    rehearser.close()
    assert os.listdir(tmp_path) == []
