"""A repeated forward pass takes the random input that the first one took, or there is no patch."""

import gradmend
import pytest
from harness import write_files

PROGRAM = """\
import random
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from elsewhere import jitter
from helpers import grain

def speckle():
    return torch.empty(4, 2).cauchy_()

def steady_noise():
    return torch.ones(4, 2)

maker, critic = nn.Linear(2, 2), nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))
making, judging = (torch.optim.SGD(net.parameters(), lr=0.1) for net in (maker, critic))
rng, laplace = np.random.default_rng(), torch.distributions.Laplace(0.0, 1.0)
for _ in range(5):
    made = maker(torch.ones(4, 2))
    score = critic(INPUT)
    judging.zero_grad()
    score.mean().backward()
    judging.step()
    making.zero_grad()
    (-score.mean()).backward()
    making.step()
"""
HELPERS = "import torch\ndef grain():\n    return torch.rand(4, 2)\n"


def fixed(folder, given):
    write_files(folder, {"train.py": PROGRAM.replace("INPUT", given), "helpers.py": HELPERS})
    [finding] = gradmend.fix(str(folder), verify=False).findings
    return finding.fix and (folder / "train.py").read_text().partition("for _ in")[2]


@pytest.mark.parametrize(
    "draw",
    [
        "torch.empty(4, 2).exponential_()",
        "torch.poisson(torch.ones(4, 2))",
        "torch.ones(4, 2).bernoulli()",
        "laplace.sample((4, 2))",
        "random.gauss(0, 1)",
        "np.random.gumbel()",
        "rng.standard_normal()",
        "speckle()",
        "grain()",
        "jitter(4)",
    ],
)
def test_a_random_input_is_drawn_once_whatever_its_name(draw, tmp_path):
    loop = fixed(tmp_path, f"made.detach() + {draw}")
    assert loop.count(draw) == 1 and loop.count("score = critic(made") == 2


@pytest.mark.parametrize(
    ("given", "again"),
    [
        ("made.detach() + steady_noise()", "made + steady_noise()"),
        ("F.dropout(made.detach())", "F.dropout(made)"),
    ],
)
def test_what_is_no_random_input_is_just_repeated(given, again, tmp_path):
    loop = fixed(tmp_path, given)
    assert f"critic({given})" in loop and f"critic({again})" in loop


@pytest.mark.parametrize(
    "draws", ["torch.rand(2) * torch.rand(2)", "sum(torch.rand(2) for _ in range(3))"]
)
def test_draws_that_one_name_cannot_hold_get_no_patch(draws, tmp_path):
    assert fixed(tmp_path, f"made.detach() + {draws}") is None
