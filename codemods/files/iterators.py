"""Names that are bound to an iterator, which can be gone through only once."""

from __future__ import annotations

import ast

_LAZY = frozenset({"parameters", "filter", "map", "chain", "from_iterable"})


def iterator_bound_to(tree: ast.Module, name: ast.expr) -> ast.expr | None:
    """The iterator, if the file gives the name no other value."""
    if not isinstance(name, ast.Name | ast.Attribute):
        return None
    wanted = ast.unparse(name)
    values = [
        node.value if node.targets == [target] else None
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign)
        for targets in node.targets
        for target in ast.walk(targets)
        if isinstance(target, type(name)) and ast.unparse(target) == wanted
    ]
    value = values[0] if len(values) == 1 else None
    callee = value.func if isinstance(value, ast.Call) else None
    called = getattr(callee, "attr", getattr(callee, "id", ""))
    if called == "parameters" and any(
        isinstance(node, ast.FunctionDef) and node.name == called for node in ast.walk(tree)
    ):
        return None  # the project's own may give a list
    return value if isinstance(value, ast.GeneratorExp) or called in _LAZY else None
