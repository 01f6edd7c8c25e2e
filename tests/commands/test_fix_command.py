"""`diff`, `fix` and `fix -i`."""

import shutil
import subprocess
import sys

import pytest
from harness import ROOT, Terminal, git, make_repository, write_files
from programs import LEAKY, MENDED, SPREAD, notebook


@pytest.mark.slow
def test_the_shipped_gan_crashes_gets_a_verified_repair_and_then_trains(gradmend, tmp_path):
    def train():
        return subprocess.run([sys.executable, "gan.py"], cwd=tmp_path, capture_output=True)

    shutil.copy(ROOT / "examples/gan.py", tmp_path)
    assert b"backward through the graph a second time" in train().stderr
    ran = gradmend("fix", "--format", "json")
    [finding] = ran.json["findings"]
    assert (ran.code, finding["rule"]) == (0, "stale-forward")
    assert (finding["fix"]["verdict"], finding["fix"]["applied"]) == ("verified", True)
    assert "discriminator(fake)" in (tmp_path / "gan.py").read_text()
    assert b"step 150" in train().stdout


def test_a_piped_diff_is_a_patch_and_nothing_else(gradmend, tmp_path):
    make_repository(tmp_path, {"a b/train.py": LEAKY, "train.ipynb": notebook(LEAKY)})
    ran = gradmend("diff", "--no-verify")
    assert ran.code == 1 and ran.out.startswith("--- a/") and "warning[loss-total]" in ran.err
    assert git("status", "--porcelain", cwd=tmp_path) == ""
    git("apply", cwd=tmp_path, stdin=ran.raw)
    assert (tmp_path / "a b/train.py").read_text() == MENDED
    assert (tmp_path / "train.ipynb").read_text() == notebook(MENDED)
    assert gradmend("diff", "--no-verify")[:2] == (0, b"")


def test_on_a_terminal_a_notebooks_diff_is_by_cell(tmp_path):
    write_files(tmp_path, {"train.ipynb": notebook(LEAKY)})
    terminal = Terminal("diff", "--no-verify", cwd=tmp_path)
    assert terminal.finish() == 1
    assert "::: train.ipynb:cell 3\n" in terminal.text
    assert "   7 +     total += loss.item()\n" in terminal.text


def test_a_file_that_cannot_be_written_stops_no_other(gradmend, tmp_path):
    write_files(tmp_path, {"a.py": LEAKY, "b.py": LEAKY})
    (tmp_path / "a.py").chmod(0o444)
    ran = gradmend("fix", "--no-verify", "--format=json")
    assert ran.code == 2
    assert [error["path"] for error in ran.json["errors"]] == ["a.py"]
    assert [finding["fix"]["applied"] for finding in ran.json["findings"]] == [False, True]
    assert [(tmp_path / name).read_text() for name in ("a.py", "b.py")] == [LEAKY, MENDED]


def test_no_file_is_written_that_was_not_given(gradmend, tmp_path):
    write_files(tmp_path, SPREAD | {"other.py": LEAKY})
    ran = gradmend("fix", "--no-verify", "train.py", "other.py")
    assert ran.code == 1 and "held back until the paths include log.py" in ran.err
    assert (tmp_path / "log.py").read_text() == SPREAD["log.py"]
    assert (tmp_path / "other.py").read_text() == MENDED
    assert gradmend("fix", "--no-verify", "train.py", "log.py").code == 0
    assert "model(x).detach()" in (tmp_path / "log.py").read_text()


@pytest.mark.parametrize(
    ("given", "flags", "code", "returned"),
    [
        (LEAKY, [], 0, MENDED),
        (LEAKY.replace("\n", "\r\n"), ["--format=json"], 0, MENDED.replace("\n", "\r\n")),
        (notebook(LEAKY), [], 0, notebook(MENDED)),
        (MENDED, [], 0, MENDED),
        (LEAKY + "def f(:\n", [], 2, LEAKY + "def f(:\n"),
    ],
    ids=["script", "crlf", "notebook", "clean", "broken"],
)
def test_fix_filters_standard_input(gradmend, tmp_path, given, flags, code, returned):
    ran = gradmend("fix", "-", "--no-verify", *flags, stdin=given.encode())
    assert (ran.code, ran.out) == (code, returned)
    assert not list(tmp_path.iterdir())


def test_standard_input_comes_back_even_when_the_run_cannot_start(gradmend):
    ran = gradmend("fix", "-", "--python", "no/such/python", stdin=LEAKY.encode())
    assert (ran.code, ran.out) == (2, LEAKY) and "no/such/python" in ran.err


def review(tmp_path, replies, *flags):
    names = ["a.py", "b.py", "c.py"]
    terminal = Terminal("fix", "-i", *flags, cwd=write_files(tmp_path, dict.fromkeys(names, LEAKY)))
    for reply in replies:
        terminal.answer("[q]uit: ", reply)
    code = terminal.finish()
    return code, [name for name in names if (tmp_path / name).read_text() == MENDED], terminal.text


@pytest.mark.parametrize(
    ("replies", "code", "written"),
    [
        (["n\n", "what\n", "ALL\n"], 1, ["b.py", "c.py"]),
        (["a\n"], 0, ["a.py", "b.py", "c.py"]),
        (["y\n", "q\n"], 1, ["a.py"]),
        (["y\n", "\x04"], 130, []),
    ],
    ids=["no then all", "all", "yes then quit", "end of input"],
)
def test_review_writes_what_was_accepted(tmp_path, replies, code, written):
    assert review(tmp_path, replies, "--no-verify")[:2] == (code, written)


def test_review_shows_the_evidence_before_it_asks(tmp_path):
    code, written, text = review(tmp_path, ["y\n", "n\n", "y\n"])
    assert (code, written) == (1, ["a.py", "c.py"])
    assert text.index("total += loss.item()") < text.index("verified by") < text.index("(1/3)")
    assert "2 repaired, 1 left." in text
