import torch
from torch import nn
import torch.nn.functional as F
from torch import optim


class Trainer:
    def __init__(self, model):
        self.model = model
        self.opt = optim.Adam(model.parameters(), lr=0.02)
        self.running_loss = 0.0
        self.steps = 0

    def step(self, anchor, positive, negative):
        loss = F.triplet_margin_loss(self.model(anchor), self.model(positive), self.model(negative))
        self.running_loss += loss
        self.steps += 1
        self.opt.zero_grad()
        self.running_loss.backward()
        self.opt.step()

    def report(self):
        print(f"{self.steps} steps, average loss {self.running_loss / self.steps:.4f}")


trainer = Trainer(nn.Linear(5, 3))
for _ in range(7):
    a = torch.randn(6, 5)
    trainer.step(a, a + 0.5 * torch.randn(6, 5), torch.randn(6, 5))
trainer.report()
