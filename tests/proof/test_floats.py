"""`.item()` needs a proven scalar, and every use of the total in sight."""

import json

import pytest
from harness import write_files
from mending import IMPORTS, STEP, mend, run

START = f"""\
{IMPORTS}import numpy as np
model = nn.Linear(2, 2)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
total, count, history = 0, 0, []
for step, (x, y, weights) in enumerate(zip(*torch.rand(3, 9, 4, 2))):
    out = model(x)
    loss = F.mse_loss(out, y)
{STEP}"""
ADDING = f"{START}    total += loss\n"


@pytest.mark.parametrize(
    "term",
    [
        "torch.logdet(out[:, :, None] * out[:, None, :] + torch.eye(2))",
        "torch.det(out.view(2, 2, 2))",
        "F.mse_loss(out, y, reduction='none')",
        "F.mse_loss(out, y, **eval('dict(reduction=\"none\")'))",
        "nn.MSELoss(**eval('dict(reduction=\"none\")'))(out, y)",
        "out.norm(2, 1)",
        "out.sum() * weights + loss",
    ],
)
def test_what_may_have_several_elements_stays_a_tensor(term, tmp_path):
    program = f"{START}    total += {term}\n"
    (finding,), after = mend(tmp_path, {"train.py": program})
    total = run(tmp_path / "train.py")[1]["total"]
    assert finding.rule == "loss-total" and ".item()" not in after["train.py"]
    assert total.numel() > 1 and not total.requires_grad


def test_data_parallel_gives_one_loss_for_each_device(tmp_path):
    wrapped = "class Net(nn.Module):\n    def forward(self, x):\n        return model(x).sum()\n"
    program = START.replace("total,", f"{wrapped}net = nn.DataParallel(Net())\ntotal,")
    _, after = mend(tmp_path, {"train.py": f"{program}    total += net(x)\n"})
    assert "total += net(x).detach()" in after["train.py"]


USES = {
    # The use, and whether the total may become a float.
    "    print('%.4f' % (total / step))": False,
    "    print('%.4f' % (total / (step + 1)))": True,
    "    count += int((y > 1).sum())\nprint('%.4f' % (total / count))": False,
    "    count += int((y > 1).sum())\nprint('%.4f' % (total / count if count else 0))": True,
    "    if y.max() > 1:\n        count += 1\ntotal /= count\nprint('%.4f' % total)": False,
    "    count += x.size(0)\nprint('%.4f' % (total / count))": True,
    "    if step == 4:\n        best = total\nprint('%.4f' % best)": False,
    "    history.append(total)\nprint('%.4f' % history[0])": False,
    "history.append(total)\nprint('%.4f' % history[0])": True,
    "try:\n    eval('1 / 0')\nexcept ArithmeticError:\n    half = total / 2\n"
    "    print('%.4f' % half.cpu())": False,
    "try:\n    eval('1 / 0')\nexcept ArithmeticError:\n    print('%.4f' % torch.log(total))": False,
    "try:\n    eval('1 / 0')\nexcept ArithmeticError:\n    print(f'{total:.4f}')": True,
    "total = torch.ones(2)\nprint('%.4f' % total.sum())": True,
}


@pytest.mark.filterwarnings("ignore:Converting a tensor")
@pytest.mark.parametrize("use", USES)
def test_the_total_is_a_float_only_where_that_prints_the_same(use, tmp_path):
    files = {"train.py": f"{ADDING}{use}\n"}
    before, _ = run(write_files(tmp_path, files) / "train.py")
    _, after = mend(tmp_path, files)
    assert f"total += loss.{'item' if USES[use] else 'detach'}()" in after["train.py"]
    assert run(tmp_path / "train.py")[0] == before != ""


def test_a_handler_that_sends_the_total_backward_keeps_its_graph(tmp_path):
    program = f"{ADDING}try:\n    save()\nexcept OSError:\n    (total / 9).backward()\n"
    (finding,), after = mend(tmp_path, {"train.py": program})
    assert finding.fix is None and after["train.py"] == program


@pytest.mark.parametrize(
    ("cell", "term"),
    [
        ("!echo {total.item()}", "loss.detach()"),
        ("size = !echo $total", "loss.detach()"),
        ("%timeit total.cpu()", "loss.detach()"),
        ('%%bash -s "{total.item()}"\necho $1', "loss.detach()"),
        ("print total.item()", "loss.detach()"),
        ("%timeit -n1 total.backward()", "loss"),
        ("!echo subtotal", "loss.item()"),
    ],
)
def test_commands_and_skipped_cells_are_uses(cell, term, tmp_path):
    cells = [{"cell_type": "code", "metadata": {}, "source": code} for code in (ADDING, cell)]
    _, after = mend(tmp_path, {"train.ipynb": json.dumps({"cells": cells, "nbformat": 4})})
    assert json.loads(after["train.ipynb"])["cells"][0]["source"].endswith(f"total += {term}\n")


def test_a_module_goes_on_returning_a_tensor(tmp_path):
    body = "".join(f"    {line}\n" for line in ADDING.splitlines()[4:])
    library = f"{IMPORTS}def train():\n{body}    return total\n"
    _, after = mend(
        tmp_path, {"loops.py": library, "main.py": "import loops\nprint(loops.train())\n"}
    )
    assert "total += loss.detach()" in after["loops.py"]


@pytest.mark.parametrize(("count", "cut"), [("step", "detach"), ("(step + 1)", "item")])
def test_a_total_that_is_split_from_its_loss_needs_the_same_proof(count, cut, tmp_path):
    sending = f"    total += loss\n{STEP.replace('loss', 'total')}"
    program = f"{START.removesuffix(STEP)}{sending}    print('%.4f' % (total / {count}))\n"
    _, after = mend(tmp_path, {"train.py": program})
    assert f"total += loss.{cut}()" in after["train.py"]
    assert len(run(tmp_path / "train.py")[0].split()) == 9
