"""The tree of a network: its modules, their parameters and names, and copies of it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ...autograd.trace import Weights
from ..machine import is_trainable
from ..values import MISSING, Cell, Instance, Map, Opaque, Seq, Value, pair, tensor, unknown
from . import tensors


def is_module(value: Value) -> bool:
    return type(value) is Instance and value.base.startswith("torch.nn.")


def is_apparatus(value: Value) -> bool:
    """A layer, parameter or optimizer, as opposed to data."""
    if type(value) is Seq:
        return any(map(is_apparatus, value.items[:2]))
    if type(value) is Opaque:
        return bool(value.cell.leaf or value.cell.weights)
    return type(value) is Instance and value.base.startswith("torch.")


def weights_of(cell: Cell) -> Weights:
    """What an unknown thing holds, should it turn out to be a module."""
    if cell.weights is None:
        owner = weights_of(cell.owner) if cell.owner is not None else None
        cell.weights = Weights(cell.name, certain=False, owner=owner, unseen=True)
        cell.weights.callable_object = cell.held
    return cell.weights


def as_module(value: Value) -> Value:
    """It has been used as only a module can be."""
    if type(value) is Opaque and not (value.cell.tensor or value.cell.leaf):
        weights_of(value.cell).certain = True
        value.cell.node = None
    return value


def children(value: Value) -> list[tuple[str, Value]]:
    if type(value) is not Instance:
        return []
    found = list(value.attributes.items())
    if type(value.native) is Seq:
        found += [(str(index), item) for index, item in enumerate(value.native.items)]
    elif type(value.native) is Map:
        found += value.native.entries.values()
    return found


def may_be_module(value: Value) -> bool:
    if type(value) is Opaque:
        cell = value.cell
        return (
            not (cell.tensor or cell.number or cell.plain or cell.optimizer)
            and cell.hint is MISSING
        )
    return is_module(value) or (type(value) is Instance and value.base == "?")


def modules_in(module: Value, seen: set[int] | None = None) -> Iterator[Value]:
    seen = set() if seen is None else seen
    if id(module) not in seen:
        seen.add(id(module))
        yield module
        for _, child in children(module):
            if may_be_module(child):
                yield from modules_in(child, seen)


def _parameter(weights: Weights) -> Opaque:
    result = tensor()
    result.cell.leaf = weights
    return result


def parameters_of(module: Value) -> list[Opaque]:
    """One tensor for each layer, standing for all of that layer's."""
    found = []
    for part in modules_in(module):
        if type(part) is Opaque:
            found.append(part.derive("parameters", partial(_parameter, weights_of(part.cell))))
            continue
        if type(part.native) is Weights:
            found.append(own_parameter(part))
        found += [c for _, c in children(part) if type(c) is Opaque and c.cell.is_parameter]
    return found


def own_parameter(layer: Instance) -> Opaque:
    if "weight" not in layer.guessed:
        layer.guessed["weight"] = _parameter(layer.native)
    return layer.guessed["weight"]  # type: ignore[no-any-return]


def slice_of_parameters(parameters: list[Value], wanted: slice) -> list[Value]:
    """A real list has a weight and a bias for each layer, where this one has one tensor."""

    def is_layer(one: Value) -> bool:
        return (
            type(one) is Opaque
            and bool(one.cell.leaf and one.cell.leaf.listed)
            and not one.cell.is_parameter
        )

    real = [one for one in parameters for _ in range(1 + is_layer(one))]
    return list({id(one): one for one in real[wanted]}.values())


def all_weights(module: Value) -> list[Weights]:
    return [p.cell.leaf for p in parameters_of(module) if p.cell.leaf is not None]


def _qualified_names(module: Value, prefix: str, names: dict[int, str]) -> dict[int, str]:
    """Of the modules and parameters whose place is certain, by their ids."""
    if is_module(module) and id(module) not in names:
        names[id(module)] = prefix.rstrip(".")
        if type(module.native) is Weights:
            names[id(own_parameter(module))] = f"{prefix}weight"
        if not getattr(module.native, "open", False):
            for name, child in children(module):
                if type(child) is Opaque and child.cell.is_parameter:
                    names.setdefault(id(child), f"{prefix}{name}")
                elif isinstance(name, str):
                    _qualified_names(child, f"{prefix}{name}.", names)
    return names


def named(module: Value, values: list[Value]) -> Seq:
    """Pairs with each one's name. One that is unknown is the same in every listing."""
    names = _qualified_names(module, "", {})

    def name_of(value: Value) -> Value:
        if id(value) in names:
            return names[id(value)]
        if type(value) is Opaque:
            return value.derive("qualified name", tensors.fact)
        return value.guessed.setdefault("qualified name", tensors.fact())

    return Seq(pair(name_of(value), value) for value in values)


def direct_children(module: Value) -> list[Value]:
    if type(module) is Opaque:
        return [as_module(module.derive("child", lambda: _child(module)))]
    return [child for _, child in children(module) if is_module(child)]


def _child(module: Opaque) -> Opaque:
    child = unknown()
    child.cell.owner = module.cell
    return child


def deep_copy(value: Value, copies: dict[int, Value], originals: list[Opaque]) -> Value:
    """As `copy.deepcopy`: the same structure, with weights of its own.

    The tensors that it copies are added to `originals`.
    """
    kind = type(value)
    key = id(value.cell if kind is Opaque else value)
    if key in copies:
        return copies[key]
    copy: Value = value
    if kind is Weights:
        copy = Weights("", value.certain, trainable=is_trainable(value), in_eval=value.in_eval)
        copy.callable_object = copy.unseen = value.unseen
        copy.is_parameter = value.is_parameter
    elif kind is Opaque:
        originals.append(value)
        copy = unknown(hint=value.cell.hint)
        for fact in ("tensor", "number", "plain", "is_parameter"):
            setattr(copy.cell, fact, getattr(value.cell, fact))
        copy.cell.leaf = deep_copy(value.cell.leaf, copies, originals)
        copy.cell.weights = deep_copy(value.cell.weights, copies, originals)
    elif kind is Seq:
        copy = copies[key] = Seq((), value.kind, value.open)
        copy.items, copy.fields = (
            [deep_copy(item, copies, originals) for item in value.items],
            value.fields,
        )
    elif kind is Map:
        copy = copies[key] = Map(is_open=value.open)
        copy.entries = {
            k: (name, deep_copy(v, copies, originals)) for k, (name, v) in value.entries.items()
        }
    elif kind is Instance:
        copy = copies[key] = Instance(value.cls, value.base)
        copy.native = deep_copy(value.native, copies, originals)
        copy.attributes = {
            name: deep_copy(part, copies, originals) for name, part in value.attributes.items()
        }
    copies[key] = copy
    return copy
