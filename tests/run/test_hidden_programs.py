"""Programs whose faults plain `check` cannot see, and that `fix --run` repairs."""

from typing import NamedTuple

import pytest
from harness import run_gradmend
from real_runs import PYTHON, write_project

# It is outside the project, as an installed library is. Its optimizer starts quicker than torch's.
LIBRARY = """
import torch

class Descent(torch.optim.Optimizer):
    def __init__(self, parameters, lr):
        super().__init__(parameters, {"lr": lr})

    def add_param_group(self, group):
        self.param_groups.append({**self.defaults, **group})

    def zero_grad(self):
        for weight in self.param_groups[0]["params"]:
            weight.grad = None

    def step(self):
        with torch.no_grad():
            for weight in self.param_groups[0]["params"]:
                if weight.grad is not None:
                    weight -= self.defaults["lr"] * weight.grad

def fit(step, optimizer, batches):
    for batch in batches:
        optimizer.zero_grad()
        step(batch).backward()
        optimizer.step()

def run(callback, batches):
    for batch in batches:
        callback(batch)
"""

REGISTRY = """
import json

STAGES = {}

def stage(function):
    STAGES[function.__name__] = function
    return function

def planned():
    with open("plan.json") as file:
        return [STAGES[name] for name in json.load(file)]
"""


class Hidden(NamedTuple):
    rule: str
    files: dict
    old: str
    new: str


PROGRAMS = {
    "stages from a JSON file carry state": Hidden(
        "carried-state",
        {
            "registry.py": REGISTRY,
            "plan.json": '["predict", "learn"]',
            "main.py": """
                import looper, torch
                from registry import planned, stage

                class Job:
                    cell = torch.nn.GRUCell(3, 4)
                    optimizer = looper.Descent(cell.parameters(), lr=0.1)

                    def __init__(self):
                        self.memory = torch.zeros(2, 4)

                @stage
                def predict(job):
                    job.memory = job.cell(torch.randn(2, 3), job.memory)

                @stage
                def learn(job):
                    job.optimizer.zero_grad()
                    job.memory.pow(2).mean().backward()
                    job.optimizer.step()

                job = Job()
                for _ in range(5):
                    for run in planned():
                        run(job)
            """,
        },
        "job.cell(torch.randn(2, 3), job.memory)",
        "job.cell(torch.randn(2, 3), job.memory.detach())",
    ),
    "stages from a JSON file share a sample": Hidden(
        "shared-graph",
        {
            "registry.py": REGISTRY,
            "plan.json": '["draw", "judge", "improve"]',
            "main.py": """
                import looper, torch
                from registry import planned, stage

                artist, critic = torch.nn.Linear(2, 3), torch.nn.Linear(3, 1)
                artist_opt = looper.Descent(artist.parameters(), lr=0.1)
                critic_opt = looper.Descent(critic.parameters(), lr=0.1)

                @stage
                def draw(board):
                    board["fake"] = artist(torch.randn(4, 2)).tanh()

                @stage
                def judge(board):
                    critic_opt.zero_grad()
                    critic(board["fake"]).sigmoid().mean().backward()
                    critic_opt.step()

                @stage
                def improve(board):
                    artist_opt.zero_grad()
                    (-critic(board["fake"])).sigmoid().mean().backward()
                    artist_opt.step()

                for _ in range(4):
                    board = {}
                    for run in planned():
                        run(board)
            """,
        },
        '    critic(board["fake"]).sigmoid()',
        '    critic(board["fake"].detach()).sigmoid()',
    ),
    "getattr dispatch sums losses": Hidden(
        "loss-total",
        {
            "events.txt": "forward backward report",
            "main.py": """
                import looper, torch

                class Loop:
                    def on_forward(self, board):
                        board["loss"] = board["net"](torch.randn(4, 3)).pow(2).mean()

                    def on_backward(self, board):
                        board["optimizer"].zero_grad()
                        board["loss"].backward()
                        board["optimizer"].step()

                class Report:
                    def on_report(self, board):
                        board["total"] += board["loss"]

                net = torch.nn.Linear(3, 1)
                optimizer = looper.Descent(net.parameters(), lr=0.1)
                board = {"net": net, "optimizer": optimizer, "total": 0}
                for _ in range(6):
                    for event in open("events.txt").read().split():
                        for part in (Loop(), Report()):
                            getattr(part, f"on_{event}", id)(board)
                print(f"{board['total']:.3f}")
            """,
        },
        '+= board["loss"]',
        '+= board["loss"].detach()',
    ),
    "getattr dispatch cuts the loss": Hidden(
        "severed-graph",
        {
            "objective.txt": "rewrapped",
            "objectives.py": """
                import torch

                def rewrapped(output):
                    return torch.autograd.Variable(output.pow(2).mean(), requires_grad=True)
            """,
            "main.py": """
                import objectives
                import looper, torch

                objective = getattr(objectives, open("objective.txt").read())
                net = torch.nn.Linear(3, 1)
                optimizer = looper.Descent(net.parameters(), lr=0.1)
                for _ in range(4):
                    optimizer.zero_grad()
                    objective(net(torch.randn(4, 3))).backward()
                    optimizer.step()
            """,
        },
        "torch.autograd.Variable(output.pow(2).mean(), requires_grad=True)",
        "output.pow(2).mean()",
    ),
    "a library's loop reuses a target": Hidden(
        "cached-graph",
        {
            "main.py": """
                import looper, torch

                teacher, student = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2)
                inputs = torch.randn(4, 3)
                target = teacher(inputs).tanh()

                def step(noise):
                    return (student(inputs + noise) - target).pow(2).mean()

                looper.fit(step, looper.Descent(student.parameters(), lr=0.1), torch.randn(5, 3))
            """,
        },
        "teacher(inputs).tanh()",
        "teacher(inputs).tanh().detach()",
    ),
    "a library's loop carries a tuple of state": Hidden(
        "carried-state",
        {
            "main.py": """
                import looper, torch

                class Reader:
                    def __init__(self):
                        self.cell, self.state = torch.nn.LSTMCell(3, 3), (torch.zeros(2, 3),) * 2

                    def step(self, batch):
                        self.state = self.cell(batch, self.state)
                        return self.state[0].pow(2).mean()

                reader = Reader()
                optimizer = looper.Descent(reader.cell.parameters(), lr=0.1)
                looper.fit(reader.step, optimizer, torch.randn(4, 2, 3))
            """,
        },
        "self.state = self.cell",
        "self.state = tuple(part.detach() for part in self.state)\n        self.state = self.cell",
    ),
    "a library's callback keeps outputs, with no backward": Hidden(
        "kept-outputs",
        {
            "main.py": """
                import looper, torch

                net = torch.nn.Linear(3, 2)
                outputs = []

                def predict(batch):
                    outputs.append(net(batch).tanh())

                looper.run(predict, torch.randn(6, 4, 3))
                print(len(outputs))
            """,
        },
        "net(batch).tanh())",
        "net(batch).tanh().detach())",
    ),
}


def texts(folder):
    return "".join(path.read_text() for path in sorted(folder.glob("*.py")))


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.slow
def test_only_a_run_finds_and_repairs_it(name, tmp_path):
    hidden = PROGRAMS[name]
    library = write_project(tmp_path / "library", {"looper.py": LIBRARY})
    folder = write_project(tmp_path / "project", hidden.files)
    original = texts(folder)
    assert run_gradmend("check", "--format", "json", cwd=folder).json["findings"] == []

    command = f"PYTHONPATH={library} {PYTHON} main.py"
    fixed = run_gradmend("fix", "--run", command, "--format", "json", cwd=folder)

    (finding,) = fixed.json["findings"]
    assert (fixed.code, finding["rule"]) == (0, hidden.rule)
    assert (finding["fix"]["verdict"], finding["fix"]["method"]) == ("verified", "run")
    assert "The real program was run" in finding["fix"]["evidence"]
    assert all("looper" not in note["path"] for note in finding["trace"])
    assert texts(folder) == original.replace(hidden.old, hidden.new)
