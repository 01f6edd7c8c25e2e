"""What kind of operation a piece of a real graph is, by the types of its autograd nodes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

from ..autograd.trace import Form, Op
from ..runtime.recorder.recording import SiteSeen

_TYPES: dict[Op, str] = {
    "view": """View UnsafeView ReshapeAlias Permute Squeeze Unsqueeze Expand Transpose T Select
        Slice Alias AsStrided Diagonal Unfold Split SplitWithSizes Unbind ToCopy""",
    "copy": """Clone Cat Stack Repeat ConstantPadNd Flip Roll Cumsum Tril Triu Copy CopySlices
        Fill Zero""",
    "add": "Add",
    "subtract": "Sub Rsub Neg",
    "multiply": "Mul Div",
    "reduce": "Sum Mean",
    "log": "Log LogSoftmax LogSigmoid",
    "reshape": "Exp Clamp Gather Index IndexSelect",
    "compare": "BinaryCrossEntropy BinaryCrossEntropyWithLogits KlDiv Dist Cdist",
}
_BY_TYPE = {name: op for op, names in _TYPES.items() for name in names.split()}
_OPERATORS: dict[str, Op] = {
    "Add": "add",
    "Sub": "subtract",
    "USub": "subtract",
    "Mult": "multiply",
    "Div": "multiply",
}
_BY_CALLEE: dict[str, Op] = {
    "log_prob": "log",
    "stack": "copy",
    "cat": "copy",
    "mean": "reduce",
    **dict.fromkeys(("kl_div", "cosine_similarity", "pairwise_distance"), "compare"),
}
_FORMS: dict[str, Form] = {"cat": "cat", "stack": "stack", "log_prob": "log_prob"}
# They save an operand only to give the other one its gradient.
_PRODUCTS = ("Addmm", "Mm", "Mv", "Addmv", "Bmm", "Mul", "Div", "Dot")


@cache
def _stem(node_type: str) -> str:
    return re.sub(r"Backward(s|\d*)$", "", node_type)


def _op(node_type: str) -> Op:
    stem = _stem(node_type)
    return _BY_TYPE.get(stem, "compare" if "Loss" in stem else "compute")


def of_graph(node_types: Sequence[str], site: SiteSeen, is_layer: bool) -> Op:
    """`node_types` are those of all that one expression built, its result's last."""
    if is_layer:
        return "module"
    if site.form == "call" and site.name in _BY_CALLEE:
        return _BY_CALLEE[site.name]
    ops = [_op(node_type) for node_type in node_types]
    moving = [op for op in ops if op not in ("view", "copy")]
    if not moving:
        return "copy" if "copy" in ops else "view"
    if "compare" in moving:
        return "compare"
    return moving[-1] if moving[-1] == "log" or len(set(moving)) == 1 else "compute"


def of_ghost(site: SiteSeen) -> Op:
    if site.form in ("operator", "statement"):
        return _OPERATORS.get(site.name, "compute")
    if site.form != "call":
        return "view"
    return _BY_CALLEE.get(site.name) or _op(site.name.title().replace("_", ""))


def form_of(site: SiteSeen, node_type: str, is_scalar: bool) -> Form:
    if _stem(node_type) in ("CopySlices", "Copy") and site.form == "statement":
        return "setitem"
    if site.form in ("operator", "statement"):
        return "divide" if site.name == "Div" else "operator" if is_scalar else "function"
    return _FORMS.get(site.name, "function")


def saves_weights(node_type: str, operands: int) -> bool:
    """Whether a node that can save its operands does, given how many of them need a gradient."""
    stem = _stem(node_type)
    if stem in _PRODUCTS:
        return operands > (2 if stem.startswith("Add") else 1)
    return stem not in ("Embedding", "EmbeddingBag", "Index", "IndexSelect")
