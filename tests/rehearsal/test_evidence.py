"""What the evidence says, and what the recorder must notice for it to be true."""

import torch
from gradmend.runtime.recorder.measures import digest
from trials import Program

TOTAL = """
    import torch
    from torch import nn

    net = nn.Linear(3, 1)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
    total = 0
    for x in loader:
        loss = net(x).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss
"""


def test_a_verified_repair_has_a_checklist(rehearser, tmp_path):
    program = Program(tmp_path, TOTAL)
    fault = program.fault("leak", "summed", "total += loss", loop="for x")
    evidence = rehearser.verify(program.trial(fault, "cut", {"+= loss": "+= loss.detach()"}))
    assert (
        evidence.headline == "In the original, the graphs of 5 iterations were in memory together."
    )
    assert evidence.passed == (
        "With the repair, no earlier iteration's graph is kept.",
        "Every optimizer step gets gradients from its own loss.",
        "No trained parameter loses any of its gradient.",
        "5 loss values and 5 weight updates matched the original's.",
    )
    assert evidence.unchecked == ()
    assert evidence.summary.startswith(f"{evidence.headline} {evidence.passed[0]} Every")


def test_the_digest_of_weights_tells_signs_apart_in_any_dtype():
    for dtype in (torch.float16, torch.bfloat16, torch.float64, torch.complex64):
        weights = torch.tensor([1.0, 2.0, -0.5]).to(dtype)
        counters = [torch.ones(2, dtype=torch.int8), torch.ones(0)]
        assert digest([weights, *counters]) == digest([weights]) > digest([-weights]) > 0
