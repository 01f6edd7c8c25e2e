import pytest
from gradmend.core.faults import Span
from gradmend.files.source import Source

RULES = ["cached-graph", "kept-outputs", "loss-total"]

SUPPRESSING = """\
a = 1  # gradmend: ignore[loss-total, kept-outputs]
b = f(  # noqa: E501  # gradmend:ignore
    1,
)
c = f(
    1,
)  # gradmend: ignore[loss-total]
d = "# gradmend: ignore-file"
for e in f:  # gradmend: ignore
    g = 1
# gradmend: ignore
h = 1
"""


def covered(source, line=1):
    span = Span("/a.py", line, 0, line, 1)
    return [rule for rule in RULES if source.suppresses(rule, span, RULES)]


@pytest.mark.parametrize(
    ("rule", "lines"),
    [
        ("loss-total", [1, 2, 3, 4, 5, 6, 7, 9]),
        ("kept-outputs", [1, 2, 3, 4, 9]),
        ("cached-graph", [2, 3, 4, 9]),
    ],
)
def test_a_suppression_covers_its_statement(rule, lines):
    source = Source("/a.py", SUPPRESSING)
    assert [line for line in range(1, 13) if rule in covered(source, line)] == lines
    (notice,) = source.comment_notices(RULES)
    assert "line 11" in notice and "covers nothing" in notice


@pytest.mark.parametrize(
    ("rest", "rules"), [("", RULES), ("[loss-total]", RULES[2:]), (" loss-total", RULES[2:])]
)
def test_a_file_wide_suppression(rest, rules):
    assert covered(Source("/a.py", f"type X = int\n# gradmend: ignore-file{rest}\n")) == rules


@pytest.mark.parametrize(
    ("rest", "rules"),
    [
        *((form.format("kept-outputs"), RULES[1:2]) for form in (" {}", "={}", ": {}", "({})")),
        (" kept-outputs, loss-total", RULES[1:]),
        (" kept-outputs and loss-total.", RULES[1:]),
        (" kept-outputs since cached-graph is another matter", RULES[1:2]),
        (" [kept-outputs] on purpose", RULES[1:2]),
        (" because the graph is needed", RULES),
        (" -- loss-total is wrong here", RULES),
        (": kept on purpose", RULES),
        (" (false-positive, see below)", RULES),
        ("  # kept-outputs", RULES),
    ],
)
def test_rules_are_told_from_prose_without_brackets(rest, rules):
    source = Source("/a.py", f"a = 1  # gradmend: ignore{rest}\n")
    assert (covered(source), list(source.comment_notices(RULES))) == (rules, [])


@pytest.mark.parametrize(
    ("comment", "rules", "said"),
    [
        ("gradmend: ignore[los-total]", [], "did you mean 'loss-total'"),
        ("gradmend: ignore kept_output", RULES[1:2], "did you mean 'kept-outputs'"),
        ("gradmend: ignore no-such-thing", RULES, "covers every rule"),
        ("gradmend: ignore[loss-total", RULES[2:], "not closed"),
        ("gradmend: ignore[]", [], "empty"),
        ("gradmend: ignored", [], "no effect"),
        ("gradmend: disable=loss-total", [], "no effect"),
        ("gradmend: ignore-next-line", [], "no effect"),
        ("gradmend ignore", [], "no effect"),
        ("GradMend: ignore", [], "no effect"),
    ],
)
def test_a_malformed_comment_gets_a_notice(comment, rules, said):
    source = Source("/a.py", f"a = 1  # gradmend found this\nb = 1  # {comment}\n")
    (notice,) = source.comment_notices(RULES)
    assert covered(source, 2) == rules
    assert "line 2" in notice and said in notice
