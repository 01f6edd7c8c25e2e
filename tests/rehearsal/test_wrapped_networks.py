"""A rehearsal judges repairs under DDP and `torch.compile` without the analysis."""

from dataclasses import replace

import pytest
from gradmend.core.faults import Place, Wrapped
from trials import Program

FIRST, SECOND = "near.sum().backward()", "far.mean().backward()"
TEXT = f"""
    import torch
    from torch import nn

    net = nn.Sequential(nn.Linear(3, 3), nn.Tanh())
    model = nn.parallel.DistributedDataParallel(net)
    solver = torch.optim.SGD(net.parameters(), lr=0.1)
    for x in torch.rand(4, 2, 3):
        solver.zero_grad()
        near = far = model(x)
        {FIRST}
        {SECOND}
        solver.step()
"""


def one_backward(loss):
    return "merge", {FIRST: "pass", SECOND: f"({loss}).backward()"}


@pytest.mark.parametrize(
    ("repair", "verdict", "words"),
    [
        (("retain", {FIRST: "near.sum().backward(retain_graph=True)"}), "refuted", "drift apart"),
        (one_backward("near.sum() + far.mean()"), "verified", "is the sum"),
        (one_backward("near.sum().detach() + far.mean()"), "refuted", "loses part"),
        (one_backward("near.sum() * 9 + far.mean()"), "refuted", "not the sum"),
    ],
)
def test_only_the_whole_sum_holds_under_ddp(tmp_path, rehearser, repair, verdict, words):
    program = Program(tmp_path, TEXT)
    together = tuple(Place(program.span(text)) for text in (FIRST, SECOND))
    fault = replace(program.fault("freed", "shared", SECOND), wrapped=Wrapped("ddp", together))
    evidence = rehearser.verify(program.trial(fault, *repair))
    assert evidence.verdict == verdict and words in evidence.summary, evidence
