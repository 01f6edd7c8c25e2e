"""From the dotted name of something in a library to the table that knows it."""

from __future__ import annotations

import builtins as python_builtins
import sys

from ..machine import Machine
from ..values import MISSING, External, Instance, Keywords, Value, unknown
from . import anatomy, builtins, lightning, pytorch, standard, tensors, unknowns, wrappers

# Libraries that take no tensor's graph and give none.
_PLAIN = frozenset(sys.stdlib_module_names) | frozenset(
    """numpy scipy sklearn pandas matplotlib seaborn PIL cv2 skimage imageio yaml tqdm wandb
    tensorboardX mlflow loguru rich h5py tyro fire librosa nltk""".split()
)
_MODELLED = frozenset({"torch", "torchvision", "lightning", "einops", "apex"})
_LIGHTNING = ("pytorch_lightning", "lightning.pytorch")
_MODULE_FACTORIES = "torchvision.models."
# What these return may be anything, a network included.
_OPEN_RESULTS = (
    "pickle.",
    "importlib.",
    "builtins.eval",
    "builtins.globals",
    "builtins.locals",
    "builtins.__import__",
    "json.load",
    "yaml.",
    "queue.",
)
# What these names mean in pasted code that has lost its imports.
_CUSTOMARY = {
    "torch": "torch",
    "nn": "torch.nn",
    "F": "torch.nn.functional",
    "optim": "torch.optim",
    "autograd": "torch.autograd",
    "Variable": "torch.autograd.Variable",
    "DataLoader": "torch.utils.data.DataLoader",
    "Categorical": "torch.distributions.Categorical",
    "np": "numpy",
    "plt": "matplotlib.pyplot",
    "tqdm": "tqdm.tqdm",
    "pl": "lightning",
    "xrange": "builtins.range",
    **{name: name for name in ("math", "os", "time", "timeit", "random", "copy", "itertools")},
}


def module(name: str) -> Value:
    for prefix in _LIGHTNING:
        if name.startswith(prefix):
            name = "lightning" + name.removeprefix(prefix)
    root = name.partition(".")[0]
    if root in _PLAIN or root in _MODELLED:
        return External(name)
    return unknowns.imported(name.lstrip("."))


def member(owner: str, name: str) -> Value:
    if owner.startswith("lightning") and name in ("LightningModule", "Trainer", "pytorch"):
        return External("lightning" if name == "pytorch" else f"lightning.{name}")
    if owner.startswith("tqdm") and name in ("tqdm", "trange", "tqdm_notebook"):
        return External("tqdm.trange" if name == "trange" else "tqdm.tqdm")
    if name == "__name__":
        return owner.rpartition(".")[2]
    if (owner, name) == ("typing", "TYPE_CHECKING"):
        return False
    if owner.startswith("torch.nn.modules"):
        owner = "torch.nn"
    return External(f"{owner}.{name}")


def builtin(name: str) -> Value:
    return External(f"builtins.{name}") if hasattr(python_builtins, name) else MISSING


def customary(name: str) -> Value:
    return External(_CUSTOMARY[name]) if name in _CUSTOMARY else MISSING


def exports(module_name: str, name: str) -> bool:
    """Whether `from module import *` is known to bring this name."""
    if module_name in ("torch.nn", "torch.optim", "torch.distributions"):
        return name[0].isupper() and not name.isupper()
    return (
        f"{module_name}.{name}" in standard.FUNCTIONS or f"{module_name}.{name}" in standard.UNARY
    )


def call(m: Machine, name: str, args: list[Value], kwargs: Keywords) -> Value:
    root, _, rest = name.partition(".")
    if root == "torch":
        if name.endswith(".__init__") and args and type(args[0]) is Instance:
            return pytorch.initialise(m, args[0], args[1:], kwargs)
        return pytorch.call(m, name, args, kwargs) if rest else unknown()
    unary, functions, key = (
        (builtins.UNARY, builtins.FUNCTIONS, rest)
        if root == "builtins"
        else (standard.UNARY, standard.FUNCTIONS, name)
    )
    handler = functions.get(key) or (unary.get(key) if args else None)
    if handler is not None:
        return handler(m, args, kwargs)
    if root == "builtins" and rest in ("float", "int") and not args:
        return 0
    if root in _PLAIN:
        return (
            unknown() if name.startswith(_OPEN_RESULTS) else standard.foreign(m, name, args, kwargs)
        )
    return _call_companion(m, name, args, kwargs)


def _call_companion(m: Machine, name: str, args: list[Value], kwargs: Keywords) -> Value:
    last = name.rpartition(".")[2]
    if name == "lightning.Trainer":
        return lightning.trainer(m, args, kwargs)
    if name.startswith(_MODULE_FACTORIES):
        return anatomy.as_module(unknown())
    if name.startswith("einops.") and last in ("rearrange", "repeat", "reduce", "einsum"):
        return tensors.apply(m, "einsum" if last == "einsum" else "clone", args, {})
    if name == "apex.amp.initialize":
        return wrappers.each(m, args, kwargs)
    if last in wrappers.METHODS:
        return wrappers.METHODS[last](m, args, kwargs)
    if name.startswith(("torchvision.utils.", "torchvision.datasets.")):
        tensors.show(m, tensors.operands_of(args, kwargs))
        return unknown()
    return unknowns.call(m, module(f".{name}"), args, kwargs)
