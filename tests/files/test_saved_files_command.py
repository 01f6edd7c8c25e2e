"""Files as people save them, through the real command: the same repair, and every other byte."""

import json
import os
import re

import nbformat
import pytest
from harness import COMMAND, Terminal, git, make_repository, run_gradmend, write_files
from programs import LEAKY, MENDED
from saved_forms import EDITORS, cell_sources, notebook

# Its repairs both change a line and add one.
pytestmark = pytest.mark.xdist_group("saved files")

PROGRAM = """\
import torch
from torch import nn

rnn = nn.LSTM(2, 2)
optimizer = torch.optim.SGD(rnn.parameters(), lr=0.1)
state = (torch.zeros(1, 4, 2), torch.zeros(1, 4, 2))
total = 0

for step, chunk in enumerate(torch.randn(100, 3, 4, 2)):
    optimizer.zero_grad()
    output, state = rnn(chunk, state)
    loss = output.pow(2).mean()
    loss.backward()
    optimizer.step()
    total += loss
"""

NEWER = 'type Pair = tuple[int, int]\ndef first[T](pair: T): return f"{pair["a"]}"\n'

# Each takes the plain text, before or after the repair, to the bytes of that form.
FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "mixed": lambda text: text.replace("\n", "\r\n", 3).replace("total = 0\n", "total = 0\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "latin-1": lambda text: f"# coding: latin-1\n{text}".replace("state", "état").encode("latin-1"),
    "gbk": lambda text: f"# coding: gbk\n{text}".replace("state", "状态").encode("gbk"),
    "tabs": lambda text: text.replace("    ", "\t"),
    "two spaces": lambda text: text.replace("    ", "  "),
    "no final newline": lambda text: text.rstrip("\n"),
    "form feeds": lambda text: "\f" + text.replace("\n\n", "\n\f\n"),
    "non-ASCII names": lambda text: re.sub(r"\btotal\b", "Σύνολο", text).replace("state", "é"),
    "text to the left": lambda text: text.replace("total +=", "note = 'é😀'; total +="),
    "line separator": lambda text: text.replace("total = 0", "total = 0  # a\u2028b\x85c"),
    "semicolons": lambda text: re.sub(
        r"(?s)backward.*", lambda m: m[0].replace("\n    ", "; "), text
    ),
    "one-line if": lambda text: text.replace("total +=", "if step >= 0: total +="),
    "backslash": lambda text: text.replace("total += ", "total += \\\n        "),
    "odd spacing": lambda text: "try: pass\nexcept OSError : pass\n" + text,
    "named escape": lambda text: 'print(f"\\N{EM DASH} {1}")\n' + text,
    "newer syntax": lambda text: NEWER + text.replace("total +=", 'f"{"é"}"; total +='),
}


def in_cells(text, editor):
    start, rest = text.split("\n\n", 1)
    setup, loop = rest.split("\n\n", 1)
    cells = [("markdown", "# é <b>"), f"%matplotlib inline\n!pip install torch\n{start}"]
    cells += ["%%bash\nfor a in b; do c; done", f"files = !ls\n{setup}\n", "unfinished ="]
    cells += ["import asyncio\nawait asyncio.sleep(0)", "%%time\n" + loop.rstrip("\n"), "nn?"]
    return notebook(*cells, editor=editor)


def in_every_form(text):
    files = {f"dossier été/{name}.py": form(text) for name, form in FORMS.items()}
    files |= {f"dossier été/{editor}.ipynb": in_cells(text, editor) for editor in EDITORS}
    return {
        name: data if isinstance(data, bytes) else data.encode() for name, data in files.items()
    }


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    repaired = run_gradmend("fix", "--no-verify", "-", cwd=folder, stdin=PROGRAM.encode()).out
    assert "loss.item()" in repaired and repaired.count("\n") > PROGRAM.count("\n")
    return in_every_form(repaired)


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("forms"), in_every_form(PROGRAM))
    return folder, run_gradmend("fix", "--format", "json", cwd=folder).json


@pytest.mark.parametrize("name", in_every_form(PROGRAM))
def test_each_form_gets_the_same_verified_repair(fixed, expected, name):
    folder, report = fixed
    fixes = [finding["fix"] for finding in report["findings"] if finding["path"] == name]
    assert [fix and fix["verdict"] for fix in fixes] == ["verified", "verified"]
    assert (folder / name).read_bytes() == expected[name]


@pytest.mark.parametrize("editor", EDITORS)
def test_a_repaired_notebook_is_valid_and_findings_name_the_cell(fixed, editor):
    folder, report = fixed
    name = f"dossier été/{editor}.ipynb"
    nbformat.validate(json.loads((folder / name).read_bytes()))
    (found,) = (f for f in report["findings"] if (f["path"], f["rule"]) == (name, "loss-total"))
    cell = cell_sources(in_cells(PROGRAM, editor))[found["cell"] - 1]
    assert cell.split("\n")[found["line"] - 1] == "    total += loss"


def test_a_skipped_cell_is_pointed_out(gradmend, tmp_path):
    write_files(tmp_path, {"a.ipynb": notebook("import torch", "loss.backward(")})
    (notice,) = gradmend("check", "--format", "json").json["notices"]
    assert notice["path"] == "a.ipynb" and "cell 2 was skipped" in notice["message"]


def test_git_applies_the_piped_diff_of_every_form(gradmend, tmp_path, expected):
    make_repository(tmp_path, in_every_form(PROGRAM))
    git("apply", cwd=tmp_path, stdin=gradmend("diff", "--no-verify").raw)
    assert {name: (tmp_path / name).read_bytes() for name in expected} == expected


def test_what_cannot_be_read_is_named_and_the_rest_is_repaired(gradmend, tmp_path):
    unreadable = {
        "old.py": ((LEAKY + "print total\n").encode(), "Python 2"),
        "latin.py": ((LEAKY + "# é\n").encode("latin-1"), "no other encoding is declared"),
        "deep.py": ((LEAKY + " + ".join(["loss"] * 5000)).encode(), "too deeply nested"),
        "cut.ipynb": (notebook(LEAKY)[:-20], "JSON is broken"),
    }
    write_files(tmp_path, {name: data for name, (data, _) in unreadable.items()} | {"a.py": LEAKY})
    ran = gradmend("fix", "--no-verify", "--format", "json")
    messages = {error["path"]: error["message"] for error in ran.json["errors"]}
    assert ran.code == 2
    for name, (data, cause) in unreadable.items():
        assert cause in messages[name]
        assert (tmp_path / name).read_bytes() == data
    assert (tmp_path / "a.py").read_text() == MENDED


def test_fix_honours_suppressions_and_ignored_files(gradmend, tmp_path):
    kept = {
        "line.py": LEAKY.replace("+= loss", "+= loss  # gradmend: ignore[loss-total]"),
        "file.py": "# gradmend: ignore-file\n" + LEAKY,
        ".gitignore": "runs/\n",
        "runs/a.py": LEAKY,
        "pyproject.toml": '[tool.gradmend.per-file-ignores]\n"old/" = ["loss-total"]\n',
        "old/a.py": LEAKY,
    }
    write_files(tmp_path, kept | {"a.py": LEAKY})
    assert gradmend("fix", "--no-verify").code == 0
    assert {name: (tmp_path / name).read_text() for name in kept} == kept
    assert (tmp_path / "a.py").read_text() == MENDED


def test_modes_and_links_survive_and_nothing_outside_is_written(gradmend, tmp_path):
    write_files(tmp_path, dict.fromkeys(["p/run.py", "p/locked.py", "outside.py"], LEAKY))
    (tmp_path / "p/run.py").chmod(0o750)
    (tmp_path / "p/locked.py").chmod(0o444)
    for link, target in {"p/out.py": "../outside.py", "p/in.py": "run.py", "p/loop": "."}.items():
        (tmp_path / link).symlink_to(target)
    ran = gradmend("fix", "--no-verify", "--format", "json", "p")
    messages = {error["path"]: error["message"] for error in ran.json["errors"]}
    assert ran.code == 2 and len(messages) == 2
    assert "read-only" in messages["p/locked.py"] and "symbolic link" in messages["p/out.py"]
    assert (tmp_path / "p/locked.py").read_text() == (tmp_path / "outside.py").read_text() == LEAKY
    assert (tmp_path / "p/in.py").is_symlink() and (tmp_path / "p/in.py").read_text() == MENDED
    assert (tmp_path / "p/run.py").stat().st_mode & 0o777 == 0o750


def test_a_write_that_runs_out_of_room_leaves_the_old_file(gradmend, tmp_path):
    large = LEAKY + "# padding\n" * 20_000
    write_files(tmp_path, {"large.py": large, "small.py": LEAKY})
    limited = ["sh", "-c", 'ulimit -f 64 && exec "$@"', "sh", *COMMAND]
    ran = gradmend("fix", "--no-verify", command=limited)
    assert ran.code == 2 and "not written: file too large" in ran.out + ran.err
    assert sorted(os.listdir(tmp_path)) == ["large.py", "small.py"]
    assert (tmp_path / "large.py").read_text() == large
    assert (tmp_path / "small.py").read_text() == MENDED


def test_a_file_that_is_edited_during_review_is_left_alone(tmp_path):
    write_files(tmp_path, {"a.py": LEAKY})
    terminal = Terminal("fix", "-i", "--no-verify", cwd=tmp_path)
    terminal.answer("[q]uit: ", "")
    (tmp_path / "a.py").write_text(LEAKY + "# mine\n")
    terminal.answer("", "y\n")
    assert terminal.finish() == 2
    assert "changed on disk" in terminal.text
    assert (tmp_path / "a.py").read_text() == LEAKY + "# mine\n"
