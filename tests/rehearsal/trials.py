"""Builds a trial by hand: a program, replacements in it, and a fault named by source text."""

import ast
from textwrap import dedent

from gradmend.core.faults import Leak, Place, Reuse, Scenario, Severed, Span
from gradmend.core.findings import Edit
from gradmend.files.project import Project
from gradmend.verify.trial import Trial


class Program:
    def __init__(self, folder, text, driver=None, **modules):
        self.path = str(folder / "main.py")
        self.driver = driver
        self.texts = {}
        for name, content in {"main": text, **modules}.items():
            file = folder / f"{name}.py"
            self.texts[str(file)] = dedent(content)
            file.write_text(dedent(content))
        self.project = Project([str(folder)])

    def _find(self, text):
        (path,) = [path for path, content in self.texts.items() if text in content]
        assert self.texts[path].count(text) == 1, f"{text!r} is ambiguous"
        start = self.texts[path].index(text)
        return path, start, start + len(text)

    def span(self, text):
        path, start, end = self._find(text)
        source = self.project.source(path)
        return Span(path, *source.position(start), *source.position(end))

    def loop(self, header):
        path = self._find(header)[0]
        content = self.texts[path]
        line = content[: content.index(header)].count("\n") + 1
        loops = (n for n in ast.walk(ast.parse(content)) if isinstance(n, ast.For | ast.While))
        node = next(node for node in loops if node.lineno == line)
        return Span(path, node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)

    def fault(
        self, kind, route, at, *, loop=None, constant="", modules=(), owners=None, decisions=None
    ):
        """`at` is the backward that goes wrong, or for a leak the expression that keeps graphs."""
        scenario = Scenario(
            self.path,
            driver=self.driver,
            decisions=tuple((self.span(test), way) for test, way in (decisions or {}).items()),
            module_calls=tuple(map(self.span, modules)),
            owners=tuple(
                (self.span(step), tuple(map(self.span, calls)))
                for step, calls in (owners or {}).items()
            ),
        )
        place = Place(self.span(at))
        facts = {"built": place, "used": place, "scenario": scenario}
        facts["loop"] = loop and self.loop(loop)
        if kind == "leak":
            return Leak(route=route, **facts)
        if kind == "severed":
            return Severed(backward=place, **facts)
        return Reuse(
            kind=kind, route=route, backward=place, expiry=place, constant=constant, **facts
        )

    def trial(self, fault, effect, replacements):
        edits = tuple(self._edit(old, new) for old, new in replacements.items())
        makes_numbers = any(".item()" in new for new in replacements.values())
        return Trial(fault, effect, self.project, self.project.patched(edits), edits, makes_numbers)

    def _edit(self, old, new):
        """Only the characters that differ, as a real rewrite gives."""
        path, start, end = self._find(old)
        while old and new and old[0] == new[0]:
            old, new, start = old[1:], new[1:], start + 1
        while old and new and old[-1] == new[-1]:
            old, new, end = old[:-1], new[:-1], end - 1
        return Edit(path, start, end, new)
