import torch
import torch.nn.functional as F
from torch import nn

model = nn.Linear(4, 1)
gate = nn.Parameter(torch.ones(1))
optimizer = torch.optim.SGD([gate, *model.parameters()], lr=0.1)

for x in torch.randn(5, 8, 4):
    loss = F.mse_loss(gate * model(x), x[:, :1])
    penalty = 0.5 * gate.abs()
    loss += penalty.squeeze()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(loss.item(), gate.item())
