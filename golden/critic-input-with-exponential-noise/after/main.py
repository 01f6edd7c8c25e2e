import torch
from torch import nn

maker = nn.Linear(2, 2)
critic = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
maker_optimizer = torch.optim.SGD(maker.parameters(), lr=0.1)
critic_optimizer = torch.optim.SGD(critic.parameters(), lr=0.1)
for _ in range(6):
    made = maker(torch.randn(4, 2))
    noise = torch.empty(4, 2).exponential_()
    score = critic(made.detach() + noise)
    critic_loss = score.mean() - critic(torch.ones(4, 2)).mean()
    critic_optimizer.zero_grad()
    critic_loss.backward()
    critic_optimizer.step()

    score = critic(made + noise)
    maker_loss = -score.mean()
    maker_optimizer.zero_grad()
    maker_loss.backward()
    maker_optimizer.step()
