"""What kind of operation a piece of a real graph is, by the types of its autograd nodes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

from ..autograd.trace import Form, Op
from ..runtime.recorder.recording import SiteSeen
from ..torchspec import table
from ..torchspec.roles import role_of

_OPERATORS = {"Add": "add", "Sub": "sub", "USub": "neg", "Mult": "mul", "Div": "div"}
_FORMS: dict[str, Form] = {"cat": "cat", "stack": "stack", "log_prob": "log_prob"}


@cache
def _stem(node_type: str) -> str:
    return re.sub(r"Backward(s|\d*)$", "", node_type)


def of_graph(node_types: Sequence[str], site: SiteSeen, is_layer: bool) -> Op:
    """`node_types` are those of all that one expression built, its result's last."""
    if is_layer:
        return "module"
    name = site.name if site.form == "call" else ""
    return "compute" if table.draws(name) else role_of(name, tuple(map(_stem, node_types)))


def of_ghost(site: SiteSeen) -> Op:
    """Of an expression that built no graph, as if it had."""
    if site.form not in ("operator", "statement", "call"):
        return "view"
    name = site.name if site.form == "call" else _OPERATORS.get(site.name, "")
    facts = (table.by_last_name(name) or table.UNLISTED).usual
    return role_of(name, facts.nodes or table.UNLISTED.usual.nodes)


def form_of(site: SiteSeen, node_type: str, is_scalar: bool) -> Form:
    if _stem(node_type) in ("CopySlices", "Copy") and site.form == "statement":
        return "setitem"
    if site.form in ("operator", "statement"):
        return "divide" if site.name == "Div" else "operator" if is_scalar else "function"
    return _FORMS.get(site.name, "function")


@cache
def saves_weights(node_type: str, operands: int) -> bool:
    """Whether a node that can save its operands does, given how many of them need a gradient."""
    operation = table.by_last_name(re.sub(r"(?<=.)(?=[A-Z])", "_", _stem(node_type)).lower())
    if operation is None or not operation.usual.saves:
        return True
    saves = operation.usual.saves
    saving = {name: saved for name, saved in saves.items() if not saves.keys().isdisjoint(saved)}
    if saving and all(name in saved for name, saved in saving.items()):
        return True
    # A product saves an operand only for the gradient of another. A bias is neither.
    return bool(saving) and operands > 1 + len(saves) - len(saving)
