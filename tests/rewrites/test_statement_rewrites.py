"""Inserting, copying and deleting statements, on awkward text. The statement meant is `x()`."""

import ast

import pytest
from editing import Text
from gradmend.rewrites import dataflow
from gradmend.rewrites.applying import edits_for
from gradmend.rewrites.changes import (
    Copy,
    Enclose,
    Insert,
    Lift,
    Move,
    Remove,
    Replace,
    Template,
    Under,
    Wrap,
)
from gradmend.rewrites.parsed_file import CannotRewrite

NEW = [Template("new")]


def edited(before, change, *arguments, anchor="x()"):
    text = Text(before)
    return text.edited(change(text.file, text.find(ast.stmt, anchor), *arguments))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x()", "new\nx()"),
        ("if a:\n\t# why\n\tx()\n", "if a:\n\t# why\n\tnew\n\tx()\n"),
        ("if a: x()\n", "if a: new; x()\n"),
        ("é = '损'; x()\n", "é = '损'; new; x()\n"),
        ("if a:\n  x(); b\n", "if a:\n  new\n  x(); b\n"),
        ("a; \\\n  x()\n", "a; \\\n  new; x()\n"),
        ("if a:\n  b(1,\n    2); x()\n", "if a:\n  b(1,\n    2); new; x()\n"),
        ("if a:\n\f  x()\n", "if a:\n  new\n\f  x()\n"),
    ],
)
def test_insert_before(before, after):
    assert edited(before, Insert, NEW) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x()", "x()\nnew"),
        ("if a:\n\tx()  # é\nb\n", "if a:\n\tx()  # é\n\tnew\nb\n"),
        ("if a: x()  # why\n", "if a: x(); new  # why\n"),
        ("x(); b\n", "x(); new; b\n"),
        ("x();\n", "x();\nnew\n"),
        ("if a:\n  b; x()\n", "if a:\n  b; x()\n  new\n"),
        ("if a:\n  x(\n)\n", "if a:\n  x(\n)\n  new\n"),
        ("if a: \\\n  x()\n", "if a: \\\n  x(); new\n"),
    ],
)
def test_insert_after(before, after):
    assert edited(before, Insert, NEW, True) == after


def test_a_compound_statement_is_indented_as_a_whole():
    after = edited("if a:\n  x()\n", Insert, [Under(["c"], NEW)], True)
    assert after == "if a:\n  x()\n  with c:\n    new\n"


@pytest.mark.parametrize(
    ("before", "new", "after"),
    [
        ("a; x(); b  # why\n", Template("c  # how"), "a\nc  # how\nx(); b  # why\n"),
        ("if a:\n\tb; x()\n", Under(["c"], NEW), "if a:\n\tb\n\twith c:\n\t\tnew\n\tx()\n"),
        ("if a: x()  # why\n", Template("c  # how"), "if a:\n    c  # how\n    x()  # why\n"),
    ],
)
def test_a_line_is_split_for_what_cannot_share_it(before, new, after):
    assert edited(before, Insert, [new]) == after


def test_nothing_goes_before_an_elif():
    with pytest.raises(CannotRewrite):
        edited("if a:\n  b\nelif c:\n  d\n", Insert, NEW, anchor="if c:")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a\nx()\nb\n", "a\nb\n"),
        ("a\nx()", "a\n"),
        ("a\nx(\n)\nb\n", "a\nb\n"),
        ("if a:\n  x()\n", "if a:\n  pass\n"),
        ("if a: x()\n", "if a: pass\n"),
        ("x(); b\n", "b\n"),
        ("é; x(); b\n", "é; b\n"),
        ("a; x()  # why\n", "a  # why\n"),
        ("a; \\\n  x()\n", "a\n"),
        ("if a:\n  x()  # why\n  b\n", "if a:\n  # why\n  b\n"),
    ],
)
def test_delete_keeps_comments_and_neighbours(before, after):
    assert edited(before, Remove) == after


def test_a_block_that_loses_every_statement_gets_pass():
    text = Text("if a:\n  x(); y()\n  z()\n")
    removals = [Remove(text.file, statement) for statement in text.source.tree.body[0].body]
    assert text.edited(*removals) == "if a:\n  pass\n"


def test_the_last_statement_goes_and_another_follows_its_block():
    text = Text("if a:\n  b\n  x()\nc\n")
    block, last = text.find(ast.stmt, "if a:"), text.find(ast.stmt, "x()")
    changes = Remove(text.file, last), Insert(text.file, block, NEW, after=True)
    assert text.edited(*changes) == "if a:\n  b\nnew\nc\n"


@pytest.mark.parametrize(
    ("how", "statement", "after"),
    [
        (Copy, "x = f(1,\n  2)  # why", "x = f(1,\n  2)  # why\nif a:\n\tx = f(1,\n\t  2)\n\tb\n"),
        (Move, "x = f(1,\n\n  2)  # why", "if a:\n\tx = f(1,\n\n\t  2)  # why\n\tb\n"),
        (Move, 'x = """1\n  2"""', 'if a:\n\tx = """1\n  2"""\n\tb\n'),
        (Move, 'x = f"""{a}\n  2"""', 'if a:\n\tx = f"""{a}\n  2"""\n\tb\n'),
        (Move, "x = 1 + \\\n  2", "if a:\n\tx = 1 + \\\n  2\n\tb\n"),
        (Move, "x = 1; y = 2  # why", "y = 2  # why\nif a:\n\tx = 1\n\tb\n"),
        (Move, "for i in j:\n\t# why\n\tx", "if a:\n\tfor i in j:\n\t\t# why\n\t\tx\n\tb\n"),
    ],
)
def test_a_statement_takes_the_depth_of_its_new_place_and_its_strings_do_not(how, statement, after):
    text = Text(f"{statement}\nif a:\n\tb\n")
    taken = how(text.file, text.source.tree.body[0])
    assert text.edited(Insert(text.file, text.find(ast.stmt, "b"), [taken])) == after


@pytest.mark.parametrize(
    ("before", "anchor", "after"),
    [
        ("if a:\n\tx()  # why\n", "x()", "if a:\n\twith c:\n\t\tx()  # why\n"),
        (
            "for i in j:\n  a\n\n  b\nelse:\n  d",
            "for i in j:",
            "with c:\n  for i in j:\n    a\n\n    b\n  else:\n    d",
        ),
        ("def f():\n  while a: b\n", "while a:", "def f():\n  with c:\n    while a: b\n"),
    ],
)
def test_enclose(before, anchor, after):
    assert edited(before, Enclose, "c", anchor=anchor) == after


@pytest.mark.parametrize(
    ("size", "after"),
    [(2, "with c:\n\ta\n"), (3, "a\n")],
)
def test_lift(size, after):
    before = "with c:\n\ta\n\t# why\n\tb; d('''\n\t''')\ne\n"
    assert edited(before, Lift, size, anchor="with c:") == after + "# why\nb; d('''\n\t''')\ne\n"


@pytest.mark.parametrize(
    ("before", "reason"),
    [("with c:  # why\n  a\n", "comment"), ("with c:\n  a; b\n", "shares its line")],
)
def test_a_refusal_gives_its_reason(before, reason):
    with pytest.raises(CannotRewrite, match=reason):
        edited(before, Lift, 1, anchor="with c:")


def test_a_replacement_keeps_the_comment_and_the_neighbours():
    assert edited("x()  # why\n", Replace, NEW * 2) == "new\nnew  # why\n"
    assert edited("if a: b; x(); c\n", Replace, NEW * 2) == "if a: b; new; new; c\n"


def test_edits_stay_out_of_the_statements_that_they_surround():
    text = Text("a; x = 1; b\n")
    middle, alike = text.find(ast.stmt, "x = 1"), [Template("x = 1 + 1")]
    around = [Insert(text.file, middle, alike, after) for after in (False, True)]
    assert all(e.start == e.end and not 3 < e.start < 8 for e in edits_for(around))
    within = Wrap(text.file, middle.value, Template("f(VALUE)"))
    assert text.edited(*around, within) == "a; x = 1 + 1; x = f(1); x = 1 + 1; b\n"


def test_a_fresh_name_is_nowhere_in_the_file():
    assert Text("loss = step_loss  # step_loss_2").file.fresh_name("loss", "step_loss") == (
        "step_loss_3"
    )


@pytest.mark.parametrize(
    ("code", "reads", "binds", "mutates"),
    [
        ("a, self.b = self.net(x)", "self.net x", "a self.b", ""),
        ("t += f(x)", "t f x", "", "t"),
        ("b[i] = v", "b i v", "", "b"),
        ("a = [f(p) for p in ps]", "f ps", "a", ""),
        ("w.data.clamp_(c)", "w.data.clamp_ c", "", "w"),
        ("log.append(x.requires_grad_())", "log.append x.requires_grad_", "", "log"),
    ],
)
def test_dataflow(code, reads, binds, mutates):
    [statement] = ast.parse(code).body
    assert dataflow.reads(statement) == set(reads.split())
    assert dataflow.binds(statement) == set(binds.split())
    assert dataflow.mutates(statement) == set(mutates.split())
