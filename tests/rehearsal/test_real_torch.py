"""What a rehearsal sees under real torch that stand-ins cannot, and when it gives that rung up."""

from textwrap import dedent, indent

import pytest
from gradmend.core.driver import Call, Driver
from trials import Program

TOTAL = """
import torch
from torch import nn
net = nn.Linear(3, 2)
solver = torch.optim.SGD(net.parameters(), lr=0.1)
total, count, first = 0, 0, None
for x in torch.rand(5, 4, 3):
    errors = net(x).pow(2).mean(0)
    loss = errors.sum()
    solver.zero_grad()
    loss.backward()
    solver.step()
    total += {term}
    {body}
{ending}
"""


def verify_total(rehearser, folder, cut, term="loss", body="", ending=""):
    program = Program(folder, TOTAL.format(term=term, body=body, ending=ending))
    fault = program.fault("leak", "summed", f"total += {term}", loop="for x")
    return rehearser.verify(program.trial(fault, "cut", {f"+= {term}": f"+= {cut}"}))


@pytest.mark.parametrize(
    ("cut", "parts", "reason"),
    [
        ("errors.item()", {"term": "errors"}, "2 elements cannot be converted"),
        ("loss.item()", {"ending": "print(total / count)"}, "ZeroDivisionError"),
        ("loss.item()", {"ending": "import wandb; wandb.log({'sum': total.cpu()})"}, "'cpu'"),
        (
            "loss.item()",
            {
                "body": "first = total if first is None else first",
                "ending": "print(f'{first:.3f}')",
            },
            "changes the value shown at line 15",
        ),
        (
            "errors.detach().double()",
            {"term": "errors", "ending": "writer.add('errors', total)"},
            "changes the dtype",
        ),
        (
            "errors.detach()[None]",
            {"term": "errors", "ending": "writer.add('errors', total)"},
            "changes the shape",
        ),
        ("loss.detach() + 0 * torch.rand(())", {}, "random numbers"),
    ],
)
def test_a_cut_that_changes_what_the_program_does(rehearser, tmp_path, cut, parts, reason):
    evidence = verify_total(rehearser, tmp_path, cut, **parts)
    assert (evidence.verdict, evidence.rung) == ("refuted", "torch")
    assert reason in evidence.headline


def test_a_number_may_be_printed_in_place_of_a_tensor(rehearser, tmp_path):
    ending = "print(total, f'{total / 5:.3f}', 'as ' + str([total]))"
    evidence = verify_total(rehearser, tmp_path, "loss.item()", ending=ending)
    assert (evidence.verdict, evidence.rung) == ("verified", "torch")
    assert "3 printed or logged values matched too." in evidence.passed


@pytest.mark.parametrize(("cut", "verdict"), [("item()", "verified"), ("item() / 2", "refuted")])
def test_what_a_function_returns_is_shown(rehearser, tmp_path, cut, verdict):
    body = indent(TOTAL.format(term="loss", body="", ending="return total"), "    ")
    program = Program(tmp_path, f"def train():{body}", Driver((Call("train"),)))
    fault = program.fault("leak", "summed", "total += loss", loop="for x")
    trial = program.trial(fault, "cut", {"+= loss": f"+= loss.{cut}"})
    assert rehearser.verify(trial).verdict == verdict


def test_a_handler_runs_and_hides_no_new_error(rehearser, tmp_path):
    ending = "try:\n    next(iter([]))\nexcept StopIteration:\n    {}"
    evidence = verify_total(rehearser, tmp_path, "loss.item()", ending=ending.format("total.exp()"))
    assert "no attribute 'exp'" in evidence.headline
    ending = "try:\n    total.exp()\nexcept Exception:\n    pass"
    assert verify_total(rehearser, tmp_path, "loss.item()", ending=ending).verdict == "refuted"


FAKED = """
import torch, torchvision
import torch.nn.functional as F
from torch import nn
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential({layers})
    def forward(self, x):
        return self.layers(x)
net = Net().to("cuda")
solver = torch.optim.Adam(net.parameters(), lr=settings.rate)
total = 0
for x, y in torch.utils.data.DataLoader(torchvision.datasets.MNIST("."), 8, num_workers=4):
    losses = {loss}
    solver.zero_grad()
    losses.mean().backward()
    solver.step()
    total += losses
"""
CLASSES = 'F.cross_entropy(net(x.cuda()), y, reduction="none")'


@pytest.mark.parametrize(
    ("layers", "loss", "rung", "elements"),
    [
        ("nn.Conv2d(1, 2, 3), nn.Flatten(), nn.Linear(2 * 26 * 26, 3)", CLASSES, "torch", 2),
        ("nn.Embedding(9, 3), nn.Flatten(), nn.Linear(12, 3)", CLASSES, "torch", 2),
        ("nn.Linear(5, 3)", "(net(x.view(len(x), -1)) - torch.ones(8, 3)).sum(1)", "torch", 8),
        ("nn.Linear(settings.width, 3), nn.BatchNorm1d(3)", CLASSES, "torch", 2),
        ("nn.Linear(50_000, 50_000), nn.Linear(50_000, 3)", CLASSES, "meta", 2),
    ],
)
def test_faked_data_gets_the_shape_that_fits(rehearser, tmp_path, layers, loss, rung, elements):
    program = Program(tmp_path, FAKED.format(layers=layers, loss=loss))
    fault = program.fault("leak", "summed", "total += losses", loop="for x, y")
    right, wrong = (
        rehearser.verify(program.trial(fault, "cut", {"+= losses": f"+= losses.{cut}()"}))
        for cut in ("detach", "item")
    )
    assert (right.verdict, right.rung) == ("verified", rung)
    assert ("matched the original's" in right.summary) == (rung == "torch")
    assert (wrong.verdict, wrong.rung) == ("refuted", rung)
    assert f"{elements} elements" in wrong.headline


@pytest.mark.parametrize(
    ("layers", "loss"),
    [
        ("torchvision.models.resnet18(), nn.Linear(9, 3)", CLASSES),
        ("nn.Linear(9, 3)", "net(x).sum() + torchvision.ops.sigmoid_focal_loss(net(x), y)"),
    ],
)
def test_a_model_out_of_sight_is_left_to_stand_ins(rehearser, tmp_path, layers, loss):
    program = Program(tmp_path, FAKED.format(layers=layers, loss=loss))
    fault = program.fault("leak", "summed", "total += losses", loop="for x, y")
    trial = program.trial(fault, "cut", {"+= losses": "+= losses.detach()"})
    evidence = rehearser.verify(trial)
    assert (evidence.verdict, evidence.rung) == ("verified", "stand-ins")
    assert rehearser.behaviour(trial) is None


TWO_PASSES = """
import torch
from torch import nn
net = nn.Sequential(*[nn.Linear(k, k + 1) for k in range(3, 12)], nn.Dropout())
solver = torch.optim.SGD(net.parameters(), lr=0.1)
for x in torch.rand(3, 2, 3):
    noisy = x + torch.randn(2, 3)
    out = net(noisy)
    out.mean().backward()
    solver.step()
    solver.zero_grad()
    second = out
    second.pow(2).mean().backward()
    solver.step()
    solver.zero_grad()
"""


def second_pass(folder, expression):
    program = Program(folder, TWO_PASSES)
    fault = program.fault("freed", "shared", "second.pow(2).mean().backward()")
    return program.trial(fault, "recompute", {"second = out": f"second = {expression}"})


@pytest.mark.parametrize(
    ("expression", "verdict", "reason"),
    [
        ("net(noisy)", "verified", "already freed"),
        ("net(x + torch.randn(2, 3))", "refuted", "draws noise again"),
    ],
)
def test_a_repeated_forward_pass(rehearser, tmp_path, expression, verdict, reason):
    evidence = rehearser.verify(second_pass(tmp_path, expression))
    assert (evidence.verdict, evidence.rung) == (verdict, "torch")
    assert reason in evidence.headline


@pytest.mark.parametrize(
    ("joined", "verdict"), [("out.tanh()", "verified"), ("out.sign()", "refuted")]
)
def test_a_reconnected_term_must_give_a_gradient(rehearser, tmp_path, joined, verdict):
    cut = joined.replace("out", "out.detach()")
    program = Program(
        tmp_path,
        f"""
        import torch
        net, head = torch.nn.Linear(3, 3), torch.nn.Linear(3, 1)
        solver = torch.optim.SGD([*net.parameters(), *head.parameters()], lr=0.1)
        for x in torch.rand(4, 2, 3):
            out = net(x)
            solver.zero_grad()
            head({cut}).sum().backward()
            solver.step()
        """,
    )
    fault = program.fault("severed", "cut", "backward()")
    evidence = rehearser.verify(program.trial(fault, "reconnect", {cut: joined}))
    assert evidence.verdict == verdict
    assert ("exactly zero" in evidence.headline) == (verdict == "refuted")


def test_behaviour_tells_repairs_apart_and_shows_what_cancels(rehearser, tmp_path):
    expressions = "net(noisy)", "net(noisy + 0)", "net(x)", "net[0](x) / net[0](x).detach()"
    one, alike, other, ratio = (rehearser.behaviour(second_pass(tmp_path, e)) for e in expressions)
    assert one.like(alike) and not one.like(other)
    assert not one.cancelled
    assert [span.line for span in ratio.cancelled] == [12]


def test_a_long_training_is_cut_short_and_its_sequences_are_not(rehearser, tmp_path):
    step = """
        state = start
        for t in range(40):
            state = cell(x[t], state)
            if t % 39 == 0:
                ends.append(state)
        solver.zero_grad()
        (torch.stack(ends).view(2, 1, 3) - target).sum().backward()
        solver.step()
    """
    program = Program(
        tmp_path,
        "import torch\ncell, start = torch.nn.RNNCell(2, 3), torch.zeros(1, 3)\n"
        "solver = torch.optim.SGD(cell.parameters(), lr=0.1)\n"
        "target = torch.nn.Linear(3, 3)(start)\n"
        "for step in range(10**9):\n    x, ends = torch.rand(40, 1, 2), []"
        + indent(dedent(step), "    "),
    )
    fault = program.fault("freed", "reused", "backward()", loop="for step")
    evidence = rehearser.verify(program.trial(fault, "cut", {"- target": "- target.detach()"}))
    assert (evidence.verdict, evidence.rung) == ("verified", "torch")
    assert "6 backward passes ran cleanly" in evidence.summary
