import torch

DT, GRAVITY = 0.1, torch.tensor([0.0, -9.8])
launch = torch.tensor([2.0, 4.0], requires_grad=True)
target = torch.tensor([3.0, 0.5])
drag = 0.05
opt = torch.optim.Adam([launch], lr=0.2)

for shot in range(8):
    vel = launch
    pos = torch.zeros(2)
    for _ in range(6):
        vel = vel + DT * (GRAVITY - drag * vel * vel.norm())
        pos = pos + DT * vel
    miss = (pos - target).pow(2).sum()
    opt.zero_grad()
    miss.backward()
    opt.step()
    print(f"shot {shot} misses by {miss.sqrt().item():.3f}")
