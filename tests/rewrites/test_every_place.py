"""Each change, at each place of an awkward program, means what the same change to its tree does."""

import ast
import copy
import io
import tokenize

import pytest
from editing import Text
from gradmend.rewrites.changes import Copy, Enclose, Insert, Remove, Template, Wrap

AWKWARD = '''\
import a; é = 1  # 损失
@deco(x)
class K:  # head
\tdef f(self): return (yield x)
\tdef g(self, y=-1):
\t\t"""two
\t\tlines"""
\t\tif y: a; b  # both
\t\telif not y:
\t\t\t# above
\t\t\tz = [i ** 2  # inside
  for i in y]

\t\telse: c;
\t\ttry :
\t\t\tt = 1, \\
\t\t\t\t(2 + y) * 3
\t\texcept E : pass
\t\tfinally:
\t\t\twith c as d, e: f(*g, **h)
\fmatch v:
  case [1]: u = lambda: (v)
  case _:
    while u: del u[1:2]
last = x if y else z'''


def with_hole(statement):
    return ast.With([ast.withitem(ast.Name("c", ast.Load()))], [statement], lineno=1)


NEW = ast.parse("new").body
ON_STATEMENTS = {
    "before": (lambda f, s: Insert(f, s, [Template("new")]), lambda s: [*NEW, s]),
    "after": (lambda f, s: Insert(f, s, [Template("new")], True), lambda s: [s, *NEW]),
    "copy": (lambda f, s: Insert(f, s, [Copy(f, s)], True), lambda s: [s, s]),
    "remove": (Remove, lambda s: []),
    "enclose": (lambda f, s: Enclose(f, s, "c"), lambda s: [with_hole(s)]),
}


class Replacing(ast.NodeTransformer):
    def __init__(self, old, new):
        self.old, self.new = old, new

    def visit(self, node):
        if node is self.old:
            return self.new(node)
        blocks = [name for name in ("body", "orelse", "finalbody") if getattr(node, name, None)]
        self.generic_visit(node)
        for name in blocks:
            setattr(node, name, getattr(node, name) or [ast.Pass()])
        return node


def comments(code):
    tokens = tokenize.generate_tokens(io.StringIO(code).readline)
    return {token.string for token in tokens if token.type == tokenize.COMMENT}


def assert_alike(text, node, change, in_tree):
    tree, twin = copy.deepcopy((text.source.tree, node))
    edited = text.edited(change)
    assert ast.unparse(ast.parse(edited)) == ast.unparse(Replacing(twin, in_tree).visit(tree))
    return edited


@pytest.mark.parametrize("name", ON_STATEMENTS)
def test_every_statement(name, code=AWKWARD):
    text, (change, in_tree) = Text(code), ON_STATEMENTS[name]
    for node in ast.walk(text.source.tree):
        if isinstance(node, ast.stmt) and not text.file.is_elif(node):
            edited = assert_alike(text, node, change(text.file, node), in_tree)
            assert name == "remove" or comments(edited) == comments(code)


def test_every_expression(code=AWKWARD):
    text = Text(code)
    for node in ast.walk(text.source.tree):
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        is_value = isinstance(node, ast.expr) and not isinstance(node, ast.Starred | ast.Slice)
        if (
            is_value
            and is_read
            and not isinstance(text.file.parent(node), ast.pattern | ast.JoinedStr)
        ):
            change = Wrap(text.file, node, Template("VALUE.m()"))
            edited = assert_alike(
                text, node, change, lambda n: ast.Call(ast.Attribute(n, "m"), [], [])
            )
            assert comments(edited) == comments(code)
