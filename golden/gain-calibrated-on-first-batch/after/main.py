import torch
import torch.nn.functional as F
from torch import nn


class Calibrated(nn.Module):
    """Scales its input by a constant that is calibrated on the first batch."""

    def __init__(self):
        super().__init__()
        self.gain = None

    def forward(self, x):
        if self.gain is None:
            self.gain = (1.0 / (x.std(dim=0) + 1e-5)).detach()
        return x * self.gain


model = nn.Sequential(nn.Linear(4, 5), Calibrated(), nn.Tanh(), nn.Linear(5, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
for step in range(5):
    x = torch.randn(8, 4)
    loss = F.mse_loss(model(x), x.sum(1, keepdim=True))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(loss.item())
print(model(torch.ones(1, 4)).item())
