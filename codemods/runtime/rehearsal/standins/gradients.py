"""`backward` and `autograd.grad`: real torch runs them, and the recorder watches."""

from __future__ import annotations

from typing import Any

import torch

from ...recorder.measures import leaves_behind
from ..stage import stage
from .values import Kind, Value, constant, is_set, operands, unknown


def backward(
    tensors: Any,
    grad_tensors: Any = None,
    retain_graph: Any = None,
    create_graph: Any = False,
    inputs: Any = None,
    **_: Any,
) -> None:
    wanted = None if inputs is None else [v.tensor for v in _listed(inputs) if v.is_tracked] or None
    roots, options = _roots(tensors), _options(retain_graph, create_graph)
    stage.grads_read.clear()
    with stage.backward(roots, wanted, fills_grad=True, **options) as failed:
        try:
            torch.autograd.backward(roots, inputs=wanted, **options)
        except RuntimeError as error:
            failed(error)
            # Carry on as if it had worked, so that the steps and iterations after it show too.
            for tensor in wanted or leaves_behind(roots):
                if tensor.is_leaf and tensor.grad is None:
                    tensor.grad = constant("gradient")


def grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: Any = None,
    create_graph: Any = False,
    *_: Any,
    **__: Any,
) -> tuple[Value, ...]:
    values = _listed(inputs)
    # An unknown input may well require grad; a tensor that does not is an error.
    asked = [value for value in values if value.is_tracked or value.kind is Kind.TENSOR]
    wanted = [value.tensor for value in asked]
    found: dict[int, torch.Tensor | None] = {}
    if wanted:
        roots, options = _roots(outputs), _options(retain_graph, create_graph)
        with stage.backward(roots, wanted, fills_grad=False, **options) as failed:
            try:
                gradients = torch.autograd.grad(roots, wanted, allow_unused=True, **options)
                found = {id(value): gradients[k] for k, value in enumerate(asked)}
            except RuntimeError as error:
                failed(error)
    tensors = [found.get(id(value)) for value in values]
    return tuple(
        Value(Kind.TENSOR, "gradient", constant("gradient") if t is None else t.clone())
        for t in tensors
    )


def register_hook(value: Value, hook: Any) -> Any:
    """The handle. The gradient goes on as it was, whatever the hook returns."""

    def receive(gradient: torch.Tensor) -> None:
        stage.call(stage.call_site, hook, Value(Kind.TENSOR, "gradient", gradient.clone()))

    if value.kind is Kind.UNKNOWN and not value.is_tracked:
        return unknown("handle")
    return value.tensor.register_hook(receive)  # type: ignore[no-untyped-call]


def _listed(things: Any) -> list[Value]:
    return operands([things if isinstance(things, (Value, dict)) else list(things)])


def _roots(tensors: Any) -> list[torch.Tensor]:
    values = operands([tensors])
    if not values or any(value.kind is Kind.NUMBER for value in values):
        raise TypeError("backward needs a tensor")
    with torch.enable_grad():
        return [value.tensor.sum() for value in values]


def _options(retain_graph: Any, create_graph: Any) -> dict[str, Any]:
    # An unknown flag, as in `retain_graph=k < len(rows) - 1`, is there to be true.
    retains = None if retain_graph is None else is_set(retain_graph)
    return {"retain_graph": retains, "create_graph": is_set(create_graph)}
