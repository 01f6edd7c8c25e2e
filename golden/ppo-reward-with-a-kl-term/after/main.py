import torch
import torch.nn.functional as F
from torch import nn

policy, reference = nn.Linear(4, 3), nn.Linear(4, 3).requires_grad_(False)
optimizer = torch.optim.SGD(policy.parameters(), lr=0.5)

for rollout in range(2):
    states, actions, scores = torch.randn(8, 4), torch.randint(3, (8, 1)), torch.randn(8, 1)
    old = F.log_softmax(policy(states), dim=1).gather(1, actions).detach()
    prior = F.log_softmax(reference(states), dim=1).gather(1, actions)
    reward = scores - 0.1 * (old - prior)
    for epoch in range(3):
        new = F.log_softmax(policy(states), dim=1).gather(1, actions)
        ratio = (new - old).exp()
        loss = -torch.min(ratio * reward, ratio.clamp(0.8, 1.2) * reward).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(loss.item())
