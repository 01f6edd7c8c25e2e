"""What the command reads and passes over, as its user sees it."""

import shlex

import pytest
import yaml
from harness import ROOT, make_repository
from programs import LEAKY
from saved_forms import write_tree

HOOKS = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())


@pytest.mark.parametrize("hook", HOOKS, ids=lambda hook: hook["id"])
def test_a_hook_leaves_excluded_files_alone(gradmend, tmp_path, hook):
    settings = '[tool.gradmend]\nexclude = ["vendor/"]'
    write_tree(tmp_path, {"pyproject.toml": settings, "vendor/train.py": LEAKY})
    assert gradmend(*shlex.split(hook["entry"])[1:], "vendor/train.py").code == 0
    assert (tmp_path / "vendor/train.py").read_text() == LEAKY
    assert gradmend("check", "vendor/train.py").code == 1


@pytest.mark.parametrize("name", ["ignored/train.py", "build/train.py"])
def test_check_and_batch_read_what_is_committed(gradmend, tmp_path, name):
    make_repository(tmp_path / "r", {name: LEAKY, ".gitignore": "ignored/"})
    assert gradmend("check", "r").code == gradmend("batch", "--no-verify", "r").code == 1


def test_a_comment_for_another_rule_hides_nothing_and_a_malformed_one_is_told(gradmend, tmp_path):
    other_rule = "# gradmend: ignore-file cached-graph\n"
    write_tree(tmp_path, {"train.py": other_rule + LEAKY, "util.py": "a = 1  # gradmend: off\n"})
    run = gradmend("check")
    assert run.code == 1
    assert "util.py: in a comment (line 1)" in run.out + run.err


def test_patterns_match_names_that_the_locale_cannot_spell(gradmend, tmp_path):
    files = {"pyproject.toml": '[tool.gradmend]\nexclude = ["données/"]', ".gitignore": "été/"}
    write_tree(tmp_path, files | {"données/a.py": LEAKY, "été/a.py": LEAKY, "a.py": ""})
    assert gradmend("check", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0").code == 0
