import torch
import torch.nn.functional as F

pts, target = torch.randn(8, 2), torch.randn(8, 2)
theta = torch.tensor(0.3, requires_grad=True)
opt = torch.optim.SGD([theta], lr=0.1)
for i in range(4):
    c, s = torch.cos(theta), torch.sin(theta)
    R = torch.stack([torch.hstack([c, -s]), torch.hstack([s, c])])
    loss = F.mse_loss(pts @ R, target)
    opt.zero_grad()
    loss.backward()
    opt.step()
    print(loss.item())
