import torch
import torch.nn.functional as F
from torch import nn

DIM, HEADS = 4, 2


class SelfAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(DIM, 3 * DIM)
        self.linear = nn.Linear(DIM, DIM)

    def forward(self, words):
        q, k, v = self.qkv(words).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        context = ((q @ k.mT).softmax(-1) @ v).transpose(1, 2).flatten(2)
        return words + self.linear(context)


sentences = torch.randint(6, (4, 5))
tagger = nn.Sequential(nn.Embedding(6, DIM), SelfAttention(), nn.Linear(DIM, 6))
optimizer = torch.optim.SGD(tagger.parameters(), lr=0.3)
for epoch in range(5):
    optimizer.zero_grad()
    loss = F.cross_entropy(tagger(sentences).transpose(1, 2), sentences.flip(1))
    loss.backward()
    optimizer.step()
    print(loss.item())
