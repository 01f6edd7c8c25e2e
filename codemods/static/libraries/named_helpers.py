"""Helpers from outside the project that change what they are handed, known by their names alone.

Taking them at their word can only hide a fault, and ignoring them would report one.
"""

from __future__ import annotations

from ..abstract_values import Instance, Keywords, Map, Opaque, Seq, Value, opaques_in, unknown
from ..guess import names
from ..machine import Machine
from . import collections, module_tree, networks


def apply(m: Machine, name: str, args: list[Value], kwargs: Keywords) -> None:
    if not args:
        return
    if m.by_name(names.RESET, name):
        for owner in module_tree.modules_in(args[0]):
            _forget_graphs(m, owner)
    elif not _is_network(args[0]):
        return
    elif m.by_name(names.FREEZE, name):
        networks.freeze(m, args[0], False)
    elif m.by_name(names.UNFREEZE, name):
        networks.freeze(m, args[0], True)
    elif m.by_name(names.SET_REQUIRES_GRAD, name):
        flags = [flag for flag in (*args[1:], *kwargs.values()) if isinstance(flag, bool)]
        networks.freeze(m, args[0], bool(flags) and all(flags))


def _is_network(value: Value) -> bool:
    if module_tree.is_module(value):
        return True
    return type(value) is Opaque and value.cell.is_network


def _forget_graphs(m: Machine, owner: Value) -> None:
    if type(owner) is not Instance:
        return
    for name, value in list(owner.attributes.items()):
        if any(one.cell.node and not one.cell.leaf for one in opaques_in(value)):
            if isinstance(value, (Seq, Map)):
                collections.clear(value)
            m.set_attribute(owner, name, unknown(name))
