"""Putting sets of edits together."""

from random import Random

import pytest
from gradmend.core.findings import Edit
from gradmend.engine.patches import collide, composed, merged
from gradmend.files.project import Project


def edit(start, end, text="x", path="a.py"):
    return Edit(path, start, end, text)


def test_merging_keeps_each_edit_once_and_in_order():
    first, second, third = edit(5, 5, "b\n"), edit(5, 5, "a\n"), edit(0, 1)
    assert merged([[first, second], [first, third]]) == [first, second, third]


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        (edit(0, 4), edit(3, 6), True),
        (edit(0, 4), edit(2, 2), True),
        (edit(4, 4, ".item()"), edit(4, 4, ".detach()"), True),
        (edit(4, 4, "a\n"), edit(4, 4, "b\n"), False),
        (edit(0, 4), edit(0, 4), False),
        (edit(0, 4), edit(4, 6), False),
        (edit(0, 4), edit(4, 4), False),
        (edit(0, 4), edit(3, 6, path="b.py"), False),
    ],
)
def test_collide(one, other, expected):
    assert collide([one], [other]) == collide([other], [one]) == expected


def project_of(**texts):
    project = Project()
    for name, text in texts.items():
        project.add(f"{name}.py", text.encode())
    return project


def test_an_edit_within_inserted_text_joins_the_insertion():
    project = project_of(a="a\nc\n")
    assert composed(project, [edit(2, 2, "b(x)\n")], [edit(5, 5, ".y")]) == (
        edit(2, 2, "b(x.y)\n"),
    )


def test_an_edit_that_is_undone_disappears():
    assert composed(project_of(a="a.data\n"), [edit(1, 6, "")], [edit(1, 1, ".data")]) == ()


def random_edits(project, paths, random):
    edits = []
    for path in paths:
        length = len(project.source(path).text)
        ends = sorted(random.choices(range(length + 1), k=2 * random.randrange(4)))
        for start, end in zip(ends[::2], ends[1::2], strict=True):
            text = "".join(random.choices("XYé\n", k=random.randrange(4)))
            edits.append(Edit(path, start, random.choice([start, end]), text))
    return edits


def test_composed_edits_do_what_the_two_do_in_turn():
    project, paths = project_of(a="abcdéfgh\nijkl\n", b="mnop\n"), ("a.py", "b.py")
    random = Random(0)
    for _ in range(1000):
        first = random_edits(project, paths, random)
        middle = project.patched(first)
        second = random_edits(middle, paths, random)
        in_turn, at_once = middle.patched(second), project.patched(composed(project, first, second))
        for path in paths:
            assert at_once.source(path).text == in_turn.source(path).text, (first, second)
