"""An error of torch's that gradmend cannot explain is quoted, and blamed on nothing."""

import pytest
from real_runs import PYTHON, write_project

RESIDUAL = """\
    import torch

    first, last = torch.nn.Linear(3, 3), torch.nn.Linear(3, 1)
    optimizer = torch.optim.SGD([*first.parameters(), *last.parameters()], lr=0.1)
    for _ in range(3):
        x = torch.randn(4, 3)
        out = torch.relu(first(x))
        exec('out += x')
        last(out).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
"""


def test_a_spoilt_activation_is_not_blamed_on_another_network(tmp_path, gradmend):
    write_project(tmp_path, {"main.py": RESIDUAL})
    ran = gradmend("check", "--run", f"{PYTHON} main.py")
    told = " ".join((ran.out + ran.err).split())
    assert ran.code == 2
    assert 'main.py:9: this backward raised "one of the variables needed for gradient' in told
    assert 'expected version 0 instead", and gradmend cannot tell the cause' in told
    assert "shared-graph" not in told and "No findings" not in told


@pytest.mark.slow
def test_a_write_and_an_export_in_sight_are_repaired_on_the_real_program(tmp_path, gradmend):
    program = RESIDUAL.replace("exec('out += x')", "out += x") + "    print(out.numpy())\n"
    write_project(tmp_path, {"main.py": program})
    findings = gradmend("diff", "--format=json", "--run", f"{PYTHON} main.py").json["findings"]
    verdicts = [(one["rule"], one["fix"]["verdict"], one["fix"]["method"]) for one in findings]
    assert verdicts == [
        ("inplace-write", "verified", "run"),
        ("attached-export", "verified", "run"),
    ]
