"""What an object has from a base class in a library."""

from __future__ import annotations

import ast

from ...autograd.trace import Op, Optimizer
from ..abstract_values import (
    Class,
    Instance,
    Keywords,
    Map,
    Native,
    Opaque,
    Seq,
    Value,
    defines,
    unknown,
)
from ..ast_facts import called_name, called_names
from ..cells import MISSING, Missing
from ..guess import names
from ..machine import Machine
from . import (
    collections,
    distributions,
    module_tree,
    networks,
    optimization,
    pytorch,
    reflection,
    storages,
    tensors,
    unseen_parts,
)

_LISTS = ("builtins.list", "collections.deque", "collections.UserList")
_DICTS = ("builtins.dict", "collections.OrderedDict", "collections.UserDict")


def prepare(instance: Instance) -> None:
    if instance.base == "?" and defines(instance, "forward"):
        instance.base = "torch.nn.Module"
    if instance.base in _LISTS:
        instance.native = Seq()
    elif instance.base in _DICTS:
        instance.native = Map()
    pytorch.prepare(instance)


def initialise(m: Machine, instance: Instance, args: list[Value], kwargs: Keywords) -> None:
    if instance.base in _DICTS and type(instance.native) is Map:
        for source in (*args[:1], Map(kwargs.items())):
            collections.update(m, instance.native, source)
    else:
        pytorch.initialise(m, instance, args, kwargs)


def attribute(m: Machine, instance: Instance, name: str) -> Value | Missing:
    if name == "__init__":
        return Native(lambda args, kwargs: initialise(m, instance, args, kwargs))
    if name == "__setattr__":
        return Native(lambda args, kwargs: reflection.set_plainly(m, [instance, *args], kwargs))
    if name == "__dict__" or (name == "_buffers" and module_tree.is_module(instance)):
        view = Instance(None, "attributes")
        view.attributes = instance.attributes
        return view
    if instance.base == "attributes" and name == "update":
        return Native(lambda args, kwargs: _update(m, instance, args, kwargs))
    if instance.base == "attributes" and name in ("keys", "values", "items"):
        return collections.method(m, Map(instance.attributes.items()), name)
    if instance.base == "attributes" and name in ("pop", "get"):
        return Native(lambda args, kwargs: _entry(instance, name, *args[:2]))
    if module_tree.is_module(instance) or (instance.base == "?" and name in ("parameters", "to")):
        return networks.attribute(m, instance, name)
    if type(instance.native) is Optimizer:
        return optimization.optimizer_attribute(m, instance, instance.native, name)
    if instance.base.startswith("torch.distributions."):
        return distributions.attribute(m, instance.contents, name, instance.base)
    if type(instance.native) is Map and instance.native.get(name) is not MISSING:
        return instance.native.get(name)
    if isinstance(instance.native, (Seq, Map)):
        return collections.method(m, instance.native, name)
    return MISSING


def _update(m: Machine, view: Instance, args: list[Value], kwargs: Keywords) -> None:
    given = Map(kwargs.items())
    for source in args[:1]:
        collections.update(m, given, source)
    view.attributes.update((k, v) for k, v in given.entries.values() if isinstance(k, str))


def _entry(view: Instance, method: str, key: Value = None, default: Value = None) -> Value:
    if not isinstance(key, str):
        return unknown()
    return (view.attributes.pop if method == "pop" else view.attributes.get)(key, default)


def class_attribute(m: Machine, cls: Class, name: str) -> Value:
    if name == "apply" and cls.base.startswith("torch.autograd."):
        return Native(lambda args, kwargs: _custom_function(m, cls, args))
    if m.by_name(names.LOADER, name):
        return Native(lambda args, kwargs: m.call(cls, [], {"**": unknown()}))
    return unknown(name)


def _custom_function(m: Machine, cls: Class, args: list[Value]) -> Value:
    result = unseen_parts.fresh(m)
    op: Op = "unknown" if "mark_non_differentiable" in called_names(cls.node.body) else "compute"
    result.cell.node = m.operation(op, tensors.operands_of(args), "function")
    if result.cell.node is not None and (saved := _saved_arguments(cls, args)):
        result.cell.node.saves = True
        storages.save(result.cell.node, saved)
    return type(result)(result.cell)


def _saved_arguments(cls: Class, args: list[Value]) -> list[Opaque]:
    """Those that its `forward` hands to `save_for_backward` as they came."""
    for method in cls.node.body:
        if isinstance(method, ast.FunctionDef) and method.name == "forward":
            nodes = list(ast.walk(method))
            calls = (n for n in nodes if isinstance(n, ast.Call))
            saved = (
                a for call in calls if called_name(call) == "save_for_backward" for a in call.args
            )
            rebound = {n.id for n in nodes if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}
            names = {argument.id for argument in saved if isinstance(argument, ast.Name)} - rebound
            given = zip(method.args.args[1:], args, strict=False)
            return [value for name, value in given if name.arg in names and type(value) is Opaque]
    return []


def quiet_method(m: Machine) -> Native:
    """A method of a progress bar or an iterator."""

    def run(args: list[Value], kwargs: Keywords) -> Value:
        tensors.show(m, tensors.operands_of(args, kwargs))
        return unknown()

    return Native(run)
