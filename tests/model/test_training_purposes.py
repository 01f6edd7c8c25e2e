"""What each backward is taken to be for, where the steps after it do not say."""

import gradmend

ALTERNATING = """\
import torch
from torch import nn

maker, judge = nn.Sequential(nn.Linear(2, 2), nn.Tanh()), nn.Linear(2, 1)
for_maker = torch.optim.SGD(maker.parameters(), lr=0.1)
for_judge = torch.optim.SGD(judge.parameters(), lr=0.1)
for _ in range(4):
    for_maker.zero_grad()
    for_judge.zero_grad()
    fake = maker(torch.randn(4, 2))
    judge.requires_grad_(False)
    (-judge(fake).mean()).backward()
    judge.requires_grad_(True)
    (judge(fake).mean() - judge(torch.rand(4, 2)).mean()).backward()
    for_maker.step()
    for_judge.step()
"""

ADAPTING = """\
import torch
from torch import nn

weight = nn.Parameter(torch.randn(3))
fast = weight.clone()
for step in range(10):
    loss = (torch.randn(4, 3) @ fast).pow(2).mean()
    (slope,) = torch.autograd.grad(loss, fast)
    fast = fast - 0.1 * slope
"""


def findings(folder, program):
    (folder / "train.py").write_text(program)
    return gradmend.check(folder / "train.py").findings


def test_a_network_that_is_unfrozen_for_one_backward_is_the_one_that_it_trains(tmp_path):
    (finding,) = findings(tmp_path, ALTERNATING)
    assert finding.rule == "shared-graph"
    assert [(edit.line, edit.text) for edit in finding.fix.edits] == [(14, ".detach()")]


def test_steps_by_hand_on_a_copy_of_a_parameter_are_no_leak(tmp_path):
    assert not findings(tmp_path, ADAPTING)


FUSED = """\
import torch
from torch import nn
artist, critic = nn.Linear(3, 1), nn.Sequential(nn.Linear(1, 3), nn.Linear(3, 1))
a, c = (torch.optim.Adam(n.parameters(), fused=True) for n in (artist, critic))
for _ in range(3):
    verdict = critic(artist(torch.randn(2, 3)))
    verdict.mean().backward(retain_graph=True)
    c.step()
    verdict.neg().mean().backward()
    a.step()
"""


def test_a_fused_step_outdates_a_graph_although_torch_raises_nothing(tmp_path):
    (finding,) = findings(tmp_path, FUSED)
    assert (finding.rule, finding.line) == ("stale-forward", 9)
    assert "Nothing raises" in finding.message
    last = "    c.step()\n    a.zero_grad()\n    c.zero_grad()\n"
    assert not findings(tmp_path, FUSED.replace("    c.step()\n", "") + last)
