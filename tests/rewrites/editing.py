"""Naming the nodes of a small text by their code, and making changes to it."""

import ast

from gradmend.files.source import Source
from gradmend.rewrites.applying import edits_for
from gradmend.rewrites.parsed_file import ParsedFile


class Text:
    def __init__(self, text):
        self.source = Source("train.py", text)
        self.file = ParsedFile(self.source)

    def find(self, kind, code):
        """The last node that `ast.unparse` writes as `code`, or whose first line it is."""
        nodes = [node for node in ast.walk(self.source.tree) if isinstance(node, kind)]
        matches = [node for node in nodes if ast.unparse(node).partition("\n")[0] == code]
        return max(matches, key=lambda node: (node.lineno, node.col_offset))

    def edited(self, *changes):
        patched = self.source.patched(edits_for(changes))
        assert patched.tree  # it parses
        return patched.text
