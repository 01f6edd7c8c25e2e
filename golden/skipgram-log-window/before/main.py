import torch
from torch import nn
import torch.nn.functional as F

centre, context = nn.Embedding(10, 4), nn.Embedding(10, 4)
opt = torch.optim.SGD([centre.weight, context.weight], lr=0.3)
corpus = torch.randint(10, (40,))
LOG_EVERY = 3

total_loss = 0
for step in range(1, 10):
    at = torch.randint(39, (6,))
    v = centre(corpus[at])
    pos = (v * context(corpus[at + 1])).sum(1)
    neg = (v * context(torch.randint(10, (6,)))).sum(1)
    opt.zero_grad()
    total_loss -= (F.logsigmoid(pos) + F.logsigmoid(-neg)).mean()
    total_loss.backward()
    opt.step()
    if step % LOG_EVERY == 0:
        print(f"step {step} avg {total_loss / LOG_EVERY:.4f}")
        total_loss = 0
