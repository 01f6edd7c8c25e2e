"""Small training programs for the tests of the command, each with its repair."""

import json

_START = """\
import torch
from torch import nn

model = nn.Linear(2, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
"""

LEAKY = f"""\
{_START}total = 0
for step in range(100):
    optimizer.zero_grad()
    loss = model(torch.randn(4, 2)).pow(2).mean()
    loss.backward()
    optimizer.step()
    total += loss
print(total / 100)
"""
LEAKY_LINE = 12
MENDED = LEAKY.replace("total += loss", "total += loss.item()")

# Only train.py shows the fault, and its repair lies in log.py.
SPREAD = {
    "log.py": "history = []\n\n\ndef record(model, x):\n    history.append(model(x))\n",
    "train.py": "from log import record\n"
    + LEAKY.replace("total += loss", "record(model, torch.randn(4, 2))"),
}


def notebook(script):
    """The script as a notebook: a heading, the set-up in cell 2, and the rest in cell 3."""

    def code(text):
        source = text.rstrip("\n").splitlines(keepends=True)
        return {
            "cell_type": "code",
            "execution_count": None,
            "metadata": {},
            "outputs": [],
            "source": source,
        }

    heading = {"cell_type": "markdown", "metadata": {}, "source": ["# Training"]}
    cells = [heading, code(_START), code(script.removeprefix(_START))]
    document = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(document, indent=1) + "\n"


TWO_NETWORKS = """\
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import clip_grad_norm_
G = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 4))
D = nn.Linear(4, 1)
g_opt = torch.optim.SGD(G.parameters(), lr=0.1)
d_opt = torch.optim.SGD(D.parameters(), lr=0.1)
scaler = torch.amp.GradScaler("cpu", init_scale=8.0)
weights = D.parameters()
def fit(x): return F.mse_loss(D(x), x[:, :1])
def fool(x): return F.softplus(-D(G(x))).mean()
def judge(x, fake): return F.softplus(-D(x)).mean() + F.softplus(D(fake)).mean()
for i, x in enumerate(torch.randn(8, 5, 4)):
"""


def training_loop(body):
    """A loop over two networks, whose lines `;` separates."""
    return TWO_NETWORKS + "".join(f"    {line}\n" for line in body.split("; "))
