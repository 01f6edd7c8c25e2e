"""An error of torch's that gradmend cannot explain is quoted, and blamed on nothing."""

from real_runs import PYTHON, write_project

RESIDUAL = """\
    import torch

    first, last = torch.nn.Linear(3, 3), torch.nn.Linear(3, 1)
    optimizer = torch.optim.SGD([*first.parameters(), *last.parameters()], lr=0.1)
    for _ in range(3):
        x = torch.randn(4, 3)
        out = torch.relu(first(x))
        out += x
        last(out).mean().backward()
        optimizer.step()
"""


def test_a_spoilt_activation_is_not_blamed_on_another_network(tmp_path, gradmend):
    write_project(tmp_path, {"main.py": RESIDUAL})
    ran = gradmend("check", "--run", f"{PYTHON} main.py")
    told = " ".join((ran.out + ran.err).split())
    assert ran.code == 2
    assert 'main.py:9: this backward raised "one of the variables needed for gradient' in told
    assert 'expected version 0 instead", and gradmend cannot tell the cause' in told
    assert "shared-graph" not in told and "No findings" not in told
