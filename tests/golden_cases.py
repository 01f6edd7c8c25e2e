"""The cases under golden/. Its README gives the format."""

import json
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, write_files


def files_in(folder):
    paths = (path for path in sorted(folder.rglob("*")) if path.suffix in (".py", ".ipynb"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def as_scripts(files):
    """The files as text that plain Python runs: a notebook becomes `main.py`."""
    scripts = {name: data.decode() for name, data in files.items()}
    if notebook := scripts.pop("main.ipynb", None):
        cells = [cell for cell in json.loads(notebook)["cells"] if cell["cell_type"] == "code"]
        code = "\n".join("".join(cell["source"]) for cell in cells)
        scripts["main.py"] = re.sub(r"(?m)^(\s*)[%!]+[A-Za-z]", r"\1pass  # ", code)
    return scripts


@dataclass(frozen=True, eq=False)
class Case:
    folder: Path
    expect: str
    rule: str
    why: str
    symptom: str = ""
    source: str = ""
    reference: str | list = ""
    known_difference: str = ""
    trains: bool = True
    grows: bool = False

    @property
    def name(self):
        return self.folder.name

    @property
    def before(self):
        return files_in(self.folder / "before")

    @property
    def after(self):
        return files_in(self.folder / "after") if self.expect == "repair" else self.before


CASES = [
    Case(manifest.parent, **tomllib.loads(manifest.read_text(encoding="utf-8")))
    for manifest in sorted(ROOT.glob("golden/*/case.toml"))
]


def edited(case, edits):
    """The case's files with these edits, which are as in the JSON of a run over `lay_out`."""
    files = case.before
    for edit in sorted(edits, key=lambda edit: (edit["line"], edit["column"]))[::-1]:
        name = edit["path"].partition("/")[2]
        text = files[name].decode()
        if edit["cell"] is None:
            text = _with_edit(text, edit)
        else:
            notebook = json.loads(text)
            cell = notebook["cells"][edit["cell"] - 1]
            cell["source"] = _with_edit("".join(cell["source"]), edit)
            text = json.dumps(notebook)
        files[name] = text.encode()
    return files


def _with_edit(text, edit):
    def offset(line, column):
        return sum(map(len, text.splitlines(keepends=True)[: line - 1])) + column - 1

    start, end = offset(edit["line"], edit["column"]), offset(edit["end_line"], edit["end_column"])
    return text[:start] + edit["text"] + text[end:]


def lay_out(folder, cases=CASES):
    """Copies each `before` into a subfolder with the name of its case."""
    for case in cases:
        write_files(folder / case.name, case.before)
    return folder
