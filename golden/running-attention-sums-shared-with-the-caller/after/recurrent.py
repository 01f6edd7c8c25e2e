import torch
import torch.nn.functional as F
from torch import nn


class RunningAttention(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.size = size
        self.query, self.key = nn.Linear(size, size), nn.Linear(size, size)

    def blank(self, batch):
        return [torch.zeros(batch, self.size, self.size), torch.zeros(batch, self.size)]

    def forward(self, frame, memory):
        q, k = F.softplus(self.query(frame)), F.softplus(self.key(frame))
        pairs, keys = memory
        pairs += k[:, :, None] * frame[:, None, :]
        keys += k
        return torch.einsum("bk,bkv->bv", q, pairs.clone()) / (q * keys.clone()).sum(1, keepdim=True)
