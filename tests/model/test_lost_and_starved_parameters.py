"""Parameters that no optimizer holds, or that a cut starves, and the look-alikes that are meant."""

from textwrap import indent

import gradmend
import pytest

PROGRAM = """\
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from outside import batches, make_optimizer

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner, self.head = nn.Linear(4, 4), nn.Linear(4, 4)
{init}

    def forward(self, x):
{forward}
        return self.head(x).square().mean()

net = Net()
optimizers = [torch.optim.SGD({held}, lr=0.1)]
{then}
for batch in torch.randn(4, 3, 4):
    net.zero_grad()
    net(batch).backward()
    for optimizer in optimizers:
        optimizer.step()
"""
LISTED = "self.extra = [nn.Linear(4, 4), nn.Linear(4, 4)]"
CHAIN = "for layer in self.extra:\n    x = layer(x)"
LOST, SEVERED = ["lost-parameter"], ["severed-graph"]


def findings(folder, init="", forward="", then="", held="net.parameters()"):
    init, forward = indent(init, " " * 8), indent(forward, " " * 8)
    text = PROGRAM.format(init=init, forward=forward, then=then, held=held)
    (folder / "train.py").write_text(text)
    return gradmend.check(folder).findings


@pytest.mark.parametrize(
    ("parts", "rules"),
    [
        ((LISTED, CHAIN), LOST),
        ((LISTED, CHAIN, "", "net.head.parameters()"), []),
        ((LISTED, CHAIN, "optimizers.append(make_optimizer(net))"), []),
        ((LISTED, CHAIN, "for layer in net.extra:\n    layer.eval()"), []),
        ((LISTED + "\nself.all = nn.Sequential(*self.extra)", CHAIN), []),
        (("self.extra = [nn.Linear(4, 4)]", CHAIN), []),
        ((LISTED, "x = self.extra[0](self.inner(x)) - self.extra[0](x)"), []),
        (("self.shift = nn.Parameter(torch.ones(4)).double()", "x = x + self.shift"), LOST),
        (("self.shift = nn.Parameter(torch.ones(4)).float()", "x = x + self.shift"), []),
        (("self.shift = torch.randn(4, requires_grad=True)", "x = x + self.shift"), LOST),
        (("", "x = nn.Linear(4, 4)(x)"), LOST),
        (("", "f = nn.Linear(4, 4)\nf.weight.data = torch.eye(4)\nx = f(x)"), []),
        (("", "", "net.head = nn.Linear(4, 4)"), LOST),
        (("", "", "net.head.weight = nn.Parameter(torch.eye(4))"), LOST),
        (("", "", "net = Net()"), LOST),
        (("", "x = self.inner(x)", "", "net.head.parameters()"), []),
    ],
)
def test_a_parameter_is_lost_only_if_it_was_meant_for_the_optimizer(tmp_path, parts, rules):
    assert [finding.rule for finding in findings(tmp_path, *parts)] == rules


@pytest.mark.parametrize(
    ("forward", "rules"),
    [
        ("x = checkpoint(self.inner, x, use_reentrant=True)", SEVERED),
        ("x = checkpoint(self.inner, x, use_reentrant=False)", []),
        ("x = checkpoint(self.inner, self.head(x), use_reentrant=True)", []),
        ("a, b = self.inner(x).sum(), x.sum()\nx = x * torch.tensor([a, b, 0, 1])", SEVERED),
        ("x = nn.Parameter(self.inner(x))", SEVERED),
        ("x = self.inner(x).detach()", []),
        ("with torch.no_grad():\n    x = self.inner(x)", []),
    ],
)
def test_a_cut_that_starves_a_layer_is_reported_unless_people_mean_it(tmp_path, forward, rules):
    assert [finding.rule for finding in findings(tmp_path, "", forward)] == rules
