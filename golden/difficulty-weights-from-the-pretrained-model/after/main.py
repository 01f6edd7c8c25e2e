import torch
import torch.nn.functional as F
from torch import nn

model = nn.Linear(4, 1)
x, y = torch.randn(12, 4), torch.randn(12, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

# Upweight the samples that the model got wrong before fine-tuning.
initial_error = (model(x) - y).abs()
sample_weights = (initial_error / initial_error.mean()).detach()

for epoch in range(5):
    loss = (sample_weights * F.mse_loss(model(x), y, reduction="none")).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(loss.item())
