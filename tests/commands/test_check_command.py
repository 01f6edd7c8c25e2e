import sys

import gradmend as package
import pytest
from harness import ROOT, Terminal, write_files
from programs import LEAKY, LEAKY_LINE, MENDED, notebook


def test_a_clean_folder_prints_only_a_summary(gradmend, tmp_path):
    write_files(tmp_path, {"train.py": MENDED})
    assert gradmend("check") == (0, b"", "No findings in 1 file.\nTraced 1 of 1 backward call.\n")


def test_a_finding_goes_to_standard_output_and_changes_nothing(gradmend, tmp_path):
    write_files(tmp_path, {"src/train.py": LEAKY})
    ran = gradmend("check")
    assert ran.code == 1
    assert ran.out.startswith("warning[loss-total]: ")
    assert f"--> src/train.py:{LEAKY_LINE}:" in ran.out and "\x1b" not in ran.out
    assert ran.err.startswith("1 finding in 1 file.")
    assert (tmp_path / "src/train.py").read_text() == LEAKY


def test_json_names_the_cell_and_claims_no_verification(gradmend, tmp_path):
    write_files(tmp_path, {"train.ipynb": notebook(LEAKY)})
    [finding] = gradmend("check", "--format", "json").json["findings"]
    assert (finding["path"], finding["cell"], finding["line"]) == ("train.ipynb", 3, 7)
    fix = finding["fix"]
    assert (fix["verdict"], fix["method"], fix["applied"]) == ("not-run", None, False)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("sarif", '"ruleId": "loss-total"'),
        ("github", f"::warning title=gradmend (loss-total),file=train.py,line={LEAKY_LINE},"),
        ("html", 'data-rule="loss-total"'),
    ],
)
def test_the_other_formats(gradmend, tmp_path, name, expected):
    write_files(tmp_path, {"train.py": LEAKY})
    ran = gradmend("check", "--format", name)
    assert ran.code == 1 and expected in ran.out


def test_bad_files_are_named_and_the_rest_are_handled(gradmend, tmp_path):
    write_files(tmp_path, {"broken.py": LEAKY + "def f(:\n", "train.py": LEAKY})
    ran = gradmend("check", "missing.py", "broken.py", "train.py")
    assert ran.code == 2
    assert "error: missing.py: cannot read it" in ran.err
    assert "error: broken.py:14: " in ran.err
    assert "--> train.py:" in ran.out


def test_standard_input_can_stand_for_a_file(gradmend):
    def paths(*flags):
        ran = gradmend("check", "-", "--format=json", *flags, stdin=LEAKY.encode())
        return [finding["path"] for finding in ran.json["findings"]]

    assert paths() == ["<stdin>"]
    assert paths("--stdin-filename", "src/unsaved.py") == ["src/unsaved.py"]


@pytest.mark.parametrize(
    ("flags", "settings", "code"),
    [
        ("--select cached-graph,loss-total", "", 1),
        ("--select cached-graph", "", 0),
        ("--ignore loss-total", "", 0),
        ("--exclude old", "", 0),
        ("", 'ignore = ["loss-total"]', 0),
        ("--select loss-total", 'ignore = ["loss-total"]', 1),
        ("--select loss-total", 'per-file-ignores = { "old/" = ["loss-total"] }', 0),
    ],
)
def test_choosing_rules_and_files(gradmend, tmp_path, flags, settings, code):
    write_files(tmp_path, {"old/train.py": LEAKY, "pyproject.toml": f"[tool.gradmend]\n{settings}"})
    assert gradmend("check", *flags.split()).code == code


def test_a_misspelt_suppression_is_pointed_out(gradmend, tmp_path):
    script = LEAKY.replace("+= loss", "+= loss  # gradmend: ignore[loss-totl]")
    write_files(tmp_path, {"train.py": script})
    ran = gradmend("check")
    assert ran.code == 1 and ran.err.count("did you mean 'loss-total'?") == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["check", "--select", "loss-totl"], "did you mean 'loss-total'?"),
        (["check", "--select", ""], "names no rule"),
        (["check", "--jobs", "0"], "--jobs"),
        (["check", "--steps", "3"], "needs --run"),
        (["check", "--allow-network"], "needs --run"),
        (["check", "--run", " "], "it is empty"),
        (["check", "-", "train.py"], "together with other paths"),
        (["check", "--stdin-filename", "a.py"], "PATH must be -"),
        (["fix", "-", "--run", "python a.py"], "cannot take standard input"),
        (["fix", "-i"], "needs a terminal"),
        (["rule", "stale"], "unknown rule 'stale'"),
        (["batch"], "at least one repository"),
        (["batch", "--from", "nowhere.txt"], "cannot read nowhere.txt"),
        (["batch", ".", "--branch", "two words"], "name of a branch"),
    ],
)
def test_bad_usage_names_its_cause(gradmend, arguments, cause):
    ran = gradmend(*arguments)
    assert (ran.code, ran.out) == (2, "") and cause in ran.err


def test_rule_lists_and_explains(gradmend):
    from gradmend.rules import RULES

    assert [line.split()[0] for line in gradmend("rule").out.splitlines()] == list(RULES)
    assert RULES["loss-total"].explanation.strip() in gradmend("rule", "loss-total").out


def test_the_checkouts_launcher_is_the_same_command(gradmend):
    ran = gradmend("--version", command=[sys.executable, ROOT / "cli.py"])
    assert (ran.code, ran.out) == (0, f"gradmend {package.__version__}\n")


def test_help_says_what_becomes_of_a_runs_side_effects(gradmend):
    assert "thrown away, and it has no network" in " ".join(gradmend("fix", "-h").out.split())


def test_a_scanned_project_cannot_allow_itself_the_network(gradmend, tmp_path):
    write_files(tmp_path, {"a.py": "", "pyproject.toml": "[tool.gradmend]\nallow-network = true"})
    ran = gradmend("check")
    assert ran.code == 2 and "give --allow-network on the command line" in ran.err


@pytest.mark.parametrize(
    ("script", "unwanted"),
    [(MENDED, {"torch", "libcst", "rich", "multiprocessing", "subprocess"}), (LEAKY, {"torch"})],
    ids=["clean", "faulty"],
)
def test_check_imports_only_what_it_needs(gradmend, tmp_path, script, unwanted):
    write_files(tmp_path, {"train.py": script})
    lines = gradmend("check", PYTHONPROFILEIMPORTTIME="1").err.splitlines()
    imported = {line.split("|")[-1].strip().split(".")[0] for line in lines}
    assert "click" in imported and not imported & unwanted


@pytest.mark.parametrize(("variables", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_colour_unless_it_is_declined(tmp_path, variables, coloured):
    terminal = Terminal("check", cwd=write_files(tmp_path, {"train.py": LEAKY}), **variables)
    assert terminal.finish() == 1 and "warning[loss-total]" in terminal.text
    assert (b"\x1b[1" in terminal.raw.replace(b"\x1b[1A", b"")) == coloured


def test_a_locale_without_the_files_letters_is_no_error(gradmend, tmp_path):
    write_files(tmp_path, {"train.py": LEAKY.replace("total", "总和")})
    ran = gradmend("check", PYTHONIOENCODING="ascii")
    assert ran.code == 1 and "\\u603b" in ran.out
