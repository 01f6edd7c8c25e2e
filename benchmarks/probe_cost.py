"""How much the probe of `--run` slows a training step: `python benchmarks/probe_cost.py`.

Each program trains on one thread, plainly and under the probe in turn, and reports the processor
time of its steps. The ratio is that of the mean step, so it includes the probe's occasional work.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from gradmend.files.project import Project
from gradmend.verify.real import RealProgram

STEPS = 50
WARM_UP = 5

_IMPORTS = """
import json, time, torch
import torch.nn.functional as F
from torch import nn
torch.set_num_threads(1)
"""
_LOOP = f"""
optimizer = torch.optim.Adam(model.parameters())
times = []
for step in range({STEPS}):
    times.append(time.process_time())
    loss = F.cross_entropy(model(inputs), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
with open("times.json", "w") as file:
    json.dump([b - a for a, b in zip(times, times[1:])][{WARM_UP}:], file)
"""

PROGRAMS = {
    "wide MLP": """
layers = [part for _ in range(3) for part in (nn.Linear(768, 768), nn.ReLU())]
model = nn.Sequential(*layers, nn.Linear(768, 10))
inputs, labels = torch.randn(96, 768), torch.randint(10, (96,))
""",
    "residual CNN": """
class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        self.norm, self.second_norm = nn.BatchNorm2d(width), nn.BatchNorm2d(width)

    def forward(self, x):
        inner = F.relu(self.norm(self.first(x)))
        return F.relu(x + self.second_norm(self.second(inner)))

blocks = [Block(16) for _ in range(6)]
head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 10)]
model = nn.Sequential(nn.Conv2d(3, 16, 3), *blocks, *head)
inputs, labels = torch.randn(8, 3, 20, 20), torch.randint(10, (8,))
""",
    "transformer": """
class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        batch, length, width = x.shape
        parts = self.qkv(self.norm(x)).split(width, dim=2)
        q, k, v = (part.view(batch, length, 4, -1).transpose(1, 2) for part in parts)
        weights = F.softmax(q @ k.transpose(-2, -1) / 5.0, dim=-1)
        x = x + self.out((weights @ v).transpose(1, 2).reshape(batch, length, width))
        return x + self.down(F.gelu(self.up(self.second_norm(x))))

blocks = [Block(96) for _ in range(4)]
model = nn.Sequential(nn.Embedding(100, 96), *blocks, nn.Flatten(), nn.Linear(96 * 32, 10))
inputs, labels = torch.randint(100, (8, 32)), torch.randint(10, (8,))
""",
    "LSTM cell in a Python loop": """
class Reader(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.cell, self.head = nn.LSTMCell(width, width), nn.Linear(width, 10)

    def forward(self, sequence):
        state = None
        for item in sequence:
            state = self.cell(item, state)
        return self.head(state[0])

model = Reader(128)
inputs, labels = torch.randn(35, 32, 128), torch.randint(10, (32,))
""",
}


def mean_step(probed: bool) -> float:
    if probed:
        command = shlex.join([sys.executable, "train.py"])
        if RealProgram(command, steps=STEPS + 1).faults(Project()):
            sys.exit("the probe reported a fault in a correct program")
    else:
        subprocess.run([sys.executable, "train.py"], check=True)
    return float(statistics.fmean(json.loads(Path("times.json").read_text())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="the least of them is reported")
    repeats = parser.parse_args().repeats
    print(f"{'program':28} {'plain':>9} {'probed':>9} {'ratio':>6}")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, program in PROGRAMS.items():
            Path("train.py").write_text(_IMPORTS + program + _LOOP)
            pairs = [(mean_step(False), mean_step(True)) for _ in range(repeats)]
            plain, probed = (1000 * min(times) for times in zip(*pairs, strict=True))
            print(f"{name:28} {plain:6.1f} ms {probed:6.1f} ms {probed / plain:6.2f}", flush=True)


if __name__ == "__main__":
    main()
