import torch
import torch.nn.functional as F
from torch import nn

trunk, head, side = nn.Sequential(nn.Linear(4, 6), nn.Tanh()), nn.Linear(6, 2), nn.Linear(6, 1)
main_optimizer = torch.optim.SGD([*trunk.parameters(), *head.parameters()], lr=0.1)
side_optimizer = torch.optim.SGD(side.parameters(), lr=0.1)

for step in range(5):
    x, y = torch.randn(8, 4), torch.randint(2, (8,))
    main_optimizer.zero_grad()
    side_optimizer.zero_grad()
    features = trunk(x)
    side_loss = F.mse_loss(side(features), x[:, :1])
    side_loss.backward()
    side_optimizer.step()
    loss = F.cross_entropy(head(features), y)
    loss.backward()
    main_optimizer.step()
    print(loss.item(), side_loss.item())
