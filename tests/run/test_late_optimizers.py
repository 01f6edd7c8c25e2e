"""A loss is not cut off merely because its optimizer starts late."""

import pytest

MAIN = """
    import torch

    body, reader = torch.nn.Linear(2, 2), torch.nn.Linear(2, 1)
    early, late = (torch.optim.SGD(net.parameters(), lr=0.1) for net in (body, reader))
    for step in range(6):
        early.zero_grad()
        late.zero_grad()
        code = body(torch.randn(3, 2))
        (code.square().mean() + reader(code.detach()).square().mean()).backward()
        early.step()
        if step > 3:
            late.step()
"""


@pytest.mark.parametrize("steps", [3, 60], ids=["stopped before it steps", "whole"])
def test_a_reader_of_detached_features_is_no_fault(watch, steps):
    watched = watch({"main.py": MAIN}, steps=steps)
    assert watched.faults == [] and watched.program.run(watched.project).trained
