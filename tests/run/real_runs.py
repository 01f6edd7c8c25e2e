"""Small projects, and the real program run in them under the probe."""

import os
import shlex
import sys
import textwrap

from gradmend.core.findings import Edit
from gradmend.files.project import Project
from gradmend.rules import rule_for
from gradmend.rules.story import quote
from gradmend.verify.real import RealProgram
from harness import write_files

# To try another torch, name a Python that has it.
INTERPRETER = os.environ.get("TEST_PYTHON", sys.executable)
PYTHON = shlex.quote(INTERPRETER)


def write_project(folder, files):
    return write_files(folder, {name: textwrap.dedent(text) for name, text in files.items()})


class Watched:
    """A project in the current folder, and its command."""

    def __init__(self, folder, files, arguments="main.py", **limits):
        self.folder = write_project(folder, files)
        self.project = Project([str(folder)])
        self.program = RealProgram(f"{PYTHON} {arguments}", **limits)

    @property
    def faults(self):
        return self.program.faults(self.project)

    @property
    def output(self):
        return self.program.run(self.project).output

    @property
    def notices(self):
        return [notice.message for notice in self.program.notices(self.project)]

    def text(self, place):
        return quote(self.project, place.span)

    def summary(self):
        return {(rule_for(fault).name, self.text(fault.used)) for fault in self.faults}

    def edit(self, old, new, name="main.py"):
        path = str(self.folder / name)
        start = self.project.source(path).text.index(old)
        return Edit(path, start, start + len(old), new)
