"""What a statement does out of sight, in its file's helpers, that rules out running it again."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ..rewrites.dataflow import binds, path_of, reads, variable_of
from ..rewrites.parsed_file import ParsedFile
from .noise import noise_in

_ONE_PASS = ("parameters", "named_parameters", "children", "modules", "zip", "map", "filter")


def _helpers(file: ParsedFile, node: ast.AST, seen: set[ast.AST]) -> Iterator[ast.FunctionDef]:
    called = {path_of(call.func) for call in ast.walk(node) if isinstance(call, ast.Call)}
    for function in file.tree.body:
        if (
            isinstance(function, ast.FunctionDef)
            and function.name in called
            and function not in seen
        ):
            seen.add(function)
            yield function
            yield from _helpers(file, function, seen)


def hidden_reads(file: ParsedFile, statement: ast.stmt) -> set[str]:
    """The globals that its helpers read."""
    found: set[str] = set()
    for helper in _helpers(file, statement, set()):
        own = binds(helper) | {n.arg for n in ast.walk(helper.args) if isinstance(n, ast.arg)}
        found |= {path for path in reads(helper) if variable_of(path) not in own}
    return found


def draws_out_of_sight(file: ParsedFile, statement: ast.stmt) -> bool:
    named = {path_of(call.func) for call in noise_in(statement)}
    helpers = _helpers(file, statement, set())
    return any(helper.name not in named and noise_in(helper) for helper in helpers)


def uses_up_an_iterator(file: ParsedFile, statement: ast.stmt) -> bool:
    """It goes over something that the first time leaves empty."""
    loops = (n for n in ast.walk(statement) if isinstance(n, ast.For | ast.comprehension))
    sources = {path_of(loop.iter) for loop in loops}
    for node in ast.walk(file.function(statement)):
        if isinstance(node, ast.Assign) and binds(node) & sources:
            maker = path_of(getattr(node.value, "func", node)).rpartition(".")[2]
            if isinstance(node.value, ast.GeneratorExp) or maker in _ONE_PASS:
                return True
    return False
