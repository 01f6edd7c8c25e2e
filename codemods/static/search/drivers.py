"""Calls for the functions and methods that nothing in sight calls, written as Python source."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...files.source import Source
from ..syntax import BACKWARD_NAMES, FunctionNode, called_names, dotted, own_nodes

_LOOP = "for _turn in range(100):\n"
_OWN_CALL = re.compile(r"(?<![\w.])(?:self\.)?(\w+)\(")
_METHOD_CALL = re.compile(r"\.(\w+)\(")
_LOOPS = re.compile(r"^\s*(?:for|while) |\[.* for ", re.MULTILINE)
_TEST_IMPORT = re.compile(r"^(?:import|from) (?:pytest|unittest|torch\.testing)", re.MULTILINE)


class Driver(NamedTuple):
    text: str
    subject: FunctionNode  # the function for whose sake it runs


class Outline:
    """The functions of one file, and which of them can matter to a graph."""

    def __init__(self, source: Source) -> None:
        tree = source.tree
        self.functions = [node for node in tree.body if isinstance(node, FunctionNode)]
        self.classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
        everything = [*self.functions, *(m for cls in self.classes for m in _methods(cls))]
        # The text answers these questions many times faster than the tree.
        lines = source.text.split("\n")
        self._texts = {f: "\n".join(lines[f.body[0].lineno - 1 : f.end_lineno]) for f in everything}
        self._calls = {
            f: set(_OWN_CALL.findall(text)) - {f.name} for f, text in self._texts.items()
        }
        self._add_calls_of_helper_objects()
        self._is_test_file = bool(_TEST_IMPORT.search(source.text))
        self.trainers = self._leading_to(BACKWARD_NAMES)
        loose = [s for s in tree.body if not isinstance(s, FunctionNode | ast.ClassDef)]
        self.trains_on_import = any(
            isinstance(statement, ast.For | ast.While | ast.With)
            or not (self.trainers | BACKWARD_NAMES).isdisjoint(called_names([statement]))
            for statement in loose
            if isinstance(statement, ast.For | ast.While | ast.With | ast.Expr | ast.If)
        )
        self._evaluators = self._leading_to(frozenset({"eval"}))

    def _add_calls_of_helper_objects(self) -> None:
        """`x.name()` may be the method of a class that the function, or its own class, makes."""
        names = {cls.name: {method.name for method in _methods(cls)} for cls in self.classes}
        for group in (*([f] for f in self.functions), *map(_methods, self.classes)):
            made = set().union(*(self._calls[function] for function in group)) & names.keys()
            offered = set().union(*(names[name] for name in made))
            for function in group if offered else ():
                called = set(_METHOD_CALL.findall(self._texts[function]))
                self._calls[function] |= called & offered - {function.name}

    def _leading_to(self, names: frozenset[str]) -> frozenset[str]:
        found: set[str] = set()
        more = {function.name for function in self._texts if self._calls_any(function, names)}
        while more := more - found - {"__init__"}:
            found |= more
            more = {f.name for f, calls in self._calls.items() if not calls.isdisjoint(more)}
        return frozenset(found - {"forward"})

    def _calls_any(self, function: FunctionNode, names: frozenset[str]) -> bool:
        text = self._texts[function]
        is_mentioned = any(f".{name}(" in text or f" {name}(" in text for name in names)
        return is_mentioned and not names.isdisjoint(called_names(function.body))

    def _matters(self, function: FunctionNode) -> bool:
        if self._is_test_file and function.name.startswith("test"):
            return False  # tests misuse graphs on purpose
        if function.name in self.trainers:
            return function.name not in BACKWARD_NAMES or self._calls_any(function, BACKWARD_NAMES)
        return function.name in self._evaluators and bool(_LOOPS.search(self._texts[function]))

    def drivers(self, was_called: Callable[[FunctionNode], bool]) -> Iterator[Driver]:
        """Outermost functions first, since running them may make the others needless."""
        loose = [f for f in self.functions if f.args.args and f.args.args[0].arg == "self"]
        plain = [f for f in self.functions if f not in loose and self._matters(f)]
        inner = set().union(*self._calls.values())
        for function in (f for f in plain if f.name not in inner):
            if not was_called(function) and not self._only_forwards(function, was_called):
                yield Driver(_call(function.name, function), function)
        for cls in reversed(self.classes):
            yield from self._class_drivers(cls, was_called)
        if loose:
            body = "".join(f"    {f.name} = {f.name}\n" for f in loose)
            start = f"class _Subject(_Unknown):\n{body}"
            yield from self._method_drivers(
                start + _construction("_Subject", loose), loose, was_called
            )
        for function in (f for f in plain if f.name in inner):
            if not was_called(function):
                yield Driver(_call(function.name, function), function)

    def _only_forwards(
        self, function: FunctionNode, was_called: Callable[[FunctionNode], bool]
    ) -> bool:
        """It is another way into one training function, which has run."""
        callees = [f for f in self.functions if f.name in self._calls[function] & self.trainers]
        if len(callees) != 1 or self._calls_any(function, BACKWARD_NAMES):
            return False
        loops = (node for node in own_nodes(function.body) if isinstance(node, ast.For | ast.While))
        is_repeated = any(callees[0].name in called_names(loop.body) for loop in loops)
        return was_called(callees[0]) and not is_repeated

    def _class_drivers(
        self, cls: ast.ClassDef, was_called: Callable[[FunctionNode], bool]
    ) -> Iterator[Driver]:
        methods = self._with_inherited(cls)
        by_name = {method.name: method for method in methods}
        start = _construction(cls.name, methods)
        step = by_name.get("training_step")
        if step and "configure_optimizers" in by_name and not was_called(step):
            yield Driver(f"import lightning\n{start}lightning.Trainer().fit(_subject)\n", step)
        if any(dotted(base).endswith("Function") for base in cls.bases):
            return
        yield from self._method_drivers(start, methods, was_called)
        forward = by_name.get("forward")
        if (
            forward
            and "self.training" in self._texts[forward]
            and not was_called(forward)
            and _keeps_statistics(forward)
        ):
            feed = (
                "_subject(_upstream(...)"
                + ", ..." * (_required(forward) - 2)
                + ").sum().backward()\n"
            )
            prelude = "import torch\n_upstream = torch.nn.Linear(..., ...)\n"
            yield Driver(f"{prelude}{start}{_LOOP}    {feed}", forward)

    def _has_training_loop(self, method: FunctionNode) -> bool:
        loops = (node for node in own_nodes(method.body) if isinstance(node, ast.For | ast.While))
        return any("step" in called_names(loop.body) for loop in loops)

    def _with_inherited(self, cls: ast.ClassDef) -> list[FunctionNode]:
        methods = {method.name: method for method in _methods(cls)}
        for base in self.classes[: self.classes.index(cls)]:
            if base.name in map(dotted, cls.bases):
                methods = {**{m.name: m for m in self._with_inherited(base)}, **methods}
        return list(methods.values())

    def _method_drivers(
        self, start: str, methods: list[FunctionNode], was_called: Callable[[FunctionNode], bool]
    ) -> Iterator[Driver]:
        """Each training method, called repeatedly, after those that set its object's state."""
        if not any(map(self._matters, methods)):
            return
        inner = {name for method in methods for name in _self_calls(method)}
        roots = [m for m in methods if m.name not in inner and _is_plain_method(m)]
        setters = [m for m in roots if not self._matters(m) and _sets_state(m)]
        for method in roots:
            if self._matters(method) and not was_called(method):
                calls = [_call(f"_subject.{m.name}", m, skip=1) for m in (*setters, method)]
                if method.name in self.trainers and not self._has_training_loop(method):
                    calls = [_LOOP, *(f"    {call}" for call in calls)]
                yield Driver(start + "".join(calls), method)


def _methods(cls: ast.ClassDef) -> list[FunctionNode]:
    return [node for node in cls.body if isinstance(node, FunctionNode)]


def _is_plain_method(method: FunctionNode) -> bool:
    decorators = {dotted(getattr(d, "func", d)).rpartition(".")[2] for d in method.decorator_list}
    special = {"property", "setter", "staticmethod", "classmethod", "cached_property"}
    return decorators.isdisjoint(special) and (method.name == "__call__" or method.name[:2] != "__")


def _self_calls(method: FunctionNode) -> set[str]:
    calls = (node.func for node in ast.walk(method) if isinstance(node, ast.Call))
    names = {dotted(function) for function in calls}
    return {"forward" if n == "self" else n[5:] for n in names if n.split(".")[0] == "self"}


def _sets_state(method: FunctionNode) -> bool:
    for node in own_nodes(method.body):
        stores = isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(
            node.ctx, ast.Load
        )
        if stores and dotted(node).startswith("self."):
            return True
        if isinstance(node, ast.Call):
            name = dotted(node.func)
            if name.startswith("self.") and name.endswith((".append", ".clear", ".reset")):
                return True
    return False


def _keeps_statistics(forward: FunctionNode) -> bool:
    """It changes its module's state, and only in training: so each step of any loop will."""
    return any(
        isinstance(node, ast.If)
        and any(dotted(part) == "self.training" for part in ast.walk(node.test))
        and any(map(_writes_to_self, own_nodes(node.body)))
        for node in own_nodes(forward.body)
    )


def _writes_to_self(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        name = dotted(node.func)
        return name.startswith("self.") and name.endswith("_")
    return isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)


def _required(function: FunctionNode) -> int:
    signature = function.args
    return len(signature.posonlyargs) + len(signature.args) - len(signature.defaults)


def _call(name: str, function: FunctionNode | None, skip: int = 0) -> str:
    if function is None:
        return f"{name}()\n"
    signature = function.args
    named = zip(signature.kwonlyargs, signature.kw_defaults, strict=True)
    given = ["..."] * (_required(function) - skip)
    given += [f"{parameter.arg}=..." for parameter, default in named if default is None]
    return f"{name}({', '.join(given)})\n"


def _construction(name: str, methods: list[FunctionNode]) -> str:
    initialiser = next((method for method in methods if method.name == "__init__"), None)
    return "_subject = " + _call(name, initialiser, skip=1)
