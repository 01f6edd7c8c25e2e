"""Naming the nodes of a small text by their code, and applying edits to it."""

import ast

from gradmend.files.source import Source
from gradmend.rewrites.document import Document


class Text:
    def __init__(self, text):
        self.source = Source("train.py", text)
        self.document = Document(self.source)

    def find(self, kind, code):
        """The last node that `ast.unparse` writes as `code`, or whose first line it is."""
        nodes = [node for node in ast.walk(self.source.tree) if isinstance(node, kind)]
        matches = [node for node in nodes if ast.unparse(node).partition("\n")[0] == code]
        return max(matches, key=lambda node: (node.lineno, node.col_offset))

    def edited(self, *edits):
        patched = self.source.patched(edits)
        assert patched.tree  # it parses
        return patched.text
