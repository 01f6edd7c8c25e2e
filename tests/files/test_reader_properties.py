"""Seeded random input: a reader takes it or says why not, and a patch reads back as it was made."""

import json
import random

import pytest
from gradmend.core.faults import Span
from gradmend.core.findings import Edit
from gradmend.files.source import Source, SourceError
from saved_forms import EDITORS, notebook

LINES = [
    *("a = 1", "é = 'ü😀' < b", "", "  ", "\f", "# gradmend: ignore[a]", "b = '\\\\' \"/\""),
    *("if a:\n\tb", "c = (1,\n  % 2)", "s = '''\n!x\n'''", "d = 1 + \\\n 2", "await e"),
    *("!ls", "%time f()", "g = !ls é", "h?", "%%time", "%%bash", "pip install a", " indented"),
    *("type T[U] = int", 'f"{d["é"]}"', 'f"{\na}"', "from __future__ import annotations"),
]
SCRAPS = [
    *"\"'\\#%!?()[]{},:;=*@\n\r\t\f\0 é\ud800\ufeff\u2028",
    *('f"', "t'", '"""', "\\\n", "\r\n", "\\u", "\\N{", "null", "type ", "lazy ", "except a, b:"),
    *("# coding: utf-16\n", "# coding: unicode_escape\n", "# coding: utf-7\n", "# coding: idna\n"),
]


def program(chance, damage):
    line_ends = chance.choice([["\n"], ["\n"], ["\r\n"], ["\n", "\r\n", "\r"]])
    text = "\n".join(chance.choices(LINES, k=chance.randrange(5)))
    for _ in range(damage):
        at = chance.randint(0, len(text))
        text = text[:at] + chance.choice(SCRAPS) + text[at + chance.randrange(3) :]
    return "".join(chance.choice(line_ends) if letter == "\n" else letter for letter in text)


def random_file(chance):
    damage = chance.choice([0, 0, 1, 4])
    if chance.random() < 0.5:
        return "/a.py", program(chance, damage).encode(errors="surrogatepass")
    cells = [program(chance, damage) for _ in range(chance.randrange(4))]
    editor = "compact" if "\ud800" in "".join(cells) else chance.choice(EDITORS)
    data = notebook(*cells, editor=editor)
    if chance.random() < 0.3:
        document = json.loads(data)
        for cell in document["cells"]:  # the format lets a source be split anywhere
            text = "".join(cell["source"])
            cuts = sorted(chance.choices(range(len(text) + 1), k=3))
            cell["source"] = [text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        data = json.dumps(document, indent=chance.choice([None, 1, "\t"])).encode()
    if chance.random() < 0.1:
        at = chance.randrange(len(data))
        data = data[:at] + chance.choice(SCRAPS).encode(errors="replace") + data[at + 1 :]
    return "/a.ipynb", data


def random_edit(chance, source):
    lines = source.text.split("\n")
    index = chance.randrange(len(lines))
    start = sum(len(line) + 1 for line in lines[:index])
    end = start + len(lines[index])
    choices = [(start, start, "new = 'é'\n"), (end, end, "\nnew"), (end, end, " + 1")]
    return Edit(
        source.path, *chance.choice([*choices, (start, min(end + 1, len(source.text)), "")])
    )


def code_lines(source):
    return [line for line in source.text.split("\n") if line.strip()]


def exercise(chance):
    """Returns how many patches were stored and read back."""
    path, data = random_file(chance)
    stored = 0
    try:
        source = Source.from_bytes(path, data)
        assert source.data == data
        assert source.tree
        source.suppresses("a", Span(path, 1, 0, 1, 0), ["a"])
        for _ in range(3):
            edit = random_edit(chance, source)
            location = source.locate(edit.start)
            source.lines(location.cell)
            assert source.offset(*source.position(edit.start)) == edit.start
            patched = source.patched([edit])
            assert patched.text == source.text[: edit.start] + edit.text + source.text[edit.end :]
            again = Source.from_bytes(path, patched.data)
            assert code_lines(again) == code_lines(patched)
            if source.is_notebook:
                assert_only_one_cell_differs(source.data, patched.data, location.cell)
            source, stored = patched, stored + 1
    except SourceError as error:
        assert error.problem.path == path and error.problem.message
    return stored


def assert_only_one_cell_differs(before, after, cell):
    documents = [json.loads(data) for data in (before, after)]
    for document in documents:
        del document["cells"][cell - 1]["source"]
    assert documents[0] == documents[1]


@pytest.mark.parametrize("seed", range(4))
def test_random_files(seed):
    chance = random.Random(seed)
    assert sum(exercise(chance) for _ in range(300)) > 50
