import torch
import torch.nn.functional as F
from torch import nn

encoder = nn.Linear(5, 3)
optimizer = torch.optim.SGD(encoder.parameters(), lr=0.1)
support = torch.randn(4, 2, 5)

prototypes = encoder(support).mean(dim=1)
for step in range(5):
    queries, labels = torch.randn(6, 5), torch.randint(4, (6,))
    distances = (encoder(queries).unsqueeze(1) - prototypes).pow(2).sum(dim=2)
    loss = F.cross_entropy(-distances, labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(loss.item())
