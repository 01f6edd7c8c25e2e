"""Makes Python run the project's files instrumented, and patched, while the disk stays as it is."""

from __future__ import annotations

import ast
import importlib.util
import linecache
import os
import runpy
import sys
import warnings
from collections.abc import Callable
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from ..confinement.mirror import is_within
from .hook_insertion import instrument
from .records import Orders

_INSTALLED = frozenset(["site-packages", "dist-packages", "__pypackages__"])


class Server:
    def __init__(
        self, orders: Orders, failures: list[str], real_path: Callable[[str], str]
    ) -> None:
        self._real_path = real_path
        self._roots = [(real_path(root), root) for root in orders["roots"]]
        self._overlay = {real_path(p): (p, text) for p, text in orders["overlay"].items()}
        runtime = os.path.dirname(os.path.dirname(__file__))
        foreign = (runtime, os.path.dirname(os.__file__), os.path.dirname(sys.executable))
        self._foreign = [real_path(folder) for folder in foreign]
        self._failures, self._instruments = failures, not orders["compiles"]
        self.files: set[str] = set()  # the names under which code was compiled

    def project_path(self, filename: str) -> str | None:
        """The path by which gradmend knows this file, if it is the project's own."""
        real = self._real_path(filename)
        if real in self._overlay:
            return self._overlay[real][0]
        for real_root, root in self._roots:
            if is_within(real, real_root):
                inner = os.path.relpath(real, real_root)
                is_foreign = not _INSTALLED.isdisjoint(inner.split(os.sep)) or any(
                    is_within(real, folder) and not is_within(real_root, folder)
                    for folder in self._foreign
                )
                return None if is_foreign else os.path.join(root, inner)
        return None

    def code(self, filename: str) -> CodeType | None:
        path = self.project_path(filename)
        if path is None:
            return None
        patched = self._overlay.get(self._real_path(filename))
        if patched is None:
            with open(filename, "rb") as file:
                text = importlib.util.decode_source(file.read())
        else:
            text = patched[1]
            # For tracebacks and TorchScript. Without a time, the entry is never read again.
            linecache.cache[filename] = (len(text), None, text.splitlines(True), filename)
        self.files.add(filename)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            plain = compile(text, filename, "exec", dont_inherit=True)  # raises the user's errors
            if not self._instruments:
                return plain
            try:
                tree = instrument(ast.parse(text, filename), path)
                return compile(tree, filename, "exec", dont_inherit=True)
            except (RecursionError, SyntaxError, ValueError) as error:
                self._failures.append(f"{path}: {type(error).__name__}: {error}")
                return plain

    def install(self, imported: Callable[[str], None]) -> None:
        """`imported` is told the name of each module that has finished loading."""
        get_code, exec_module = SourceFileLoader.get_code, SourceFileLoader.exec_module

        def served(loader: SourceFileLoader, name: str) -> CodeType | None:
            return self.code(loader.get_filename(name)) or get_code(loader, name)

        def announced(loader: SourceFileLoader, module: ModuleType) -> None:
            exec_module(loader, module)
            imported(loader.name)

        def compiled(source: Any, filename: str, *args: Any, **kwargs: Any) -> Any:
            return self.code(filename) or compile(source, filename, *args, **kwargs)

        SourceFileLoader.get_code = served  # type: ignore[method-assign, assignment]
        SourceFileLoader.exec_module = announced  # type: ignore[method-assign, assignment]
        vars(runpy)["compile"] = compiled  # `run_path`, as in a spawned child
        script = sys.argv[0] if getattr(sys, "argv", None) else ""
        is_source = os.path.isfile(script) and not script.endswith((".pyc", ".pyz", ".zip"))
        if is_source and self.project_path(script):
            sys.path_hooks.insert(0, _Script(self, script).claim)


class _Script:
    """The main script, which Python would read from the disk by itself.

    Python first asks the path hooks whether it is an archive with a `__main__`. This says yes.
    """

    def __init__(self, server: Server, path: str) -> None:
        self._server, self._path = server, os.path.abspath(path)

    def claim(self, path: str) -> _Script:
        if os.path.abspath(path) != self._path:
            raise ImportError
        sys.path_hooks.remove(self.claim)
        return self

    def find_spec(self, name: str, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, origin=self._path) if name == "__main__" else None  # type: ignore[arg-type]

    def get_code(self, name: str) -> CodeType:
        return compile("__loader__.run(globals())", "<gradmend>", "exec")

    def run(self, names: dict[str, Any]) -> None:
        sys.path_importer_cache.pop(sys.path[0], None)
        sys.path[0] = os.path.dirname(os.path.realpath(self._path))
        loader = SourceFileLoader("__main__", self._path)
        names.update(__spec__=None, __package__=None, __loader__=loader, __file__=self._path)
        code = self._server.code(self._path)
        assert code is not None
        exec(code, names)
