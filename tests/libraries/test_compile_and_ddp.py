"""Programs under `torch.compile` and DDP: what is found, which patch is offered, and why."""

from textwrap import dedent, indent

import pytest
from harness import run_gradmend, write_files

pytestmark = pytest.mark.xdist_group("compile and DDP")

NETWORKS = """\
import argparse
import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel as DDP

class Twins(nn.Module):
    def __init__(self):
        super().__init__()
        self.left, self.right = nn.Linear(3, 3), nn.Linear(3, 3)

    def forward(self, x):
        return self.left(x).tanh(), self.right(x).tanh()

class Forked(Twins):
    def forward(self, x):
        a = self.left(x).tanh()
        return a, self.right(a)

class Talking(Twins):
    def forward(self, x):
        first = self.left(x).tanh()
        print("half way")
        return first, self.right(x).tanh()

"""
COMPILE = 'torch.compile({}, backend="aot_eager")'
TWINS, CHAIN = "net = Twins()\n", "net = nn.Sequential(nn.Linear(3, 3), nn.Tanh())\n"
HEADS = "a, b = model(x)\na.sum().backward()\nb.sum().backward()"
SHARED = "y = model(x)\ny.sum().backward()\ny.square().sum().backward()"
REPLICA = CHAIN + "model = DDP(net)"
SUM = "+    (y.sum() + y.square().sum()).backward()"
SUM_OF_HEADS = "+    (a.sum() + b.sum()).backward()"
FLAG = "+    y.sum().backward(retain_graph=True)"
OPTION = "parser = argparse.ArgumentParser()\nparser.add_argument('--on', action='store_true')\n"
OPTION += "on = parser.parse_args().on\n"


def program(set_up, body):
    loop = "solver = torch.optim.SGD(net.parameters(), lr=0.1)\nfor x in torch.rand(4, 2, 3):\n"
    step = indent(f"solver.zero_grad()\n{dedent(body).strip()}\nsolver.step()\n", "    ")
    return f"{NETWORKS}{set_up}\n{loop}{step}"


# Each with a line of its patch; or with words of the reason why there is none; or with None.
PROGRAMS = {
    "heads of a compiled module": (TWINS + "model = " + COMPILE.format("net"), HEADS, SUM_OF_HEADS),
    "compiled in place": (TWINS + "model = net\nnet.compile()", HEADS, SUM_OF_HEADS),
    "moved after compiling": (TWINS + "model = torch.compile(net).cpu()", HEADS, SUM_OF_HEADS),
    "a compiled method": (TWINS + "model = torch.compile(net.forward)", HEADS, SUM_OF_HEADS),
    "a decorator": (
        TWINS + "@torch.compile\ndef model(x):\n    return net(x)",
        HEADS,
        SUM_OF_HEADS,
    ),
    "a decorator with options": (
        TWINS + "@torch.compile(dynamic=True)\ndef model(x):\n    return net(x)",
        HEADS,
        SUM_OF_HEADS,
    ),
    "compiled elsewhere": (
        TWINS + "from fast import faster\nmodel = faster(net)",
        HEADS,
        SUM_OF_HEADS,
    ),
    "the original of a compiled module": (
        TWINS + "model = net\nfast = torch.compile(net)",
        HEADS,
        None,
    ),
    "the eager backend": (TWINS + "model = torch.compile(net, backend='eager')", HEADS, None),
    "a graph break": ("net = Talking()\nmodel = " + COMPILE.format("net"), HEADS, None),
    "a compiled trunk": (CHAIN + "model = torch.compile(net)", SHARED, SUM),
    "compiled on request": (
        CHAIN + OPTION + "model = torch.compile(net) if on else net",
        SHARED,
        SUM,
    ),
    "a step between compiled heads": (
        TWINS + "model = torch.compile(net)\nother = torch.optim.SGD(net.left.parameters(), lr=1)",
        "a, b = model(x)\na.sum().backward()\nother.step()\nother.zero_grad()\nb.sum().backward()",
        "+    other.step()\n    a, b = model(x)",
    ),
    "DDP": (REPLICA, SHARED, SUM),
    "DDP on request": (CHAIN + OPTION + "model = net\nif on:\n    model = DDP(net)", SHARED, SUM),
    "a subclass of DDP": (
        CHAIN + "class Own(DDP):\n    pass\nmodel = Own(net)\nprint(isinstance(model, DDP))",
        SHARED,
        SUM,
    ),
    "DDP around what is out of sight": (
        "import zoo\nnet = zoo.build()\nmodel = DDP(net)",
        SHARED,
        SUM,
    ),
    "compiling what is out of sight": (
        "import zoo\nnet = zoo.build()\nmodel = torch.compile(net)",
        SHARED,
        SUM,
    ),
    "compiled DDP": (CHAIN + "model = torch.compile(DDP(net))", SHARED, SUM),
    "DataParallel": (CHAIN + "model = nn.DataParallel(net)", SHARED, FLAG),
    "three losses under one name": (
        REPLICA,
        """
        y = model(x)
        loss = y.sum()
        loss.backward()
        print(loss.item())
        loss = y.abs().sum()
        loss.backward()
        last = y.square().sum()
        last.backward()
        """,
        "+    (loss_1 + loss + last).backward()",
    ),
    "a scaler": (
        REPLICA + "\nscaler = torch.amp.GradScaler()",
        "y = model(x)\nscaler.scale(y.sum()).backward()\nscaler.scale(y.mean()).backward()",
        "+    scaler.scale(y.sum() + y.mean()).backward()",
    ),
    "gradients read between": (
        REPLICA,
        "y = model(x)\ny.sum().backward()\nprint(net[0].weight.grad)\ny.mean().backward()",
        "may use the gradients",
    ),
    "a helper between": (
        REPLICA + "\ndef clip():\n    nn.utils.clip_grad_norm_(net.parameters(), 1)",
        "y = model(x)\ny.sum().backward()\nclip()\ny.mean().backward()",
        "may use the gradients",
    ),
    "a backward in a branch": (
        REPLICA,
        "y = model(x)\nif x.sum() > 0:\n    y.sum().backward()\ny.mean().backward()",
        "in one block",
    ),
    "Fabric in two processes": (
        CHAIN + "from lightning import Fabric\nmodel = Fabric(devices=2).setup(net)",
        SHARED,
        SUM,
    ),
    "Fabric in one": (
        CHAIN + "from lightning import Fabric\nmodel = Fabric().setup(net)",
        SHARED,
        FLAG,
    ),
    "Accelerate with DDP's options": (
        CHAIN + "import accelerate\noptions = [accelerate.DistributedDataParallelKwargs()]\n"
        "runner = accelerate.Accelerator(kwargs_handlers=options)\nmodel = runner.prepare(net)",
        "y = model(x)\nrunner.backward(y.sum())\nrunner.backward(y.mean())",
        "+    runner.backward(y.sum() + y.mean())",
    ),
}
# The right half serves only as a target, so its graph is cut, and then it gets no gradient.
TARGET = """
    net = Forked()
    model = DDP(net{})
    critic = nn.Linear(3, 3)
    judge = torch.optim.SGD(critic.parameters(), lr=0.1)
    solver = torch.optim.SGD(net.left.parameters(), lr=0.1)
    for x in torch.rand(4, 2, 3):
        a, b = model(x)
        judge.zero_grad()
        critic(a * b).sum().backward()
        judge.step()
        solver.zero_grad()
        critic(a).sum().backward()
        solver.step()
"""
LIGHTNING = """
    import lightning

    class Lit(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.automatic_optimization = False
            self.net = nn.Linear(3, 3)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

        def training_step(self, x, index):
            self.optimizers().zero_grad()
            y = self.net(x).tanh()
            self.manual_backward(y.sum())
            self.manual_backward(y.mean())
            self.optimizers().step()

    lightning.Trainer(strategy="ddp").fit(Lit(), torch.rand(4, 2, 3))
"""
TEXTS = {name: program(set_up, body) for name, (set_up, body, _) in PROGRAMS.items()}
EXPECTED = {name: outcome for name, (_, _, outcome) in PROGRAMS.items()}
TEXTS["Lightning with DDP"] = NETWORKS + dedent(LIGHTNING)
EXPECTED["Lightning with DDP"] = "+        self.manual_backward(y.sum() + y.mean())"
for _name, _option, _outcome in [
    ("a cut that leaves parameters unused", "", "find_unused_parameters"),
    ("that cut where it is allowed", ", find_unused_parameters=True", ".detach()"),
]:
    TEXTS[_name], EXPECTED[_name] = NETWORKS + dedent(TARGET).format(_option), _outcome


@pytest.fixture(scope="module")
def examined(tmp_path_factory):
    """By program: its findings and its patched file, from one run of the command."""
    folder = tmp_path_factory.mktemp("wrapped")
    names = {f"p{n}.py": name for n, name in enumerate(TEXTS)}
    helper = "import torch\n\ndef faster(network):\n    return torch.compile(network)\n"
    write_files(folder, {"fast.py": helper} | {file: TEXTS[name] for file, name in names.items()})
    findings = run_gradmend("fix", "--format", "json", cwd=folder).json["findings"]
    return {
        name: ([one for one in findings if one["path"] == file], folder / file)
        for file, name in names.items()
    }


@pytest.mark.parametrize("name", TEXTS)
def test_patch_or_reason(examined, name):
    (findings, path), expected = examined[name], EXPECTED[name]
    assert bool(findings) == (expected is not None)
    if expected and expected[0] in "+.":
        assert {one["fix"] and one["fix"]["verdict"] for one in findings} == {"verified"}, findings
        assert expected.removeprefix("+") in path.read_text()
    else:
        assert path.read_text() == TEXTS[name]
        assert not expected or expected in str(findings)
