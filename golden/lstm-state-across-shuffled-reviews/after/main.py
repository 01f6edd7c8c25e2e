import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Sentiment(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.out = nn.LSTM(3, 4, batch_first=True), nn.Linear(4, 2)
        self.hidden = self.blank()

    def blank(self):
        return torch.zeros(1, 2, 4), torch.zeros(1, 2, 4)

    def forward(self, words):
        states, self.hidden = self.lstm(words, self.hidden)
        return self.out(states[:, -1])


def train(model, reviews):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.3)
    for words, label in reviews:
        model.hidden = model.blank()
        loss = F.cross_entropy(model(words), label)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(loss.item())


data = TensorDataset(torch.randn(10, 5, 3), torch.randint(2, (10,)))
loader = DataLoader(data, batch_size=2, shuffle=True)
train(Sentiment(), loader)
