import torch
from torch import nn


class Gan:
    def __init__(self):
        self.maker = nn.Linear(2, 3)
        self.critic = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
        self.maker_optimizer = torch.optim.SGD(self.maker.parameters(), lr=0.1)
        self.critic_optimizer = torch.optim.SGD(self.critic.parameters(), lr=0.1)

    def train_critic(self, real):
        self.score = self.critic(self.made.detach())
        loss = self.score.mean() - self.critic(real).mean()
        self.critic_optimizer.zero_grad()
        loss.backward()
        self.critic_optimizer.step()

    def train_maker(self):
        self.score = self.critic(self.made)
        loss = -self.score.mean()
        self.maker_optimizer.zero_grad()
        loss.backward()
        self.maker_optimizer.step()

    def step(self, real):
        self.made = self.maker(torch.randn(8, 2))
        self.train_critic(real)
        self.train_maker()


gan = Gan()
for _ in range(6):
    gan.step(torch.randn(8, 3))
