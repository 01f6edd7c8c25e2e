"""The model of DistributedDataParallel predicts what two real ranks do."""

import json
import subprocess
import sys
from textwrap import indent

from gradmend.files.project import Project
from gradmend.static.search.explore import analyse
from harness import PATIENCE, environment, write_files

START = """
import torch
from torch import nn

class Forked(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk, self.left, self.right = nn.Linear(2, 2), nn.Linear(2, 1), nn.Linear(2, 1)

    def forward(self, x):
        h = self.trunk(x).tanh()
        return self.left(h).sum(), self.right(h).sum()

model = nn.parallel.DistributedDataParallel(Forked(), find_unused_parameters={})
solver = torch.optim.SGD(model.parameters(), lr=0.1)
for x in torch.rand(3, 4, 2):
    solver.zero_grad()
    a, b = model(x)
{}
    solver.step()
"""
STEPS = [
    (False, "(a + b).backward()"),
    (False, "(a + b).backward(retain_graph=True)\n(a - b).backward()"),
    (False, "c, d = model(-x)\n(a + b + c + d).backward()"),
    (False, "c, d = model(-x)\n(a + b).backward()\n(c + d).backward()"),
    (False, "(a + b).backward()\nc, d = model(-x)\n(c + d).backward()"),
    (
        False,
        "torch.autograd.grad(a, model.module.left.weight, retain_graph=True)\n(a + b).backward()",
    ),
    (False, "(a + b.detach()).backward()"),
    (True, "(a + b.detach()).backward()"),
    (False, "a.backward(retain_graph=True)\nb.backward()"),
]
# Both ranks are forks of one process, so that torch starts once.
RANKS = """
import json, os, runpy, sys
import torch, torch._dynamo, torch.distributed as dist

rank = int(os.fork() == 0)
dist.init_process_group("gloo", init_method=f"file://{os.getcwd()}/store", rank=rank, world_size=2)
torch.manual_seed(rank)
outcomes = []
for path in sys.argv[1:]:
    try:
        own = torch.nn.utils.parameters_to_vector(runpy.run_path(path)["model"].parameters())
        both = [torch.empty_like(own), torch.empty_like(own)]
        dist.all_gather(both, own.detach())
        outcomes.append("" if torch.equal(*both) else "drift apart")
    except RuntimeError as error:
        words = {"finished reduction": "without a gradient", "only once": "two gradients"}
        outcomes += [ours for theirs, ours in words.items() if theirs in str(error)]
dist.barrier()
if rank == 0:
    print(json.dumps(outcomes), flush=True)
    os.wait()
os._exit(0)
"""


def test_drift_and_errors_are_those_of_two_ranks(tmp_path):
    texts = {
        f"p{n}.py": START.format(finds_unused, indent(step, "    "))
        for n, (finds_unused, step) in enumerate(STEPS)
    }
    write_files(tmp_path, texts)
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    done = subprocess.run(
        [sys.executable, "-c", RANKS, *texts],
        cwd=tmp_path,
        env=environment(GLOO_SOCKET_IFNAME=loopback, OMP_NUM_THREADS="1"),
        capture_output=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 0, done.stderr.decode()
    outcomes = json.loads(done.stdout)
    assert len(set(outcomes)) == 4
    project = Project([str(tmp_path)])
    for name, outcome, step in zip(texts, outcomes, STEPS, strict=True):
        hazards = analyse(project, str(tmp_path / name)).hazards
        assert [outcome in hazard for hazard in hazards] == [True] * bool(outcome), step
