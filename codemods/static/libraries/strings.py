"""Strings. One made from unknown parts is unknown too, and the same whenever it is made again."""

from __future__ import annotations

from ..abstract_values import Keywords, Native, Opaque, Seq, Value, is_constant, key_of, presumed
from ..cells import MISSING
from ..machine import Machine
from . import tensors

LONGEST_TEXT = 1000
_METHODS = frozenset("lower upper startswith endswith strip lstrip rstrip replace".split())


def made_of(*parts: Value) -> Value:
    """So `f"{name}_mean"` finds what was stored under it, whatever the parameter's name is."""
    unknowns = [part for part in parts if type(part) is Opaque]
    is_symbolic = all(part.cell.kind == "plain" and part.cell.node is None for part in unknowns)
    if not (unknowns and is_symbolic and all(is_constant(p) or p in unknowns for p in parts)):
        return tensors.fact()
    return unknowns[0].derive(tuple(map(key_of, parts)), tensors.fact)


def attribute_name(m: Machine, name: Value) -> str:
    """What `getattr` and its kin take this for; "" where it could be any name."""
    if type(name) is Opaque and name.cell.kind == "plain" and name.cell.belief.hint is MISSING:
        return str(name.derive("as an attribute", lambda: f"<name {m.writer.tick()}>"))
    text = presumed(name)
    return text if isinstance(text, str) else ""


def _pieces(text: str, name: str, args: list[Value]) -> Value:
    try:
        return Seq(getattr(text, name)(*args))
    except (TypeError, ValueError):
        return tensors.fact()


def method(m: Machine, text: str, name: str) -> Native:
    def run(args: list[Value], kwargs: Keywords) -> Value:
        tensors.show(m, tensors.operands_of(args, kwargs))
        if name in ("split", "rsplit", "partition", "rpartition") and all(map(is_constant, args)):
            return _pieces(text, name, args)
        is_simple = name in _METHODS or (name == "format" and ":" not in text and "." not in text)
        if not (is_simple and not kwargs and all(map(is_constant, args))):
            return made_of(text, name, *args, *kwargs.values())
        try:
            result = getattr(text, name)(*args)
        except (TypeError, ValueError, LookupError):
            return tensors.fact()
        return result[:LONGEST_TEXT] if isinstance(result, str) else result

    return Native(run)
