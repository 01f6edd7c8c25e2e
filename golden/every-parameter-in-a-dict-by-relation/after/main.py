import torch
from torch import nn

RELATIONS = ("parent", "employer", "neighbour")


class Translations(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.offsets = nn.ParameterDict({name: nn.Parameter(torch.randn(dim)) for name in RELATIONS})

    def forward(self, head, relation, tail):
        return (head + self.offsets[relation] - tail).square().sum(1)


model = Translations(3)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for head in torch.randn(4, 5, 3):
    loss = sum(model(head, name, head + step).mean() for step, name in enumerate(RELATIONS))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(loss.item())
