"""Puts calls of the hooks into a module's syntax tree. What it computes, and where, stays."""

from __future__ import annotations

import ast
import re
from typing import Any

from ..recorder.recording import Form
from ..recorder.sites import KEEPING_METHODS, KEPT, OPERAND, OWNER, RECEIVER, TARGET, Site
from .hook_syntax import (
    Numbering,
    adds_to,
    bound_names,
    changed,
    dotted,
    hook,
    hook_statement,
    loads,
    own_nodes,
    parameter_names,
    preamble_length,
    take_declarations,
)

# Decorators that compile a function's bytecode or text for another machine.
_COMPILERS = re.compile(r"jit|numba|vectorize|cfunc|triton|cython|kernel")
_DISPLAYS = (ast.Tuple, ast.List, ast.Dict, ast.Set)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_PAUSES = (ast.Yield, ast.YieldFrom, ast.Await)
_LEFT_ALONE = ("annotation", "pattern", "type_params", "decorator_list")


def instrument(tree: ast.Module, path: str) -> ast.Module:
    numbering = Numbering(path)
    site = numbering.site(tree, "function")
    start = preamble_length(tree.body)
    if start == len(tree.body):
        return tree
    at = tree.body[start]
    body = _Scope(numbering, site, pauses=False).block(tree.body[start:])
    opening = hook_statement("enter_module", site, at)
    return changed(tree, body=[*tree.body[:start], opening, _until_left(site, body, at)])


def _until_left(site: Site, body: list[ast.stmt], at: ast.AST) -> ast.stmt:
    return ast.copy_location(ast.Try(body, [], [], [hook_statement("leave", site, at)]), at)


class _Scope:
    """Instruments the body of one function or module."""

    def __init__(self, numbering: Numbering, function: Site, pauses: bool) -> None:
        self._numbering, self._function = numbering, function
        # What a generator computes belongs to the iteration that asks for it, not to its own loops.
        self._pauses = pauses
        self._depth = 0
        self._exact = True

    def _site(
        self, node: ast.AST, form: Form, parent: Site | None = None, role: int = OPERAND
    ) -> Site:
        site = self._numbering.site(node, form)
        site.parent, site.role = parent, role
        site.scope, site.depth, site.exact = self._function.key, self._depth, self._exact
        return site

    def block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        result: list[ast.stmt] = []
        for index, statement in enumerate(body):
            if index == 0 and preamble_length(body[:1]):
                result.append(statement)
                continue
            site = self._site(statement, "statement")
            result.append(hook_statement("reach", site, statement))
            result += self._statement(statement, site)
        return result

    def _statement(self, node: ast.stmt, site: Site) -> list[ast.stmt]:
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            return [self._definition(node)]
        if isinstance(node, (ast.Assign, ast.AnnAssign)):
            return self._assignment(node, site) if node.value else [node]
        if isinstance(node, ast.AugAssign):
            return self._augmented(node, site)
        if isinstance(node, (ast.For, ast.While)):
            return [self._loop(node, site)]
        return [node if type(node).__name__ == "TypeAlias" else self._children(node)]

    def _children(self, node: Any, parent: Site | None = None, role: int = OPERAND) -> Any:
        def rewritten(part: Any) -> Any:
            if isinstance(part, list):
                is_block = bool(part) and isinstance(part[0], ast.stmt)
                return self.block(part) if is_block else [rewritten(one) for one in part]
            if isinstance(part, ast.expr):
                return self.expression(part, parent, role)
            is_compound = isinstance(part, ast.AST) and part._fields
            return self._children(part, parent, role) if is_compound else part

        fields = ast.iter_fields(node)
        return changed(node, **{k: rewritten(v) for k, v in fields if k not in _LEFT_ALONE})

    def _definition(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.stmt:
        """The function gets two bodies, so that it costs nothing while it is not recorded."""
        start = preamble_length(node.body[:1])
        decorators = (dotted(getattr(one, "func", one)) for one in node.decorator_list)
        if start == len(node.body) or any(map(_COMPILERS.search, decorators)):
            return node
        site = self._site(node, "function")
        site.name, site.names = node.name, parameter_names(node.args)
        declarations = take_declarations(node)
        plain = node.body[start:]
        pauses = any(isinstance(part, _PAUSES) for part in own_nodes(plain))
        watched = _Scope(self._numbering, site, pauses).block(plain)
        at = plain[0]
        test = hook("enter", site, at, *loads(site.names, at))
        choice = ast.copy_location(ast.If(test, [_until_left(site, watched, at)], plain), at)
        # Both this copy and the original, which an enclosing function keeps, need them.
        node.body[start:start] = declarations
        return changed(node, body=[*node.body[:start], *declarations, choice])

    def _assignment(self, node: Any, site: Site) -> list[ast.stmt]:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        if any(adds_to(target, node.value) for target in targets):
            value = self._operator(node.value, site, OPERAND, accumulates=True)
        else:
            value = self.expression(node.value, site)
        written = [self._target(target, site) for target in targets]
        field = {"targets": written} if isinstance(node, ast.Assign) else {"target": written[0]}
        site.names = tuple(name for target in targets for name in bound_names(target))
        binding = hook_statement("bind", site, node, *loads(site.names, node))
        return [changed(node, value=value, **field), *([binding] if site.names else [])]

    def _augmented(self, node: ast.AugAssign, site: Site) -> list[ast.stmt]:
        site.name = type(node.op).__name__
        site.accumulates = isinstance(node.op, (ast.Add, ast.Sub))
        value = self.expression(node.value, site)
        statement = changed(node, target=self._target(node.target, site), value=value)
        site.names = bound_names(node.target)
        if not site.names:
            return [statement]
        variable = loads(site.names, node)
        return [
            hook_statement("before_update", site, node, *variable),
            statement,
            hook_statement("after_update", site, node, *variable),
        ]

    def _target(self, node: ast.expr, statement: Site | None) -> ast.expr:
        if isinstance(node, (ast.Tuple, ast.List)):
            return changed(node, elts=[self._target(part, statement) for part in node.elts])
        if statement is None or not isinstance(node, (ast.Attribute, ast.Subscript)):
            return node
        site = self._site(node, "item", statement)
        site.text = dotted(node)
        owner = hook("target", site, node, self.expression(node.value, None, TARGET))
        if isinstance(node, ast.Attribute):
            return changed(node, value=owner)
        return changed(node, value=owner, slice=self._index(node.slice, None))

    def _loop(self, node: ast.For | ast.While, statement: Site) -> ast.stmt:
        site = self._site(node, "loop")
        opening: list[ast.stmt] = []
        head: dict[str, ast.expr]
        if isinstance(node, ast.While):
            head = {"test": self.expression(node.test)}
            if not self._pauses:
                both = ast.BoolOp(ast.And(), [hook("iteration", site, node.test), head["test"]])
                head["test"] = ast.copy_location(both, node.test)
        else:
            head = {"iter": self._iterations(node.iter, site)}
            statement.names = bound_names(node.target)
            names = loads(statement.names, node.target)
            opening = [hook_statement("bind", statement, node.target, *names)]
        self._depth += not self._pauses
        body = self.block(node.body)
        self._depth -= not self._pauses
        return changed(node, body=opening + body, orelse=self.block(node.orelse), **head)

    def _iterations(self, iterable: ast.expr, loop: Site) -> ast.expr:
        loop.listed = isinstance(iterable, _DISPLAYS)
        seen = self.expression(iterable)
        return seen if self._pauses else hook("iterations", loop, iterable, seen)

    def expression(
        self, node: ast.expr, parent: Site | None = None, role: int = OPERAND
    ) -> ast.expr:
        if not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            return node
        if isinstance(node, ast.Name):
            site = self._site(node, "name", parent, role)
            site.name = node.id
            return hook("see_name", site, node, node)
        if isinstance(node, (ast.Attribute, ast.Subscript)):
            return self._part(node, parent, role)
        if isinstance(node, ast.Call):
            return self._call(node, parent, role)
        if isinstance(node, (ast.BinOp, ast.UnaryOp)) and not isinstance(node.op, ast.Not):
            return self._operator(node, parent, role)
        if isinstance(node, _DISPLAYS) and not _is_literal(node):
            site = self._site(node, "display", parent, role)
            return hook("see", site, node, self._children(node, site))
        if isinstance(node, _COMPREHENSIONS):
            return self._comprehension(node, parent, role)
        return self._other(node, parent, role)

    def _other(self, node: ast.expr, parent: Site | None, role: int) -> ast.expr:
        if isinstance(node, (ast.Constant, *_DISPLAYS)):
            return node
        if isinstance(node, ast.Lambda):
            return self._lambda(node)
        if isinstance(node, _PAUSES):
            given = self.expression(node.value or ast.copy_location(ast.Constant(None), node))
            paused = changed(node, value=hook("leave", self._function, node, given))
            return hook("resume", self._function, node, paused)
        if isinstance(node, ast.IfExp):
            body, orelse = (self.expression(x, parent, role) for x in (node.body, node.orelse))
            return changed(node, test=self.expression(node.test), body=body, orelse=orelse)
        exact = self._exact
        self._exact = exact and not isinstance(node, ast.JoinedStr)
        is_transparent = isinstance(node, (ast.BoolOp, ast.Starred, ast.NamedExpr))
        result: ast.expr = (
            self._children(node, parent, role) if is_transparent else self._children(node)
        )
        self._exact = exact
        return result

    def _part(self, node: Any, parent: Site | None, role: int) -> ast.expr:
        is_attribute = isinstance(node, ast.Attribute)
        site = self._site(node, "attribute" if is_attribute else "item", parent, role)
        site.name = node.attr if is_attribute else "index"
        read = changed(node, value=self.expression(node.value, site, OWNER))
        if not is_attribute:
            read.slice = self._index(node.slice, site)
        return hook("see", site, node, read)

    def _index(self, node: ast.expr, site: Site | None) -> ast.expr:
        is_tuple = isinstance(node, ast.Tuple)
        return self._children(node, site) if is_tuple else self.expression(node, site)

    def _call(self, node: ast.Call, parent: Site | None, role: int) -> ast.expr:
        site = self._site(node, "call", parent, role)
        callee: Any = node.func
        site.text, _, site.name = dotted(callee).rpartition(".")
        keeps = isinstance(callee, ast.Attribute) and site.name in KEEPING_METHODS
        if isinstance(callee, ast.Attribute):
            receiver = self.expression(callee.value, site, RECEIVER if keeps else OPERAND)
            callee = changed(callee, value=receiver)
        elif not isinstance(callee, ast.Name):
            callee = self.expression(callee)
        call = changed(
            node,
            func=hook("call", site, node.func, callee),
            args=[self.expression(one, site, KEPT if keeps else OPERAND) for one in node.args],
            keywords=[self._children(one, site) for one in node.keywords],
        )
        return hook("see", site, node, call)

    def _operator(
        self, node: Any, parent: Site | None, role: int, accumulates: bool = False
    ) -> ast.expr:
        if _is_literal(node):
            return node  # type: ignore[no-any-return]
        site = self._site(node, "operator", parent, role)
        site.name, site.accumulates = type(node.op).__name__, accumulates
        return hook("see", site, node, self._children(node, site))

    def _comprehension(self, node: Any, parent: Site | None, role: int) -> ast.expr:
        is_lazy = isinstance(node, ast.GeneratorExp)
        site = self._site(node, "display", parent, role)
        generators = []
        for generator in node.generators:
            loop = self._site(node, "loop")
            loop.name, loop.names = "comprehension", bound_names(generator.target)
            items = generator.iter if generator.is_async else self._iterations(generator.iter, loop)
            binding = hook("bind", loop, generator.target, *loads(loop.names, generator.target))
            tests = [binding, *(self.expression(test) for test in generator.ifs)]
            generators.append(changed(generator, iter=items, ifs=tests))
        field = "value" if isinstance(node, ast.DictComp) else "elt"
        element = getattr(node, field)
        if is_lazy or isinstance(element, ast.Starred):
            element = self.expression(element, parent, role)
        else:
            keeping = self._site(element, "statement", site)
            element = hook("collect", keeping, element, self.expression(element, keeping, KEPT))
        result: ast.expr = changed(node, generators=generators, **{field: element})
        return result if is_lazy else hook("see", site, node, result)

    def _lambda(self, node: ast.Lambda) -> ast.expr:
        if any(isinstance(part, _PAUSES) for part in own_nodes([node.body])):
            return node
        site = self._site(node, "function")
        site.name, site.names = "<lambda>", parameter_names(node.args)
        body = _Scope(self._numbering, site, pauses=False).expression(node.body)
        test = hook("enter", site, node.body, *loads(site.names, node.body))
        choice = ast.IfExp(test, hook("leave", site, node.body, body), node.body)
        return changed(node, body=ast.copy_location(choice, node.body))


def _is_literal(node: ast.AST) -> bool:
    parts = (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
    is_made_of_parts = isinstance(node, (ast.UnaryOp, *_DISPLAYS))
    return isinstance(node, ast.Constant) or (is_made_of_parts and all(map(_is_literal, parts)))
