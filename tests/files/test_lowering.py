import ast

import pytest
from gradmend.files.lowering import lower
from gradmend.files.source import Source, SourceError

# `here` and `there` must be where they were; each statement is followed by one more.
NEWER = [
    "type Pair = tuple[here, there]",
    "type É[T: 'é' = int] = here; there",
    "def f[T, *Ts, **P](x: here) -> there: pass",
    "async def f[\n    T,  # the item\n\n](x=here):\n    there",
    "class Box[T](here): there",
    'print(f"é {d["loss"] + here:.3f}" "more", there)',
    "print(f'{d['é']=} {here!r }', there)",
    'f"{"\\n".join(here)}\\N{EM DASH}"; there',
    'f"{f"{f"{here}"}"}"; there',
    'f"loss {\n    here  # a comment\n:{there}}"',
    'f"{here  # ) "\n}" + there',
    'f"""{"""#"""} {here}""" + there',
    't"a {here}" t"b" + there',
    'if 0: pass\nelif f"{"("}" in here:\n    there',
    '@here(f"{d["a"]}")\ndef f(): there',
    'match f"{d["a"]}":\n    case 1 if f"{"a"}" in here:\n        there',
    'match = f"{d["a"]}", here, there',
    'try: f"{d["a"]}", here\nfinally: f"{d["a"]}", there',
    "try: here\nexcept KeyError, OSError: there",
    "lazy import os; here, there",
    "lazy from os import path; here, there",
    "[*here for _ in there]",
    "{**here for _ in there}",
]


@pytest.mark.parametrize("code", NEWER)
def test_newer_syntax_parses_with_everything_in_place(code):
    text = f"def outer():\n    {code.replace(chr(10), chr(10) + '    ')}\n    last = 1\n"
    source = Source("/a.py", text)
    names = [node for node in ast.walk(source.tree) if isinstance(node, ast.Name)]
    for name in ("here", "there", "last"):
        (node,) = (node for node in names if node.id == name)
        assert source.offset(node.lineno, node.col_offset) == text.index(name)
    assert source.text == text
    compile(source.runnable, "a.py", "exec")


def test_a_requoted_string_means_the_same():
    assert eval(lower('f"a {d["k"]:>3}"'), {"d": {"k": 1}}) == "a   1"


def test_what_this_python_takes_is_left_alone():
    text = "s = '''\ntype A = int\n'''\ntype = f'{a}', [*b]\ntry: pass\nexcept (A, B): pass\n"
    assert lower(text) == text


def test_an_error_after_newer_syntax_is_reported_at_its_own_line():
    with pytest.raises(SourceError) as caught:
        _ = Source("/a.py", "type A = int\n\nx = = 1\n").tree
    assert caught.value.problem.line == 3
