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
    if args.report:
        print(total.cpu())
"""


def total_trial(tmp_path, repaired):
    program = Program(tmp_path, TOTAL)
    fault = program.fault("leak", "summed", "total += loss", loop="for x")
    return program.trial(fault, "cut", {"+= loss": repaired})


def test_a_verified_repair_has_a_checklist(rehearser, tmp_path):
    evidence = rehearser.verify(total_trial(tmp_path, "+= loss.detach()"))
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


def test_a_repair_that_makes_numbers_is_tried_in_the_other_branches(rehearser, tmp_path):
    trial = total_trial(tmp_path, "+= loss.item()")._replace(makes_numbers=True)
    evidence = rehearser.verify(trial)
    assert evidence.verdict == "refuted"
    assert "'float' object has no attribute 'cpu'" in evidence.headline


def test_the_digest_of_weights_tells_signs_apart_in_any_dtype():
    for dtype in (torch.float16, torch.bfloat16, torch.float64, torch.complex64):
        weights = torch.tensor([1.0, 2.0, -0.5]).to(dtype)
        counters = [torch.ones(2, dtype=torch.int8), torch.ones(0)]
        assert digest([weights, *counters]) == digest([weights]) > digest([-weights]) > 0
