import torch
import torch.nn.functional as F
from torch import nn

cell, head = nn.GRUCell(2, 4), nn.Linear(4, 2)
optimizer = torch.optim.SGD([*cell.parameters(), *head.parameters()], lr=0.05)
batches = [torch.randn(4, 3, 2) for _ in range(4)]

for epoch in range(2):
    total_loss = 0
    for batch in batches:
        hidden = torch.zeros(3, 4)
        step_loss = 0
        for t in range(3):
            hidden = cell(batch[t], hidden)
            step_loss += F.mse_loss(head(hidden), batch[t + 1])
        optimizer.zero_grad()
        step_loss.backward()
        total_loss += step_loss.item()
        optimizer.step()
    print(f"epoch {epoch}: mean loss per batch {total_loss / len(batches):.4f}")
