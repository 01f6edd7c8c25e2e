"""docs/rules.md is made from the rules themselves. To rewrite it: `make docs`."""

import ast
import re

import pytest
from gradmend.rules import RULES
from harness import ROOT, run_gradmend

PAGE = ROOT / "docs/rules.md"
INTRODUCTION = """\
# Rules

<!-- Written by `make docs` from codemods/rules/. Edit the explanations there. -->

A forward pass builds a graph. A backward *frees* it, and an optimizer step *outdates* it by
changing parameters that it saved. One question picks each repair: which parameters is this backward
meant to train? They are those of the first steps that use its gradient. Where there is no patch,
the finding says why, and what to do by hand.

A finding is an `error` if the program raises or trains wrongly, and a `warning` if it only holds
memory, whatever its rule. `gradmend rule NAME` prints a section of this page.

| rule | the fault |
| --- | --- |
"""


def page():
    rows = [f"| [`{name}`](#{name}) | {rule.summary} |\n" for name, rule in RULES.items()]
    sections = [
        f"\n## {name}\n\n{rule.summary}.\n\n{rule.explanation.strip()}\n"
        for name, rule in RULES.items()
    ]
    return "".join([INTRODUCTION, *rows, *sections])


def test_the_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run `make docs`"


def test_the_page_has_the_rules_that_the_command_lists(tmp_path):
    listed = [line.split()[0] for line in run_gradmend("rule", cwd=tmp_path).out.splitlines()]
    assert re.findall(r"(?m)^## (.+)", PAGE.read_text(encoding="utf-8")) == listed


@pytest.mark.parametrize("name", RULES)
def test_the_command_prints_a_section_with_example_repair_and_limits(name, tmp_path):
    explanation = run_gradmend("rule", name, cwd=tmp_path).out.split("\n\n", 2)[2]
    assert explanation in PAGE.read_text(encoding="utf-8")
    assert "**Repair.**" in explanation and "**Cannot see.**" in explanation
    assert ast.parse(re.search(r"(?s)```python\n(.*?)```", explanation)[1]).body


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
