"""Where the obvious patch would break another reader of the value, there is advice and no patch."""

import pytest
from harness import write_files

START = """\
import json
import torch
from torch import nn
from torch.nn.utils.rnn import pack_sequence, pad_packed_sequence

model, rnn, kept = nn.Linear(2, 2), nn.GRU(2, 2), []
optimizer = torch.optim.SGD([*model.parameters(), *rnn.parameters()], lr=0.1)

def norm(tensor):
    return tensor.norm().item()

for step in range(100):
    output = model(torch.randn(4, 2))
"""
END = "    loss.backward()\n    optimizer.step()\n    optimizer.zero_grad()\n"
PROGRAMS = {
    "a hook goes on the stored tensor": (
        "kept-outputs",
        "kept.append(output); kept[-1].register_hook(print); loss = output.sum()",
    ),
    "the stored value is later None": (
        "kept-outputs",
        "extra = output.abs().sum() if step < 50 else None; kept.append(extra)"
        "; loss = output.sum() if extra is None else extra",
    ),
    "the stored value is a packed sequence": (
        "kept-outputs",
        "packed, _ = rnn(pack_sequence([output])); kept.append(packed)"
        "; loss = pad_packed_sequence(packed)[0].sum()",
    ),
    "the number also goes to json": (
        "severed-graph",
        "size = model.weight.norm().item(); loss = output.sum() + size; json.dumps([size])",
    ),
    "the helper also gives a constant scale": (
        "severed-graph",
        "loss = (output / norm(output)).sum() + norm(model.weight)",
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_advice_and_no_patch(name, gradmend, tmp_path):
    rule, statements = PROGRAMS[name]
    write_files(tmp_path, {"train.py": f"{START}    {statements}\n{END}"})
    findings = gradmend("check", "--format=json").json["findings"]
    assert [(finding["rule"], finding["fix"]) for finding in findings] == [(rule, None)]
