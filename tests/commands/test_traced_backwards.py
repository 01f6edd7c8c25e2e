"""The report says how many backward calls were traced, and names the others."""

import json
import sys

import gradmend as api
import pytest
from gradmend.files.source import Source
from gradmend.static.search.census import backward_calls
from harness import make_repository, write_files
from programs import MENDED, notebook

# A test's body is never followed, since tests misuse graphs on purpose.
UNTRACED = "import pytest\nimport torch\n\n\ndef test_it(loss):\n    loss.backward()\n"
LIGHTNING = """\
import lightning, torch

class Net(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 1)

    def training_step(self, batch, index):
        return self.layer(batch).sum()
"""
OPTIMIZER = """
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)
"""


@pytest.mark.parametrize(
    ("code", "number"),
    [
        ("(a + b).backward(); scaler.scale(c).backward()", 2),
        ("accelerator.backward(loss)", 1),
        ("self.manual_backward(loss)", 1),
        ("torch.autograd.backward([a, b])", 1),
        ("g = torch.autograd.grad(y, x)[0]", 1),
        ("from torch.autograd import (\n  Variable,\n  grad as d,\n)\ng = d(y, x)", 1),
        ("import torch.autograd as ag\ng = ag.grad(y, x)", 1),
        ("g = torch.func.grad(f)(x)", 0),
        ("# loss.backward()\nnote = 'call loss.backward() first'", 0),
        ("delta = layer.backward(delta)", 0),
        ("def step(self):\n  self.backward()\ndef backward(self):\n  self.loss.backward()", 1),
        ("class F(Function):\n  def backward(ctx, g):\n    torch.autograd.backward(ctx.y, g)", 0),
        (LIGHTNING, 1),
        (LIGHTNING.replace("return ", "self.manual_backward(a); return "), 1),
    ],
)
def test_what_counts_as_a_backward_call(code, number):
    assert len(backward_calls(Source("a.py", f"import torch\n{code}\n"))) == number


@pytest.mark.parametrize(
    ("code", "traced"),
    [
        (MENDED, 1),
        (MENDED.replace("loss.backward()", "accelerator.backward(loss)"), 1),
        (LIGHTNING + OPTIMIZER, 1),
        ("import torch\nfor step in range(9):\n    torch.tensor(1.0).backward()\n", 0),
        ("import tensorflow\nfor loss in losses():\n    loss.backward()\n", 0),
    ],
    ids=["plain", "wrapped", "lightning", "no graph", "passed over"],
)
def test_a_backward_is_traced_when_its_graph_was_seen(tmp_path, code, traced):
    backwards = api.check(write_files(tmp_path, {"train.py": code})).backwards
    assert (backwards.total, backwards.traced) == (1, traced)


def test_the_summary_names_a_few_and_the_other_formats_all(gradmend, tmp_path):
    files = {f"test_{number}.py": UNTRACED for number in range(4)}
    write_files(tmp_path, {"train.py": MENDED, "z.ipynb": notebook(UNTRACED), **files})
    ran = gradmend("check", "--format=json")
    assert ran.code == 0 and "--run" in ran.err
    assert "1 of 6 backward calls; not test_0.py:6, test_1.py:6, test_2.py:6 and 2 more" in ran.err
    backwards = ran.json["backwards"]
    assert (backwards["total"], backwards["traced"], len(backwards["untraced"])) == (6, 1, 5)
    assert backwards["untraced"][-1] == {"path": "z.ipynb", "cell": 3, "line": 6}
    assert "z.ipynb:cell 3:6" in gradmend("check", "--format=html").out


def test_code_without_a_backward_call_is_not_passed_as_sound(gradmend, tmp_path):
    write_files(tmp_path, {"train.py": "from transformers import Trainer\nTrainer().train()\n"})
    assert "No backward call is in sight" in gradmend("check").err


def test_under_run_only_what_the_program_executed_is_traced(gradmend, tmp_path):
    write_files(tmp_path, {"train.py": MENDED, "other.py": MENDED})
    ran = gradmend("check", "--run", f"{sys.executable} train.py", "--steps=3")
    assert " 1 of 2 backward calls; not other.py:10." in ran.err


def test_a_batch_calls_clean_only_what_was_traced_in_full(gradmend, tmp_path):
    make_repository(tmp_path / "whole", {"train.py": MENDED})
    make_repository(tmp_path / "part", {"train.py": MENDED, "test_a.py": UNTRACED})

    def batch():
        ran = gradmend("batch", "whole", "part", "--no-verify", "--format=json")
        assert ran.code == 0 and "note: part: not traced: test_a.py:6" in ran.err
        return [(one["status"], one["backwards"]["traced"]) for one in ran.json["repositories"]]

    assert batch() == [("clean", 1), ("partial", 1)]
    for path in tmp_path.glob("gradmend-batch/state/*.json"):  # as the first release stored it
        stored = json.loads(path.read_text())
        del stored["record"]["report"]["backwards"]
        path.write_text(json.dumps(stored))
    assert batch() == [("clean", 1), ("partial", 1)]
