import torch

controls = torch.zeros(4, 2, requires_grad=True)
optimizer = torch.optim.SGD([controls], lr=0.5)
goal = torch.tensor([1.0, -1.0])

for attempt in range(5):
    position = torch.zeros(2)
    for t in range(4):
        position = position + 0.3 * torch.tanh(controls[t] - 0.1 * position)
    loss = (position - goal).pow(2).sum()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(loss.item())
