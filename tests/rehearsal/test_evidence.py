"""What the evidence says, and what the recorder must notice for it to be true."""

import torch
from gradmend.live.routes import read_history
from gradmend.runtime.recorder.logbook import Logbook
from gradmend.runtime.recorder.measures import digest
from gradmend.runtime.recorder.recorder import Recorder
from gradmend.runtime.recorder.sites import NOWHERE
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
        evidence.headline == "In the original, the graphs of 6 iterations were in memory together."
    )
    assert evidence.passed == (
        "With the repair, no earlier iteration's graph is kept.",
        "Every optimizer step gets gradients from its own loss.",
        "No trained parameter loses any of its gradient.",
        "6 loss values and 6 weight updates matched the original's.",
    )
    assert evidence.unchecked == ()
    assert evidence.summary.startswith(f"{evidence.headline} {evidence.passed[0]} Every")


def test_the_digest_of_weights_tells_signs_apart_in_any_dtype():
    for dtype in (torch.float16, torch.bfloat16, torch.float64, torch.complex64):
        weights = torch.tensor([1.0, 2.0, -0.5]).to(dtype)
        counters = [torch.ones(2, dtype=torch.int8), torch.ones(0)]
        assert digest([weights, *counters]) == digest([weights]) > digest([-weights]) > 0


def test_a_shared_gradient_trains_the_parameter_that_it_came_from():
    recorder, where = Recorder(Logbook()), (NOWHERE, None)
    worker, shared = (torch.ones(2, requires_grad=True) for _ in range(2))
    options = {"retain_graph": None, "create_graph": False, "fills_grad": True}
    for is_zeroed_too_soon in (False, True):
        worker.grad = None
        loss = (worker * worker).sum()
        with recorder.backward(where, [loss], None, **options):
            loss.backward()
        shared.grad = worker.grad
        recorder.share_gradient(where, worker, shared)
        if is_zeroed_too_soon:
            shared.grad.zero_()
        recorder.step(where, [shared], optimizer=1)
    history = read_history(recorder.recording())
    ((name, routes),) = history.backwards[0].routes.items()
    assert routes == (2, 2)
    assert history.trained == [{name}, set()]
