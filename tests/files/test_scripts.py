import ast
import pickle

import pytest
from gradmend.files.errors import MAX_CODE_SIZE, MAX_DEPTH
from gradmend.files.project import Project
from gradmend.files.source import Source, SourceError
from saved_forms import inserting, replacing


def read(data):
    return Source.from_bytes("/train.py", data)


def problem(data):
    with pytest.raises(SourceError) as caught:
        _ = read(data).tree
    return caught.value.problem


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("head", "encoding", "word"),
    [
        ("", "utf-8", "é😀"),
        ("", "utf-8-sig", "é"),
        ("# -*- coding: latin-1 -*- é\n", "latin-1", "é"),
        ("#!/usr/bin/env python\n# vim: set fileencoding=gbk :\n", "gbk", "损失"),
        ("\n# coding=shift_jis\n", "shift_jis", "表示"),
        ("# coding: utf-8-unix\n", "utf-8", "é"),
        ("# coding: iso-2022-jp\n", "iso-2022-jp", "損失"),
    ],
)
def test_edits_are_stored_in_the_form_of_the_file(head, encoding, word, line_end):
    def saved(body):
        return (head + body).replace("\n", line_end).encode(encoding)

    source = read(saved(f"a = '{word}', b\ngone = 1\nlast = 2"))
    assert source.text == f"{head}a = '{word}', b\ngone = 1\nlast = 2"
    once = source.patched(
        [inserting(source, ".c", after=", b"), replacing(source, "gone = 1\n", "")]
    )
    twice = once.patched([inserting(once, f"\nnew = '{word}'", after="last = 2")])
    assert twice.data == saved(f"a = '{word}', b.c\nlast = 2\nnew = '{word}'")


def test_mixed_line_ends_stay_and_a_new_line_follows_its_neighbour():
    source = read(b"a\nb\r\nc\rd\n")
    edits = [replacing(source, "a\nb\n", "a\nx\nb\n"), inserting(source, "\ny", after="c")]
    assert source.patched(edits).data == b"a\nx\r\nb\r\nc\ry\rd\n"


def test_deleting_a_line_does_not_join_a_cr_and_an_lf():
    source = read(b"a\rb\n\nc\n")
    assert read(source.patched([replacing(source, "b\n", "")]).data).text == "a\n\nc\n"


def test_a_letter_with_two_spellings_keeps_its_own():
    rare = b"\x87\x90"
    assert rare.decode("cp932").encode("cp932") != rare
    source = read(b"# coding: cp932\na = '" + rare + b"', b\n")
    assert source.patched([inserting(source, ".c", after=", b")]).data.endswith(rare + b"', b.c\n")


def test_a_patch_that_the_encoding_cannot_hold_is_no_repair():
    source = read(b"# coding: latin-1\na = 1\n")
    patched = source.patched([replacing(source, "a =", "损 =")])
    for attribute in ("tree", "data"):
        with pytest.raises(SourceError, match="encoding"):
            getattr(patched, attribute)


def test_a_coding_comment_after_code_declares_nothing():
    assert read("a = 1\n# coding: latin-1\nb = 'é'\n".encode()).text.endswith("'é'\n")


CELLS = """\
%load_ext autoreload
{mark}
files = !ls
a = (1
% 2)
{mark}
%%bash
for a in b; do c; done
{mark}
%%time
b = a
"""


@pytest.mark.parametrize("mark", ["# %%", "#%% Train", "# In[3]:"])
def test_a_script_of_cells_is_read_past_its_magics(mark):
    text = CELLS.format(mark=mark)
    data = text.replace("\n", "\r\n").encode()
    source = read(data)
    assert ast.unparse(source.tree) == "pass\nfiles = ...\na = 1 % 2\nb = a"
    assert [notice.split(":")[0] for notice in source.notices] == ["the cell at line 6 was skipped"]
    assert source.lines() == text.splitlines()
    patched = source.patched([inserting(source, ".c", after="b = a")])
    assert patched.data == data.replace(b"b = a", b"b = a.c")
    with pytest.raises(SourceError, match="IPython command"):
        _ = source.patched([replacing(source, "pass", "x")]).data


def test_positions_count_bytes_for_ast_and_characters_for_people():
    source = read("\f\nx = '\u2028'\né = 'ü' + loss\n".encode())
    node = source.tree.body[1].value.right
    offset = source.offset(node.lineno, node.col_offset)
    assert source.text[offset:] == "loss\n"
    assert source.position(offset) == (3, 12)
    assert source.locate(offset) == (None, 3, 11)
    assert source.lines(None) == ["\f", "x = '\u2028'", "é = 'ü' + loss"]


@pytest.mark.parametrize(
    ("data", "line", "cause"),
    [
        (b"x = 1\nprint 'loss', x\n", 2, "Python 2"),
        (b"if x: print x\n", 1, "Python 2"),
        (b"try: pass\nexcept IOError, e: print e\n", 2, "Python 2"),
        (b"exec code in scope\n", 1, "Python 2"),
        (b"n = 10L\n", 1, "syntax error"),
        (b"print('a' 1)\n", 1, "syntax error"),
        (b"x = 1\r# caf\xe9\r", 2, "no other encoding is declared"),
        (b"# coding: ascii\nx = '\xe9'\n", 2, "not valid in ascii"),
        (b"# coding: klingon\n", 1, "klingon"),
        (b"# coding: hex\n", 1, "no known text encoding"),
        (b"\xef\xbb\xbf# coding: latin-1\n", 1, "byte order mark"),
        ("x = 1\n".encode("utf-16"), None, "UTF-16"),
        ("x = 1\n".encode("utf-16-le"), 1, "null byte"),
        (b"\x89PNG\r\n\0", None, "binary"),
        (b"x = 1\n<<<<<<< HEAD\n", 2, "merge conflict"),
        (b"import os\n!pip install torch\n", 2, "only in a notebook"),
        (b"x.cuda(async=True)\n", 1, "non_blocking"),
        (b"x = (\n", 1, "never closed"),
    ],
)
def test_what_cannot_be_read_is_named(data, line, cause):
    found = problem(data)
    assert cause in found.message
    assert (found.path, found.line) == ("/train.py", line)


@pytest.mark.parametrize(
    "text",
    [
        " + ".join(["a"] * (MAX_DEPTH + 1)),
        " + ".join(["a"] * 5000),
        "(" * 300 + ")" * 300,
        "-" * 20_000 + "a",
        "if a: pass\n" + "elif a: pass\n" * (MAX_DEPTH + 1),
        "".join(" " * depth + "if a:\n" for depth in range(120)),
        "type A = int\nx = " + "-" * 20_000 + "f'{a}'",
    ],
    ids=lambda text: f"{text[:8]}{len(text)}",
)
def test_too_deep(text):
    assert "too deeply nested" in problem(text.encode()).message


def test_long_is_not_deep():
    text = "x = " + " + ".join(["a"] * (MAX_DEPTH - 10)) + "\ny = [" + "1, " * 20_000 + "]\n"
    assert len(read(text.encode()).tree.body) == 2


def test_too_large(tmp_path):
    path = tmp_path / "weights.py"
    with path.open("wb") as file:
        file.truncate(MAX_CODE_SIZE + 1)
    with pytest.raises(SourceError, match=r"too large.*10 MB"):
        Project().source(str(path))


def test_a_missing_file_gives_an_error_that_crosses_processes(tmp_path):
    with pytest.raises(SourceError) as caught:
        Project().source(str(tmp_path / "gone.py"))
    assert "no such file" in pickle.loads(pickle.dumps(caught.value)).problem.message


def test_warnings_about_the_users_code_are_not_shown(recwarn):
    assert read(b"x = '\\d'\n").tree.body
    assert not recwarn


def test_a_patched_project_leaves_the_original_alone():
    project = Project()
    project.add("/train.py", b"a = 1\r\n")
    patched = project.patched([replacing(project.source("/train.py"), "1", "2")])
    assert patched.source("/train.py").data == b"a = 2\r\n"
    assert project.source("/train.py").data == patched.original("/train.py").data == b"a = 1\r\n"
