"""Changes to expressions, on awkward text."""

import ast

import pytest
from editing import Text
from gradmend.repairs.detaching import detach
from gradmend.repairs.uncut import uncut
from gradmend.rewrites.applying import edits_for
from gradmend.rewrites.changes import Copy, DropFlag, Insert, SetFlag, Substitute, Template, Wrap
from gradmend.rewrites.parsed_file import CannotRewrite


def changed(before, target, change, *arguments):
    text = Text(before)
    made = change(text.file, text.find(ast.expr, target), *arguments)
    return text.edited(*(made if isinstance(made, list) else [made]))


@pytest.mark.parametrize(
    ("before", "target", "after"),
    [
        ("a = 1; t += x; b = 2", "x", "a = 1; t += x.detach(); b = 2"),
        ("if ok: t += x  # x", "x", "if ok: t += x.detach()  # x"),
        ("é = '损失😀'; t = f(é, x)", "x", "é = '损失😀'; t = f(é, x.detach())"),
        ("t = 损失 + é", "损失 + é", "t = (损失 + é).detach()"),
        ("t = a * b", "a * b", "t = (a * b).detach()"),
        ("t = (a * b) / 2", "a * b", "t = (a * b).detach() / 2"),
        ("t = ( a * b ) / 2", "a * b", "t = ( a * b ).detach() / 2"),
        ("f(a * b)", "a * b", "f((a * b).detach())"),
        ("f(k=a * b)", "a * b", "f(k=(a * b).detach())"),
        ("f(a * b,)", "a * b", "f((a * b).detach(),)"),
        ("t = -x", "-x", "t = (-x).detach()"),
        ("t = a if c else b", "a if c else b", "t = (a if c else b).detach()"),
        ("t = a or b", "a or b", "t = (a or b).detach()"),
        ("t = a + \\\n    b", "a + b", "t = (a + \\\n    b).detach()"),
        ("t = (a +  # why\n     b)", "a + b", "t = (a +  # why\n     b).detach()"),
        ("t = f(\n\ta,  # why\n)", "f(a)", "t = f(\n\ta,  # why\n).detach()"),
        ("t = (x\n     .sum())", "x.sum()", "t = (x\n     .sum().detach())"),
        ("t = x.cpu()", "x.cpu()", "t = x.detach().cpu()"),
        (
            "t = (a + b).clone().cpu()",
            "(a + b).clone().cpu()",
            "t = (a + b).detach().clone().cpu()",
        ),
        ("for a in f(x):  # why\n\tb\n", "x", "for a in f(x.detach()):  # why\n\tb\n"),
        ("if a: b\nelif x: c\nelse: d", "x", "if a: b\nelif x.detach(): c\nelse: d"),
        ("try: a\nexcept E : t = x", "x", "try: a\nexcept E : t = x.detach()"),
        ("@f(x)\ndef g(): pass", "x", "@f(x.detach())\ndef g(): pass"),
        ("if a:\n\f  t = x", "x", "if a:\n\f  t = x.detach()"),
        ("t = [x for y in z]", "x", "t = [x.detach() for y in z]"),
        ("t = f'{x:.2f}'", "x", "t = f'{x.detach():.2f}'"),
    ],
)
def test_detach(before, target, after):
    assert changed(before, target, detach) == after


def test_changes_within_one_another():
    text = Text("t += f(x) + y")
    outer = Wrap(text.file, text.find(ast.expr, "f(x) + y"), Template("VALUE.item()"))
    inner = detach(text.file, text.find(ast.expr, "x"))
    assert text.edited(inner, outer) == "t += (f(x.detach()) + y).item()"


def test_an_addition_is_an_insertion_and_replaces_nothing():
    text = Text("t = f(a,  b)")
    edits = edits_for([detach(text.file, text.find(ast.expr, "f(a, b)"))])
    assert [edit[1:] for edit in edits] == [(12, 12, ".detach()")]


def test_a_copy_takes_only_the_changes_within_it():
    text = Text("a = x\nb = f(y)")
    changes = [detach(text.file, text.find(ast.expr, name)) for name in "xy"]
    last = text.find(ast.stmt, "b = f(y)")
    insertion = Insert(text.file, last, [Copy(text.file, last, changes)], after=True)
    assert text.edited(insertion) == "a = x\nb = f(y)\nb = f(y.detach())"


@pytest.mark.parametrize(
    ("before", "target", "how", "after"),
    [
        ("t = x.data", "x.data", "data", "t = x"),
        ("t = (a + b).detach()", "(a + b).detach()", "data", "t = a + b"),
        ("t = 2 * (a + b).item()", "(a + b).item()", "data", "t = 2 * (a + b)"),
        ("t = 2 * float(a + b)", "float(a + b)", "Variable", "t = 2 * (a + b)"),
        ("t = float(a + b) ** 2", "float(a + b)", "Variable", "t = (a + b) ** 2"),
        ("t = V(a + b)[0]", "V(a + b)", "Variable", "t = (a + b)[0]"),
        ("t = V(a + b).sum()", "V(a + b)", "Variable", "t = (a + b).sum()"),
        ("t = V(a +\n  b, k=1)", "V(a + b, k=1)", "Variable", "t = (a +\n  b)"),
        ("t = (f(a)\n  .g()).data", "f(a).g().data", "data", "t = (f(a)\n  .g())"),
        ("t = V(f(a)\n  .g())", "V(f(a).g())", "Variable", "t = (f(a)\n  .g())"),
        ("t = th.tensor([a], k=1)", "th.tensor([a], k=1)", "tensor", "t = th.stack([a])"),
        (
            "t = th.tensor([[a], [b]])",
            "th.tensor([[a], [b]])",
            "tensor",
            "t = th.stack([th.stack([a]), th.stack([b])])",
        ),
        ("t = V(a or b) and c", "V(a or b)", "Variable", "t = (a or b) and c"),
        ("t = (x.data)", "x.data", "data", "t = (x)"),
    ],
)
def test_removing_a_cut_keeps_the_meaning_of_its_surroundings(before, target, how, after):
    assert changed(before, target, uncut, how) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x * 2", "(a + b) * 2"),
        ("f(x)", "f(a + b)"),
        ("x - c", "a + b - c"),
        ("c - x", "c - (a + b)"),
        ("x(c)", "(a + b)(c)"),
    ],
)
def test_a_substitute_is_enclosed_where_it_must_be(before, after):
    assert changed(before, "x", Substitute, Template("A + b", A="a")) == after


FLAGGED = [
    ("f()", "f(keep=True)"),
    ("f(g)", "f(g, keep=True)"),
    ("f(*a, k=1)", "f(*a, k=1, keep=True)"),
    ("f(\n    a,\n    b,\n)", "f(\n    a,\n    b,\n    keep=True,\n)"),
    ("f(a,\n  b)", "f(a,\n  b,\n  keep=True)"),
]


def with_call_changed(call, change, argument):
    return changed(call, ast.unparse(ast.parse(call)), change, argument)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        *FLAGGED,
        ("f(keep = False)", "f(keep = True)"),
        ("f(a,  # why\n  b)", "f(a,  # why\n  b, keep=True)"),
    ],
)
def test_set_flag(before, after):
    assert with_call_changed(before, SetFlag, "keep") == after


@pytest.mark.parametrize(
    ("after", "before"),
    [*FLAGGED, ("f(k=1)", "f(keep=True, k=1)"), ("f()", "f(\n    keep=True\n)")],
)
def test_drop_flag(before, after):
    assert with_call_changed(before, DropFlag, "keep") == after


@pytest.mark.parametrize(
    ("call", "change", "argument"),
    [
        ("f(keep=flag)", DropFlag, "keep"),
        ("f(keep=True,  # why\n)", DropFlag, "keep"),
        ("f(*a)", uncut, "Variable"),
        ("f(a)", uncut, "item"),
        ("tensor([a])", uncut, "tensor"),
    ],
)
def test_what_cannot_be_done_is_refused(call, change, argument):
    with pytest.raises(CannotRewrite):
        with_call_changed(call, change, argument)
