import ast
import json

import nbformat
import pytest
from gradmend.core.faults import Span
from gradmend.core.findings import Edit
from gradmend.files.project import Project
from gradmend.files.source import Source, SourceError
from saved_forms import EDITORS, cell_sources, inserting, notebook, replacing


def read(data):
    return Source.from_bytes("/train.ipynb", data)


@pytest.mark.parametrize(
    ("cell", "program"),
    [
        ("%matplotlib inline\na = 1", "pass\na = 1"),
        ("!echo 'it(\na = 1", "pass\na = 1"),
        ("!pip install a \\\n   b\na = 1", "pass\na = 1"),
        ("if a:\n    !ls\nelse:\n    %cd ..", "if a:\n    0\nelse:\n    pass"),
        ("files = !ls\nx, y = %env A", "files = ...\nx, y = ..."),
        ("torch.nn?\n??torch\ntorch.*Loss*?", "pass\npass\npass"),
        ("pip install torch\ncd ~/runs\nls = 1", "pass\npass\nls = 1"),
        ("%time train(1)\nloss = %time step()", "0\ntrain(1)\nloss = step()"),
        ("%time for a in b: c", "pass"),
        ("%timeit -n 3 f()", "pass"),
        ("!ls\na = (1\n% 2\n!= 3)", "0\na = 1 % 2 != 3"),
        ("!ls\na = 1 \\\n  % 2", "0\na = 1 % 2"),
        ('!ls\ns = """\n!kept\n%kept\n"""', "0\ns = '\\n!kept\\n%kept\\n'"),
        ("!ls\na = b  # why?", "0\na = b"),
        ("%%time\na = 1", "a = 1"),
        ("#@title Train\n%%capture out\n%%time\n!ls\na = 1", "0\na = 1"),
        ("await f()", "await f()"),
        ("  a = 1\n  b = 2", "if True:\n    a = 1\n    b = 2"),
        ("from __future__ import (\n    annotations,\n)\na = 1", "pass\na = 1"),
        ('!ls\ntype A = f"{d["a"]}"', "0\nA = f\"{d['a']}\""),
    ],
)
def test_a_cell_as_python(cell, program):
    source = read(notebook("first", cell))
    (_, *body) = source.tree.body
    if not any(type(node).__name__ == "TypeAlias" for node in body):
        assert list(map(ast.dump, body)) == list(map(ast.dump, ast.parse(program).body))
    assert source.notices == []
    assert source.lines(2) == cell.split("\n")


def test_cells_count_from_one_and_lines_within_the_cell():
    source = read(notebook(("markdown", "# Title\n"), "a = 1\n", "", "!é\né = 'ü' + loss"))
    assert source.is_notebook
    assert source.locate(source.text.index("loss")) == (4, 2, 11)
    assert source.locate(source.text.index("loss") + 4) == (4, 2, 15)


def test_a_broken_cell_is_skipped_with_a_notice():
    source = read(notebook("a = 1", "b = 2\nc =", "d = '''", "%%writefile t.py\ne = 1", "f = 3"))
    assert ast.unparse(source.tree) == "a = 1\nf = 3"
    assert [notice.split(" was skipped: ")[0] for notice in source.notices] == [
        f"cell {number}" for number in (2, 3, 4)
    ]
    assert "line 2: syntax error" in source.notices[0]


def test_a_cell_of_an_unknown_type_is_not_passed_over_in_silence():
    assert read(notebook(("Code", "a"))).notices == ["cell 1 was skipped: its cell_type is 'Code'"]


def test_a_notebook_in_another_language_is_skipped_with_a_notice():
    source = read(notebook("a <- 1", language="R"))
    assert (source.text, source.notices) == ("", ["skipped: its kernel is R, not Python"])


@pytest.mark.parametrize("magic", ["bash", "sql", "unheard_of"])
def test_a_cell_under_another_magic_is_skipped_with_a_notice(magic):
    source = read(notebook(f"%%{magic}\nselect", "a = 1"))
    (notice,) = source.notices
    assert ast.unparse(source.tree) == "a = 1"
    assert notice.startswith(f"cell 1 was skipped: %%{magic}")


@pytest.mark.parametrize("tag", ["plaintext", "javascript", "shellscript"])
def test_the_language_that_an_editor_tagged_a_cell_with_does_not_decide(tag):
    document = json.loads(notebook("a = 1", "let b = 2;", language="plaintext"))
    for cell in document["cells"]:
        cell["metadata"] = {"vscode": {"languageId": tag}}
    source = read(json.dumps(document).encode())
    (notice,) = source.notices
    assert ast.unparse(source.tree) == "a = 1"
    assert notice.startswith("cell 2 was skipped")


BEFORE = [("markdown", "é"), "a = 'é' < b\nc = 2", "%%time\nfor d in e:\n\tf\n", "g", "h\ni"]
AFTER = [
    ("markdown", "é"),
    "top = \"é\"\na = 'é' < b < x\nc = 2\nend = 3",
    "%%time\nfor d in e:\n\tf\n\tmore\n",
    "first\ng\nlast",
    "h",
]


@pytest.mark.parametrize("editor", EDITORS)
@pytest.mark.parametrize("one_by_one", [False, True])
def test_a_patched_notebook_is_as_its_editor_would_save_it(editor, one_by_one):
    source = read(notebook(*BEFORE, editor=editor))
    makers = [
        lambda source: inserting(source, 'top = "é"\n', before="a = "),
        lambda source: inserting(source, " < x", after="< b"),
        lambda source: inserting(source, "\nend = 3", after="c = 2"),
        lambda source: inserting(source, "\tmore\n", after="\tf\n"),
        lambda source: inserting(source, "first\n", before="g\n"),
        lambda source: inserting(source, "last\n", after="g\n"),
        lambda source: replacing(source, "h\ni\n", "h\n"),
    ]
    for group in [[maker] for maker in makers] if one_by_one else [makers]:
        source = source.patched([maker(source) for maker in group])
    assert source.data == notebook(*AFTER, editor=editor)
    assert source.text == read(source.data).text
    assert source.lines(4) == ["first", "g", "last"]
    nbformat.validate(json.loads(source.data))


def test_a_cell_can_be_emptied_and_filled_again():
    source = read(notebook("a", "b"))
    emptied = source.patched([replacing(source, "a\n", "")])
    assert emptied.data == notebook("", "b")
    assert emptied.patched([Edit(source.path, 0, 0, "c\nd\n")]).data == notebook("c\nd", "b")


def test_line_ends_within_cells_and_a_byte_order_mark_are_kept():
    source = read(b"\xef\xbb\xbf" + notebook("a = '😀'\r\nb", editor="compact"))
    patched = source.patched([inserting(source, "\nc", after="b")])
    assert patched.data == b"\xef\xbb\xbf" + notebook("a = '😀'\r\nb\r\nc", editor="compact")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("pass", "x", "IPython command"),
        ("b\n\nc", "d", "edge of a cell"),
        (" g\n", "", "no longer run"),
        ("c\n", "    d\nc\n", "no longer run"),
        (" " * 6 + "\ne", "x\n" + " " * 6 + "\ne", "no longer run"),
    ],
)
def test_a_patch_that_a_cell_cannot_take_is_no_repair(old, new, cause):
    source = read(notebook("!echo\nif a:\n    b", "c", "%%time\ne", " g"))
    with pytest.raises(SourceError, match=cause):
        _ = source.patched([replacing(source, old, new)]).tree


def test_the_lines_around_a_repair_keep_their_spelling():
    stored = rb'["\u0061 = \"\\n\"\r\nb", " = 1\n" , "c = \"\/\"\n",  "d = \"\\\\\""]'
    data = b'{"cells": [{"cell_type": "code", "source": %b}]}' % stored
    source = read(data)
    assert source.patched([replacing(source, "d =", "e =")]).data == data.replace(b'"d =', b'"e =')


def test_format_three():
    cell = {"cell_type": "code", "input": ["a = 1\n", "b = 2"], "outputs": []}
    data = json.dumps({"nbformat": 3, "worksheets": [{"cells": [cell]}]}).encode()
    source = read(data)
    assert source.patched([replacing(source, "2", "4")]).data == data.replace(b"2", b"4")


def test_large_outputs_are_carried_along():
    data = notebook("a = 1", "b = 2").replace(b"stdout", b"x" * 25_000_000)
    source = read(data)
    assert source.patched([replacing(source, "2", "3")]).data == data.replace(b"b = 2", b"b = 3")


def test_suppressions_apply_in_cells():
    source = read(notebook("!ls\na = 1", "b = 2  # gradmend: ignore"))
    spans = [Span(source.path, node.lineno, 0, node.lineno, 1) for node in source.tree.body]
    assert [source.suppresses("loss-total", span, ["loss-total"]) for span in spans] == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize("editor", EDITORS)
def test_standard_input_is_recognised_as_a_notebook(editor):
    project = Project()
    project.add("/-", notebook("a = 1", editor=editor))
    assert cell_sources(project.source("/-").data) == ["a = 1"]
    assert project.source("/-").text.strip() == "a = 1"


def test_an_empty_file_is_an_empty_notebook():
    assert read(b"").tree.body == []


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (notebook("a")[:-40], "JSON is broken"),
        (notebook("a").replace(b' "cells"', b'<<<<<<< HEAD\n "cells"'), "merge conflict"),
        (notebook("a").decode().encode("latin-1"), "UTF-8"),
        (notebook("a").decode().encode("utf-16"), "UTF-16"),
        (b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
        (b"[]", "no list of cells"),
        (b'{"cells": [1]}', "cell 1 is not"),
        (b'{"cells": [{"cell_type": "code", "source": [1]}]}', "source of cell 1"),
        (b"[" * 200_000, "too deeply nested"),
        (b"1" * 5000, "number too long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_notebook_is_named(data, cause):
    with pytest.raises(SourceError, match=cause):
        read(data)
