"""Small projects, and the real program run in them under the probe."""

import ctypes
import functools
import os
import shlex
import subprocess
import sys
import textwrap
import time

from gradmend.core.findings import Edit
from gradmend.files.project import Project
from gradmend.repairs.phrases import quote
from gradmend.rules import rule_for
from gradmend.verify.real import RealProgram
from harness import PATIENCE, write_files

# To try another torch, name a Python that has it.
INTERPRETER = os.environ.get("TEST_PYTHON", sys.executable)
PYTHON = shlex.quote(INTERPRETER)
PROTECTIONS = ["seatbelt"] if sys.platform == "darwin" else ["overlay", "landlock"]
PROTECTIONS.append("audit-hook")


def write_project(folder, files):
    return write_files(folder, {name: textwrap.dedent(text) for name, text in files.items()})


@functools.cache
def is_permitted(protection):
    """Asks the system, and not gradmend, so that a broken protection fails its tests."""
    if protection in ("audit-hook", "seatbelt") or sys.platform != "linux":
        return protection in ("audit-hook", "seatbelt")
    if protection == "landlock":
        return ctypes.CDLL(None).syscall(444, None, 0, 1) > 0
    trial = "mount -t tmpfs x /mnt && cd /mnt && mkdir l u w && mount -t overlay x l -o "
    trial += "lowerdir=l,upperdir=u,workdir=w,userxattr"
    command = f"unshare -Urmn sh -c '{trial}'"
    return subprocess.run(command, shell=True, capture_output=True).returncode == 0


def snapshot(folder):
    """All that can be told about each file and folder below this one."""
    return {
        path: (facts.st_mode, facts.st_mtime_ns, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
        if (facts := path.lstat())
    }


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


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
