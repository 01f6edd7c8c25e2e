"""The layers of `torch.nn`. A call's arguments are its constructor's and its `forward`'s."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from functools import partial
from itertools import islice, product
from typing import Any

import torch
from torch import nn
from torch.testing._internal.common_modules import module_db

from .subjects import Arguments, Parameters, Ready, Subject, floats, python_parameters

# They only hold other modules, or are bases.
_NO_LAYERS = frozenset(
    """Module Container Sequential ModuleList ModuleDict ParameterList ParameterDict DataParallel
    RNNBase RNNCellBase""".split()
)
_MOST_SAMPLES = 30


def layers() -> Iterator[Subject]:
    for name, cls in vars(nn).items():
        if inspect.isclass(cls) and issubclass(cls, nn.Module) and name not in _NO_LAYERS:
            made = _constructor(cls)
            called = python_parameters(cls.forward, skip=1)
            # `PoissonNLLLoss` has a setting of the same name.
            called = called._replace(text=called.text.replace("log_input", "input"))
            yield Subject(
                f"torch.nn.{name}",
                called._replace(flags=called.flags | {"training"}),
                partial(_prepare, cls, made, called),
                [partial(_own_calls, cls, made, called)],
                partial(_guessed_calls, cls, made, called),
                constructor=made,
            )


def _constructor(cls: type[nn.Module]) -> Parameters:
    if not issubclass(cls, nn.RNNBase):
        return python_parameters(cls.__init__, skip=1)
    # These take `*args`, and hand them on after a mode.
    found = python_parameters(nn.RNNBase.__init__, skip=2)
    extra = " nonlinearity" if cls is nn.RNN else ""
    return found._replace(text=found.text.replace("num_layers", f"num_layers{extra}"))


def _prepare(cls: type[nn.Module], made: Parameters, called: Parameters, given: Arguments) -> Ready:
    layer: Any = made.call(cls, given).train(given.get("training", True))
    if issubclass(cls, nn.modules.lazy.LazyModuleMixin):
        called.call(layer, given)
    return Ready(partial(called.call, layer), list(layer.parameters()))


def _own_calls(cls: type[nn.Module], made: Parameters, called: Parameters) -> Iterator[Arguments]:
    for info in module_db:
        if info.module_cls is cls:
            samples = info.module_inputs_func(info, "cpu", torch.float32, False, training=True)
            for sample in islice(samples, _MOST_SAMPLES):
                built, run = sample.constructor_input, sample.forward_input
                settings = made.named(built.args, built.kwargs)
                # The analysis does not follow a tensor that a layer was built with.
                settings = {k: v for k, v in settings.items() if not torch.is_tensor(v)}
                yield settings | called.named(run.args, run.kwargs)


def _guessed_calls(
    cls: type[nn.Module], made: Parameters, called: Parameters
) -> Iterator[Arguments]:
    def required(function: Any) -> int:
        parameters = list(inspect.signature(function).parameters.values())[1:]
        return sum(p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters)

    x, index = floats(4, 4), torch.arange(4)
    count = required(cls.__init__)
    settings: list[tuple[Any, ...]] = [(2,) * count, (4,) * count, (2,), (1, (2, 2)), (4, 4, [2])]
    settings += [((3, 3), 2), (nn.TransformerDecoderLayer(4, 2, 4), 1)]
    inputs: list[tuple[Any, ...]] = [(index[None],), (x, index), (x[0], x[1], x[2])]
    for shape in ((4,) * rank for rank in (3, 4, 5, 2)):
        inputs += [tuple(floats(*shape) - 0.5 for _ in range(required(cls.forward)))]
        inputs += [(floats(*shape), torch.zeros(shape, dtype=torch.long))]
    for setting, given in product(settings, [*inputs[3:], *inputs[:3]]):
        yield made.named(setting, {}) | called.named(given, {})
