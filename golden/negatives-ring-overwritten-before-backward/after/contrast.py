import copy

import torch
import torch.nn.functional as F
from torch import nn


class Contrast(nn.Module):
    def __init__(self, features, dim, slots):
        super().__init__()
        self.online = nn.Linear(features, dim)
        self.slow = copy.deepcopy(self.online).requires_grad_(False)
        self.register_buffer("ring", F.normalize(torch.randn(slots, dim), dim=1))
        self.cursor = 0

    @torch.no_grad()
    def follow(self):
        for slow, online in zip(self.slow.parameters(), self.online.parameters()):
            slow.lerp_(online, 0.1)

    @torch.no_grad()
    def push(self, keys):
        self.ring[self.cursor : self.cursor + len(keys)] = keys
        self.cursor = (self.cursor + len(keys)) % len(self.ring)

    def forward(self, first_view, second_view):
        self.follow()
        anchors = F.normalize(self.online(first_view), dim=1)
        keys = F.normalize(self.slow(second_view), dim=1)
        same = (anchors * keys).sum(1, keepdim=True)
        others = anchors @ self.ring.detach().T.clone()
        self.push(keys)
        return torch.cat([same, others], 1) / 0.3
