"""Random inputs, which a repeated forward pass must not draw again."""

from __future__ import annotations

import ast
import re

from ..rewrites import dataflow

DRAWS_AGAIN = "a second forward pass would draw other random numbers than the first"
_DRAWS = re.compile(
    r"(^|\.)(rand|randn|rand_like|randn_like|randint|randperm|normal_?|uniform_?|random|choices?"
    r"|randrange|gauss|permutation|shuffle"
    r"|(\w+_)?noise|(sample|get|make|gen\w*)_(z|latents?\w*))$|^next$"
)


def noise_in(statement: ast.AST) -> list[ast.Call]:
    """The outermost calls in it that draw a new input each time."""
    found = []
    pending = [statement]
    while pending:
        node = pending.pop()
        name = ""
        if isinstance(node, ast.Call):
            name = dataflow.path_of(node.func) or "." + getattr(node.func, "attr", "")
        if isinstance(node, ast.Call) and _DRAWS.search(name):
            found.append(node)
        else:
            pending.extend(ast.iter_child_nodes(node))
    return found[::-1]
