"""A second forward pass takes the noise of the first, however that was drawn."""

import pytest
import torch
from mending import IMPORTS, mend, run

NOISES = """\
import torch
from torch import nn, randn_like as jitter

class Shaker:
    def offset(self, sample):
        return jitter(sample)

    def shake(self, sample):
        return sample + self.offset(sample)

class Blur(nn.Module):
    def forward(self, sample):
        return sample + torch.rand(2)
"""
GAN = f"""\
{IMPORTS}from numpy.random import laplace
from noises import Blur, Shaker, jitter
generator, critic, shaker, blur = nn.Linear(2, 2), nn.Linear(2, 1), Shaker(), Blur()
seen = []
critic.register_forward_pre_hook(lambda layer, inputs: seen.append(inputs[0].detach()))
generator_steps = torch.optim.SGD(generator.parameters(), lr=0.1)
critic_steps = torch.optim.SGD(critic.parameters(), lr=0.1)
for step in range(5):
    fake = generator(torch.randn(4, 2))
    score = critic(INPUT)
    critic_steps.zero_grad()
    score.mean().backward()
    critic_steps.step()
    generator_steps.zero_grad()
    (-score.mean()).backward()
    generator_steps.step()
"""


@pytest.mark.parametrize("noise", ["jitter(fake)", "shaker.offset(fake)", "laplace()"])
def test_noise_under_any_name_is_drawn_once(noise, tmp_path):
    mend(tmp_path, {"gan.py": GAN.replace("INPUT", f"fake + {noise}"), "noises.py": NOISES})
    seen = run(tmp_path / "gan.py")[1]["seen"]
    assert len(seen) == 10 and all(map(torch.equal, seen[::2], seen[1::2]))


@pytest.mark.parametrize("call", ["shaker.shake(fake)", "blur(fake)"])
def test_a_pass_that_draws_its_own_input_is_not_repeated(call, tmp_path):
    (finding,), _ = mend(tmp_path, {"gan.py": GAN.replace("INPUT", call), "noises.py": NOISES})
    assert finding.fix is None and "random numbers" in finding.why_no_patch
