"""Programs that turn on one fact about an operation: an error is found just where torch raises."""

import gradmend
import pytest

pytestmark = [pytest.mark.xdist_group("torch"), pytest.mark.filterwarnings("ignore")]

START = """\
import torch
import torch.nn.functional as F
from torch import nn

data = torch.rand(2, 2, 2)
net = nn.Linear(2, 2)
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
"""
# The step outdates `w`, which the product has saved for the gradient of `h`.
STEPPED = """
w = nn.Parameter(torch.ones(2, 2))
other = torch.optim.SGD([w], lr=0.1)
h = net(data)
product = {}
w.sum().backward()
other.step()
product.sum().backward()
optimizer.step()
"""
HOISTED = """
prepare = {}
x = prepare(data)
for step in range(3):
    optimizer.zero_grad()
    net(x).sum().backward()
    optimizer.step()
"""
TRAINED = """
critic = nn.Linear(2, 2)
for step in range(3):
    optimizer.zero_grad()
    h = net(data)
    critic({}).sum().backward()
    optimizer.step()
"""


@pytest.fixture
def analyse(tmp_path):
    def findings(program):
        (tmp_path / "train.py").write_text(START + program)
        result = gradmend.check(tmp_path / "train.py")
        assert result.errors == result.notices == ()
        return [finding.rule for finding in result.findings]

    return findings


def raises(program):
    try:
        exec(START + program, {})
    except RuntimeError as error:
        assert "a second time" in str(error) or "modified by an inplace" in str(error)
        return True
    return False


@pytest.mark.parametrize(
    ("product", "is_wrong"),
    [
        *((text, True) for text in ("h * w", "torch.mul(h, w)", "h.mul(w)", "h.mul(other=w)")),
        *((text, True) for text in ("torch.multiply(w, h)", "torch.div(h, w)", "F.linear(h, w)")),
        ("torch.einsum('bij,jk->bik', h, w)", True),
        *((text, False) for text in ("torch.add(h, w)", "torch.mul(data, w) + h", "data @ w + h")),
        ("F.linear(data, w) + h", False),
        ("torch.einsum('bij,jk->bik', data, w) + h", False),
    ],
)
def test_a_product_saves_a_parameter_for_its_partner_however_it_is_spelt(
    analyse, product, is_wrong
):
    program = STEPPED.format(product)
    assert raises(program) == is_wrong
    assert analyse(program) == ["stale-forward"] * is_wrong


@pytest.mark.parametrize(
    ("layer", "has_weights"),
    [
        ("nn.LayerNorm(2)", True),
        ("nn.LayerNorm(2, elementwise_affine=False)", False),
        ("nn.LayerNorm(2, 1e-5, False)", False),
        ("nn.InstanceNorm1d(2)", False),
        ("nn.InstanceNorm1d(2, affine=True)", True),
        ("nn.BatchNorm1d(2, affine=False)", False),
        ("nn.Sequential(nn.GroupNorm(1, 2, affine=False), nn.ReLU(inplace=True))", False),
    ],
)
def test_a_layer_has_weights_as_its_arguments_say(analyse, layer, has_weights):
    program = HOISTED.format(layer)
    assert raises(program) == has_weights
    assert len(analyse(program)) == has_weights


@pytest.mark.parametrize(
    ("value", "learns"),
    [
        *(
            (text, True)
            for text in ("h % 6.28", "torch.remainder(h, 6.28)", "h.fmod(2)", "h.round()")
        ),
        *((text, False) for text in ("(h > 0).float()", "torch.greater(h, 0).float()")),
    ],
)
def test_only_what_torch_cannot_differentiate_cuts_the_graph(analyse, value, learns):
    program, names = TRAINED.format(value), {}
    exec(START + program, names)
    assert (names["net"].weight.grad is not None) == learns
    assert analyse(program) == ["severed-graph"] * (not learns)
