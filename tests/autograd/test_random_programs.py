"""On random programs, the model predicts torch's error or none, each gradient and each version."""

from collections import Counter
from contextlib import nullcontext

import pytest
from random_programs import ERRORS, START, compare, replayed

pytestmark = pytest.mark.xdist_group("torch")


def test_the_model_agrees_with_torch():
    outcomes = [compare(seed) for seed in range(300)]
    disagreements = [disagreement for _, disagreement in outcomes if disagreement]
    assert not disagreements, min(disagreements, key=len)
    errors = Counter(error for error, _ in outcomes)
    assert errors.keys() == {None, *ERRORS.values()}
    assert errors[None] > 100


def test_a_write_through_data_spoils_what_saved_that_very_alias():
    lines = [*START, "alias = r.data", "ratio = alias / r", "alias += 1", "ratio.sum().backward()"]
    with pytest.raises(RuntimeError, match="inplace operation"):
        exec("\n".join(lines), {})
    assert [one.error for one in replayed(lines).passes] == ["spoilt"]


BLOCK = """\
import torch
from torch import nn

class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(2, 2)

    def forward(self, x):
        out = {}(self.layer(x))
        out += x
        return out

Block()(torch.rand(2, 2)).sum().backward()
"""


@pytest.mark.parametrize(("activation", "error"), [("torch.relu", "spoilt"), ("torch.sin", None)])
def test_a_write_within_a_network_is_not_summarised_away(activation, error):
    program = BLOCK.format(activation)
    with pytest.raises(RuntimeError, match="inplace operation") if error else nullcontext():
        exec(program, {})
    assert [one.error for one in replayed(program.splitlines()).passes] == [error]
