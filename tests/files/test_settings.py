import pytest
from gradmend.core.findings import SetupError
from gradmend.frontends.settings import SettingsFinder
from saved_forms import write_tree

RULES = ["cached-graph", "loss-total", "kept-outputs"]


def selected(root, name="a.py"):
    path = str(root / name)
    settings = SettingsFinder(RULES).for_path(path)
    return [rule for rule in RULES if settings.selects(rule, path)]


def test_select_ignore_and_per_file_ignores(tmp_path):
    text = """\ufeff[tool.gradmend]\r
        select = ["cached-graph", "loss-total", "kept-outputs"]
        ignore = ["kept-outputs"]
        per-file-ignores = { "./old/" = ["loss-total"], "*.ipynb" = ["cached-graph"] }
    """
    write_tree(tmp_path, {"pyproject.toml": text})
    assert selected(tmp_path, "new/old/a.py") == ["cached-graph", "loss-total"]
    assert selected(tmp_path, "old/a.py") == ["cached-graph"]
    assert selected(tmp_path, "old/deep/a.ipynb") == []


def test_the_nearest_table_within_the_repository_applies(tmp_path):
    files = {
        "pyproject.toml": '[tool.gradmend]\nselect = ["loss-total"]',
        "own/pyproject.toml": "[tool.gradmend]",
        "plain/pyproject.toml": '[project]\ndependencies = ["gradmend"]',
        "broken/pyproject.toml": "[not toml",
        "clone/.git": "",
    }
    write_tree(tmp_path, files)
    assert selected(tmp_path, "own/a.py") == selected(tmp_path, "clone/a.py") == RULES
    assert selected(tmp_path, "plain/a.py") == selected(tmp_path, "broken/a.py") == ["loss-total"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[tool.gradmend]\nselct = []", "did you mean 'select'"),
        ("[tool.gradmend]\nper_file_ignores = {}", "did you mean 'per-file-ignores'"),
        ("[tool.gradmend]\nzzz = 1", "the keys are select, ignore"),
        ("[tool.gradmend]\nignore = ['loss_totl']", "did you mean 'loss-total'"),
        ("[tool.gradmend.per-file-ignores]\n'a.py' = ['cached']", "did you mean 'cached-graph'"),
        ("[tool.gradmend]\nselect = 'loss-total'", 'such as ["loss-total"]'),
        ("[tool.gradmend]\nexclude = [1]", "list of strings"),
        ("[tool.gradmend]\nexclude = ['!']", "not a valid pattern"),
        ("[tool.gradmend]\nper-file-ignores = []", "must be a table"),
        ("[tool.gradmend]\nrun = 'python a.py'", "give --run on the command line"),
        ("[tool.gradmend]\npython = 'bin/python'", "give --python on the command line"),
        ("[[tool.gradmend]]", "must be a table"),
        ("[gradmend]", "did you mean [tool.gradmend]"),
        ("[tools.gradmend]", "did you mean [tool.gradmend]"),
        ("[tool.GradMend]", "did you mean [tool.gradmend]"),
        ("[tool.gradmend]\nselect = [loss-total]", "line 2"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, text, message):
    write_tree(tmp_path, {"pyproject.toml": text})
    with pytest.raises(SetupError) as caught:
        selected(tmp_path)
    assert str(caught.value).startswith(str(tmp_path / "pyproject.toml"))
    assert message in str(caught.value)


def test_settings_in_utf_16_are_not_passed_over(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.gradmend]", encoding="utf-16")
    with pytest.raises(SetupError, match="UTF-8"):
        selected(tmp_path)
