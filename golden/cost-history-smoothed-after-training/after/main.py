import numpy as np
import torch
from torch import nn


class MazeAgent:
    def __init__(self):
        self.q = nn.Sequential(nn.Linear(2, 6), nn.ReLU(), nn.Linear(6, 4))
        self.optimizer = torch.optim.SGD(self.q.parameters(), lr=0.1)
        self.costs = []

    def learn(self, cell, move, outcome):
        cost = (self.q(cell)[range(len(move)), move] - outcome).square().mean()
        self.costs.append(cost.detach())
        self.optimizer.zero_grad()
        cost.backward()
        self.optimizer.step()

    def learning_curve(self, span=3):
        return np.convolve(np.array(self.costs), np.ones(span) / span, mode="valid")


agent = MazeAgent()
for episode in range(7):
    cell, move = torch.rand(6, 2), torch.randint(4, (6,))
    agent.learn(cell, move, cell[:, 0] - 0.2 * move)
for point in agent.learning_curve():
    print(float(point))
