"""`torch.distributions`: an object that holds the graph of its parameters."""

from __future__ import annotations

from ..machine import Machine
from ..values import MISSING, Instance, Keywords, Native, Opaque, Value, tensor
from . import tensors

METHODS = frozenset("sample rsample log_prob log_probs entropy cdf".split())
_PARAMETERS = frozenset("mean loc scale stddev variance probs logits mode".split())


def construct(m: Machine, name: str, args: list[Value], kwargs: Keywords) -> Instance:
    values = [arg.native if type(arg) is Instance else arg for arg in (*args, *kwargs.values())]
    normalises = "Categorical" in name
    op = "compute" if normalises else "view"
    node = m.operation(op, tensors.operands_of(values), "function", normalises)  # type: ignore[arg-type]
    if node is not None:
        node.whole, node.saved = False, ()
    return Instance(None, name, tensor(node))


def attribute(m: Machine, parameters: Value, name: str) -> Value:
    if type(parameters) is not Opaque:
        return MISSING
    if name in _PARAMETERS:
        return tensor(m.operation("view", [parameters], "function"))

    def method(args: list[Value], kwargs: Keywords) -> Value:
        if parameters.cell.node is not None and not parameters.cell.tensor:
            parameters.cell.node.origin.tensor = False
        operands = [parameters, *tensors.operands_of(args)]
        if name == "sample":
            return tensor(tensors.cut(m, operands, "sample"))
        if "log" in name:
            return tensor(m.operation("log", operands, "log_prob", True))
        return tensor(m.operation("compute", operands, "function", True))

    return Native(method) if name in METHODS else MISSING
