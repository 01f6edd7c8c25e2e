"""Each model, run as plain Python, does what the real library does with the same small program."""

import logging
from functools import partial

import pytest
import torch
from gradmend.torchspec.models import amp, checkpointing, launchers
from gradmend.torchspec.models import lightning as lightning_model
from torch import nn

pytestmark = [pytest.mark.xdist_group("libraries"), pytest.mark.filterwarnings("ignore")]

HOOKS = """setup on_fit_start on_train_start on_train_epoch_start on_train_batch_start
    on_before_zero_grad on_before_backward on_after_backward on_before_optimizer_step
    on_train_batch_end on_train_epoch_end on_train_end on_fit_end on_validation_start
    on_validation_epoch_start on_validation_batch_start on_validation_batch_end
    on_validation_epoch_end on_validation_end""".split()


def agree(program, real, model):
    """`program` takes a library and returns what it saw, which must be something."""
    seen = []
    for library in (real, model):
        torch.manual_seed(0)
        seen.append(described(program(library)))
    assert seen[0] and seen[1] == seen[0]


def described(thing):
    """Of a tensor: its numbers, and whether it is attached."""
    if isinstance(thing, torch.Tensor):
        return thing.detach().double().round(decimals=4).tolist(), thing.requires_grad
    if isinstance(thing, dict):
        return {key: described(value) for key, value in thing.items()}
    if isinstance(thing, list | tuple):
        return [described(part) for part in thing]
    return thing if isinstance(thing, str | int | None) else "an object"


def state(network):
    return [(parameter, parameter.grad) for parameter in network.parameters()]


@pytest.fixture(scope="module")
def lightning():
    import lightning

    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    return lightning


def fit(library, callback_base, kind, folder):
    seen = []

    def spy(who, name):
        def hook(self, *args, **kwargs):
            grad_mode = torch.is_grad_enabled()
            seen.append((who, name, grad_mode, described([*args, *kwargs.values()])))

        return hook

    class Module(library.LightningModule):
        automatic_optimization = kind != "manual"

        def __init__(self):
            super().__init__()
            self.first, self.second = nn.Linear(2, 2), nn.Linear(2, 1)

        def configure_optimizers(self):
            if kind == "manual":
                return [torch.optim.SGD(part.parameters(), 0.1) for part in self.children()], []
            if kind == "closure":
                return torch.optim.LBFGS(self.parameters(), 0.1, max_iter=2)
            return {"optimizer": torch.optim.SGD(self.parameters(), 0.1)}

        def training_step(self, batch, batch_idx):
            if kind == "manual":
                return self.by_hand(batch)
            hidden = self.first(batch)
            loss = self.second(hidden).square().mean()
            self.log("loss", loss)
            seen.append((self.global_step, self.second.training))
            outputs = {"tensor": loss, "closure": loss, "nothing": None}
            return outputs.get(kind, {"loss": loss, "hidden": hidden})

        def by_hand(self, batch):
            for optimizer in self.optimizers():
                with self.toggled_optimizer(optimizer):
                    hidden = self.first(batch)
                    loss = self.second(hidden).square().mean()
                    optimizer.zero_grad()
                    self.manual_backward(loss)
                    optimizer.step()
                    seen.append([parameter.requires_grad for parameter in self.parameters()])
            return {"loss": loss, "hidden": self.first(batch)}

        def validation_step(self, batch, batch_idx):
            seen.append(self.second.training)
            return self.first(batch)

    # Under manual optimisation the model hands out the optimizers bare, and misses their steps.
    names = [n for n in HOOKS if (kind, n) != ("manual", "on_before_optimizer_step")]
    module = type("Spied", (Module,), {name: spy("module", name) for name in names})()
    callback = type("Spy", (callback_base,), {name: spy("callback", name) for name in names})()
    trainer = library.Trainer(
        callbacks=[callback],
        max_epochs=1,
        accelerator="cpu",
        default_root_dir=folder,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    loader = partial(torch.utils.data.DataLoader, batch_size=2)
    trainer.fit(module, loader(torch.randn(6, 2)), loader(torch.randn(4, 2)))
    return seen, list(module.parameters())


@pytest.mark.parametrize("kind", ["tensor", "dict", "nothing", "closure", "manual"])
def test_lightning_calls_the_same_hooks_with_the_same_values(lightning, kind, tmp_path):
    program = partial(fit, callback_base=lightning.Callback, kind=kind, folder=tmp_path)
    agree(program, lightning, lightning_model)


def test_accelerate():
    import accelerate

    def program(library):
        accelerator, network = library.Accelerator(cpu=True), nn.Linear(2, 1)
        network, optimizer = accelerator.prepare(network, torch.optim.SGD(network.parameters(), 1))
        outputs = network(torch.randn(3, 2))
        gathers = (accelerator.gather, accelerator.gather_for_metrics, accelerator.reduce)
        gathered = [gather(outputs) for gather in gathers]
        accelerator.backward(gathered[0].sum(), retain_graph=True)
        accelerator.backward(outputs.sum())
        accelerator.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        return gathered, state(accelerator.unwrap_model(network))

    agree(program, accelerate, launchers)


def test_fabric(lightning):
    def train(fabric):
        network = nn.Linear(2, 1)
        network, optimizer = fabric.setup(network, torch.optim.SGD(network.parameters(), 1))
        outputs = network(fabric.to_device(torch.randn(3, 2)))
        fabric.backward(outputs.sum())
        optimizer.step()
        return fabric.all_gather(outputs), fabric.all_reduce(outputs), state(network)

    agree(lambda library: library.Fabric(accelerator="cpu").launch(train), lightning, launchers)


def test_grad_scaler():
    def program(library):
        scaler, network = library.GradScaler("cpu", init_scale=64), nn.Linear(2, 1)
        scaler.scale(network(torch.randn(3, 2)).sum()).backward()
        scaler.step(torch.optim.SGD(network.parameters(), 1))
        return state(network)

    agree(program, torch.amp, amp)


def test_checkpoint_hands_on_keywords():
    def program(library):
        first, second = nn.Linear(2, 2), nn.Bilinear(2, 2, 1)
        other = first(torch.randn(3, 2))
        library.checkpoint(second, other, input2=other, use_reentrant=False).sum().backward()
        return state(first), state(second)

    agree(program, torch.utils.checkpoint, checkpointing)
