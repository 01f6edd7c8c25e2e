"""`fix -i` on a finding with choices. These are made by hand, so that one can be a bad one."""

import io
from dataclasses import replace

import pytest
from gradmend.core.findings import Edit, Repair
from gradmend.engine.options import Options
from gradmend.engine.picks import picked
from gradmend.frontends.commands.review import review
from gradmend.frontends.job import Job
from harness import write_files

SCRIPT = """\
import torch
from torch import nn

rnn = nn.GRU(2, 2)
optimizer = torch.optim.SGD(rnn.parameters(), lr=0.1)
hidden, total = None, 0
for chunk in torch.randn(50, 4, 3, 2):
    out, hidden = rnn(chunk, hidden)
    loss = out.pow(2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    total += loss
print(total / 50)
"""
STEP = "    optimizer.step()\n"
CHOICES = [
    ("cut", STEP, "    hidden = hidden.detach()\n"),
    ("reset", STEP, "    hidden = None\n"),
    ("cut", "total += loss", ".detach()"),  # where the other finding's repair goes
    ("cut", STEP, "    out = out.detach()\n"),  # no repair at all
]


def undecided(folder, **options):
    """The job, and its outcome with a repair for the total and a choice for the state."""
    path = str(write_files(folder, {"train.py": SCRIPT}) / "train.py")
    outcome = Job("fix", Options(jobs=1)).examine([path])
    state, total = outcome.findings
    ends = [SCRIPT.index(before) + len(before) for _, before, _ in CHOICES]
    choices = tuple(
        Repair("Do it.", effect, (Edit(path, end, end, text),))
        for (effect, _, text), end in zip(CHOICES, ends, strict=True)
    )
    state = replace(state, repair=None, accepted=False, choices=choices)
    outcome.report.findings, outcome.report.edits = [state, total], list(total.repair.edits)
    return Job("fix", Options(jobs=1, **options)), outcome


@pytest.fixture
def answering(tmp_path, monkeypatch):
    def answer(replies, **options):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(replies.split()) + "\n"))
        job, outcome = undecided(tmp_path, **options)
        outcome = job.write(review(job, outcome))
        lines = (tmp_path / "train.py").read_text().splitlines()
        return outcome, [line.strip() for line in lines if line not in SCRIPT.splitlines()]

    return answer


@pytest.mark.parametrize(
    ("replies", "added"),
    [
        ("y 1", ["hidden = hidden.detach()", "total += loss.item()"]),
        ("n 2", ["hidden = None"]),
        ("a a y 0 5 none", ["total += loss.item()"]),
        ("y q", ["total += loss.item()"]),
        ("q", []),
    ],
)
def test_only_a_number_takes_a_choice(answering, replies, added):
    assert answering(replies)[1] == added


def test_a_pick_is_verified_with_the_other_repairs(answering):
    outcome, added = answering("y 1", verify=True)
    assert len(added) == 2 and outcome.exit_code == 0
    assert [(f.repair.evidence.verdict, f.choices) for f in outcome.findings] == [
        ("verified", ())
    ] * 2
    course = [moment.what for moment in outcome.findings[0].repair.evidence.course]
    assert course == ["built", "backward", "stepped", "cut", "built", "backward", "stepped"]


@pytest.mark.parametrize(("replies", "options"), [("y 4", {}), ("n 4", {"verify": True})])
def test_a_pick_that_does_not_hold_is_not_written(answering, replies, options):
    outcome, added = answering(replies, **options)
    state = outcome.findings[0]
    assert added == ["total += loss.item()"] * replies.startswith("y")
    assert state.repair is None and len(state.choices) == len(CHOICES)
    assert state.why_no_patch.startswith("The choice that you picked was not written.")


def test_a_choice_that_edits_a_taken_repair_is_asked_again(answering, capsys):
    assert answering("y 3 2")[1] == ["hidden = None", "total += loss.item()"]
    assert "Choice 3 edits the same text as the repair that you took" in capsys.readouterr().err


def test_the_engine_also_refuses_edits_that_collide(tmp_path):
    job, outcome = undecided(tmp_path)
    state, total = outcome.findings
    report = job.keep_only(outcome, [picked(state, state.choices[2]), total]).report
    assert report.edits == list(total.repair.edits)
    assert "edits the same text" in report.findings[0].why_no_patch
