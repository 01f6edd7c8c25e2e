import torch

slope = torch.randn(1, requires_grad=True)
curve = torch.randn(1, requires_grad=True)
optimizer = torch.optim.SGD([slope, curve], lr=0.1)
t = torch.linspace(-1, 1, 9)
design, y = torch.stack([t, t**2], dim=1), 2 * t - t**2

for step in range(5):
    coefficients = torch.hstack([slope, curve])
    loss = ((design @ coefficients - y) ** 2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(loss.item())
