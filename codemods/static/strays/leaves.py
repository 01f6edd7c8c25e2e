"""Leaves that give way to a tensor computed from them: by a cast, or by an assignment."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...autograd.graph import ancestors
from ...autograd.trace import Backward, Stray, Weights
from ...core.faults import Place
from ..abstract_values import External, Instance, Keywords, Opaque, Value
from ..ast_facts import called_name, span_of
from ..machine import Machine
from . import syntax
from .notes import Rebinding

_OTHER_TYPES = frozenset("double float64 half float16 bfloat16 DoubleTensor HalfTensor".split())
_FACTORIES = frozenset("zeros ones rand randn empty full eye linspace".split())


def is_cast_anew(m: Machine, leaf: Weights, method: str, args: list[Value], kw: Keywords) -> bool:
    """Before training, a conversion is sure to copy this leaf, and not to give it back."""
    if not leaf.made or m.writer.backwards or any(one.kind == "forward" for one in m.frame.stack):
        return False
    given = (*args, *kw.values())
    wanted = {method, *(one.name.rpartition(".")[2] for one in given if type(one) is External)}
    wanted.update(one.partition(":")[0] for one in given if isinstance(one, str))
    if wanted.isdisjoint(_OTHER_TYPES) and "cuda" not in wanted:
        return False
    making = syntax.lineage(m, leaf.made.span)[-1:]
    return any(map(_has_the_defaults, making)) and not syntax.is_written(m, "set_default_")


def _has_the_defaults(node: ast.AST) -> bool:
    """It makes a float32 tensor on the CPU."""
    match node:
        case ast.Call(ast.Attribute(inner, "requires_grad_")) | ast.BinOp(inner, _, ast.Constant()):
            return _has_the_defaults(inner)
        case ast.BinOp(ast.Constant(), _, inner):
            return _has_the_defaults(inner)
        case ast.Call(args=[first, *_]) if all(k.arg == "requires_grad" for k in node.keywords):
            name = called_name(node)
            if name in ("Parameter", "Variable"):
                return _has_the_defaults(first)
            is_literal = not any(isinstance(n, ast.Name) for n in ast.walk(first))
            return name in _FACTORIES or (name == "tensor" and is_literal)
    return False


def note_assignment(m: Machine, target: ast.expr, value: Opaque, source: ast.expr) -> None:
    """Call it before the target is bound."""
    node = value.cell.node
    assert node is not None
    if isinstance(target, ast.Name | ast.Attribute):
        old = _held_by(m, target)
    elif isinstance(source, ast.BinOp) and _is_same_slot(target, source.left):
        site, old = m.frame.site, m.evaluate(source.left)
        m.frame.site = site
    else:
        return
    leaf = old.cell.leaf if type(old) is Opaque and old.cell is not value.cell else None
    if leaf is not None and leaf.trainable and not m.frame.scope.entry:
        events = reversed(m.writer.trace.events)
        last_backward = next(event.time for event in events if isinstance(event, Backward))
        recent = ancestors([node], lambda one: one.time > last_backward)
        if any(leaf in one.weights for one in recent):
            span = span_of(source, m.frame.scope.module.path)
            m.heap.notes.rebindings.append(Rebinding(leaf, value.cell, Place(span, m.frame.stack)))


def _held_by(m: Machine, name: ast.expr) -> Value:
    if isinstance(name, ast.Attribute):
        owner = _held_by(m, name.value)
        return owner.attributes.get(name.attr) if type(owner) is Instance else None
    scope, variable = m.frame.scope, getattr(name, "id", "")
    return (scope.outer or {}).get(variable, scope).names.get(variable)


def _is_same_slot(target: ast.expr, read: ast.expr) -> bool:
    """Both name one item, and evaluating that again has no effect."""
    if type(target) is not type(read) or any(isinstance(n, ast.Call) for n in ast.walk(read)):
        return False
    return ast.unparse(target) == ast.unparse(read)


def rebound(m: Machine, held: set[Weights]) -> Iterator[Stray]:
    for leaf, result, place in m.heap.notes.rebindings:
        if leaf in held:
            if result.leaf not in held and result.node and not result.node.live:
                yield Stray("replaced", (leaf,), place, leaf.name, successor=result.node)
        elif leaf.grad_read and result.leaf is None:
            if ".grad" in (result.derived or ()) and not syntax.is_written(m, "retain_grad"):
                yield Stray("rebound", (leaf,), place, leaf.name, raises=True)
            elif syntax.is_last_use_of_loop_variable(m, place.span):
                yield Stray("rebound", (leaf,), place, leaf.name)
