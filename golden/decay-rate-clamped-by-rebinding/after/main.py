import torch

t = torch.linspace(0, 2, 15)
observed = 3.0 * torch.exp(-1.5 * t)
amplitude = torch.tensor(1.0, requires_grad=True)
rate = torch.tensor(0.2, requires_grad=True)
optimizer = torch.optim.Adam([amplitude, rate], lr=0.1)

for step in range(6):
    optimizer.zero_grad()
    loss = (amplitude * torch.exp(-rate * t) - observed).pow(2).mean()
    loss.backward()
    optimizer.step()
    with torch.no_grad():
        rate.copy_(rate.clamp(min=0.0))
    print(loss.item(), rate.item())
