import torch
import torch.nn.functional as F
from torch import nn


class PrototypeLoss(nn.Module):
    def __init__(self, classes, dim, pace=0.5):
        super().__init__()
        self.register_buffer("prototypes", F.normalize(torch.randn(classes, dim), dim=1))
        self.pace = pace

    def forward(self, codes, labels):
        logits = codes @ self.prototypes.t().clone()
        loss = F.cross_entropy(logits / 0.5, labels)
        for code, label in zip(codes.detach(), labels):
            moved = torch.lerp(self.prototypes[label], code, self.pace)
            self.prototypes.data[label] = moved / moved.norm()
        return loss


embedder = nn.Sequential(nn.Linear(5, 6), nn.Tanh(), nn.Linear(6, 3))
criterion = PrototypeLoss(3, 3)
sgd = torch.optim.SGD(embedder.parameters(), lr=0.1)
for _ in range(5):
    labels = torch.randint(3, (6,))
    samples = torch.randn(6, 5) + labels[:, None]
    loss = criterion(F.normalize(embedder(samples), dim=1), labels)
    sgd.zero_grad()
    loss.backward()
    sgd.step()
    print(loss.item())
