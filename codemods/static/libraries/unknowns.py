"""Things whose code is out of sight. Bindings say what they are, then use, and names last."""

from __future__ import annotations

import itertools

from ...autograd.trace import Optimizer, Weights
from ...torchspec.table import CONVERSIONS
from ..cells import MISSING, Cell, Unseen
from ..guess import names
from ..guess.callees import UnseenWeights
from ..machine import Machine, is_trainable
from ..syntax import dotted
from ..values import (
    Bound,
    Function,
    Instance,
    Items,
    Keywords,
    Native,
    Opaque,
    Seq,
    Value,
    argument,
    is_constant,
    opaques_in,
    pair,
    unknown,
)
from . import (
    anatomy,
    distributions,
    helpers,
    networks,
    operations,
    storages,
    tensors,
    text,
    training,
    wrappers,
)


def fresh(m: Machine) -> Opaque:
    value = unknown()
    value.cell.born = m.writer.tick()
    return value


def imported(name: str) -> Opaque:
    """A function or module that is not followed, as opposed to an object that the program holds."""
    value = unknown(name)
    value.cell.unseen = Unseen(is_imported=True)
    return value


def attribute(m: Machine, owner: Opaque, name: str) -> Value:
    cell = owner.cell
    key = "." + name
    if cell.derived and key in cell.derived and name != "grad":
        return (
            cell.derived[key]
            if cell.node is None or not cell.node.sure
            else part(m, owner, key, name)
        )
    if cell.kind in ("plain", "number"):
        if cell.kind == "number" and tensors.is_tensor_attribute(name) and cell.node is not None:
            m.mistake(f"{name} of a number")
        return owner.derive(key, lambda: _plain(owner))
    if name == "backward":
        return Native(lambda args, kwargs: _backward(m, owner, args, kwargs))
    if name == "retain_grad":
        return Native(lambda args, kwargs: tensors.probe(owner))
    if not cell.is_network and (not cell.unseen.is_imported or cell.kind == "tensor"):
        found = tensors.attribute(m, owner, name)
        if found is not MISSING:
            return found
        if cell.kind == "tensor" or cell.leaf or _is_tensor_method(owner, name):
            if name == "new_tensor":
                return Native(lambda args, kwargs: tensors.construct(m, name, args, kwargs))
            path = f"torch.Tensor.{name}"
            return Native(lambda args, kwargs: operations.apply(m, path, [owner, *args], kwargs))
    return _member(m, owner, name)


def _plain(source: Opaque) -> Opaque:
    result = tensors.fact()
    result.cell.node = source.cell.node
    return Opaque(result.cell)


def _is_tensor_method(owner: Opaque, name: str) -> bool:
    if not tensors.is_tensor_attribute(name) or name == "requires_grad_":
        return False
    if owner.cell.node is None:
        return name not in tensors.AMBIGUOUS
    return owner.cell.node.sure or name not in ("log", "add", "split", "sort")


def _member(m: Machine, owner: Opaque, name: str) -> Value:
    cell = owner.cell
    if not cell.unseen.is_imported:
        found = networks.attribute(m, owner, name)
        if found is not MISSING:
            return found
    if name in CONVERSIONS or name in ("share_memory", "apply"):
        if not cell.unseen.is_imported:
            return Native(lambda args, kwargs: owner)
    elif name in ("forward", "__call__") or (name == "module" and cell.unseen.weights):
        return anatomy.as_module(owner) if name == "forward" else owner
    elif name in _METHODS:
        return Native(lambda args, kwargs: _METHODS[name](m, owner, args, kwargs))
    elif name in wrappers.METHODS:
        return Native(lambda args, kwargs: wrappers.METHODS[name](m, args, kwargs))
    elif name in ("items", "values") and cell.node is not None:
        return Native(lambda args, kwargs: _entries(m, owner, name))
    elif (
        name in ("weight", "bias")
        and cell.unseen.owner is not None
        and _is_module(cell.unseen.owner)
    ):
        return anatomy.parameters_of(anatomy.as_module(owner))[0]
    elif name in ("state_dict", "load_state_dict") and not cell.unseen.is_imported:
        m.writer.at_end.append(lambda: _recognise_if_called(m, owner))
    if cell.node is not None and name in distributions.METHODS:
        found = distributions.attribute(m, owner, name)
        if found is not MISSING:
            return found
    if cell.node is not None and cell.node.sure:
        return part(m, owner, "." + name, name)
    return owner.derive("." + name, lambda: _child(owner, name))


def _recognise_if_called(m: Machine, owner: Opaque) -> None:
    """Optimizers and schedulers have a state dict too, but only a module is called."""
    weights = owner.cell.unseen.weights
    if weights and not weights.certain:
        weights.certain = any(weights in node.weights[:1] for node in m.writer.trace.nodes)


def _is_module(cell: Cell | None) -> bool:
    while cell is not None and not cell.is_network:
        cell = cell.unseen.owner
    return cell is not None


def _child(owner: Opaque, name: str) -> Opaque:
    child = unknown(f"{owner.cell.name}.{name}" if owner.cell.name else name)
    child.cell.unseen = Unseen(owner.cell, owner.cell.unseen.is_imported)
    child.cell.born = owner.cell.born
    if owner.cell.node is not None:
        child.cell.node = owner.node
    return Opaque(child.cell)


def set_attribute(m: Machine, owner: Opaque, name: str, value: Value) -> None:
    cell = owner.cell
    if name == "requires_grad" and not cell.is_network:
        if cell.leaf is None and cell.node and cell.node.sure:
            m.mistake("requires_grad set on a tensor that is no leaf")
        tensors.require_grad(m, owner, value)
    elif name == "data" and cell.leaf is not None:
        storages.update_by_hand(m, [cell.leaf], silent=True)
    elif name == "grad" and cell.leaf is not None and value is None:
        training.zero(m, Optimizer("", [cell.leaf]), [], {})
    elif name not in ("grad", "data"):
        owner.store("." + name, value)


def part(m: Machine, owner: Opaque, key: object, index: Value) -> Value:
    """An item or a field of something that may be a tensor, a tuple or a record."""
    cell = owner.cell
    if cell.kind == "plain":
        return owner.derive(key, lambda: _plain(owner))
    if cell.node is None:
        return owner.derive(
            key, lambda: _child(owner, str(index) if is_constant(index) else "item")
        )
    known = owner.derive(key, lambda: fresh(m))
    if type(known) is not Opaque or (
        known.cell.born <= cell.born or (known.cell.node and known.cell.node.form != "part")
    ):
        return known
    if isinstance(index, str):
        cell.node.origin.tensor = False
    if not known.cell.unseen.weights:
        known.cell.unseen = known.cell.unseen._replace(result=cell)
        known.cell.node = m.node("view", (owner.node,), form="part")  # type: ignore[arg-type]
        if isinstance(index, str) and m.by_name(names.NESTED_FIELD, index):
            known.cell.node.tensor, known.cell.kind = False, "nested"
    return Opaque(known.cell)


def unpack(m: Machine, value: Opaque, count: int) -> list[Value]:
    if value.cell.kind == "tensor":
        return list(tensors.rows(m, value, count).iterator)
    items = [_element(m, value, position) for position in range(count)]
    for later in items[1:]:
        # What follows a network's output is often its state, which may be a tuple.
        if type(later) is Opaque and later.cell.node is not None and later.cell.node.form == "part":
            later.cell.node.tensor = later.cell.node.tensor and later.cell.kind == "tensor"
            later.cell.node.trailing = True
    return items


def _element(m: Machine, value: Opaque, position: int) -> Value:
    if value.cell.node is None:
        return part(m, value, position, position)
    before = m.writer.clock
    item = part(m, value, position, position)
    if type(item) is Opaque and item.cell.node and item.cell.node.time > before:
        item.cell.node.whole = False
        value.cell.node.origin.tensor = False
    return item


def elements(m: Machine, value: Opaque) -> Items:
    cell = value.cell
    if cell.kind == "tensor":
        return tensors.rows(m, value)
    if _is_module(cell):
        return Items((_element(m, value, position) for position in range(2)), False, True)
    if cell.node is not None and cell.node.sure:
        return Items((_element(m, value, position) for position in itertools.count()), False, True)
    return Items((fresh(m) for _ in itertools.count()), long=True, open=True)


def _entries(m: Machine, owner: Opaque, name: str) -> Seq:
    values = [_element(m, owner, position) for position in range(2)]
    if name == "items":
        # What one call returns has the same keys each time.
        made = owner.cell.node.origin.span if owner.cell.node else None
        keys = m.heap.unknown_keys.setdefault(made, (tensors.fact(), tensors.fact()))
        values = list(map(pair, keys, values))
    return Seq(values)


def call(m: Machine, callee: Opaque, args: list[Value], kwargs: Keywords) -> Value:
    cell = callee.cell
    operands = tensors.operands_of(args, kwargs)
    if cell.kind == "plain":
        is_rewording = cell.node is None and args and all(isinstance(arg, str) for arg in args)
        return text.made_of(callee, *args) if is_rewording else _plain(callee)
    name = m.name_of(m.frame.site) or cell.name
    last = name.rpartition(".")[2]
    if _logs(m, name, operands):
        return unknown()
    if cell.unseen.is_imported:
        helpers.apply(m, last, args, kwargs)
    result = fresh(m)
    if cell.unseen.is_imported and m.by_name(names.NETWORK_FACTORY, name):
        return anatomy.as_module(result)
    _note_optimizer(m, result, args, kwargs)
    known = cell.is_network
    data = [o for o in operands if o.cell.belief.hint is MISSING and o.cell.kind != "plain"]
    if result.cell.unseen.optimizer or not (data or known):
        return result
    if cell.unseen.is_imported and m.by_name(names.CLASS, name):
        return result
    own = _callee_weights(m, callee, name, data)
    if own.certain:
        weights: tuple[Weights, ...] = (own,) * is_trainable(own)
        node = m.operation("module", operands, "function", True, weights)
    else:
        node = m.operation(
            "unknown", operands, "function", True, (own, *_handed_modules(args, kwargs))
        )
    if node is not None:
        if own.is_loss or own.keeps_graph:
            node.sure = node.op != "cut" and any(parent.sure for parent in node.parents)
        result.cell.node = node
    return Opaque(result.cell)


def _logs(m: Machine, name: str, operands: list[Opaque]) -> bool:
    """Takes the call for logging, if it is named so and nothing but a string comes of it."""
    if m.frame.site is not m.frame.unused and not name.endswith(".format"):
        return False
    if m.by_name(names.LOGGING_METHOD, name):
        tensors.show(m, operands)
    elif m.by_name(names.LOGGER, name):
        m.operation("cut", operands, "function")  # it may well need a tensor
    else:
        return False
    return True


def _callee_weights(m: Machine, callee: Opaque, name: str, data: list[Opaque]) -> UnseenWeights:
    cell = callee.cell
    own = anatomy.weights_of(cell)
    own.name = own.name if own.listed or (own.name and cell.unseen.owner is None) else name
    is_method = (
        cell.unseen.owner is not None
        and not _is_module(cell.unseen.owner)
        and not name.startswith("self.")
    )
    own.is_held_callable = not cell.unseen.is_imported and not is_method
    network = names.NETWORK_MEMBER if is_method else names.NETWORK
    if own.certain:
        pass  # by its use
    elif m.by_name(names.LOSS, name):
        own.is_loss = own.is_named_as_loss = True
    elif not cell.unseen.is_imported and m.by_name(network, name):
        own.certain = True
    elif m.by_name(names.SOLVER, name):
        own.keeps_graph = True
    elif _is_module(cell.unseen.owner) or (
        m.frame.stack and m.frame.stack[-1].kind == "forward" and name.startswith("self.")
    ):
        own.keeps_graph = (
            any(value.cell.node and value.cell.node.sure for value in data) or own.keeps_graph
        )
    if cell.unseen.owner is None:
        cell.node = None
    return own


def _handed_modules(args: list[Value], kwargs: Keywords) -> list[Weights]:
    """A helper that is handed a network may well run it."""
    found = []
    for value in (*args, *kwargs.values()):
        if anatomy.is_module(value):
            found += anatomy.all_weights(value)
        elif type(value) is Opaque and (value.cell.unseen.weights or value.cell.unseen.optimizer):
            found.append(anatomy.weights_of(value.cell))
    return [weights for weights in found if is_trainable(weights)]


def _note_optimizer(m: Machine, result: Opaque, args: list[Value], kwargs: Keywords) -> None:
    """What is built on a list of parameters is an optimizer, and what is built on one is not."""
    first = argument(args, kwargs, 0, "params", kwargs.get("optimizer"))
    if type(first) is Seq and first.items:
        listed = list(opaques_in(first))
        if listed and all(value.cell.leaf for value in listed) and len(args) <= 2:
            result.cell.unseen = Unseen(optimizer=training.make_optimizer(m, first))
    elif is_optimizer(m, first):
        result.cell.unseen = Unseen(wraps_optimizer=True)


def is_optimizer(m: Machine, value: Value) -> bool:
    if type(value) is Instance:
        return type(value.native) is Optimizer or (
            value.base == "" and "step" in _method_names(value)
        )
    if type(value) is Opaque:
        return value.cell.unseen.optimizer is not None or m.by_name(
            names.OPTIMIZER, value.cell.name
        )
    return False


def _method_names(instance: Instance) -> set[str]:
    return {name for cls in (instance.cls.order if instance.cls else ()) for name in cls.attributes}


def _optimizer_of(owner: Opaque) -> Optimizer:
    cell = owner.cell
    optimizer = cell.unseen.optimizer or Optimizer("", complete=False)
    cell.unseen, cell.node = cell.unseen._replace(optimizer=optimizer), None
    return optimizer


def _backward(m: Machine, owner: Opaque, args: list[Value], kwargs: Keywords) -> None:
    """`loss.backward()`, or `engine.backward(loss)`."""
    first = argument(args, kwargs, 0, "loss")
    handed_loss = type(first) is Opaque and first.cell.node is not None and first.cell.node.live
    if handed_loss and not tensors.is_tensor(owner):
        training.backward(m, [first], kwargs)
    elif tensors.is_tensor(owner) or owner.cell.node is not None or not args:
        training.backward(m, [owner, *args], kwargs)


def _step(m: Machine, owner: Opaque, args: list[Value], kwargs: Keywords) -> Value:
    cell = owner.cell
    first = argument(args, kwargs, 0, "closure", kwargs.get("optimizer"))
    if is_optimizer(m, first) or (args and m.by_name(names.SCALER, cell.name)):
        return m.call_method(first, "step", [])
    is_closure = isinstance(first, (Function, Bound))
    is_known = cell.unseen.optimizer is not None or is_closure
    if (first is not None and not is_closure) or m.by_name(names.NO_OPTIMIZER, cell.name):
        return m.call(owner.derive(".step()", lambda: _child(owner, "step")), args, kwargs)
    follows_backward = m.writer.awaits_step and not cell.unseen.wraps_optimizer
    if is_known or follows_backward or m.by_name(names.OPTIMIZER, cell.name):
        optimizer = _optimizer_of(owner)
        optimizer.name = (
            dotted(getattr(m.frame.site, "func", m.frame.site)).rpartition(".")[0] or "optimizer"
        )
        return training.step(m, optimizer, first)
    return fresh(m)


def _zero_grad(m: Machine, owner: Opaque, args: list[Value], kwargs: Keywords) -> None:
    cell = owner.cell
    if cell.is_network:
        training.zero(m, Optimizer("", [anatomy.weights_of(cell)]), args, kwargs)
        return
    is_new = cell.unseen.optimizer is None
    optimizer = _optimizer_of(owner)
    training.zero(m, optimizer, args, kwargs)

    def settle() -> None:
        # What is zeroed and never stepped is a module.
        if not optimizer.name and not m.by_name(names.OPTIMIZER, cell.name):
            optimizer.weights = [anatomy.weights_of(cell)]
            optimizer.weights[0].certain = True

    if is_new:
        m.writer.at_end.append(settle)


def _requires_grad(m: Machine, owner: Opaque, args: list[Value], kwargs: Keywords) -> Value:
    flag = argument(args, kwargs, 0, "requires_grad", True)
    if (
        owner.cell.unseen.weights
        or _is_module(owner.cell)
        or flag is False
        or m.by_name(names.NETWORK, owner.cell.name)
    ):
        return networks.freeze(m, anatomy.as_module(owner), flag)
    return tensors.require_grad(m, owner, flag)


_METHODS = {"step": _step, "zero_grad": _zero_grad, "requires_grad_": _requires_grad}
