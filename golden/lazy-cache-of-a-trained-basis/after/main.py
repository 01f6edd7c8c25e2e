import torch
from torch import nn


class Projector(nn.Module):
    def __init__(self):
        super().__init__()
        self.raw = nn.Parameter(torch.randn(4, 3))
        self.head = nn.Linear(3, 1)
        self.basis = None

    def forward(self, x):
        self.basis = self.raw.softmax(dim=0)
        return self.head(x @ self.basis)


model = Projector()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(6):
    x = torch.randn(8, 4)
    loss = (model(x) - x[:, :1]).pow(2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
