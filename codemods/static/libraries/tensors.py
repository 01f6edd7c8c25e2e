"""Tensors: their operators, their methods and torch's functions, by the table of operations."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from ...autograd.trace import Form, Node, Op, Weights
from ..machine import Machine
from ..values import (
    MISSING,
    TURNS,
    External,
    Items,
    Keywords,
    Opaque,
    Seq,
    Stream,
    Value,
    argument,
    number,
    opaques_in,
    storage_of,
    tensor,
    unknown,
)
from . import operations, storages
from .operations import COMPUTE, OPERATIONS
from .storages import view_of

_OPERATORS: dict[str, tuple[Op, bool]] = {
    "add": ("add", False),
    "sub": ("subtract", False),
    "mul": ("multiply", True),
    "truediv": ("multiply", True),
    "pow": ("compute", True),
    "matmul": ("compute", True),
}
_OTHER_METHODS = frozenset({"backward", "requires_grad_", "retain_grad", "data", "grad", "T"})
_TENSOR = External("torch.Tensor")


def is_tensor(value: Opaque) -> bool:
    cell = value.cell
    return bool(cell.tensor or cell.leaf or (cell.node and cell.node.sure))


def is_tensor_attribute(name: str) -> bool:
    return (
        name in OPERATIONS
        or name in _OTHER_METHODS
        or name in operations.CUTS
        or name in operations.CONVERSIONS
        or name in operations.RANKINGS
        or name in operations.SPLITS
        or name in operations.QUERIES
        or name in operations.FACTORIES
        or name in operations.FACTS
        or (name.endswith("_") and (name[:-1] in OPERATIONS or name in operations.WRITES))
    )


def same_type(value: Value) -> Value:
    """`Variable` and the typed tensor classes have all become `Tensor`."""
    if type(value) is External and value.name.endswith(("Tensor", ".Variable")):
        return _TENSOR
    return value


def involves_tensor(left: Value, right: Value) -> bool:
    return any(
        type(side) is Opaque and (side.cell.node or side.cell.tensor or side.cell.leaf)
        for side in (left, right)
    )


def note_tensor(value: Opaque) -> None:
    """It has been used as only a tensor can be."""
    cell = value.cell
    if cell.node is not None and cell.tensor is None:
        cell.node.origin.tensor = True
        cell.tensor = cell.node.sure or None


def operands_of(args: Iterable[Value], kwargs: Keywords | None = None) -> list[Opaque]:
    found = []
    for value in itertools.chain(args, kwargs.values()) if kwargs else args:
        if type(value) is Opaque:
            found.append(value)
        else:
            found.extend(opaques_in(value))
    return found


def arithmetic(m: Machine, name: str, left: Value, right: Value) -> Value:
    operands = [side for side in (left, right) if type(side) is Opaque]
    for operand in operands:
        note_tensor(operand)
    if name not in _OPERATORS:
        return discrete(m, operands)
    op, saves = _OPERATORS[name]
    node = m.operation(op, operands, "divide" if name == "truediv" else "operator", saves)
    if node is not None:
        _describe_operator(node, operands)
    if all(operand.cell.number for operand in operands):
        return number(node)
    result = tensor(node)
    if not any(map(is_tensor, operands)):
        result.cell.tensor = None
    return result


def _describe_operator(node: Node, operands: list[Opaque]) -> None:
    if (len(operands) > 1 or node.op == "multiply") and len(node.parents) + len(node.weights) < 2:
        storages.save(node, [])
    shaped = [o for o in operands if o.cell.tensor and not (o.cell.node or o.cell.scalar)]
    node.scalar = not (shaped or node.weights) and all(p.origin.scalar for p in node.parents)
    if not (shaped or node.weights) and all(p.origin.otherwise for p in node.parents):
        node.otherwise = "number"
    if shaped and node.op != "cut" and node.form == "operator":
        node.form = "function"


def arithmetic_in_place(m: Machine, name: str, target: Opaque, right: Value) -> Value:
    op, saves = _OPERATORS.get(name, ("compute", True))
    return write(m, target, [right], "operator", saves, op)


def write(
    m: Machine,
    target: Opaque,
    values: list[Value],
    form: Form,
    saves: bool = False,
    op: Op = "copy",
) -> Opaque:
    sources = operands_of(values)
    for source in sources if m.grad_enabled else ():
        note_tensor(source)
    return storages.write(m, target, sources, form, saves, op)


def index(m: Machine, value: Opaque, is_basic: bool) -> Opaque:
    if is_basic:
        return view_of(value, m.operation("view", [value], "index"))
    node = m.operation("reshape", [value], "index", saves=True)
    storages.save(node, [])
    return tensor(node)


def rows(m: Machine, value: Opaque, count: int | None = None) -> Items:
    def row() -> Opaque:
        node = m.operation("view", [value], "index")
        if node is not None:
            node.whole = False
        return view_of(value, node, protected=True)

    turns = itertools.count() if count is None else range(count)
    return Items(
        (row() for _ in turns), long=count is None and value.node is None, open=count is None
    )


def cut(m: Machine, operands: list[Opaque], how: Form) -> Node | None:
    node = m.operation("cut", operands, how)
    if node is not None:
        node.scalar = how in ("item", "float") or all(p.origin.scalar for p in node.parents)
    return node


def discrete(m: Machine, values: list[Value]) -> Opaque:
    result = tensor(cut(m, operands_of(values), "discrete"))
    result.cell.is_whole = True
    return result


def or_else(m: Machine, value: Value, constant: Value) -> Value:
    """The value of an expression that at other times is this constant."""
    if type(value) is not Opaque or value.node is None or not value.node.live:
        return value
    node = m.node("view", (value.node,))
    node.scalar, node.tensor = value.node.origin.scalar, value.node.origin.tensor
    node.otherwise = "None" if constant is None else "number"
    return Opaque(value.cell, node)


def show(m: Machine, values: list[Opaque]) -> None:
    """They are printed or logged, which works for a float as for a tensor."""
    live = [value for value in values if value.cell.node and value.cell.node.live]
    if live:
        m.operation("cut", live, "logging")


def require_grad(m: Machine, value: Opaque, flag: Value = True, name: str = "") -> Opaque:
    cell = value.cell
    wanted = m.truth(flag)
    if cell.leaf is not None:
        set_trainable(m, cell.leaf, wanted)
    elif wanted and not (cell.node and cell.node.sure):
        has_past = cell.node is not None and not cell.node.live
        cell.leaf = Weights(name or cell.name, revives=m.span if has_past else None, made=m.place)
        cell.leaf.storage = storage_of(cell)
        cell.tensor, cell.viewed = True, None
        m.activity += 1
    return value


def set_trainable(m: Machine, weights: Weights, trainable: bool) -> None:
    if weights.trainable != trainable:
        m.generation += 1
        weights.switches += (m.tick(),)
    m.activity += 1
    weights.thawed = weights.thawed or (trainable and not weights.trainable and m.unstepped)
    weights.trainable = trainable
    if trainable and weights.owner is not None:
        set_trainable(m, weights.owner, True)


def probe(value: Opaque) -> None:
    """The program wants the gradient at this value."""
    if value.cell.leaf is not None:
        value.cell.leaf.grad_read = True
    elif value.cell.node is not None:
        value.cell.node.probed = True


def attribute(m: Machine, value: Opaque, name: str) -> Value:
    """A tensor's attributes that are no methods."""
    cell = value.cell
    if name == "data":
        result = view_of(value, cut(m, [value], "data"))
        result.cell.is_data, result.cell.tensor = True, is_tensor(value) or None
        return result
    if name == "grad":
        probe(value)
        return value.derive(".grad", tensor)
    if name in ("T", "mT", "real"):
        return view_of(value, m.operation("view", [value], "function"))
    if name == "requires_grad" and cell.leaf is not None:
        return cell.leaf.trainable
    if name == "requires_grad" and cell.node is not None and (cell.node.sure or not cell.node.live):
        return cell.node.sure
    if name in operations.FACTS or name == "requires_grad":
        return value.derive(name, fact)
    return MISSING


def fact() -> Opaque:
    """A shape, a device or the like: nothing computed from it has a graph."""
    result = unknown()
    result.cell.plain = True
    return result


def apply(m: Machine, name: str, args: list[Value], kwargs: Keywords) -> Value:
    """A function of torch, or the method of that name with the tensor as its first argument."""
    subject = args[0] if args else None
    if type(subject) is Stream:
        args = [Seq(itertools.islice(subject.start().iterator, TURNS)), *args[1:]]
    if name == "register_hook" and type(subject) is Opaque and _has_lost_its_graph(subject):
        m.mistake("a hook on a tensor with no graph")
    if (
        name == "stack"
        and type(subject) is Seq
        and any(type(i) is not Opaque for i in subject.items)
    ):
        m.mistake("a stack of what is no tensor")
    if name in operations.QUERIES:
        return fact()
    if name in operations.FACTORIES:
        return made(m, None, kwargs, scalar=type(subject) is Seq and not subject.items)
    if type(subject) is Opaque:
        note_tensor(subject)
        if name in operations.CONVERSIONS:
            return _converted(m, subject, name, [*args[1:], *kwargs.values()])
        if name[-1] == "_" and name[0] != "_":
            return _method_in_place(m, subject, name, args[1:], kwargs)
    operands = operands_of(args, kwargs)
    if name in operations.CUTS:
        return _cut_result(m, name, operands)
    if name in operations.SPLITS and type(subject) is Opaque:
        pieces = argument(args, kwargs, 1, "chunks") if name == "chunk" else None
        count = pieces if isinstance(pieces, int) and pieces <= 8 else None
        parts = rows(m, subject, count)
        if count is not None:
            return Seq(parts.iterator, "tuple")
        return Stream(lambda: rows(m, subject))
    operation = OPERATIONS.get(name, COMPUTE)
    node = m.operation(
        operation.op, operands, operations.FORMS.get(name, "function"), operation.saves
    )
    has_dimension = len(args) > 1 or "dim" in kwargs or "axis" in kwargs
    if not operation.saves_operands:
        storages.save(node, [])
    if node is not None:
        node.scalar = _is_scalar(node, name, has_dimension, kwargs)
    if name in operations.RANKINGS and _ranks(name, args, has_dimension):
        ranked = Seq([tensor(node), discrete(m, [subject])], "tuple")
        ranked.fields = ("values", "indices")
        if node is not None:
            node.whole = False
        return ranked
    if name in operations.TUPLES and node is not None:
        node.tensor = False
        result = unknown()
        result.cell.node = node
        return Opaque(result.cell)
    if operation.op == "view" and type(subject) is Opaque:
        return view_of(subject, node)
    return made(m, node, kwargs)


def _has_lost_its_graph(value: Opaque) -> bool:
    return value.node is not None and not (value.node.live or value.cell.leaf)


def made(m: Machine, node: Node | None, kwargs: Keywords, scalar: bool = False) -> Opaque:
    result = tensor(node)
    result.cell.scalar = scalar
    return require_grad(m, result, kwargs["requires_grad"]) if "requires_grad" in kwargs else result


def _ranks(name: str, args: list[Value], has_dimension: bool) -> bool:
    if name in ("max", "min") and len(args) == 2 and type(args[1]) is Opaque:
        return args[1].cell.hint is not MISSING or args[1].cell.number or args[1].cell.name == "dim"
    return has_dimension or name not in operations.REDUCTIONS


def _is_scalar(node: Node, name: str, has_dimension: bool, kwargs: Keywords) -> bool:
    if name.endswith(("_loss", "entropy", "_with_logits", "kl_div")):
        return (
            kwargs.get("reduction", "mean") in ("mean", "sum", "batchmean")
            and "reduce" not in kwargs
        )
    if name in operations.REDUCTIONS and (not has_dimension or name in ("dist", "dot")):
        return True
    elementwise = name in ("abs", "sqrt", "exp", "log", "log10", "square", "clone", "neg", "pow")
    return elementwise and not node.weights and all(p.origin.scalar for p in node.parents)


def _converted(m: Machine, value: Opaque, name: str, args: list[Value]) -> Opaque:
    if any(map(_is_whole, args)):
        return discrete(m, [value])
    parent = value.node
    if parent is None or not parent.live:
        return value
    node = m.node("view", (parent,), form="function")
    node.scalar, node.tensor = parent.origin.scalar, True
    return Opaque(value.cell, node)


def _is_whole(dtype: Value) -> bool:
    if type(dtype) is Opaque:
        return dtype.cell.is_whole
    name = dtype.name.lower() if type(dtype) is External else ""
    return any(word in name for word in ("long", "int", "bool", "byte"))


def _cut_result(m: Machine, name: str, operands: list[Opaque]) -> Opaque:
    if operations.CUTS[name] == "discrete":
        return discrete(m, list(operands))
    if name == "numpy" and operands:
        storages.hand_over(m, operands[0], "numpy")
    node = cut(m, operands, operations.CUTS[name])
    if name == "item":
        return number(node)
    if name in ("tolist", "numpy"):
        result = fact()
        result.cell.node = node
        return Opaque(result.cell)
    if name != "detach" or not operands:
        return tensor(node)
    alias = view_of(operands[0], node)
    alias.cell.is_detached = True
    return alias


def _method_in_place(
    m: Machine, value: Opaque, name: str, args: list[Value], kwargs: Keywords
) -> Value:
    if name == "requires_grad_":
        return require_grad(m, value, argument(args, kwargs, 0, "requires_grad", True))
    if name == "detach_":
        m.effects += 1
        if value.cell.leaf is not None and value.cell.leaf.listed:
            set_trainable(m, value.cell.leaf, False)
            return value
        value.cell.node = cut(m, [value], "detach")
        value.cell.storage = storage_of(value.cell)
        value.cell.viewed = value.cell.leaf = None
        if value.cell.whole is not None:
            value.cell.whole.node = value.cell.node  # its other items are taken to follow
        return Opaque(value.cell)
    operation = OPERATIONS.get(name[:-1], COMPUTE)
    if name in ("copy_", "fill_", "zero_"):
        operation = OPERATIONS["clone"]
    if operation.op == "view":
        return value
    return write(m, value, [*args, *kwargs.values()], "function", operation.saves, operation.op)


def construct(m: Machine, name: str, args: list[Value], kwargs: Keywords) -> Value:
    """`torch.tensor(x)` and its kin, which differ in whether they keep the graph of `x`."""
    data = argument(args, kwargs, 0, "data")
    operands = list(opaques_in(data))
    keeps = name not in ("tensor", "new_tensor", "Variable", "Parameter") and "Long" not in name
    if keeps and type(data) is Opaque and data.cell.node and data.cell.node.live:
        return tensor(m.operation("view", operands, "function"))
    how: Form = (
        "Variable" if name == "Variable" else "Parameter" if name == "Parameter" else "tensor"
    )
    if how == "tensor" and type(data) is Seq:
        how = "tensor of a list"
    result = made(m, cut(m, operands, how), kwargs, scalar=isinstance(data, int | float))
    if name == "Parameter":
        if "requires_grad" not in kwargs:
            require_grad(m, result, argument(args, kwargs, 1, "requires_grad", True))
        result.cell.leaf = result.cell.leaf or Weights("", trainable=False)
        result.cell.is_parameter = result.cell.leaf.is_parameter = True
    return result
