import torch
import torch.nn.functional as F
from torch import nn

policy = nn.Linear(4, 3)
log_alpha = torch.zeros(1, requires_grad=True)
policy_opt = torch.optim.SGD(policy.parameters(), lr=0.2)
alpha_opt = torch.optim.SGD([log_alpha], lr=0.5)
target_entropy = 0.3

for step in range(6):
    states, q = torch.randn(8, 4), torch.randn(8, 3)
    log_probs = F.log_softmax(policy(states), dim=1)
    alpha = log_alpha.exp().detach()
    policy_loss = (log_probs.exp() * (alpha * log_probs - q)).sum(1).mean()
    policy_opt.zero_grad()
    policy_loss.backward()
    policy_opt.step()

    entropy = -(log_probs.exp() * log_probs).sum(1).mean().detach()
    alpha_loss = (log_alpha * (entropy - target_entropy)).sum()
    alpha_opt.zero_grad()
    alpha_loss.backward()
    alpha_opt.step()
    print(policy_loss.item(), entropy.item())
