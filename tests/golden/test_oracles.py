"""Each check on the golden cases fails for a program that deserves it."""

import pytest
from golden_cases import Case
from harness import write_files
from oracles import Program, difference, leaks, reference_of, replace_after, trains, watch

pytestmark = pytest.mark.xdist_group("oracles")

TEMPLATE = """\
import torch
cell, head = torch.nn.Linear(2, 2), torch.nn.Linear(2, 1)
optimizer = torch.optim.Adam([*cell.parameters(), *head.parameters()], lr=0.1, eps=1e-12)
state, kept = torch.ones(2), []
for step in range(8):
    {start}
    state = cell(state + torch.randn(2)).tanh()
    loss = head({used}).pow(2).sum()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    {end}
"""


def program(start="state = state.detach()", used="state", end="print(loss.item())"):
    return TEMPLATE.format(start=start, used=used, end=end)


BROKEN = program(start="pass")
HALVING = "state.register_hook(lambda gradient: gradient / 2) and state"
PROGRAMS = {
    "right": program(),
    "raises": BROKEN,
    "reset": program(start="state = torch.ones(2)"),
    "half the gradient": program(used=HALVING),
    "prints otherwise": program(end="print(2 * loss.item())"),
    "starves a layer": program(used="state.detach()"),
    "zero gradients": program().replace("loss.backward()", "(0 * loss).backward()"),
    "never sends a gradient": program(end="pass").replace("loss.backward()", "pass"),
    "keeps losses": program(end="kept.append(loss)"),
    "keeps unused outputs": program(end="kept.append(head(torch.ones(2)))"),
    "grows a chain": program(end="kept = [2 * (kept or [head.bias])[0]]"),
}


@pytest.fixture(scope="module")
def runs():
    programs = {name: Program({"main.py": text}) for name, text in PROGRAMS.items()}
    bent = {mode: Program({"main.py": BROKEN}, mode=mode) for mode in ("truncated", "retained")}
    return watch(programs | bent)


@pytest.mark.parametrize(
    ("name", "reference", "said"),
    [
        ("right", "truncated", ""),
        ("right", "retained", "its weights differ"),
        ("raises", "truncated", "second time"),
        ("right", "raises", "the reference raises"),
        ("reset", "truncated", "its weights differ"),
        ("half the gradient", "truncated", "its gradients differ"),
        ("prints otherwise", "truncated", "its printed numbers differ"),
        ("never sends a gradient", "never sends a gradient", "shows nothing"),
    ],
)
def test_a_run_against_its_reference(runs, name, reference, said):
    found = difference(runs[name], runs[reference])
    assert said in found and bool(found) == bool(said)


def test_what_does_not_train(runs):
    idle = {"starves a layer", "zero gradients", "never sends a gradient"}
    assert {name for name in PROGRAMS if not trains(runs[name])} == idle


def test_what_leaks(runs):
    leaking = {"keeps losses", "keeps unused outputs", "grows a chain"}
    assert {name for name in PROGRAMS if leaks(runs[name])} == leaking


@pytest.mark.parametrize(
    ("made", "reference", "is_stored"),
    [("right", "", False), ("reset", "truncated", False), ("right", "truncated", True)],
)
def test_a_refresh_stores_only_what_a_reference_bears_out(
    runs, tmp_path, made, reference, is_stored
):
    write_files(tmp_path, {"before/main.py": BROKEN})
    case = Case(tmp_path, "repair", "carried-state", "", "second-backward", reference=reference)
    files = {"main.py": PROGRAMS[made].encode()}
    expected = reference_of(case) and runs[reference_of(case).mode]
    assert replace_after(case, files, runs[made], expected) == is_stored
    assert case.after == (files if is_stored else {})
