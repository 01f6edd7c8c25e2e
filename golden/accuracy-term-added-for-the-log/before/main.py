import torch
import torch.nn.functional as F
from torch import nn

model = nn.Linear(4, 2)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

for x, held_out in zip(torch.randn(5, 8, 4), torch.randn(5, 8, 4)):
    with torch.no_grad():
        validation = F.mse_loss(model(held_out), held_out[:, :2])
    loss = F.mse_loss(model(x), x[:, :2]) + validation
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(loss.item())
