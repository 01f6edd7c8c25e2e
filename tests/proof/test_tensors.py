"""`.detach()` needs a proven tensor. Without one, the patch takes whatever the value is."""

import pytest
import torch
from harness import write_files
from mending import IMPORTS, STEP, mend, run

# It lies outside the project, as an installed library does.
LIBRARY = """\
import collections
from torch import nn

Pair = collections.namedtuple("Pair", "hidden note")
SHAPES = {
    "tensor": (lambda h: h, lambda state: state),
    "nested": (lambda h: [(h, None), 3], lambda state: state[0][0]),
    "record": (lambda h: Pair(h, "note"), lambda state: state.hidden),
    "keyed": (lambda h: collections.defaultdict(list, h=[h]), lambda state: state["h"][0]),
    "cut": (lambda h: {"h": h.detach()}, lambda state: state["h"]),
}

class Recurrent(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.cell, (self.pack, self.unpack) = nn.GRUCell(2, 2), SHAPES[shape]

    def forward(self, x, state):
        hidden = self.cell(x, None if state is None else self.unpack(state))
        return hidden, self.pack(hidden)

class Scorer(nn.Linear):
    def forward(self, x):
        loss = super().forward(x).sum()
        return {"loss": loss, "terms": {"main": loss}, "extra": 0}
"""
LOOP = f"""\
{IMPORTS}import installed
model = installed.MODEL
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
state, total, kept = None, 0, []
for step in range(6):
    x = torch.rand(3, 2)
"""


def mended(tmp_path, model, body):
    write_files(tmp_path / "site", {"installed.py": LIBRARY})
    _, after = mend(tmp_path / "project", {"train.py": LOOP.replace("MODEL", model) + body})
    return after["train.py"], run(tmp_path / "project/train.py", tmp_path / "site")[1]


@pytest.mark.parametrize("shape", ["tensor", "nested", "record", "keyed", "cut"])
def test_state_from_a_library_is_detached_in_any_shape(shape, tmp_path):
    body = f"    out, state = model(x, state)\n    loss = out.sum()\n{STEP}"
    _, names = mended(tmp_path, f"Recurrent({shape!r})", body)
    model, state = names["model"], names["state"]
    assert type(state) is type(model.pack(names["out"]))
    assert torch.equal(model.unpack(state), names["out"]) and not model.unpack(state).requires_grad


def test_a_field_of_an_unseen_result_may_be_a_dict(tmp_path):
    body = f"    out = model(x)\n    loss = out['loss']\n{STEP}    kept.append(out['terms'])\n"
    _, names = mended(tmp_path, "Scorer(2, 1)", body)
    assert [terms["main"].requires_grad for terms in names["kept"]] == [False] * 6


def test_a_field_that_is_only_added_may_be_a_number(tmp_path):
    body = f"    out = model(x)\n    loss = out['loss']\n{STEP}    total += out['extra']\n"
    text, names = mended(tmp_path, "Scorer(2, 1)", body)
    assert "is_tensor" in text and names["total"] == 0


@pytest.mark.parametrize(
    ("use", "patch"),
    [
        ("print(kept[0].last_hidden_state)", "with torch.no_grad():"),
        ("print(kept[0][0].shape)", "with torch.no_grad():"),
        ("print(torch.cat(kept))", "kept.append(model(batch).detach())"),
    ],
)
def test_a_whole_result_is_detached_only_where_torch_takes_it(use, patch, tmp_path):
    program = (
        "import hub\nmodel = hub.load()\nmodel.eval()\nkept = []\n"
        f"for batch in hub.batches():\n    kept.append(model(batch))\n{use}\n"
    )
    text = mend(tmp_path, {"embed.py": program})[1]["embed.py"]
    assert patch in text and text.count("detach") + text.count("no_grad") == 1
    assert ("import torch" in text) == ("no_grad" in patch)


OWN = f"""\
{IMPORTS}from criteria import assess, penalty
model = nn.Linear(2, 2)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
totals, kept = {{"loss": 0, "words": 0}}, []
for step in range(9):
    x = torch.rand(3, 2)
    loss, report = assess(model, x)
{STEP}"""
CRITERIA = """\
def assess(model, x):
    loss = model(x).sum()
    return loss, {"loss": loss, "words": int(x.numel())}

def penalty(model, x):
    if x.sum() > 3:
        return model(x).sum()
"""


def test_entries_of_which_some_are_numbers(tmp_path):
    body = "    for key, value in report.items():\n        totals[key] += value\n"
    _, after = mend(tmp_path, {"main.py": OWN + body, "criteria.py": CRITERIA})
    totals = run(tmp_path / "main.py")[1]["totals"]
    assert after["criteria.py"] == CRITERIA
    assert repr(totals["words"]) == "54" and not totals["loss"].requires_grad


def test_a_result_that_is_none_on_a_path_that_no_run_took(tmp_path):
    mend(
        tmp_path, {"main.py": f"{OWN}    kept.append(penalty(model, x))\n", "criteria.py": CRITERIA}
    )
    kept = run(tmp_path / "main.py")[1]["kept"]
    assert {None if one is None else one.requires_grad for one in kept} == {None, False}


def test_a_term_that_stays_zero_where_its_loop_is_empty(tmp_path):
    body = "    extra = 0\n    for row in x[x[:, 0] > 0.7]:\n        extra += model(row).sum()\n"
    body += f"    loss = loss + extra\n{STEP}    kept.append(extra)\n"
    mend(tmp_path, {"main.py": OWN.removesuffix(STEP) + body, "criteria.py": CRITERIA})
    kept = run(tmp_path / "main.py")[1]["kept"]
    assert {getattr(one, "requires_grad", None) for one in kept} == {None, False}
