import torch
import torch.nn.functional as F
from torch import nn

from attacks import SignAttack

net = nn.Sequential(nn.Linear(4, 6), nn.ReLU(), nn.Linear(6, 2))
adversary = SignAttack(net, budget=0.1)
sgd = torch.optim.SGD(net.parameters(), lr=0.05)
for clean in torch.randn(5, 6, 4):
    label = (clean.sum(1) > 0).long()
    hardened = adversary.perturb(clean, label)
    loss = F.cross_entropy(net(hardened), label)
    sgd.zero_grad()
    loss.backward()
    sgd.step()
    print(loss.item())
