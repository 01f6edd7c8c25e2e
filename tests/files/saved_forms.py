"""Notebooks as each editor saves them, and edits by the text that they replace."""

import json

from gradmend.core.findings import Edit

EDITORS = ["jupyter", "colab", "vscode", "windows", "compact", "strings"]


def notebook(*cells, editor="jupyter", language="python"):
    """A cell is its source, or a pair of its type and its source."""
    stored = []
    for number, cell in enumerate(cells):
        kind, source = ("code", cell) if isinstance(cell, str) else cell
        *whole, last = source.split("\n")
        lines = [line + "\n" for line in whole] + ([last] if last or editor == "vscode" else [])
        entry = {"cell_type": kind, "id": f"cell-{number}", "metadata": {}}
        if kind == "code":
            output = {"name": "stdout", "output_type": "stream", "text": ['"source": ["é<"]\n']}
            entry |= {"execution_count": None, "outputs": [output]}
        stored.append(entry | {"source": source if editor == "strings" else lines})
    kernel = {"display_name": language, "language": language, "name": language}
    document = {"cells": stored, "metadata": {"kernelspec": kernel}}
    document |= {"nbformat": 4, "nbformat_minor": 5}
    if editor == "colab":
        text = json.dumps(dict(reversed(document.items())), indent=2, ensure_ascii=False)
        return text.replace("<", r"\u003c").encode()
    if editor == "compact":
        return json.dumps(document, separators=(",", ":")).encode()
    text = json.dumps(document, indent=1, ensure_ascii=False) + "\n"
    return (text.replace("\n", "\r\n") if editor == "windows" else text).encode()


def cell_sources(data):
    return ["".join(cell["source"]) for cell in json.loads(data)["cells"]]


def replacing(source, old, new):
    start = source.text.index(old)
    return Edit(source.path, start, start + len(old), new)


def inserting(source, new, *, before=None, after=None):
    at = source.text.index(before) if before else source.text.index(after) + len(after)
    return Edit(source.path, at, at, new)


def write_tree(root, files):
    """`files` maps relative paths to their text, or is a list of paths of empty files."""
    for name in files:
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(files[name] if isinstance(files, dict) else "", encoding="utf-8")
