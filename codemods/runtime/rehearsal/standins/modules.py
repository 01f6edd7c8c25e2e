"""`nn.Module`, its containers, and layers that own one real parameter each."""

from __future__ import annotations

import functools
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ....torchspec import table
from ..stage import stage
from .operations import Bound, apply_weights, describe, perform, set_requires_grad
from .values import Kind, Value, operands, parameter, saving, unknown


def weight_of(thing: Value) -> Value:
    """The parameter that stands for all the weights of an unknown module."""
    owner: Value | None = thing
    is_frozen = False
    while owner is not None:
        if owner.weight is not None and (owner is thing or owner.lends_weight):
            return owner.weight
        is_frozen |= owner.is_frozen
        owner = owner.parent
    thing.weight = parameter(thing.name)
    thing.weight.tensor.requires_grad_(not is_frozen)
    return thing.weight


def weights_within(thing: Value, depth: int = 4) -> list[Value]:
    """The weights that an unknown module and its parts have so far."""
    found = [] if thing.weight is None else [thing.weight]
    for member in thing.members.values() if depth else ():
        if isinstance(member, Module):
            found += Module.parameters(member)
        elif isinstance(member, Value):
            found += [member] if member.is_parameter else weights_within(member, depth - 1)
    return found


def parameters_of(thing: Any) -> list[Value]:
    if isinstance(thing, Module):
        return Module.parameters(thing)
    wrapped = [weights for inner in thing.wraps for weights in _wrapped_weights(inner)]
    own = weight_of(thing)
    thing.lends_weight = True
    return list(dict.fromkeys([own, *weights_within(thing), *wrapped]))


def _wrapped_weights(inner: Any) -> list[Value]:
    return Module.parameters(inner) if isinstance(inner, Module) else [inner]


def note_weights(weights: Iterable[Value]) -> None:
    """Remembers what the present call uses, for an optimizer that is said to own that call."""
    used = stage.weights_at.setdefault(stage.call_site, {})
    used.update((id(weight.tensor), weight.tensor) for weight in weights)


def run_layer(layer: Any, argument: Any) -> Any:
    """Whatever a container holds is a module, even if it is unknown."""
    if isinstance(layer, Value):
        layer.is_module = True
    return layer(argument)


class Module:
    """Keeps no registry: it finds its parts among its attributes, so it needs no `__init__`."""

    training = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if stage.call_site in stage.module_calls:
            note_weights(Module.parameters(self))
        if "_forward_hooks" in vars(self) or "_forward_pre_hooks" in vars(self):
            return stage.modelled("hooks", "forward_with_hooks")(self, self.forward, args, kwargs)
        return self.forward(*args, **kwargs)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """A class whose `forward` is out of sight acts as an unknown module."""
        vars(self).setdefault("_unseen", unknown(type(self).__name__))
        values = operands([*args, *kwargs.values()])
        return apply_weights(values, Module.parameters(self), Kind.UNKNOWN)

    def add_module(self, name: Any, part: Any, *_: Any, **__: Any) -> None:
        vars(self)[str(name)] = part

    register_module = register_parameter = register_buffer = add_module

    @property
    def _modules(self) -> dict[str, Any]:
        return dict(Module.named_children(self))

    def named_children(self) -> list[tuple[str, Any]]:
        return [(name, part) for name, part in vars(self).items() if isinstance(part, Module)]

    def children(self) -> list[Any]:
        return [part for _, part in self.named_children()]

    def named_modules(self, *_: Any, **__: Any) -> list[tuple[str, Any]]:
        found: list[tuple[str, Any]] = [("", self)]
        seen = {id(self)}
        for prefix, module in found:
            for name, part in Module.named_children(module):
                if id(part) not in seen:
                    seen.add(id(part))
                    found.append((f"{prefix}.{name}".lstrip("."), part))
        return found

    def modules(self) -> list[Any]:
        return [module for _, module in Module.named_modules(self)]

    def named_parameters(self, *_: Any, **__: Any) -> list[tuple[str, Value]]:
        found: dict[Value, str] = {}
        for prefix, module in Module.named_modules(self):
            for name, part in vars(module).items():
                if not isinstance(part, Value):
                    continue
                path = f"{prefix}.{name}".lstrip(".")
                if part.is_parameter:
                    found.setdefault(part, path)
                elif part.kind is Kind.UNKNOWN and not part.is_tracked and _may_hold(module, name):
                    for position, weights in enumerate(parameters_of(part)):
                        found.setdefault(weights, f"{path}.{position}.weight")
        return [(name, weights) for weights, name in found.items()]

    def parameters(self, *_: Any, **__: Any) -> list[Value]:
        return [weights for _, weights in Module.named_parameters(self)]

    def state_dict(self, *_: Any, **__: Any) -> dict[str, Value]:
        named = Module.named_parameters(self)
        return OrderedDict((name, value.alias(value.tensor.detach())) for name, value in named)

    def load_state_dict(self, *_: Any, **__: Any) -> Value:
        for weights in Module.parameters(self):
            weights.tensor.detach().add_(0)
            weights.changed()
        return unknown("load_state_dict()")

    def zero_grad(self, *_: Any, **__: Any) -> None:
        for weights in Module.parameters(self):
            weights.tensor.grad = None

    def requires_grad_(self, requires_grad: Any = True) -> Module:
        for weights in Module.parameters(self):
            set_requires_grad(weights, requires_grad)
        return self

    def train(self, mode: Any = True) -> Module:
        for module in Module.modules(self):
            vars(module)["training"] = mode
        return self

    def eval(self) -> Module:
        return Module.train(self, False)

    def apply(self, function: Callable[[Any], Any]) -> Module:
        for module in reversed(Module.modules(self)):
            function(module)
        return self

    def to(self, *_: Any, **__: Any) -> Module:
        return self

    cpu = cuda = float = double = half = bfloat16 = type = share_memory = to_empty = to


def _may_hold(module: Module, name: str) -> bool:
    """A layer's unknown attributes are its settings; a project's class may keep a network so."""
    return not isinstance(module, Layer) or type(module).__module__ != __name__


class ModuleList(Module):
    def __init__(self, modules: Any = ()) -> None:
        self.extend(() if modules is None else modules)

    def _parts(self) -> list[Any]:
        return [vars(self)[name] for name in vars(self).get("_order", ())]

    def add_module(self, name: Any, part: Any, *_: Any, **__: Any) -> None:
        order = vars(self).setdefault("_order", [])
        if str(name) not in order:
            order.append(str(name))
        vars(self)[str(name)] = part

    def named_children(self) -> list[tuple[str, Any]]:
        return [(name, vars(self)[name]) for name in vars(self).get("_order", ())]

    def append(self, module: Any) -> ModuleList:
        self.add_module(len(self), module)
        return self

    def extend(self, modules: Iterable[Any]) -> ModuleList:
        for module in modules:
            self.append(module)
        return self

    __iadd__ = extend

    def __len__(self) -> int:
        return len(vars(self).get("_order", ()))

    def __iter__(self) -> Iterator[Any]:
        return iter(self._parts())

    def __getitem__(self, key: Any) -> Any:
        parts = self._parts()
        return Sequential(*parts[key]) if isinstance(key, slice) else parts[key]

    def __setitem__(self, key: int, module: Any) -> None:
        self.add_module(vars(self)["_order"][key], module)


class Sequential(ModuleList):
    def __init__(self, *layers: Any) -> None:
        if len(layers) == 1 and isinstance(layers[0], dict):
            for name, layer in layers[0].items():
                self.add_module(name, layer)
        else:
            self.extend(layers)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        value = args[0] if args else kwargs["input"]
        for layer in self._parts():
            value = run_layer(layer, value)
        return value


class ModuleDict(ModuleList):
    def __init__(self, modules: Any = ()) -> None:
        self.update(modules)

    def update(self, modules: Any) -> None:
        for name, module in ({} if isinstance(modules, Value) else dict(modules or {})).items():
            self.add_module(name, module)

    def items(self) -> list[tuple[str, Any]]:
        return self.named_children()

    def keys(self) -> list[str]:
        return list(self)

    def values(self) -> list[Any]:
        return self._parts()

    def __iter__(self) -> Iterator[Any]:
        yield from vars(self).get("_order", ())

    def __getitem__(self, key: Any) -> Any:
        return vars(self)[str(key)]

    def __setitem__(self, key: Any, module: Any) -> None:
        self.add_module(key, module)


class Layer(Module):
    """The base of the classes in `torch.nn`. A subclass's `_name` is its row in the table."""

    _name = ""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        row = table.layer(self._name) or table.UNLISTED
        settings = row.constructor.bind(args, kwargs)
        vars(self).update((name, value) for name, value in settings if name in row.options)
        if table.layer_facts(self._name, _settings(self), describe).weights:
            self.weight = parameter(f"a {self._name} layer")

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if self._name == "Identity":
            return args[0]
        bound = (table.layer(self._name) or table.UNLISTED).signature.bind(args, kwargs)
        facts = table.layer_facts(self._name, [*_settings(self), *bound], describe)
        weights = operands([vars(self).get("weight")]) if facts.weights else []
        return perform(facts, bound, Kind.TENSOR, weights)


def _settings(layer: Layer) -> Bound:
    return list(vars(layer).items())


@functools.cache
def layer_class(name: str) -> type[Layer]:
    return type(name, (Layer,), {"_name": name, "__module__": __name__})


class Function:
    """A custom `autograd.Function`, whose own `forward` and `backward` would need real shapes."""

    @classmethod
    def apply(cls, *args: Any) -> Value:
        return saving(operands(args), Kind.UNKNOWN)
